"""Running a recipe's trials on a pool, and recording each as it ends. For run and verify."""

import asyncio
import contextlib
import copy
import functools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path

from carve.commands.command import parse_env, sandbox_of
from carve.commands.progress import Listener, Progress, close_despite_interrupt, noting
from carve.commands.trials.limits import Patience, as_trial, lasting_problem
from carve.commands.trials.sandbox import TrialSandbox
from carve.errors import CarveError
from carve.evidence import context as contexts
from carve.evidence.context import Context
from carve.evidence.folders import write_record
from carve.evidence.location import store_for
from carve.evidence.recorder import Recorder
from carve.evidence.records import CONTEXT_FILE, Recipe, Run, RunStatus, Trial, TrialVerdict, Where
from carve.evidence.summary import describe_trial
from carve.options.groups import Placement, Repetition, Selection
from carve.oracle.observation import Ending, Observation
from carve.tree.blobs import Blobs
from carve.tree.tree import Candidate, Tree
from carve.units import show_bytes, show_duration
from carve.workers.node.process import Limits
from carve.workers.pool.hosting import open_pool
from carve.workers.pool.node import stopped_run
from carve.workers.pool.pool import Pool
from carve.workers.scratch import Scratch
from carve.workers.task import Task

_TRIALS_ANNOUNCED = 20
_TICK_SECONDS = 0.25
_SHORTEST_TIMEOUT_BEFORE_A_PASS = 30
_NODE_LAG_SECONDS = 300  # How much longer than the first another node may take to get ready.


async def record_trials(
    directory: Path,
    recipe: Recipe,
    options: Repetition,
    context: Context | None,
    listener: Listener,
    earlier: Sequence[Trial] = (),
    enough: Callable[[Trial], bool] = lambda _trial: False,
) -> tuple[Run, Context | None]:
    """`earlier` trials help to derive a timeout. Once `enough` says so, no more are started."""
    project = Path(recipe.cwd)
    store = store_for(project, options.store)
    placement = copy.replace(Placement.part_of(options), jobs=recipe.concurrency)
    if recipe.where is Where.IN_PLACE:
        placement = Placement(jobs=recipe.concurrency, no_ray=True)

    async with contextlib.AsyncExitStack() as stack:
        scratch = stack.enter_context(Scratch(None if recipe.where is Where.IN_PLACE else project))
        candidate = None
        if recipe.where is not Where.IN_PLACE:
            listener(Progress("copying the tree"))
            blobs = stack.enter_context(contextlib.closing(Blobs(scratch / "blobs")))
            candidate = await asyncio.to_thread(_snapshot, recipe, blobs, store)
        pool = await stack.enter_async_context(open_pool(placement, scratch, noting(listener)))
        await pool.ready()
        recorder = stack.enter_context(Recorder(directory, recipe))
        if context:
            write_record(directory / CONTEXT_FILE, context)
        env = parse_env(options.env)
        task = Task(recipe.argv, recipe.criteria, env=env, teardown=recipe.teardown)
        task = replace(task, cwd="." if candidate else recipe.cwd, keep_output=True)
        sandbox = TrialSandbox(pool, sandbox_of(options), bool(recipe.setup))
        run_trial = functools.partial(sandbox.run, tree=candidate) if candidate else pool.run
        schedule = _Schedule(pool, task, run_trial, recorder, listener, enough)
        for trial in earlier:
            schedule.learn(trial)
        try:
            await schedule.run()
            if context:
                context = await asyncio.to_thread(contexts.end, context, project, store)
                write_record(directory / CONTEXT_FILE, context)
        except asyncio.CancelledError:
            schedule.status = RunStatus.INTERRUPTED
        except CarveError as error:
            schedule.status, schedule.reason = RunStatus.ERROR, str(error)
        run = recorder.finish(schedule.status, schedule.reason)
        await close_despite_interrupt(stack)
    return run, context


def _snapshot(recipe: Recipe, blobs: Blobs, store: Path) -> Candidate:
    from carve.tree.scan import scan  # Slow to import, and trials in place do without.

    selection = Selection(exclude=recipe.exclude, link=recipe.link, with_git=recipe.with_git)
    return Tree.of(scan(Path(recipe.cwd), blobs, selection, [store]), blobs).candidate()


