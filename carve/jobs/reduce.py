"""Reducing a failing directory."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

from carve.coordinator.baseline import Flaky, Repeats
from carve.coordinator.reduction import Plan, Status
from carve.errors import CarveError
from carve.evidence.location import store_for
from carve.jobs import carve_out
from carve.jobs.check import confirm
from carve.jobs.progress import Listener, silent
from carve.jobs.reduced import ReduceResult
from carve.jobs.session import Experiment, Session, open_session
from carve.search.settings import Level, Settings
from carve.tree.scan import Selection, scan
from carve.tree.tree import Tree
from carve.units import plural
from carve.workers.pool import Placement


@dataclass(frozen=True)
class ReduceRequest:
    directory: Path
    experiment: Experiment
    selection: Selection = field(default_factory=Selection)
    placement: Placement = field(default_factory=Placement)
    repeats: Repeats = field(default_factory=Repeats)
    level: Level = Level.LINES
    max_runs: int | None = None
    time_budget: float | None = None
    shrink_command: bool = False
    output: Path | None = None  # None stands for ./carve-out.
    force: bool = False
    stdout: bool = False  # Write no tree, and return REPRO.md.
    report: Path | None = None
    resume: bool = False
    store: Path | None = None


async def reduce(request: ReduceRequest, listener: Listener = silent) -> ReduceResult:
    source = request.directory
    task = request.experiment.task(source, request.placement)
    destination = carve_out.Destination.checked(
        source, request.output, request.force or request.resume, request.stdout, request.report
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
        reduction = session.reduction
        baseline = await confirm(session, request.selection)
        others = sum(bool(failure.test) for failure in baseline.seen.failures) - 1
        criteria = reduction.judge.task.criteria
        note = f"Locked onto: {'; '.join(criteria.describe())}"
        if others > 0 and criteria.fingerprint:
            note += f"\nIgnoring {plural(others, 'other failing test')}: `carve check` lists them."
        reduction.judge.pool.say(note)

        async def as_written() -> Tree:
            session.phase = "verifying the result"
            return carve_out.rehearse(session, destination, _result(session, destination, None))

        session.phase, session.resumable, fault = "reducing", True, None
        try:
            await reduction.run(as_written)
        except asyncio.CancelledError:
            reduction.status = Status.INTERRUPTED
        except Flaky:
            session.resumable = False
            raise
        except CarveError as error:
            reduction.status, fault = Status.INTERRUPTED, str(error)
        result = carve_out.publish(session, destination, _result(session, destination, fault))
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
