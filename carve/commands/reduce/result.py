"""What a reduction hands back."""

from dataclasses import dataclass
from pathlib import Path

from carve.commands.reduce.one_file import OneFile
from carve.commands.reduce.patches import ProvenCause, proven_cause
from carve.commands.reduce.sharing import sharing_of
from carve.commands.reduce.short import Tests, tests_of
from carve.commands.session import Session
from carve.coordinator.cause import Cause
from carve.coordinator.reduction import Status
from carve.coordinator.repeats import Rate
from carve.oracle.versions import Versions
from carve.tree.tree import Size


@dataclass(frozen=True)
class ReduceResult:
    status: Status
    verified: bool
    cause: Cause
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
    private: tuple[str, ...] = ()  # Files that the result holds, and that no page shows.
    versions: Versions | None = None  # What the last check's failing run used.
    proof: ProvenCause | None = None
    tests: Tests | None = None
    one_file: OneFile | None = None

    @property
    def exit_status(self) -> int:
        return 0 if self.verified else 2


def result_of(session: Session, path: Path | None) -> ReduceResult:
    reduction, fault = session.reduction, session.fault
    judge, sharing = reduction.judge, sharing_of(reduction)
    if reduction.lost_in_writing:
        fault = "the result reproduces only without carve's own files. Remove its .carve directory"
    elif reduction.status is Status.LIMIT_REACHED and not reduction.verified:
        fault = "the budget ran out before a result had passed its last check"
    versions = judge.versions if reduction.verified else None
    conditions = judge.task.criteria.describe()
    if versions and versions.raised_in and judge.task.criteria.fingerprint:
        place = judge.task.criteria.fingerprint.failure.place
        called = f"(in {versions.raised_in}, called at {place})"
        conditions = [it.replace(f"(at {place})", called) for it in conditions]
    return ReduceResult(
        status=reduction.status,
        verified=reduction.verified,
        cause=reduction.cause,
        runs=judge.pool.runs,
        cached=judge.cached,
        seconds=round(reduction.journal.seconds, 2),
        before=reduction.first.whole.size,
        after=reduction.best.size,
        path=path,
        command=tuple(map(sharing.redactor.mask, judge.task.argv)),
        conditions=list(map(sharing.redactor.mask, conditions)),
        prerequisites=reduction.whole.snapshot.prerequisites,
        rate_before=reduction.first_rate,
        rate_after=reduction.final_rate,
        stopped_by=fault and sharing.redactor.mask(fault),
        proof=proven_cause(reduction),
        versions=versions,
        one_file=session.one_file,
        tests=tests_of(reduction, sharing.redactor.mask),
        private=tuple(filter(sharing.files.why, reduction.best.layout)),
    )