class _Schedule:
    def __init__(
        self,
        pool: Pool,
        task: Task,
        run: Callable[[Task], Awaitable[Observation]],
        recorder: Recorder,
        listener: Listener,
        enough: Callable[[Trial], bool],
    ) -> None:
        self.status, self.reason = RunStatus.COMPLETED, ""
        self._pool, self._task, self._run = pool, task, run
        self._recorder, self._listener, self._enough = recorder, listener, enough
        self._recipe = recorder.header.recipe
        self._started = self._announced = 0
        self._stopping = False
        self._patience = Patience(pool, self._recipe.timeout, _SHORTEST_TIMEOUT_BEFORE_A_PASS)
        self._first_end = 0.0
        # Trials that started before any had finished, and so have no limit in their slots.
        self._unlimited: set[asyncio.Timeout] = set()

    async def run(self) -> None:
        lanes: set[asyncio.Task[None]] = set()
        try:
            while lanes or self._more():
                # A cluster may grow meanwhile.
                wanted = min(max(1, self._pool.width), self._recipe.repeat - self._started)
                while self._more() and len(lanes) < wanted:
                    lanes.add(asyncio.create_task(self._lane()))
                done, lanes = await asyncio.wait(lanes, timeout=_TICK_SECONDS)
                for error in [lane.exception() for lane in done]:
                    if error:
                        raise error
                self._listener(self._progress("running"))
        finally:
            for lane in lanes:
                lane.cancel()
            await asyncio.gather(*lanes, return_exceptions=True)

    def learn(self, trial: Trial) -> None:
        """Let a finished trial lengthen the derived timeout."""
        if trial.seen.ending is not Ending.EXITED:
            return
        if self._patience.longest is None:
            self._first_end = asyncio.get_running_loop().time()
        self._patience.learn(trial.seen.seconds, trial.verdict is TrialVerdict.PASSED)
        # These are timed from here, since their own start may lie before a copy or a --setup.
        lag = _NODE_LAG_SECONDS if self._recipe.where is Where.CLUSTER else 0
        for timer in self._unlimited:
            if (seconds := self._patience.timeout) and not timer.expired():
                timer.reschedule(self._first_end + lag + seconds)

    def _more(self) -> bool:
        return not self._stopping and self._started < self._recipe.repeat

    async def _lane(self) -> None:
        clock = asyncio.get_running_loop().time
        while self._more():
            self._started += 1
            index, started = self._started, clock()
            try:
                seen = await self._run_one(index)
            except TimeoutError as error:
                seen = stopped_run(error, clock() - started)
            except asyncio.CancelledError as error:
                self._recorder.add(stopped_run(error, clock() - started), index)
                raise
            self._record(seen, index)

    async def _run_one(self, index: int) -> Observation:
        room = max(1, min(self._recipe.max_output_bytes, self._recorder.budget.left))
        task = as_trial(self._task, index, Limits(self._patience.timeout), room)
        async with asyncio.timeout(None) as timer:
            if task.limits.seconds is None:
                self._unlimited.add(timer)
            try:
                return await self._run(task)
            finally:
                self._unlimited.discard(timer)

    def _record(self, seen: Observation, index: int) -> None:
        trial = self._recorder.add(seen, index)
        self.learn(trial)
        self._stopping |= self._enough(trial)
        if seen.stdout_bytes + seen.stderr_bytes > self._recipe.max_output_bytes:
            limit = f"{show_bytes(self._recipe.max_output_bytes)} (--max-output-bytes)"
            self._stop(RunStatus.LIMIT_REACHED, f"trial {index} wrote more than {limit}")
        elif trial.clipped:
            limit = f"{show_bytes(self._recipe.max_total_output_bytes)} (--max-total-output-bytes)"
            self._stop(RunStatus.LIMIT_REACHED, f"the trials wrote more than {limit}")
        elif problem := lasting_problem(seen):
            self._stop(RunStatus.ERROR, problem)
        dull = trial.verdict is TrialVerdict.PASSED and self._recipe.repeat > _TRIALS_ANNOUNCED
        if self._announced < _TRIALS_ANNOUNCED and not dull:
            self._announced += 1
            ending = describe_trial(trial, self._recipe.criteria)
            note = f"trial {index}: {trial.verdict} ({ending}) in {show_duration(seen.seconds)}"
            self._listener(replace(self._progress("trial"), note=note))

    def _stop(self, status: RunStatus, reason: str) -> None:
        if self.status is RunStatus.COMPLETED:
            self._stopping, self.status, self.reason = True, status, reason

    def _progress(self, phase: str) -> Progress:
        finished = len(self._recorder.trials)
        return Progress(phase, finished, self._recipe.repeat, self._pool.busy, self._pool.width)
