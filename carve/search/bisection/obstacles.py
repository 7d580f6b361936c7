"""Commits that cannot be tested: which to try again, which to avoid, and which to give up on."""

import itertools
import math

from carve.search.bisection.scheduler import UNTRIED, Tallies

# After this many tries in a row of commits that do not work, those between are taken to be broken.
_STRETCH = 24
# Breakage comes in runs, so this is the chance that a commit between two broken ones works.
_BETWEEN_BROKEN = 0.15
_ON_RETRY = 0.1


class Obstacles:
    """Indexes are those of `marks`, the sorted commits that were tried."""

    def __init__(self, marks: list[int], tallies: Tallies) -> None:
        self._marks = marks
        self._tallies = counts = [tallies.get(mark, UNTRIED) for mark in marks]
        # Where commits that work also fail in other ways at times, a broken one needs more tries.
        working = [tally for tally in counts if tally.usable]
        stray = sum(t.others for t in working) / (sum(t.trials for t in working) or 1)
        tries = min(20, max(2, math.ceil(math.log(0.002) / math.log(stray)))) if stray else 2
        self._given_up = [tally.others >= tries + 10 * tally.usable for tally in counts]
        self._broken = [
            gone or (tally.others > 0 and not tally.usable)
            for gone, tally in zip(self._given_up, counts, strict=True)
        ]
        self._in_stretch = [False] * len(marks)  # Of the commits just before each mark.
        for broken, group in itertools.groupby(range(len(marks)), self._broken.__getitem__):
            if broken and len(stretch := list(group)) >= _STRETCH:
                for index in stretch:
                    self._given_up[index] = True
                    self._in_stretch[index] = index != stretch[0]

    def chance(self, index: int, position: int) -> float:
        """How likely a trial is to count, at a position after mark `index - 1`, up to `index`."""
        if position == self._marks[index]:
            tally = self._tallies[index]
            if self._broken[index]:
                return 0 if self._given_up[index] else _ON_RETRY**tally.others
            return (tally.usable + 1) / (tally.trials + 1)
        if self._in_stretch[index]:
            return 0
        earlier, later = (_BETWEEN_BROKEN if self._broken[i] else 1 for i in (index - 1, index))
        start, end = self._marks[index - 1], self._marks[index]
        return earlier + (later - earlier) * (position - start) / (end - start)

    def inseparable(self) -> list[tuple[int, int]]:
        """The first and last index of each run of spans that no further trial could divide."""
        runs: list[tuple[int, int]] = []
        for index, mark in enumerate(self._marks):
            if index and mark - self._marks[index - 1] > 1 and not self._in_stretch[index]:
                continue
            joins = runs and runs[-1][1] == index - 1 and self._given_up[index - 1]
            runs.append((runs.pop()[0] if joins else index, index))
        # An answer lies between two commits that work, however little lies just outside it.
        sound = [not broken for broken in self._broken[:-1]] + [True]
        return [(a, b) for a, b in runs if sound[b] and (a == 0 or sound[a - 1])]
