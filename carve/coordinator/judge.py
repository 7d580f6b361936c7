"""From runs to verdicts, within the budget."""

import asyncio
import sys
import time
from collections import deque
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass, replace
from typing import Any

from carve.coordinator.cache import Cache, Verdict
from carve.coordinator.limits import derived_limits, derived_timeout, first_limits, load_of
from carve.coordinator.refusals import HANG_MARGIN
from carve.oracle.criteria import Outcome
from carve.oracle.observation import Ending, Observation
from carve.search.rules import KeepsRate, Rule, Threshold
from carve.tree.blobs import digest_of
from carve.tree.delta import Delta
from carve.tree.tree import Candidate, Tree
from carve.workers.pool.pool import Pool
from carve.workers.scratch import DISK_FULL, disk_full
from carve.workers.task import Task
from carve.workers.wire import pack

FRAGILE_RUNS = 10
_TRACING_SLOWDOWN = 5
_BUILD_SECONDS = 900
_RECENT_RUNS = 64
_MOST_AT_ONCE = 16  # More runs than this are seldom needed to decide.
# What a run says when a neighbour holds its port, lock or file. A false alarm costs one run.
_TAKEN = (
    *("already in use", "eaddrinuse", "already allocated", "already running", "already exists"),
    *("file exists", "is locked", "resource busy", "file busy", "temporarily unavailable"),
)


class OutOfRuns(Exception):
    pass


class Collision(Exception):
    """A run found a port or a file taken, and the next run of the same tree did not."""


@dataclass(frozen=True)
class Rate:
    hits: int
    runs: int

    @property
    def misses(self) -> int:
        return self.runs - self.hits

    @property
    def chance(self) -> float:
        """A little low on purpose: a rate that is set too high rejects every cut."""
        return self.hits / (self.runs + 2)

    def __add__(self, other: Rate) -> Rate:
        return Rate(self.hits + other.hits, self.runs + other.runs)

    def __str__(self) -> str:
        return f"{self.hits} of {self.runs} runs ({self.hits / self.runs:.0%})"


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


