"""What a minimization hands back. It is also the content of its result.json."""

from dataclasses import dataclass
from pathlib import Path

from carve.commands.minimize.formats import Format
from carve.coordinator.reduction import Status
from carve.coordinator.repeats import Rate
from carve.tree.tree import Size


@dataclass(frozen=True)
class MinimizeResult:
    id: str
    status: Status
    final_verified: bool
    format: Format
    minimized_path: Path
    final_run: Path | None  # The final check, as a stored run. None unless it passed.
    path: Path  # The folder that holds all this.
    input_path: Path
    cwd: Path
    # Where the command saw the input, relative to `cwd`. The final run's argv and env name it
    # by that path under `cwd`, so a replay puts `minimized_path` there.
    place: str
    unit: str
    units_before: int
    units_after: int
    before: Size
    after: Size
    variables: list[str] | None  # For env: the names that are left.
    command: tuple[str, ...]
    conditions: list[str]
    evaluations: int
    runs: int
    cached: int
    seconds: float
    rate_before: Rate | None
    rate_after: Rate | None
    stopped_by: str | None
    warnings: list[str]
    sampling_warnings: list[str]

    @property
    def exit_status(self) -> int:
        return 0 if self.status is Status.COMPLETED and self.final_verified else 2
