"""Finding the commit that brought a failure, even one that shows only now and then."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from carve.errors import CarveError
from carve.evidence.folders import new_folder, write_record
from carve.evidence.location import store_for
from carve.evidence.rates import trials_to_replay
from carve.evidence.records import BISECT_FILE, Recipe, RunStatus, Where, first_match
from carve.jobs.bisect_history import History, read_history
from carve.jobs.bisect_ledger import Ledger
from carve.jobs.bisect_result import (
    BisectResult,
    Status,
    TriedCommit,
    describe_obstacle,
    explain,
    warnings_for,
)
from carve.jobs.bisect_search import Bounds, Search, Stop
from carve.jobs.bisect_setup import build_script
from carve.jobs.bisect_trees import CommitTrees, Needs
from carve.jobs.bounds import require_range
from carve.jobs.command import Expectation, as_argv, parse_env
from carve.jobs.progress import Listener, Progress, silent
from carve.jobs.recipe import MAX_TRIALS, TrialOptions, recipe_for
from carve.search.bisection.bayesian import Bayesian
from carve.search.bisection.fixed import Fixed
from carve.search.bisection.scheduler import Conclusion, Scheduler
from carve.search.rules import Threshold
from carve.tree.blobs import Blobs
from carve.workers.hosting import open_pool
from carve.workers.scratch import Scratch
from carve.workers.task import Task

__all__ = ["BisectRequest", "BisectResult", "bisect"]

_CONFIDENCE, _MIN_RATE, _REPEAT = 0.95, 0.05, 5
_SUSPECTS_SHOWN, _CANDIDATES_SHOWN = 20, 64


@dataclass(frozen=True, kw_only=True)
class BisectRequest(TrialOptions):
    """`repeat` or `min_failures` chooses the fixed rule. `placement.setup` runs for each commit."""

    good: str
    bad: str = "HEAD"
    expectation: Expectation = field(default_factory=Expectation)
    confidence: float | None = None
    min_rate: float | None = None
    min_failures: int | None = None
    max_runs: int | None = None
    setup_timeout: float | None = None
    healthy_exit_codes: Sequence[int] = ()
    inconclusive_exit_codes: Sequence[int] = ()
    skip_exit_codes: Sequence[int] = ()
    carry: Sequence[str] = ()
    with_git: bool = True


async def bisect(request: BisectRequest, listener: Listener = silent) -> BisectResult:
    started, said = time.monotonic(), set[str]()
    loop = asyncio.get_running_loop()

    def say(note: str) -> None:
        """Once each, and from any thread."""
        if note not in said:
            said.add(note)
            loop.call_soon_threadsafe(listener, Progress("", note=note))

    rule, recipe = _rule(request), _recipe(request)
    listener(Progress("reading the history"))
    history = await asyncio.to_thread(read_history, Path(recipe.cwd), request.good, request.bad)
    scheduler = _scheduler(request, rule, recipe, history.last)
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
        placement = replace(request.placement, setup=None)
        pool = await stack.enter_async_context(open_pool(placement, scratch, say))
        await pool.ready()

        store = store_for(Path(recipe.cwd), request.store)
        folder = stack.enter_context(new_folder(store, "bisects"))
        ends = {"good": history.commits[0], "bad": history.commits[-1]}
        write_record(folder / BISECT_FILE, {"id": folder.name, "status": RunStatus.RUNNING, **ends})
        void_codes = {*request.inconclusive_exit_codes, *request.skip_exit_codes}
        ledger = stack.enter_context(Ledger(folder, history, recipe, void_codes))
        search = Search(
            scheduler,
            ledger,
            pool,
            _task(request, recipe, history),
            lambda position: loop.run_in_executor(reader, trees.candidate, position),
            history.commits,
            # The fixed rule works ahead, and stops only if it comes to need such a commit.
            Bounds(
                request.max_runs,
                () if rule else request.inconclusive_exit_codes,
                request.max_total_output_bytes is not None,
                request.setup_timeout,
            ),
            listener,
        )
        conclusion, status, reason = await _finish(search, scheduler, ledger, history)
        result = _result(request, rule, history, ledger, conclusion, folder, started)
        result = replace(result, status=status, reason=reason)
        if status is Status.FOUND:
            result = replace(result, first_bad=result.suspects[0].hash)
        if conclusion.suspects and not rule:
            # One lucky trial may be all that a commit had, and too few to replay its failure.
            hits, usable = ledger.hits_from(conclusion.suspects[-1])
            for run in ledger.runs.values() if 0 < hits < usable else ():
                run.ask_for(trials_to_replay(hits, usable))
        for run in ledger.runs.values() if status is Status.INTERRUPTED else ():
            run.finish(RunStatus.INTERRUPTED)
        write_record(folder / BISECT_FILE, result)
        # An interrupt that comes this late must not cost the result.
        with contextlib.suppress(asyncio.CancelledError):
            await stack.aclose()
    return result


async def _finish(
    search: Search, scheduler: Scheduler, ledger: Ledger, history: History
) -> tuple[Conclusion, Status, str]:
    try:
        conclusion = await search.run()
        return conclusion, *explain(conclusion, ledger, history)
    except asyncio.CancelledError:
        status, reason = Status.INTERRUPTED, "the search did not finish"
    except Stop as stop:
        status, reason = stop.status, str(stop)
    except CarveError as error:
        status, reason = Status.INCONCLUSIVE, str(error)
    finally:
        ledger.lock()
    return scheduler.so_far(ledger.tallies), status, reason


def _rule(request: BisectRequest) -> Threshold | None:
    require_range("--confidence", request.confidence, 0.5, 0.999999)
    require_range("--min-rate", request.min_rate, 0.001, 0.999)
    require_range("--max-runs", request.max_runs, 1, MAX_TRIALS)
    if request.repeat is None and request.min_failures is None:
        return None
    if request.confidence or request.min_rate or request.skip_exit_codes:
        raise CarveError(
            "--repeat and --min-failures choose the fixed rule, which has no --confidence, "
            "--min-rate or --skip-exit-code"
        )
    require_range("--min-failures", request.min_failures, 1, MAX_TRIALS)
    return Threshold(request.repeat or _REPEAT, request.min_failures or 1)


def _recipe(request: BisectRequest) -> Recipe:
    if request.concurrency is not None:
        raise CarveError("bisect runs in copies, so it has no --concurrency: use -j")
    if request.setup_timeout and not request.placement.setup:
        raise CarveError("--setup-timeout needs --setup")
    healthy = tuple(request.healthy_exit_codes) or (0,)
    listed: dict[int, str] = {}
    for option, codes in (
        ("--healthy-exit-code", healthy),
        ("--inconclusive-exit-code", request.inconclusive_exit_codes),
        ("--skip-exit-code", request.skip_exit_codes),
    ):
        for code in codes:
            require_range(option, code, 0, 255)
            if listed.setdefault(code, option) != option:
                raise CarveError(f"{code} cannot be both a {listed[code]} and a {option}")
    criteria = replace(request.expectation.criteria(), healthy_exit_codes=healthy)
    repeat = _REPEAT if request.min_failures else 1
    defaults = Recipe(
        (), "", criteria, repeat, where=Where.COPIES, concurrency=None, with_git=request.with_git
    )
    argv = as_argv(request.command, request.cwd)
    if "/" not in argv[0] or argv[0].startswith("/"):
        return recipe_for(request, defaults)
    # A program inside the repository need only exist in the commits, not in the checkout.
    return replace(recipe_for(replace(request, command="true"), defaults), argv=argv)


def _scheduler(
    request: BisectRequest, rule: Threshold | None, recipe: Recipe, last: int
) -> Scheduler:
    # It takes two failures to tell a fingerprint from the noise in it.
    sightings = 1 if recipe.criteria.explicit else 2
    if rule:
        return Fixed(last, rule, sightings)
    return Bayesian(
        last, request.confidence or _CONFIDENCE, request.min_rate or _MIN_RATE, sightings
    )


def _task(request: BisectRequest, recipe: Recipe, history: History) -> Task:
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
    history: History,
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
        status=Status.INCONCLUSIVE,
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
        inconclusive_exit_codes=tuple(request.inconclusive_exit_codes),
        trials=ledger.trials,
        seconds=time.monotonic() - started,
        candidates=tuple(candidates),
        candidates_omitted=len(nearest) - len(shown),
        warnings=tuple(warnings_for(conclusion, ledger, history)),
        path=folder,
    )
