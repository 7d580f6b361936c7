"""Bisection that learns the failure's rate, and puts each trial where it tells most."""

import math
import random
from collections.abc import Collection, Iterator, Sequence

from carve.oracle.criteria import Outcome
from carve.search.bisection.obstacles import Obstacles
from carve.search.bisection.posterior import Posterior
from carve.search.bisection.scheduler import UNTRIED, Conclusion, Finding, Tallies, Tally

# The search gives up on a bad commit that fails so often, and never twice in the way it looks for.
_OTHER_FAILURES = 5


class Bayesian:
    def __init__(
        self, last: int, confidence: float, min_rate: float, sightings: int = 1, seed: int = 0
    ) -> None:
        """The search starts once the bad commit has shown the failure `sightings` times.

        It gives up if that commit passes often enough to rule out a rate of `min_rate`.
        """
        self._last, self._confidence, self._sightings = last, confidence, sightings
        self._patience = max(sightings, math.ceil(math.log1p(-confidence) / math.log1p(-min_rate)))
        self._rng = random.Random(seed)
        self._latest: tuple[Tallies, Posterior, Obstacles] | None = None

    def is_opening(self, tallies: Tallies) -> bool:
        return 0 not in tallies or not self._has_seen_failure(tallies)

    def choose(
        self,
        tallies: Tallies,
        running: Sequence[int],
        built: Collection[int] = (),
        build_cost: float = 0,
    ) -> int | None:
        if self.conclude(tallies, ()):
            return None
        if self.is_opening(tallies):
            return self._choose_end(tallies, running)
        posterior, obstacles = self._analyse(tallies)
        if running:
            imagined = self._imagine(posterior, tallies, running)
            posterior = Posterior(self._last, imagined)
            obstacles = Obstacles(posterior.marks, imagined)
        # A build serves for about as many trials as it takes to see the failure once.
        penalty = 1 + build_cost * posterior.rate
        scores = {
            position: posterior.gain(position) * chance / (1 if position in built else penalty)
            for index in range(len(posterior.marks))
            for position in _worth_weighing(posterior, index)
            if (chance := obstacles.chance(index, position))
        }
        return max(scores, key=scores.__getitem__, default=None)

    def conclude(self, tallies: Tallies, running: Sequence[int]) -> Conclusion | None:
        # The slowest trials may be just those that fail, as with a hang, so all are waited for.
        if running or 0 not in tallies:
            return None
        if not self._has_seen_failure(tallies):
            bad = tallies.get(self._last, UNTRIED)
            if bad.others >= _OTHER_FAILURES and (bad.hits or not bad.misses):
                return Conclusion(Finding.UNTESTABLE, obstacle=self._last)
            return Conclusion(Finding.BAD_PASSES) if bad.trials >= self._wait(bad) else None
        posterior, obstacles = self._analyse(tallies)
        answers = [(posterior.confidence(*run), *run) for run in obstacles.inseparable()]
        confidence, first, last = max(answers, default=(0.0, 0, 0))
        if confidence < self._confidence:
            return None
        suspects = range(max(1, posterior.span(first).start), posterior.marks[last] + 1)
        if first == 0 and tallies[0].hits:
            return Conclusion(Finding.GOOD_FAILS, confidence=confidence)
        if last == 0:  # In a long history the prior alone would rule out its first few commits.
            return None
        if first == 0:
            return Conclusion(Finding.UNTESTABLE, suspects, obstacle=suspects[-1] - 1)
        return Conclusion(Finding.RANGE if first < last else Finding.CULPRIT, suspects, confidence)

    def so_far(self, tallies: Tallies) -> Conclusion:
        """The suspects that are left, once the least likely are dropped from both ends."""
        if self.is_opening(tallies):
            return Conclusion(Finding.UNFINISHED, range(1, self._last + 1))
        posterior, _ = self._analyse(tallies)
        mass, first, last = posterior.mass, 1, len(posterior.marks) - 1
        spare = (1 - self._confidence) * sum(mass[1:])
        while first < last and (spare := spare - min(mass[first], mass[last])) >= 0:
            first, last = (first + 1, last) if mass[first] < mass[last] else (first, last - 1)
        suspects = range(posterior.span(first).start, posterior.marks[last] + 1)
        return Conclusion(Finding.UNFINISHED, suspects, posterior.confidence(first, last))

    def _has_seen_failure(self, tallies: Tallies) -> bool:
        return tallies.get(self._last, UNTRIED).hits >= self._sightings

    def _wait(self, bad: Tally) -> int:
        """A failure that has shown once is waited for longer."""
        return self._patience * (3 if bad.hits else 1)

    def _choose_end(self, tallies: Tallies, running: Sequence[int]) -> int | None:
        # The good commit goes first: the time that a pass takes is the base for a timeout.
        if 0 not in tallies and 4 * running.count(0) <= len(running):
            return 0
        bad = tallies.get(self._last, UNTRIED)
        has_room = bad.trials + running.count(self._last) < self._wait(bad)
        return self._last if has_room and not self._has_seen_failure(tallies) else None

    def _analyse(self, tallies: Tallies) -> tuple[Posterior, Obstacles]:
        if self._latest is None or self._latest[0] != tallies:
            posterior = Posterior(self._last, tallies)
            self._latest = dict(tallies), posterior, Obstacles(posterior.marks, tallies)
        return self._latest[1:]

    def _imagine(self, posterior: Posterior, tallies: Tallies, running: Sequence[int]) -> Tallies:
        """One way for the running trials to end. So slots spread over the likely futures."""
        culprit, before, after = posterior.imagine(self._rng)
        imagined = dict(tallies)
        for position in running:
            tally = tallies.get(position, UNTRIED)
            hit = self._rng.random() < (before if position < culprit else after)
            outcome = Outcome.TARGET if hit else Outcome.HEALTHY
            if tally.others and not tally.usable:
                outcome = Outcome.OTHER
            imagined[position] = imagined.get(position, UNTRIED).plus(outcome)
        return imagined


def _worth_weighing(posterior: Posterior, index: int) -> Iterator[int]:
    """Commits spread evenly over a span, its end among them: more where the culprit may be."""
    span = posterior.span(index)
    parts = min(len(span), 16 if posterior.mass[index] > 0.02 else 2)
    return (span[len(span) * part // parts - 1] for part in range(1, parts + 1))
