"""What happened during a reduction, in bounded space, for the report."""

import time
from dataclasses import dataclass, field

from carve.tree.tree import Size

_MAX_MOMENTS = 1000


@dataclass(frozen=True)
class Moment:
    seconds: float
    runs: int
    size: Size
    busy: int
    slots: int
    nodes: int


@dataclass
class ProbeCounts:
    """The probes of one kind of edit."""

    tried: int = 0
    reproduced: int = 0
    lines: int = 0  # Cut by those that reproduced.


@dataclass
class Journal:
    started: float = field(default_factory=time.monotonic)
    moments: list[Moment] = field(default_factory=list)
    kinds: dict[str, ProbeCounts] = field(default_factory=dict)
    # The longest time for which the search kept the loop from serving slots.
    longest_pause: float = 0.0
    _gap: float = 0.0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def add(self, moment: Moment) -> None:
        """The latest moment is always kept, and earlier ones are thinned evenly."""
        if (
            len(self.moments) > 1
            and self.moments[-1].seconds - self.moments[-2].seconds < self._gap
        ):
            self.moments.pop()
        self.moments.append(moment)
        if len(self.moments) > _MAX_MOMENTS:
            self.moments = self.moments[::2]
            self._gap = 2 * moment.seconds / _MAX_MOMENTS

    def count(self, kind: str, reproduced: bool, lines: int) -> None:
        counts = self.kinds.setdefault(kind, ProbeCounts())
        counts.tried += 1
        counts.reproduced += reproduced
        counts.lines += lines * reproduced
