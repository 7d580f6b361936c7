"""From runs to verdicts, within the budget."""

import asyncio
import sys
import time
from collections import deque
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from carve.coordinator.cache import Cache, Verdict
from carve.coordinator.limits import derived_limits, derived_timeout, first_limits, load_of
from carve.errors import CarveError
from carve.oracle.criteria import Outcome
from carve.oracle.observation import Ending, Observation
from carve.search.rules import KeepsRate, Rule, Threshold
from carve.tree.blobs import digest_of
from carve.tree.tree import Candidate
from carve.workers.pool import Pool
from carve.workers.task import Task
from carve.workers.wire import pack

T = TypeVar("T")

# A hang must outlast the user's timeout by this factor, or cuts would leave it barely hanging.
HANG_MARGIN = 2
_TRACING_SLOWDOWN = 5
_BUILD_SECONDS = 900
_DISK_FULL = "No space left on device"


class OutOfRuns(Exception):
    pass


@dataclass(frozen=True)
class Rate:
    hits: int
    runs: int

    def __str__(self) -> str:
        return f"{self.hits} of {self.runs} runs ({self.hits / self.runs:.0%})"


async def together(coroutines: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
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
        self.max_runs: int | None = None
        self.cached = 0
        self.last_failure = ""  # The output of the latest run that reproduced.
        self._waiting = 0
        # When each of the last runs ended, and how long it took.
        self._recent: deque[tuple[float, float]] = deque(maxlen=64)

    @property
    def runs_left(self) -> int:
        started = self.pool.runs + max(0, self._waiting - self.pool.busy)
        return sys.maxsize if self.max_runs is None else self.max_runs - started

    @property
    def check_rule(self) -> Rule:
        """For running an accepted tree again: only a flaky failure may miss, and it gets longer."""
        if isinstance(self.rule, KeepsRate):
            return replace(self.rule, reject=100)
        assert isinstance(self.rule, Threshold)
        is_strict = self.rule.repeat == self.rule.min_failures
        return Threshold() if is_strict else Threshold(3 * self.rule.repeat, self.rule.min_failures)

    def take_baseline(self, seen: Observation) -> None:
        self.baseline = seen
        self.task = replace(self.task, limits=derived_limits(seen))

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
        while (reproduced := self.rule.decide(hits, misses)) is None:
            seen = await self.sample(candidate, patient, argv=argv or self.task.argv)
            lost |= seen.ending is Ending.LOST
            if self.reproduces(seen):
                hits, excerpt = hits + 1, seen.excerpt
                if patient:
                    self.take_baseline(seen)
            else:
                misses, excerpt = misses + 1, seen.broke_must_pass or seen.excerpt
        verdict = Verdict(reproduced, excerpt)
        if reproduced or not lost:
            self.cache.record(self.key(candidate, argv), verdict)
        return verdict

    def reproduces(self, seen: Observation) -> bool:
        return self.task.criteria.judge(seen) is Outcome.TARGET

    async def holds(self, candidate: Candidate, rule: Rule, **changes: Any) -> bool:
        """Apply a rule to fresh runs, one at a time."""
        hits = misses = 0
        while (answer := rule.decide(hits, misses)) is None:
            hit = self.reproduces(await self.sample(candidate, **changes))
            hits, misses = hits + hit, misses + (not hit)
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
        if self._lacks_disk(seen) and self._lacks_disk(seen := await self._run(task, candidate)):
            raise CarveError(
                f"the disk is full on {seen.node}. "
                "Free some space, lower -j, or set TMPDIR to a larger disk"
            )
        if self.reproduces(seen):
            self.last_failure = seen.excerpt
        return seen

    def timed(self, task: Task) -> Task:
        load, baseline, seconds = load_of(self.pool), self.baseline, self.timeout
        if seconds and task.criteria.hang:
            seconds *= HANG_MARGIN
        elif baseline and not seconds:
            seconds = derived_timeout(baseline.seconds, load) * (
                task.trace * _TRACING_SLOWDOWN or 1
            )
        guard = derived_timeout(baseline.must_pass_seconds, load) if baseline else None
        return replace(task, limits=replace(task.limits, seconds=seconds), must_pass_seconds=guard)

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

    def _lacks_disk(self, seen: Observation) -> bool:
        baseline = self.baseline
        return (
            baseline is not None
            and _DISK_FULL in seen.excerpt
            and _DISK_FULL not in baseline.excerpt
        )