class Judge:
    def __init__(self, pool: Pool, task: Task, cache: Cache, timeout: float | None) -> None:
        """`timeout` is the user's, if they gave one."""
        self.pool, self.task, self.cache, self.timeout = pool, task, cache, timeout
        self.rule: Rule = Threshold()
        self.baseline: Observation | None = None
        self.rate: Rate | None = None  # Of the whole tree, if the failure may be flaky.
        self.held: Tree | None = None  # The latest tree that was run again and reproduced.
        # Cuts that made a steady failure flaky. One that touches them needs more runs.
        self.fragile: list[Delta] = []
        self.max_runs: int | None = None
        self.cached = 0
        pool.can_spare_run = lambda: self.runs_left > 0
        self.last_failure = ""  # The output of the latest run that reproduced.
        self.last_miss: Observation | None = None
        self._waiting = 0
        self._reproducing: Candidate | None = None
        # When each of the last runs ended, and how long it took.
        self._recent: deque[tuple[float, float]] = deque(maxlen=_RECENT_RUNS)

    @property
    def runs_left(self) -> int:
        started = self.pool.runs + max(0, self._waiting - self.pool.busy)
        return sys.maxsize if self.max_runs is None else self.max_runs - started

    @property
    def check_rule(self) -> Rule:
        """For running an accepted tree again: only a flaky failure may miss, and it gets longer."""
        if self.rate and (self.rate.misses or isinstance(self.rule, KeepsRate)):
            return KeepsRate(self.rate.chance, reject=100)
        assert isinstance(self.rule, Threshold)
        is_strict = self.rule.repeat == self.rule.min_failures
        return Threshold() if is_strict else Threshold(3 * self.rule.repeat, self.rule.min_failures)

    def take_baseline(self, seen: Observation) -> None:
        self.baseline = seen
        self.task = replace(self.task, limits=derived_limits(seen))

    def resume(self) -> None:
        """Take up what an earlier attempt had learned about the command."""
        if argv := self.cache.recall("argv", tuple[str, ...]):
            self.task = replace(self.task, argv=argv)
        if pace := self.cache.recall("pace", Observation):
            self._slow_down(pace)

    def _slow_down(self, seen: Observation) -> None:
        """A tree without its build products takes longer than the whole one did."""
        if self.baseline and seen.seconds > self.baseline.seconds:
            self.take_baseline(seen)
            self.cache.note("pace", seen)

    def use_command(self, argv: tuple[str, ...]) -> None:
        self.task = replace(self.task, argv=argv)
        self.cache.note("argv", argv)

    def key(self, candidate: Candidate, argv: tuple[str, ...] | None = None) -> int:
        return candidate.key ^ int.from_bytes(digest_of(pack(argv or self.task.argv)))

    def known(self, candidate: Candidate, argv: tuple[str, ...] | None = None) -> Verdict | None:
        verdict = self.cache.verdict(self.key(candidate, argv))
        self.cached += verdict is not None
        return verdict

    async def decide(
        self, candidate: Candidate, argv: tuple[str, ...] | None = None, patient: bool = False
    ) -> Verdict:
        """Run a candidate as often as the rule asks, and remember the answer.

        With `patient`, it may have to build everything, and sets the pace if it reproduces.
        """
        hits, misses, excerpt, lost = 0, 0, "", False
        is_fragile = self.rule == Threshold() and any(map(candidate.delta.overlaps, self.fragile))
        rule = Threshold(FRAGILE_RUNS, FRAGILE_RUNS) if is_fragile else self.rule
        while (reproduced := rule.decide(hits, misses)) is None:
            seen = await self.sample(candidate, patient, argv=argv or self.task.argv)
            if self.pool.width > 1 and self.collided(seen) and not self.reproduces(seen):
                seen = await self.sample(candidate, patient, argv=argv or self.task.argv)
                if not self.collided(seen):
                    raise Collision
            lost |= seen.ending is Ending.LOST
            if self.reproduces(seen):
                hits, excerpt = hits + 1, seen.excerpt
                if patient:
                    self._slow_down(seen)
            else:
                misses, excerpt = misses + 1, seen.broke_must_pass or seen.excerpt
        verdict = Verdict(reproduced, excerpt)
        if reproduced or not lost:
            self.cache.record(self.key(candidate, argv), verdict)
        return verdict

    def reproduces(self, seen: Observation) -> bool:
        return self.task.criteria.judge(seen) is Outcome.TARGET

    def collided(self, seen: Observation) -> bool:
        return any(self._says_anew(seen, text) for text in _TAKEN)

    async def holds(
        self, candidate: Candidate, rule: Rule, at_once: int = 1, **changes: Any
    ) -> bool:
        """Apply a rule to fresh runs."""
        rate = Rate(0, 0)
        while (answer := rule.decide(rate.hits, rate.misses)) is None:
            count = max(1, min(at_once, _MOST_AT_ONCE, self.runs_left))
            rate += await self.measure(candidate, count, **changes)
        if answer:
            self.held = candidate.tree
        return answer

    async def measure(self, candidate: Candidate, runs: int, **changes: Any) -> Rate:
        seen = await together(self.sample(candidate, **changes) for _ in range(runs))
        return Rate(sum(map(self.reproduces, seen)), runs)

    async def sample(
        self, candidate: Candidate, patient: bool = False, **changes: Any
    ) -> Observation:
        """One run, whatever the cache knows. It is made again if the machine may be to blame."""
        task = self.timed(replace(self.task, **changes))
        if patient and task.limits.seconds:
            seconds = self.timeout or max(_BUILD_SECONDS, 10 * task.limits.seconds)
            task = replace(task, limits=first_limits(max(seconds, task.limits.seconds)))
        seen = await self._run(task, candidate)
        if self._is_doubtful_timeout(seen, task):
            limits = replace(task.limits, seconds=2 * seen.seconds)
            seen = await self._run(replace(task, limits=limits), candidate)
        if self._says_anew(seen, DISK_FULL):
            seen = await self._run(task, candidate)
        # A cut can make a command write without end. That is the cut's fault, not the disk's.
        if self._says_anew(seen, DISK_FULL) and self._says_anew(
            await self._run(task, self._reproducing or candidate), DISK_FULL
        ):
            raise disk_full(f"the scratch disk on node {seen.node}")
        if self.reproduces(seen):
            self.last_failure, self._reproducing = seen.excerpt, candidate
        else:
            self.last_miss = seen
        return seen

    def timed(self, task: Task) -> Task:
        baseline, seconds = self.baseline, self.timeout
        # A command such as `make -j` keeps several CPUs busy by itself.
        cpus = baseline.cpu_seconds / max(baseline.seconds, 0.1) if baseline else 1
        load = load_of(self.pool, round(self.pool.width * max(1, cpus)))
        if seconds and task.criteria.hang:
            seconds *= HANG_MARGIN
        elif baseline and not seconds:
            seconds = self._derived_timeout(baseline, load) * (task.trace * _TRACING_SLOWDOWN or 1)
        guard = derived_timeout(baseline.must_pass_seconds, load) if baseline else None
        return replace(task, limits=replace(task.limits, seconds=seconds), must_pass_seconds=guard)

    def _derived_timeout(self, baseline: Observation, load: float) -> float:
        """A command that mostly waits is not slowed by its neighbours, as their times then show."""
        feared = derived_timeout(baseline.seconds, load)
        if load == 1 or len(self._recent) < min(self.pool.width, _RECENT_RUNS):
            return feared
        expected = baseline.seconds + baseline.cpu_seconds * (load - 1)
        return min(feared, derived_timeout(max(expected, *(took for _, took in self._recent))))

    async def _run(self, task: Task, candidate: Candidate) -> Observation:
        if self.runs_left <= 0:
            raise OutOfRuns
        self._waiting += 1
        try:
            seen = await self.pool.run(task, candidate)
        finally:
            self._waiting -= 1
        if not task.trace and not self._is_spinning(seen):
            self._recent.append((time.monotonic(), seen.seconds))
        return seen

    def _is_spinning(self, seen: Observation) -> bool:
        return self.baseline is not None and seen.cpu_seconds > 2 * self.baseline.cpu_seconds + 0.3

    def _is_doubtful_timeout(self, seen: Observation, task: Task) -> bool:
        """Whether it got little CPU while other runs were slow too."""
        if seen.ending is not Ending.TIMEOUT or task.criteria.hang or task.trace:
            return False
        if self.baseline is None or self._is_spinning(seen):
            return False
        since, slow = time.monotonic() - seen.seconds, max(seen.seconds / 2, self.baseline.seconds)
        others = [seconds for ended, seconds in list(self._recent)[:-1] if ended > since]
        return min(others) > slow if others else self.pool.busy > 0

    def _says_anew(self, seen: Observation, text: str) -> bool:
        before = self.baseline
        return bool(before and text in seen.excerpt.lower() and text not in before.excerpt.lower())
