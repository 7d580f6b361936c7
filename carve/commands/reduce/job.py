"""Reducing a failing directory."""

import copy
import time
from dataclasses import replace

from carve.commands.progress import Listener, noting, silent
from carve.commands.reduce import output
from carve.commands.reduce.check import confirm
from carve.commands.reduce.joining import FileJoiner, add_script_header
from carve.commands.reduce.patches import proven_cause
from carve.commands.reduce.proving import Prover
from carve.commands.reduce.result import ReduceResult
from carve.commands.reduce.sharing import masking
from carve.commands.reduce.versions import find_versions
from carve.commands.session import Session, open_session, task_of
from carve.coordinator.narrowing import Misled, describe_failures
from carve.coordinator.plan import Plan
from carve.coordinator.reduction import Status
from carve.coordinator.repeats import Repeats
from carve.evidence.location import store_for
from carve.options.groups import Selection
from carve.options.requests import ReduceRequest
from carve.search.settings import Level, Settings
from carve.tree.scan import scan
from carve.tree.snapshot import Role


async def reduce(request: ReduceRequest, listener: Listener = silent) -> ReduceResult:
    """Whatever stops it, the best tree is written, unless it cannot be trusted."""
    began = time.monotonic()
    try:
        # A run in the background would not be counted in time.
        return await _reduce(request, listener, starts_early=not request.max_runs)
    except Misled:
        noting(listener)("The first run did not confirm the failure. Starting again.")
        budget = request.time_budget and max(1e-3, request.time_budget - time.monotonic() + began)
        return await _reduce(copy.replace(request, time_budget=budget), listener, False)


async def _reduce(request: ReduceRequest, listener: Listener, starts_early: bool) -> ReduceResult:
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
        narrows=not request.no_narrow,
        starts_early=starts_early,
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
        with masking(session):
            await confirm(session, request)
            _announce(session, request)

        with masking(session), session.keeping_best():
            if request.good or not request.smallest:
                prover = Prover(session, request, versions)
                await prover.prove(lambda: _announce_cause(session, destination))
            if request.one_file:
                await FileJoiner(session).run()
                reduction = session.reduction
            # Some commands notice REPRO.md among their files. It then moves out of their sight.
            for hides_page in (False, True):
                destination = replace(destination, hides_page=hides_page)
                session.phase = "reducing"
                while await reduction.search():
                    session.phase = "verifying the result"
                    await add_script_header(session)
                    reduction.judge.ask_versions()
                    await reduction.verify(output.rehearse(session, destination))
                if not reduction.lost_in_writing:
                    break
            reduction.require_files()

        result = output.publish(session, destination, request.setup)
        session.resumable = reduction.status is not Status.COMPLETED
        return result


def _announce_cause(session: Session, destination: output.Destination) -> None:
    if cause := proven_cause(session.reduction):
        session.say(f"{cause.describe()}\n{cause.excerpt()}")
        output.write_cause(session, destination)


def _announce(session: Session, selection: Selection) -> None:
    reduction, say = session.reduction, session.say
    entries, criteria = reduction.whole.snapshot.entries.values(), reduction.judge.task.criteria
    if selection.keep and not any(entry.role is Role.KEEP for entry in entries):
        say(f"--keep {' '.join(selection.keep)} matches nothing.")
    say(f"Locked onto: {'; '.join(criteria.describe())}")
    whole = reduction.narrowing.whole_run
    for sentence in describe_failures(whole) if whole and not reduction.narrowing.is_early else ():
        say(sentence)
