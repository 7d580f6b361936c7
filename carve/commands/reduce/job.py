"""Reducing a failing directory."""

from dataclasses import replace

from carve.commands.progress import Listener, silent
from carve.commands.reduce import output
from carve.commands.reduce.check import confirm
from carve.commands.reduce.patches import proven_cause
from carve.commands.reduce.proving import Prover
from carve.commands.reduce.result import ReduceResult
from carve.commands.reduce.sharing import sharing_of
from carve.commands.reduce.versions import find_versions
from carve.commands.session import Session, open_session, task_of
from carve.coordinator.reduction import Plan, Status
from carve.coordinator.repeats import Repeats
from carve.evidence.location import store_for
from carve.options.groups import Selection
from carve.options.requests import ReduceRequest
from carve.search.settings import Level, Settings
from carve.tree.scan import scan
from carve.tree.snapshot import Role
from carve.units import plural


async def reduce(request: ReduceRequest, listener: Listener = silent) -> ReduceResult:
    """Whatever stops it, the best tree is written, unless it cannot be trusted."""
    source = request.directory
    task = task_of(request, source, request.warm)
    destination = output.Destination.checked(
        source, request.output, request.force, request.stdout, request.report, request.resume
    )
    versions = find_versions(request)
    store = store_for(source, request.store)
    plan = Plan(
        search=Settings(Level(request.level)),
        repeats=Repeats(request.allow_flaky, request.verify),
        must_pass=request.must_pass,
        max_runs=request.max_runs,
        time_budget=request.time_budget,
        shrink_command=request.shrink_command,
        keeps_cause=not request.smallest,
    )
    async with open_session(
        source,
        lambda blobs: scan(source, blobs, request, [store, *destination.paths]),
        task,
        plan,
        request,
        listener,
        store,
        request.resume,
    ) as session:
        reduction = session.reduction
        await confirm(session, request)
        _announce(session, request)

        with session.keeping_best():
            if request.good or not request.smallest:
                await Prover(session, request, versions).prove()
            if cause := proven_cause(reduction):
                session.say(f"{cause.describe()}\n{cause.excerpt()}")
                output.write_cause(session, destination)
            # Some commands notice REPRO.md among their files. It then moves out of their sight.
            for hides_page in (False, True):
                destination = replace(destination, hides_page=hides_page)
                session.phase = "reducing"
                while await reduction.search():
                    session.phase = "verifying the result"
                    reduction.judge.ask_versions()
                    await reduction.verify(output.rehearse(session, destination))
                if not reduction.lost_in_writing:
                    break
            reduction.require_files()

        result = output.publish(session, destination, request.setup)
        session.resumable = reduction.status is not Status.COMPLETED
        return result


def _announce(session: Session, selection: Selection) -> None:
    reduction, say = session.reduction, session.say
    entries, criteria = reduction.whole.snapshot.entries.values(), reduction.judge.task.criteria
    if selection.keep and not any(entry.role is Role.KEEP for entry in entries):
        say(f"--keep {' '.join(selection.keep)} matches nothing.")
    say(sharing_of(reduction).redactor.mask(f"Locked onto: {'; '.join(criteria.describe())}"))
    others = sum(bool(failure.test) for failure in reduction.baseline.seen.failures) - 1
    if others > 0 and criteria.fingerprint:
        say(f"Ignoring {plural(others, 'other failing test')}: `carve check` lists them.")
