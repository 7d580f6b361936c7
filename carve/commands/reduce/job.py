"""Reducing a failing directory."""

from dataclasses import dataclass, replace
from pathlib import Path

from carve.commands.progress import Listener, silent
from carve.commands.reduce import output as carve_out
from carve.commands.reduce.check import CheckRequest, confirm
from carve.commands.reduce.result import ReduceResult
from carve.commands.session import Session, open_session
from carve.coordinator.reduction import Plan, Status
from carve.errors import CarveError
from carve.evidence.location import store_for
from carve.search.settings import Level, Settings
from carve.tree.scan import Selection, scan
from carve.tree.snapshot import Role
from carve.tree.tree import Tree
from carve.units import plural
from carve.workers.scratch import disk_full, is_full


@dataclass(frozen=True)
class ReduceRequest(CheckRequest):
    level: Level = Level.LINES
    max_runs: int | None = None
    time_budget: float | None = None
    shrink_command: bool = False
    output: Path | None = None  # None stands for ./carve-out.
    force: bool = False
    stdout: bool = False  # Write no tree, and return REPRO.md.
    report: Path | None = None
    resume: bool = False


async def reduce(request: ReduceRequest, listener: Listener = silent) -> ReduceResult:
    source = request.directory
    task = request.experiment.task(source, request.placement)
    destination = carve_out.Destination.checked(
        source, request.output, request.force, request.stdout, request.report, request.resume
    )
    store = store_for(source, request.store)
    plan = Plan(
        Settings(Level(request.level)),
        request.repeats,
        request.max_runs,
        request.time_budget,
        request.shrink_command,
    )
    async with open_session(
        source,
        lambda blobs: scan(source, blobs, request.selection, [store, *destination.paths]),
        task,
        plan,
        request.placement,
        listener,
        store,
        request.resume,
    ) as session:
        await _lock_on(session, request.selection)
        return await _reduce(session, destination, request.placement.setup)


async def _lock_on(session: Session, selection: Selection) -> None:
    reduction = session.reduction
    say, entries = reduction.judge.pool.say, reduction.whole.snapshot.entries.values()
    if selection.keep and not any(entry.role is Role.KEEP for entry in entries):
        say(f"--keep {' '.join(selection.keep)} matches nothing.")
    baseline = await confirm(session, selection)
    others = sum(bool(failure.test) for failure in baseline.seen.failures) - 1
    criteria = reduction.judge.task.criteria
    say(f"Locked onto: {'; '.join(criteria.describe())}")
    if others > 0 and criteria.fingerprint:
        say(f"Ignoring {plural(others, 'other failing test')}: `carve check` lists them.")


async def _reduce(
    session: Session, destination: carve_out.Destination, setup: str | None
) -> ReduceResult:
    """Whatever stops it, the best tree is written, unless it cannot be trusted."""
    reduction = session.reduction

    async def as_written() -> Tree:
        try:
            return carve_out.rehearse(session, destination, _result(session, destination, None))
        except OSError as error:
            if is_full(error):
                raise disk_full(f"the disk that holds {session.scratch.parent}") from error
            raise CarveError(f"cannot write the result for its check: {error}") from error

    session.phase = "reducing"
    fault = await session.search(as_written)
    if reduction.lost_in_writing and reduction.status is not Status.INTERRUPTED:
        destination = replace(destination, hides_page=True)
        fault = await session.search(as_written)
    if reduction.lost_in_writing:
        fault = "the result reproduces only without carve's own files. Remove its .carve directory"
    elif reduction.status is Status.LIMIT_REACHED and not reduction.verified:
        fault = "the budget ran out before a result had passed its last check"
    result = carve_out.publish(session, destination, _result(session, destination, fault), setup)
    session.resumable = reduction.status is not Status.COMPLETED
    return result


def _result(
    session: Session, destination: carve_out.Destination, fault: str | None
) -> ReduceResult:
    reduction = session.reduction
    judge = reduction.judge
    assert reduction.baseline
    return ReduceResult(
        reduction.status,
        reduction.verified,
        judge.pool.runs,
        judge.cached,
        round(reduction.journal.seconds, 2),
        reduction.whole.size,
        reduction.best.size,
        destination.tree,
        judge.task.argv,
        judge.task.criteria.describe(),
        reduction.whole.snapshot.prerequisites,
        reduction.baseline.rate,
        reduction.final_rate,
        fault,
    )
