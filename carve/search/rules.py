"""When enough runs of one tree have been seen to say whether it shows the failure."""

import math
from dataclasses import dataclass
from typing import Protocol

from carve.errors import CarveError


class Rule(Protocol):
    def decide(self, hits: int, misses: int) -> bool | None:
        """None asks for another run."""


@dataclass(frozen=True)
class Threshold:
    """So many failures in at most so many runs."""

    repeat: int = 1
    min_failures: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.min_failures <= self.repeat:
            raise CarveError(f"--min-failures must lie between 1 and --repeat ({self.repeat})")

    def decide(self, hits: int, misses: int) -> bool | None:
        if hits >= self.min_failures:
            return True
        return False if self.repeat - misses < self.min_failures else None


@dataclass(frozen=True)
class KeepsRate:
    """Wald's sequential test: does the tree fail at `rate`, or at a third of it or less?

    Asking for one failure in many runs would accept every cut that makes the bug rarer.
    """

    rate: float
    # The odds at which either answer is believed.
    accept: float = 12
    reject: float = 20

    def decide(self, hits: int, misses: int) -> bool | None:
        evidence = hits * math.log(3) - misses * self._miss_weight
        if evidence >= math.log(self.accept):
            return True
        return False if evidence <= -math.log(self.reject) else None

    @property
    def repeats(self) -> int:
        """The runs that it takes to reject a tree that never fails."""
        return math.ceil(math.log(self.reject) / self._miss_weight)

    @property
    def _miss_weight(self) -> float:
        return math.log((1 - self.rate / 3) / (1 - self.rate))
