"""What a scheduler is told, and what it answers."""

import enum
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from carve.oracle.criteria import Outcome


class Tally(NamedTuple):
    """The finished trials of one commit."""

    hits: int = 0
    misses: int = 0
    others: int = 0  # It did not build, or failed in another way.

    @property
    def usable(self) -> int:
        return self.hits + self.misses

    @property
    def trials(self) -> int:
        return self.usable + self.others

    def plus(self, outcome: Outcome) -> Tally:
        return Tally(
            self.hits + (outcome is Outcome.TARGET),
            self.misses + (outcome is Outcome.HEALTHY),
            self.others + (outcome is Outcome.OTHER),
        )


UNTRIED = Tally()
Tallies = Mapping[int, Tally]


class Finding(enum.Enum):
    CULPRIT = enum.auto()
    RANGE = enum.auto()  # No commit that would tell the suspects apart can be tested.
    GOOD_FAILS = enum.auto()
    BAD_PASSES = enum.auto()
    UNTESTABLE = enum.auto()  # The search cannot go on without the commit `Conclusion.obstacle`.
    UNFINISHED = enum.auto()


@dataclass(frozen=True)
class Conclusion:
    finding: Finding
    suspects: range = range(0)  # Where the first bad commit lies.
    confidence: float | None = None
    obstacle: int | None = None


class Scheduler(Protocol):
    """It keeps no account of its own, so trials may finish in any order, or never."""

    def is_opening(self, tallies: Tallies) -> bool:
        """Whether the two ends are still being tried, to learn what the failure is."""

    def choose(
        self,
        tallies: Tallies,
        running: Sequence[int],
        built: Collection[int] = (),
        build_cost: float = 0,
    ) -> int | None:
        """The commit for a free slot, or None to wait for a trial that is running.

        A commit that is not among the `built` first costs as much as `build_cost` trials.
        """

    def conclude(self, tallies: Tallies, running: Sequence[int]) -> Conclusion | None:
        """The answer, once there is one. Trials that are still running can then be stopped."""

    def so_far(self, tallies: Tallies) -> Conclusion:
        """What is known, for a search that has not finished."""
