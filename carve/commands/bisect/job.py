"""Finding the commit that brought a failure, even one that shows only now and then."""

import asyncio
import contextlib
import copy
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from carve.commands.bisect.history import CommitRange, read_history
from carve.commands.bisect.ledger import Ledger
from carve.commands.bisect.request import recipe_of, rule_of, scheduler_for
from carve.commands.bisect.result import (
    BisectResult,
    BisectStatus,
    TriedCommit,
    describe_obstacle,
    explain,
    warnings_for,
)
from carve.commands.bisect.search import Bisection, Bounds, Stop
from carve.commands.bisect.setup import build_script
from carve.commands.bisect.trees import CommitTrees, Needs
from carve.commands.command import parse_env, sandbox_of
from carve.commands.progress import Listener, Progress, close_despite_interrupt, noting, silent
from carve.commands.trials.sandbox import TrialSandbox
from carve.coordinator.narrowing import Misled
from carve.errors import CarveError
from carve.evidence.folders import new_folder, write_record
from carve.evidence.location import store_for
from carve.evidence.rates import trials_to_replay
from carve.evidence.records import BISECT_FILE, Recipe, RunStatus, first_match
from carve.options.requests import BisectRequest
from carve.search.bisection.scheduler import Conclusion, Scheduler
from carve.search.rules import Threshold
from carve.tree.blobs import Blobs
from carve.workers.pool.hosting import open_pool
from carve.workers.scratch import Scratch
from carve.workers.task import Task

_SUSPECTS_SHOWN, _CANDIDATES_SHOWN = 20, 64


async def bisect(request: BisectRequest, listener: Listener = silent) -> BisectResult:
    try:
        return await _bisect(request, listener)
    except Misled:
        noting(listener)("the whole suite fails earlier than the test alone, so starting again")
        return await _bisect(copy.replace(request, no_narrow=True), listener)


async def _bisect(request: BisectRequest, listener: Listener) -> BisectResult:
    started, said = time.monotonic(), set[str]()
    loop = asyncio.get_running_loop()

    def say(note: str) -> None:
        """Once each, and from any thread."""
        if note not in said:
            said.add(note)
            loop.call_soon_threadsafe(noting(listener), note)

    rule, recipe = rule_of(request), recipe_of(request)
    listener(Progress("reading the history"))
    history = await asyncio.to_thread(read_history, Path(recipe.cwd), request.good, request.bad)
    scheduler = scheduler_for(request, rule, recipe, history.last)
    async with contextlib.AsyncExitStack() as stack:
        scratch = stack.enter_context(Scratch(history.git.directory))
        blobs = stack.enter_context(contextlib.closing(Blobs(scratch / "blobs")))
        reader = stack.enter_context(ThreadPoolExecutor(1, "git"))
        commands = (*recipe.argv, recipe.setup or "", recipe.teardown or "")
        needs = Needs(commands, request.carry, request.with_git, bool(recipe.setup))
        trees = await loop.run_in_executor(
            reader, CommitTrees, history, needs, blobs, scratch / "git", say
        )
        stack.callback(setattr, trees.commits, "abandoned", True)
        placement = copy.replace(request, setup=None)
        pool = await stack.enter_async_context(open_pool(placement, scratch, say))
        await pool.ready()

        store = store_for(Path(recipe.cwd), request.store)
        folder = stack.enter_context(new_folder(store, "bisects"))
        ends = {"good": history.commits[0], "bad": history.commits[-1]}
        write_record(folder / BISECT_FILE, {"id": folder.name, "status": RunStatus.RUNNING, **ends})
        void_codes = {*request.inconclusive_exit_codes, *request.skip_exit_codes}
        ledger = stack.enter_context(Ledger(folder, history, recipe, void_codes))
        search = Bisection(
            scheduler,
            ledger,
            pool,
            _task(request, recipe, history),
            stack.enter_context(
                contextlib.closing(TrialSandbox(pool, sandbox_of(request), differs=True))
            ),
            lambda position: loop.run_in_executor(reader, trees.candidate, position),
            history.commits,
            # The fixed rule works ahead, and stops only if it comes to need such a commit.
            Bounds(
                request.max_runs,
                () if rule else request.inconclusive_exit_codes,
                "max_total_output_bytes" in vars(request),
                request.setup_timeout,
                not request.no_narrow,
            ),
            listener,
        )
        conclusion, status, reason = await _finish(search, scheduler, ledger, history)
        result = _result(request, rule, history, ledger, conclusion, folder, started)
        result = replace(result, status=status, reason=reason)
        if status is BisectStatus.FOUND:
            result = replace(result, first_bad=result.suspects[0].hash)
        if conclusion.suspects and not rule:
            # One lucky trial may be all that a commit had, and too few to replay its failure.
            hits, usable = ledger.hits_from(conclusion.suspects[-1])
            for run in ledger.runs.values() if 0 < hits < usable else ():
                run.ask_for(trials_to_replay(hits, usable))
        for run in ledger.runs.values() if status is BisectStatus.INTERRUPTED else ():
            run.finish(RunStatus.INTERRUPTED)
        write_record(folder / BISECT_FILE, result)
        await close_despite_interrupt(stack)
    return result


