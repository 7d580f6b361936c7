"""Looking back through a line of versions for the nearest one on which the command passes."""

import itertools
from collections.abc import Awaitable, Callable, Sequence

from carve.coordinator.sampler import together
from carve.oracle.criteria import Outcome

# The most versions that are run, and the most rounds that are spent on closing in on a commit.
MOST_VERSIONS, _MOST_ROUNDS = 14, 12


class PassingSearch:
    """Owns the outcomes of the versions that were tried. Position 0 is the nearest."""

    def __init__(self, count: int, outcome_of: Callable[[int], Awaitable[Outcome]]) -> None:
        self._count, self._outcome_of = count, outcome_of
        self.outcomes: dict[int, Outcome] = {}

    @property
    def passing(self) -> int | None:
        return min((at for at, it in self.outcomes.items() if it is Outcome.HEALTHY), default=None)

    @property
    def culprit(self) -> int | None:
        """The version that shows the failure where the one before it passes."""
        passing = self.passing
        is_known = passing and self.outcomes.get(passing - 1) is Outcome.TARGET
        return passing - 1 if passing and is_known else None

    async def try_last(self) -> None:
        await self._try([self._count - 1])

    async def look_back(self, width: int) -> None:
        """At doubling distances, and then where the failure gives way to another."""
        doubling = (1 << power for power in range(self._count.bit_length()))
        distances = sorted({min(at, self._count - 1) for at in (0, *doubling, self._count)})
        for positions in itertools.batched(distances, width, strict=False):
            await self._try(positions)
            # The test needs something that these versions lack, and older ones will lack it too.
            is_too_old = list(self.outcomes.values())[-2:] == [Outcome.OTHER] * 2
            if self.passing is not None or is_too_old:
                break
        while self.passing is None and (room := MOST_VERSIONS - len(self.outcomes)) > 0:
            if not await self._try_gap(min(width, room)):
                break

    async def close_in(self, width: int) -> None:
        """Halving commits is cheaper than halving hunks, since each commit builds."""
        for _ in range(_MOST_ROUNDS):
            if not await self._try_gap(width):
                break

    async def _try_gap(self, runs: int) -> bool:
        """Run in the first untried stretch behind the last version that shows the failure."""
        passing = self.passing
        tried = [-1, *sorted(at for at in self.outcomes if passing is None or at <= passing)]
        start = max((at for at in tried if self.outcomes.get(at) is Outcome.TARGET), default=-1)
        gaps = list(itertools.pairwise(tried[tried.index(start) :]))
        for low, high in gaps[: 1 if passing is None else None]:
            if parts := min(runs, high - low - 1):
                steps = range(1, parts + 1)
                await self._try([low + step * (high - low) // (parts + 1) for step in steps])
                return True
        return False

    async def _try(self, positions: Sequence[int]) -> None:
        async def run(position: int) -> Outcome:
            return await self._outcome_of(position)

        self.outcomes.update(zip(positions, await together(map(run, positions)), strict=True))
