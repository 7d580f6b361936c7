"""How a job tells its caller what it is doing."""

from collections.abc import Callable
from dataclasses import dataclass

from carve.tree.tree import Size


@dataclass(frozen=True)
class Progress:
    phase: str
    runs: int = 0
    total: int | None = None  # The number of runs to come to, where that is known.
    busy: int = 0
    slots: int = 0
    size: Size | None = None  # Of the best tree so far.
    note: str | None = None  # Something to show once and keep, rather than a passing state.


Listener = Callable[[Progress], None]


def silent(_progress: Progress) -> None:
    """The listener of a caller that does not care."""
