"""Filling a pool's slots with the trials that a bisection's scheduler asks for."""

import asyncio
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

from carve.commands.bisect.ledger import Ledger, exits_with
from carve.commands.bisect.narrowing import TrialNarrowing
from carve.commands.bisect.result import BisectStatus, describe_obstacle
from carve.commands.bisect.setup import Builds, name_overrun, with_build_limit
from carve.commands.progress import Listener, Progress, noting
from carve.commands.trials.limits import Patience, as_trial, lasting_problem
from carve.commands.trials.sandbox import TrialSandbox
from carve.coordinator.pace import first_limits
from carve.errors import CarveError
from carve.oracle.criteria import Outcome
from carve.oracle.observation import Ending, Observation
from carve.oracle.suite import TestChoice
from carve.search.bisection.scheduler import Conclusion, Scheduler
from carve.tree.tree import Candidate
from carve.units import plural
from carve.workers.pool.pool import Pool
from carve.workers.task import Task

_TICK_SECONDS = 0.5
_TREES_KEPT = 32
_ASIDE = -1  # Stands for a position where runs that are no trials are counted.
_SKIPS_ANNOUNCED = 10
_SHORTEST_TIMEOUT_BEFORE_A_PASS = 3600


class Stop(Exception):
    """The search ends without an answer."""

    def __init__(self, status: BisectStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Bounds(NamedTuple):
    max_runs: int | None
    stop_codes: Collection[int]
    stops_at_output_budget: bool
    setup_timeout: float | None
    narrow: bool


class Bisection:
    def __init__(
        self,
        scheduler: Scheduler,
        ledger: Ledger,
        pool: Pool,
        task: Task,
        sandbox: TrialSandbox,
        read_tree: Callable[[int], Awaitable[Candidate]],
        commits: list[str],
        bounds: Bounds,
        listener: Listener,
    ) -> None:
        self._scheduler, self._ledger, self._pool, self._task = scheduler, ledger, pool, task
        self._sandbox, self._read_tree, self._commits = sandbox, read_tree, commits
        self._bounds, self._listener, self._say = bounds, listener, noting(listener)
        self._running: dict[asyncio.Task[Observation], tuple[int, int]] = {}
        self._started: Counter[int] = Counter()
        self._trees: dict[int, asyncio.Future[Candidate]] = {}
        self._announced: set[int] = set()
        self._built: deque[int] = deque()  # What the free slots hold, as far as is known here.
        self._patience = Patience(pool, ledger.recipe.timeout, _SHORTEST_TIMEOUT_BEFORE_A_PASS)
        self._builds = Builds(self._patience, bounds.setup_timeout)
        self._narrowing = TrialNarrowing(ledger, len(commits) - 1, bounds.narrow)
        self._longest_with_build = 0.0
        self._unbounded: dict[asyncio.Timeout, float] = {}  # Trials that began with no firm limit.

    async def run(self) -> Conclusion:
        ledger = self._ledger
        try:
            while not (conclusion := self._scheduler.conclude(ledger.tallies, self._positions())):
                await self._fill()
                if not self._running:
                    reason = f"it stopped after {plural(ledger.trials, 'trial')} (--max-runs)"
                    raise Stop(BisectStatus.LIMIT_REACHED, reason)
                self._listener(self._progress())
                done, _ = await asyncio.wait(
                    self._running, timeout=_TICK_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                for trial in [trial for trial in self._running if trial in done]:
                    self._record(*self._running.pop(trial), trial.result())
                if not ledger.is_locked and not self._scheduler.is_opening(ledger.tallies):
                    self._lock()
                if self._narrowing.is_due:
                    bad = self._tree(len(self._commits) - 1)
                    await self._narrowing.narrow(self._try_aside, bad, self._say, self._pool.width)
            if len(conclusion.suspects) == 1:
                await self._narrowing.confirm(self._try_aside, conclusion.suspects[0] - 1)
            return conclusion
        finally:
            unfinished: list[asyncio.Future[Any]] = [*self._running, *self._trees.values()]
            for future in unfinished:
                future.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    def _positions(self) -> list[int]:
        return [position for position, _ in self._running.values()]

    async def _fill(self) -> None:
        while len(self._running) < max(1, self._pool.width):
            if self._started.total() == self._bounds.max_runs:
                return
            position = self._scheduler.choose(
                self._ledger.tallies, self._positions(), self._built, self._builds.cost
            )
            if position is None:
                return
            is_built = position in self._built
            if self._built:
                self._built.remove(position if is_built else self._built[-1])
            self._started[position] += 1
            index = self._started[position]
            trial = asyncio.create_task(self._try(position, index, is_built, self._narrowing.tests))
            self._running[trial] = position, index
            await asyncio.sleep(0)  # On a wide pool, choosing for every slot takes a while.

    async def _tree(self, position: int) -> Candidate:
        tree = self._trees.pop(position, None) or asyncio.ensure_future(self._read_tree(position))
        self._trees[position] = tree
        oldest = next(iter(self._trees))
        if len(self._trees) > _TREES_KEPT and self._trees[oldest].done():
            del self._trees[oldest]
        return await asyncio.shield(tree)

    async def _try_aside(self, position: int, tests: TestChoice | None) -> Observation:
        """A run that is no trial, though --max-runs counts it."""
        if self._started.total() == self._bounds.max_runs:
            return Observation(Ending.CANCELLED)
        self._started[_ASIDE] += 1
        return await self._try(position, self._started[_ASIDE], False, tests)

    async def _try(
        self, position: int, index: int, is_built: bool, tests: TestChoice | None
    ) -> Observation:
        clock, room = asyncio.get_running_loop().time, self._ledger.recipe.max_output_bytes
        tree = await self._tree(position)
        task = as_trial(
            replace(self._task, tests=tests), index, first_limits(self._patience.timeout), room
        )
        build_limit, started = self._builds.timeout, clock()
        is_bounded = bool(self._patience.one_passed or self._patience.given)
        if task.prepare:
            task, is_bounded = with_build_limit(task, build_limit), is_bounded and bool(build_limit)
        try:
            async with asyncio.timeout(None) as timer:
                if not is_bounded:
                    self._unbounded[timer] = started
                try:
                    seen = await self._sandbox.run(task, tree)
                finally:
                    self._unbounded.pop(timer, None)
        except TimeoutError:
            # From here a slow build looks like a hang, so it starts again with a limit of its own.
            return await self._try(position, index, False, tests)
        if seen.ending is Ending.EXITED:
            self._learn_times(seen, clock() - started, is_built)
        return name_overrun(seen, build_limit)

    def _learn_times(self, seen: Observation, with_build: float, was_built: bool) -> None:
        if self._task.prepare and not was_built:
            self._builds.seconds.append(with_build - seen.seconds)
        self._patience.learn(seen.seconds, self._ledger.judge(seen) is Outcome.HEALTHY)
        self._longest_with_build = max(self._longest_with_build, with_build)
        allowed = self._patience.allow(self._longest_with_build) + (self._patience.given or 0)
        for timer, started in self._unbounded.items():
            if not timer.expired():
                timer.reschedule(started + allowed)

    def _record(self, position: int, index: int, seen: Observation) -> None:
        ledger, name = self._ledger, self._commits[position][:12]
        ledger.add(position, index, replace(seen, suite=None))
        self._narrowing.note(position, seen)
        self._built.append(position)
        if problem := lasting_problem(seen):
            raise CarveError(problem)
        if exits_with(seen, self._bounds.stop_codes):
            reason = f"{name} ended with {seen.describe_ending()}, an --inconclusive-exit-code"
            raise Stop(BisectStatus.INCONCLUSIVE, reason)
        if self._bounds.stops_at_output_budget and not ledger.budget.left:
            raise Stop(BisectStatus.LIMIT_REACHED, "the trials used up --max-total-output-bytes")
        if ledger.is_locked and not ledger.tallies[position].usable:
            if position not in self._announced and len(self._announced) < _SKIPS_ANNOUNCED:
                self._say(f"{name} cannot be tested: {describe_obstacle(seen, ledger.recipe)}")
            self._announced.add(position)

    def _lock(self) -> None:
        self._ledger.lock()
        if self._ledger.tallies[len(self._commits) - 1].hits:
            self._say(f"looking for: {'; '.join(self._ledger.criteria.describe())}")

    def _progress(self) -> Progress:
        phase = "trying the good and the bad commit"
        if self._ledger.is_locked:
            suspects = self._scheduler.so_far(self._ledger.tallies).suspects
            phase = f"{plural(len(suspects), 'suspect')} left"
        return Progress(phase, self._ledger.trials, None, self._pool.busy, self._pool.width)
