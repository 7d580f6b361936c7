"""What the trials say about where the failure began, and how often it shows.

Under each hypothesis the commits from the culprit on fail at one rate, and those before it at a
lower one, most likely zero. Under the last, every commit fails at the same rate. Commits
between two that were tried are all alike, so the cost does not grow with the history's length.
"""

import bisect
import itertools
import math
import operator
import random
from collections.abc import Iterator
from typing import NamedTuple

from carve.search.bisection.scheduler import UNTRIED, Tallies

# Rates, with their prior weights.
_RATES = {1.0: 3, 0.9: 1, 0.7: 1, 0.5: 1.5, 0.35: 1.5, 0.24: 0.85, 0.15: 0.4, 0.09: 0.2,
          0.05: 0.08, 0.02: 0.02, 0.005: 0.003}  # fmt: skip
# The rate before the culprit, as a share of the rate after it: its prior weight, and how many
# times that weight counts against an answer. By the prior alone the confidence would hold on
# average, but not for the user whose failure did show before: a stray early failure would be taken
# for the regression. The factors are set so that it holds in each row of the simulated benchmark.
# A rise of less than about twofold is no regression that trials could place at a bearable cost.
_BACKGROUNDS = {0.0: (0.6, 0.5), 0.08: (0.2, 1.5), 0.2: (0.1, 4), 0.45: (0.1, 5)}
# The prior odds that there is no culprit, since the test was always flaky.
_NO_CULPRIT_ODDS = 0.3


def _log(chance: float) -> float:
    return math.log(chance) if chance else -1e9  # Finite, since it is multiplied by zero counts.


class _Model(NamedTuple):
    before: float
    after: float
    log_prior: float
    doubt: float


_MODELS = [
    _Model(rate * share, rate, math.log(prior * weight), doubt)
    for rate, prior in _RATES.items()
    for share, (weight, doubt) in _BACKGROUNDS.items()
]
_BEFORE = [model.before for model in _MODELS]
_AFTER = [model.after for model in _MODELS]
_DOUBT = [model.doubt for model in _MODELS]
_LOGS = [
    (prior, _log(before), _log(1 - before), _log(after), _log(1 - after))
    for before, after, prior, _ in _MODELS
]


def _entropy(chance: float) -> float:
    if not 0 < chance < 1:
        return 0.0
    return -chance * math.log(chance) - (1 - chance) * math.log1p(-chance)


class Posterior:
    """`marks` are the two ends and every commit that was tried.

    `mass[i]` is the probability that the culprit lies in `span(i)`: after mark i - 1, up to mark
    i. `mass[0]` is the probability that there is none.
    """

    def __init__(self, last: int, tallies: Tallies) -> None:
        self.marks = sorted({0, last, *tallies})
        rows = list(self._log_weights(last, tallies))
        peak = max(map(max, rows))
        self._cells = [[math.exp(value - peak) for value in row] for row in rows]
        weights = [sum(row) for row in self._cells]
        total = sum(weights)
        self.mass = [weight / total for weight in weights]
        self._doubt = [math.sumprod(row, _DOUBT) / total for row in self._cells]
        self._doubt[0] = self.mass[0]

        # At each mark: the chance of a hit, and the entropy that would remain in that outcome if
        # the culprit were known. Both are linear in between.
        sides = []
        for rates in (_BEFORE, _AFTER):
            chances = [math.sumprod(row, rates) / total for row in self._cells]
            noises = [m and m * _entropy(c / m) for m, c in zip(self.mass, chances, strict=True)]
            sides.append((chances, noises))
        self._chance, self._noise = (
            _at_marks(before, after) for before, after in zip(*sides, strict=True)
        )
        self.rate = self._chance[-1]

    def _log_weights(self, last: int, tallies: Tallies) -> Iterator[list[float]]:
        counts = [tallies.get(mark, UNTRIED) for mark in self.marks]
        # Where the failure can show, a run that ends in another one is a run without it. Leaving
        # those out would overstate the rate, and with it what a pass proves.
        misses = [tally.misses + (tally.others if tally.hits else 0) for tally in counts]
        early_hits = early_misses = 0
        late_hits, late_misses = sum(tally.hits for tally in counts), sum(misses)
        for index, tally in enumerate(counts):
            size = math.log(len(self.span(index)) / last if index else _NO_CULPRIT_ODDS)
            yield [
                size + prior + early_hits * a + early_misses * b + late_hits * c + late_misses * d
                for prior, a, b, c, d in _LOGS
            ]
            early_hits, late_hits = early_hits + tally.hits, late_hits - tally.hits
            early_misses, late_misses = early_misses + misses[index], late_misses - misses[index]

    def span(self, index: int) -> range:
        return range(self.marks[index - 1] + 1 if index else 0, self.marks[index] + 1)

    def confidence(self, first: int, last: int) -> float:
        """How sure it is that the answer lies in a run of spans, against all that lies outside."""
        mass = sum(self.mass[first : last + 1])
        if not first:
            return min(1.0, mass)
        return mass and mass / (mass + sum(self._doubt[:first]) + sum(self._doubt[last + 1 :]))

    def gain(self, position: int) -> float:
        """How much one more trial of a commit is expected to tell about the culprit."""
        index = bisect.bisect_left(self.marks, position)
        chance, noise = self._chance[index], self._noise[index]
        if back := (self.marks[index] - position) / len(self.span(index)):
            chance += back * (self._chance[index - 1] - chance)
            noise += back * (self._noise[index - 1] - noise)
        return _entropy(chance) - noise

    def imagine(self, rng: random.Random) -> tuple[int, float, float]:
        """One history that fits the trials: its culprit, and the rates before and after."""
        (index,) = rng.choices(range(len(self.marks)), self.mass)
        (model,) = rng.choices(_MODELS, self._cells[index])
        return rng.choice(self.span(index)), model.before, model.after


def _at_marks(before: list[float], after: list[float]) -> list[float]:
    """For each mark, sum `after` over the spans up to it and `before` over the rest."""
    changes = map(operator.sub, after, before, strict=True)
    return list(itertools.accumulate(changes, initial=sum(before)))[1:]