async def _finish(
    search: Bisection, scheduler: Scheduler, ledger: Ledger, history: CommitRange
) -> tuple[Conclusion, BisectStatus, str]:
    try:
        conclusion = await search.run()
        return conclusion, *explain(conclusion, ledger, history)
    except asyncio.CancelledError:
        status, reason = BisectStatus.INTERRUPTED, "the search did not finish"
    except Stop as stop:
        status, reason = stop.status, str(stop)
    except CarveError as error:
        status, reason = BisectStatus.INCONCLUSIVE, str(error)
    finally:
        ledger.lock()
    return scheduler.so_far(ledger.tallies), status, reason


def _task(request: BisectRequest, recipe: Recipe, history: CommitRange) -> Task:
    # Inside a git hook or alias, these would lead the command's git to the user's repository.
    env = dict.fromkeys(history.git("rev-parse", "--local-env-vars").split())
    return Task(
        recipe.argv,
        recipe.criteria,
        cwd=history.cwd,
        env=env | parse_env(request.env),
        prepare=recipe.setup and build_script(recipe.setup, request.with_git),
        teardown=recipe.teardown,
        keep_output=True,
    )


def _result(
    request: BisectRequest,
    rule: Threshold | None,
    history: CommitRange,
    ledger: Ledger,
    conclusion: Conclusion,
    folder: Path,
    started: float,
) -> BisectResult:
    suspects, half = conclusion.suspects, _SUSPECTS_SHOWN // 2
    edge = suspects[-1] if suspects else 0
    hits, usable = ledger.hits_from(edge)
    nearest = sorted(ledger.runs, key=lambda at: abs(at - edge) if at % history.last else -1)
    shown = sorted(nearest[:_CANDIDATES_SHOWN])
    candidates = []
    for position, commit in zip(shown, history.describe(shown), strict=True):
        tally, obstacle = ledger.tallies[position], ledger.obstacles.get(position)
        run = ledger.runs[position]
        candidates.append(
            TriedCommit(
                commit.hash,
                commit.subject,
                position,
                tally.trials,
                tally.hits,
                tally.misses,
                first_match(run.trials),
                describe_obstacle(obstacle, ledger.recipe) if obstacle else "",
                run.path,
            )
        )
    return BisectResult(
        id=folder.name,
        status=BisectStatus.INCONCLUSIVE,
        reason="",
        first_bad=None,
        last_good=history.commits[suspects[0] - 1] if suspects else None,
        confidence=conclusion.confidence,
        rate=hits / usable if usable else None,
        suspects=tuple(history.describe(sorted({*suspects[:half], *suspects[-half:]}))),
        suspect_count=len(suspects),
        repository=history.git.directory,
        good=history.commits[0],
        bad=history.commits[-1],
        commits=history.last,
        command=ledger.recipe.argv,
        target=tuple(ledger.criteria.describe()),
        repeat=rule.repeat if rule else None,
        min_failures=rule.min_failures if rule else None,
        healthy_exit_codes=ledger.criteria.healthy_exit_codes,
        inconclusive_exit_codes=request.inconclusive_exit_codes,
        trials=ledger.trials,
        seconds=time.monotonic() - started,
        candidates=tuple(candidates),
        candidates_omitted=len(nearest) - len(shown),
        warnings=tuple(warnings_for(conclusion, ledger, history)),
        path=folder,
    )
