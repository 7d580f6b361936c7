"""Finding, in one round, every clash among many cuts that each succeeded alone.

Prefixes find only the first clash. Here random subsets run side by side. Two cuts that no
reproducing subset holds together may clash, and the fewest such pairs that explain the other
subsets are taken to do so. Sets of cuts are bit masks.
"""

import math
import random
from collections.abc import Iterator

from carve.search import tuning


class SubsetTest:
    def __init__(self, base: int, members: list[int], runs: int, clashes: float) -> None:
        """Every subset holds `base`. `clashes` is how many are expected among the `members`."""
        self.base, self.whole, self._members = base, base | sum(members), members
        chance, masks = random.Random(len(members)), [self.whole]
        for run in range(1, runs):
            pairs = max(1, clashes) * tuning.CLASH_MULTIPLES[run % len(tuning.CLASH_MULTIPLES)]
            density = math.sqrt(1 - tuning.SUBSET_CHANCE ** (1 / pairs))
            masks.append(base | sum(bit for bit in members if chance.random() < density))
        self.masks = dict.fromkeys(mask for mask in masks if mask != base)
        self.untried = iter(self.masks)
        self.verdicts: dict[int, bool] = {}

    def clashes(self) -> Iterator[tuple[int, int]]:
        """Pairs of members, in order. One that clashes with the base is paired with itself."""
        passed = [mask for mask, reproduced in self.verdicts.items() if reproduced]
        failed = [mask for mask, reproduced in self.verdicts.items() if not reproduced]
        failures = {
            bit: sum(1 << at for at, mask in enumerate(failed) if mask & bit)
            for bit in self._members
        }
        suspects: dict[tuple[int, int], int] = {}
        cleared: list[int] = []
        for bit in self._members:
            company = 0
            for mask in passed:
                company |= mask if mask & bit else 0
            for other in [other for other in cleared if not other & company] if company else [bit]:
                suspects[other, bit] = failures[other] & failures[bit]
            cleared += [bit] * bool(company)
        while suspects := {pair: runs for pair, runs in suspects.items() if runs}:
            pair, explained = max(suspects.items(), key=lambda item: item[1].bit_count())
            yield pair
            suspects = {pair: runs & ~explained for pair, runs in suspects.items()}
