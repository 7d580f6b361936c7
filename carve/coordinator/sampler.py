"""Single runs, within the budget."""

import asyncio
import sys
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from typing import Any

from carve.coordinator.pace import Pace
from carve.oracle.observation import Observation
from carve.tree.tree import Candidate
from carve.workers.pool.pool import Pool
from carve.workers.scratch import DISK_FULL, disk_full
from carve.workers.task import Task


class OutOfRuns(Exception):
    pass


async def together[T](coroutines: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `asyncio.gather`, but no run outlives an error in another."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        return [await task for task in tasks]
    finally:
        await end(tasks)


async def end(tasks: Iterable[asyncio.Task[Any]]) -> None:
    tasks = list(tasks)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


class Sampler:
    """Owns the budget of runs. It never starts one past it, and hides the machine's faults."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._max_runs: int | None = None
        self._waiting = 0
        pool.can_spare_run = lambda: self.runs_left > 0

    def allow(self, runs: int | None) -> None:
        """Set the number of runs in all, those already made included."""
        self._max_runs = runs

    @property
    def runs_left(self) -> int:
        started = self._pool.runs + max(0, self._waiting - self._pool.busy)
        return sys.maxsize if self._max_runs is None else self._max_runs - started

    @property
    def may_guess(self) -> bool:
        """Whether a run may be made that another's verdict could make needless."""
        return self._max_runs is None

    @property
    def spare_slots(self) -> int:
        return self.may_guess * (self._pool.width - max(self._waiting, self._pool.busy))

    async def run(
        self, task: Task, candidate: Candidate, pace: Pace, sound: Candidate, counted: bool = True
    ) -> Observation:
        """Run again if the machine may be to blame. `sound` is a tree that behaves itself."""

        async def once(task: Task, tree: Candidate) -> Observation:
            if counted and self.runs_left <= 0:
                raise OutOfRuns
            self._waiting += 1
            try:
                seen = await self._pool.run(task, tree, counted)
            finally:
                self._waiting -= 1
            pace.note(task, seen)
            return seen

        seen = await once(task, candidate)
        if pace.is_doubtful_timeout(task, seen):
            longer = replace(task.limits, seconds=2 * seen.seconds)
            seen = await once(replace(task, limits=longer), candidate)
        if pace.says_anew(seen, DISK_FULL):
            seen = await once(task, candidate)
        # A cut can make a command write without end. That is the cut's fault, not the disk's.
        if pace.says_anew(seen, DISK_FULL) and pace.says_anew(await once(task, sound), DISK_FULL):
            raise disk_full(f"the scratch disk on node {seen.node}")
        return seen
