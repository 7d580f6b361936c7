"""What one run of a command showed."""

import enum
import signal
from dataclasses import dataclass, field

from carve.oracle.crash import Crash
from carve.oracle.fingerprint import Failure
from carve.oracle.suite import SuiteReport
from carve.oracle.versions import Versions


class Ending(enum.StrEnum):
    EXITED = "exited"  # By itself: with a status, or by a signal that carve did not send.
    TIMEOUT = "timeout"
    OUTPUT_LIMIT = "output_limit"
    MEMORY_LIMIT = "memory_limit"
    DISK_LIMIT = "disk_limit"
    NOT_STARTED = "not_started"  # The program is missing or not executable.
    NOT_PREPARED = "not_prepared"  # The task's `prepare` command failed; the output is its.
    CANCELLED = "cancelled"
    LOST = "lost"  # The slot or its node failed. This says nothing about the tree.


class TestState(enum.StrEnum):
    FAILED = "failed"
    PASSED = "passed"
    FAILED_OTHERWISE = "failed_otherwise"  # Not with the message that was asked for.
    UNKNOWN = "unknown"  # Skipped, absent, or in no readable report: see `problem`.


# A trace tells never, once and twice from more often.
MOST_HITS = 3
# Where code that carve has marked reports. A traced run puts a real path in its place.
MARKS_FILE = "@CARVE_MARKS@"


@dataclass(frozen=True)
class Trace:
    """What a run touched. Only ever a hint."""

    opened: tuple[str, ...] | None = None  # None where the file system does not tell.
    # Lines, from 1. Each is there as often as it ran, up to MOST_HITS.
    executed: dict[str, tuple[int, ...]] = field(default_factory=dict)
    import_paths: tuple[str, ...] = ()  # Where in the tree an editable install was pointed.
    used_git: bool = False
    marks: tuple[int, ...] = ()  # Those that were reached, repeated likewise.


@dataclass(frozen=True)
class Observation:
    ending: Ending
    status: int | None = None  # Negative for death by a signal.
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_memory: int = 0
    disk_bytes: int = 0
    stdout_bytes: int = 0
    stderr_bytes: int = 0
    held: tuple[bool, ...] = ()  # For each of the criteria's patterns.
    marked: tuple[bool, ...] = ()  # For each of its completion markers.
    test: TestState | None = None
    failures: tuple[Failure, ...] = ()
    crashes: tuple[Crash, ...] | None = None  # None unless they were watched for.
    excerpt: str = ""  # The start and end of the output, with paths relative to the tree.
    problem: str = ""  # Why the run could not be made or judged.
    stdout: bytes | None = None  # These three only with `keep_output`.
    stderr: bytes | None = None
    report: bytes | None = None
    trace: Trace | None = None
    versions: Versions | None = None
    suite: SuiteReport | None = None  # Only if the task chose tests.
    broke_teardown: str | None = None
    teardown_seconds: float = 0.0
    sandbox: str = ""  # What confined it, if it ran in a copy: a `Mechanism`.
    missed_network: bool = False  # In a network of its own, it looked for something outside.
    was_warm: bool = False  # It found compiled code from an earlier run.
    node: str = ""
    slot: int = 0
    root: str = ""  # The directory that stood for the tree.
    moving: tuple[str, ...] = ()  # Other directories that differ from run to run.

    def describe_ending(self) -> str:
        if self.ending is not Ending.EXITED or self.status is None:
            return self.problem or self.ending.replace("_", " ")
        return describe_status(self.status)


def describe_status(status: int) -> str:
    if status >= 0:
        return f"exit {status}"
    names = {member.value: member.name for member in signal.Signals}
    return f"killed by {names.get(-status, f'signal {-status}')}"
