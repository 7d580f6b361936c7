"""What is stored about a run and its trials."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.observation import Ending, Observation
from carve.units import MAX_OUTPUT_BYTES, MAX_TOTAL_OUTPUT_BYTES

RUN_FILE, TRIAL_FILE, CONTEXT_FILE = "run.json", "result.json", "context.json"
OWN_RUN = "run"  # In the folder of a verification or a minimization.
BISECT_FILE, COMMIT_RUNS = "bisect.json", "runs"
MINIMIZATION_FILE, MINIMIZED_FOLDER = "result.json", "minimized"
STREAM_FILES = {"stdout": "stdout.txt", "stderr": "stderr.txt", "report": "report.xml"}


class RunStatus(enum.StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"  # Also when a job had seen enough before `repeat` trials.
    INTERRUPTED = "interrupted"
    LIMIT_REACHED = "limit_reached"
    ERROR = "error"
    CRASHED = "crashed"  # Never stored: the record says `running`, and nothing holds its lock.


class Where(enum.StrEnum):
    IN_PLACE = "in_place"
    COPIES = "copies"
    CLUSTER = "cluster"


@dataclass(frozen=True)
class Recipe:
    """What is run, and how."""

    argv: tuple[str, ...]
    cwd: str  # The user's own directory, resolved, even if the trials ran in copies of it.
    criteria: Criteria = field(default_factory=Criteria)
    repeat: int = 1
    timeout: float | None = None  # None if it was derived from finished trials.
    where: Where = Where.IN_PLACE
    concurrency: int | None = 1  # None if the size of a cluster decided.
    env: dict[str, str | None] = field(default_factory=dict)  # Set for the command; None unsets.
    # Variables that were passed on by name. They may be secrets, so only digests are kept.
    passed_env: dict[str, str] = field(default_factory=dict)
    captured_env: dict[str, str | None] = field(default_factory=dict)  # None if it was not set.
    setup: str | None = None
    teardown: str | None = None
    exclude: tuple[str, ...] = ()
    link: tuple[str, ...] = ()
    with_git: bool = False
    max_output_bytes: int = MAX_OUTPUT_BYTES
    max_total_output_bytes: int = MAX_TOTAL_OUTPUT_BYTES


@dataclass(frozen=True)
class SourceCommit:
    """The commit that the trials ran on, when that was not the user's working tree."""

    repository: str
    commit: str


@dataclass(frozen=True)
class Header:
    """The content of run.json."""

    id: str
    status: RunStatus
    recipe: Recipe
    started_at: str
    ended_at: str | None = None
    trials: int | None = None  # How many were recorded. None until the run has ended.
    reason: str = ""  # Why it stopped early.
    source: SourceCommit | None = None
    runtime: dict[str, str] = field(default_factory=dict)


class TrialVerdict(enum.StrEnum):
    MATCHED = "matched"
    PASSED = "passed"
    UNRELATED = "unrelated"  # It ran to its end, with neither the target nor a healthy exit.
    BROKEN = "broken"  # It timed out, crashed, hit a limit or did not start.
    INCONCLUSIVE = "inconclusive"  # A marker, a usable report or a regex's answer is missing.
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Trial:
    """The content of a trial's result.json."""

    index: int  # From 1.
    outcome: Outcome
    ended_at: str
    seen: Observation  # Without the output, which lies in files beside the record.
    kept: dict[str, int] = field(default_factory=dict)  # The size of each of those files.

    @property
    def verdict(self) -> TrialVerdict:
        if self.outcome in (Outcome.TARGET, Outcome.HEALTHY):
            return TrialVerdict.MATCHED if self.outcome is Outcome.TARGET else TrialVerdict.PASSED
        if self.seen.ending is Ending.CANCELLED:
            return TrialVerdict.INTERRUPTED
        if self.seen.ending is Ending.LOST:
            return TrialVerdict.INCONCLUSIVE
        if self.seen.ending is not Ending.EXITED:
            return TrialVerdict.BROKEN
        if self.seen.problem or not all(self.seen.marked):
            return TrialVerdict.INCONCLUSIVE
        return TrialVerdict.BROKEN if (self.seen.status or 0) < 0 else TrialVerdict.UNRELATED

    @property
    def failed(self) -> bool:
        """A command that ends by itself without the target has not failed, whatever its status."""
        return self.verdict not in (TrialVerdict.PASSED, TrialVerdict.UNRELATED)

    @property
    def clipped(self) -> bool:
        """Whether it wrote more output than was kept."""
        kept = self.kept.get("stdout", 0) + self.kept.get("stderr", 0)
        return self.seen.stdout_bytes + self.seen.stderr_bytes > kept

    @property
    def unhealthy(self) -> bool:
        return self.verdict not in (TrialVerdict.PASSED, TrialVerdict.MATCHED)


@dataclass(frozen=True)
class Run:
    """A run as it lies in the store."""

    path: Path
    header: Header
    trials: tuple[Trial, ...]  # By index.

    @property
    def recipe(self) -> Recipe:
        return self.header.recipe


def first_match(trials: Iterable[Trial]) -> int | None:
    return min((trial.index for trial in trials if trial.outcome is Outcome.TARGET), default=None)


def trial_name(index: int) -> str:
    return f"{index:03}"


def trial_folder(run: Path, index: int) -> Path:
    return run / f"trials/{trial_name(index)}"
