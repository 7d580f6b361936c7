"""Plain bisection, in which a commit is bad if enough of a fixed number of trials fail.

Spare slots work ahead on the commits that may come next. That never changes the answer.
"""

from collections import Counter, deque
from collections.abc import Collection, Sequence

from carve.search.bisection.scheduler import UNTRIED, Conclusion, Finding, Tallies
from carve.search.rules import Threshold


class Fixed:
    def __init__(self, last: int, rule: Threshold, sightings: int = 1) -> None:
        """Within its budget, the bad commit is tried until it has failed `sightings` times."""
        self._last, self._rule, self._sightings = last, rule, sightings

    def is_opening(self, tallies: Tallies) -> bool:
        return self._is_open(tallies, 0) or self._is_open(tallies, self._last)

    def choose(
        self,
        tallies: Tallies,
        running: Sequence[int],
        built: Collection[int] = (),
        build_cost: float = 0,
    ) -> int | None:
        under_way = Counter(running)

        def has_room(position: int) -> bool:
            started = tallies.get(position, UNTRIED).trials + under_way[position]
            return self._is_open(tallies, position) and started < self._rule.repeat

        if self.is_opening(tallies):
            return min(filter(has_room, (0, self._last)), key=under_way.__getitem__, default=None)
        futures = deque([(0, self._last)])
        while futures:
            good, bad = self._narrow(tallies, *futures.popleft())
            middle = (good + bad) // 2
            if middle > good and self._is_open(tallies, middle):
                if has_room(middle):
                    return middle
                futures += ((good, middle), (middle, bad))
        return None

    def conclude(self, tallies: Tallies, running: Sequence[int]) -> Conclusion | None:
        if self.is_opening(tallies):
            return None
        for end, wanted, otherwise in (
            (self._last, True, Finding.BAD_PASSES),
            (0, False, Finding.GOOD_FAILS),
        ):
            if (verdict := self.verdict(tallies, end)) is None:
                return Conclusion(Finding.UNTESTABLE, obstacle=end)
            if verdict != wanted:
                return Conclusion(otherwise)
        good, bad = self._narrow(tallies, 0, self._last)
        suspects, middle = range(good + 1, bad + 1), (good + bad) // 2
        if middle == good:
            return Conclusion(Finding.CULPRIT, suspects)
        if self._is_open(tallies, middle):
            return None
        return Conclusion(Finding.UNTESTABLE, suspects, obstacle=middle)

    def so_far(self, tallies: Tallies) -> Conclusion:
        good, bad = self._narrow(tallies, 0, self._last)
        return Conclusion(Finding.UNFINISHED, range(good + 1, bad + 1))

    def verdict(self, tallies: Tallies, position: int) -> bool | None:
        """Whether a commit is bad. None while that is open, or if a trial was unhealthy."""
        tally = tallies.get(position, UNTRIED)
        return None if tally.others else self._rule.decide(tally.hits, tally.misses)

    def _is_open(self, tallies: Tallies, position: int) -> bool:
        tally = tallies.get(position, UNTRIED)
        if tally.others or tally.trials >= self._rule.repeat:
            return False
        verdict = self.verdict(tallies, position)
        return verdict is None or (
            verdict and position == self._last and tally.hits < self._sightings
        )

    def _narrow(self, tallies: Tallies, good: int, bad: int) -> tuple[int, int]:
        while bad - good > 1:
            middle = (good + bad) // 2
            if (verdict := self.verdict(tallies, middle)) is None:
                break
            good, bad = (good, middle) if verdict else (middle, bad)
        return good, bad
