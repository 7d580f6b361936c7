"""What a reduction hands back."""

from dataclasses import dataclass
from pathlib import Path

from carve.coordinator.judge import Rate
from carve.coordinator.reduction import Status
from carve.tree.tree import Size


@dataclass(frozen=True)
class ReduceResult:
    status: Status
    verified: bool
    runs: int
    cached: int
    seconds: float
    before: Size
    after: Size
    path: Path | None
    command: tuple[str, ...]
    conditions: list[str]
    prerequisites: list[str]
    rate_before: Rate | None = None
    rate_after: Rate | None = None
    stopped_by: str | None = None  # The fault that ended the reduction early.
    repro: str | None = None
