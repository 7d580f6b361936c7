"""From runs to verdicts."""

import asyncio
import functools
import math
import operator
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from carve.coordinator.cache import Cache, Verdict
from carve.coordinator.checks import Check, with_check
from carve.coordinator.pace import Pace
from carve.coordinator.repeats import Rate, RepeatPolicy, Repeats
from carve.coordinator.sampler import Sampler, end, together
from carve.oracle.criteria import Outcome
from carve.oracle.fingerprint import failed_tests
from carve.oracle.observation import Ending, Observation
from carve.oracle.versions import Versions
from carve.search.rules import Rule
from carve.tree.blobs import digest_of
from carve.tree.tree import Candidate
from carve.workers.pool.pool import Pool
from carve.workers.task import Task
from carve.workers.wire import pack

# From so many candidates at once, more of them save fewer rounds than checks in the same round do.
_SHARED_WIDTH = 8
_INVENTORY_HITS = 5
_MOST_AT_ONCE = 16  # More runs than this are seldom needed to decide.
# What a run says when a neighbour holds its port, lock or file. A false alarm costs one run.
PORT_TAKEN = ("address already in use", "eaddrinuse", "port is already allocated")
_TAKEN = (
    *("already in use", "eaddrinuse", "already allocated", "already running", "already exists"),
    *("file exists", "is locked", "resource busy", "file busy", "temporarily unavailable"),
)


class Collision(Exception):
    """A run found a port or a file taken, and the next run of the same tree did not."""


class Judge:
    """Owns the question that is put to each candidate: the task, and the list of checks.

    It accepts a candidate that shows the failure as often as the policy asks and then passes each
    check, and it remembers its verdicts. Others change the question only through its methods.
    """

    def __init__(
        self, pool: Pool, task: Task, cache: Cache, repeats: Repeats, sampler: Sampler | None = None
    ) -> None:
        """With another judge's `sampler`, the two share one budget."""
        self.pool, self.cache = pool, cache
        self.sampler, self.policy = sampler or Sampler(pool), RepeatPolicy(repeats)
        self.pace = Pace(pool, task.limits.seconds)
        self.cached = 0
        self.last_failure = ""  # The output of the latest run that reproduced.
        self.last_miss: Observation | None = None
        self.versions: Versions | None = None  # Of a run that reproduced since `ask_versions`.
        self._inventories_left = 0
        self._inventory_disturbs = False
        self._reuse_works, self._trying_reuse = False, asyncio.Lock()
        self._task = task
        self._checks: dict[Check, Pace] = {}
        self._reproducing: Candidate | None = None
        self._may_fail: set[tuple[str, ...]] | None = None

    @property
    def task(self) -> Task:
        return self._task

    @property
    def is_warm(self) -> bool:
        """Whether a verdict may rest on what an earlier run has built."""
        return bool(self.task.warm) or (self.task.reuses_builds and self._reuse_works)

    @property
    def checks(self) -> list[Check]:
        """In the order in which they were added, which should be cheapest first."""
        return list(self._checks)

    @property
    def seconds(self) -> float:
        """How long it takes to accept a candidate, one run after another."""
        usual = [
            (1, self.pace.usual),
            *((it.runs, pace.usual) for it, pace in self._checks.items()),
        ]
        return sum(runs * (run.seconds + run.teardown_seconds) for runs, run in usual if run)

    @property
    def width(self) -> int:
        """How many candidates to judge at once. A wide pool leaves room for their checks."""
        shared = self.pool.width // (1 + sum(bool(check.runs) for check in self._checks))
        return shared if shared >= _SHARED_WIDTH and self.sampler.may_guess else self.pool.width

    def change_task(self, **changes: Any) -> None:
        self._task = replace(self._task, **changes)

    def use_command(self, argv: tuple[str, ...]) -> None:
        self.change_task(argv=argv)
        self.cache.note("argv", argv)

    def add_check(self, check: Check, passed: Observation) -> None:
        """`passed` is a run in which the best tree passed it, and sets the limits of the next."""
        self._checks[check] = Pace(self.pool, self.pace.timeout, passed)

    def remove_check(self, check: Check) -> None:
        del self._checks[check]

    def ask_versions(self) -> None:
        """Have the next run note the software that it uses, or enough runs of a flaky failure."""
        rate, self.versions = self.policy.rate, None
        self._inventories_left = 0 if self._inventory_disturbs else 1
        if self.policy.by_chance:
            self._inventories_left = math.ceil(_INVENTORY_HITS / (rate.chance if rate else 0.2))

    def refuse_new_failures(self, runs: Iterable[Observation]) -> None:
        """From now on a cut may break no test that these runs left whole."""
        self._may_fail = set().union(*(failed_tests(run.failures) for run in runs))

    def resume(self) -> None:
        """Take up what an earlier attempt had learned about the command."""
        if argv := self.cache.recall("argv", tuple[str, ...]):
            self.change_task(argv=argv)
        if slowest := self.cache.recall("pace", Observation):
            self.pace.expect(slowest)

    def key(self, candidate: Candidate, argv: tuple[str, ...] | None = None) -> int:
        key = candidate.key ^ int.from_bytes(digest_of(pack(argv or self.task.argv)))
        key ^= (
            int.from_bytes(digest_of(pack(self.task.tests)))
            if self.task.tests and self.task.tests.tests
            else 0
        )
        return functools.reduce(operator.xor, (check.key for check in self._checks), key)

    def known(self, candidate: Candidate, argv: tuple[str, ...] | None = None) -> Verdict | None:
        verdict = self.cache.verdict(self.key(candidate, argv))
        self.cached += verdict is not None
        return verdict

    async def decide(
        self, candidate: Candidate, argv: tuple[str, ...] | None = None, patient: bool = False
    ) -> Verdict:
        """Judge a candidate, and remember the answer.

        With `patient`, it may have to build everything, and sets the pace if it reproduces.
        """
        task = replace(self.task, argv=argv or self.task.argv)
        if any(check.change(candidate) is None for check in self._checks):
            return Verdict(False)
        checking = None
        try:
            if self._checks:
                await asyncio.sleep(0)  # Other candidates come first.
                if self.sampler.spare_slots > len(self._checks):
                    checking = asyncio.create_task(self._check(task, candidate, patient, True))
            verdict, is_sure = await self._shows_failure(task, candidate, patient)
            if verdict.reproduced and (
                broken := await (checking or self._check(task, candidate, patient))
            ):
                verdict, is_sure = Verdict(False, broken.excerpt), broken.ending is not Ending.LOST
        finally:
            if checking:
                await end([checking])
        if is_sure:
            self.cache.record(self.key(candidate, argv), verdict)
        return verdict

    async def holds(
        self, candidate: Candidate, rule: Rule, at_once: int = 1, cold: bool = False
    ) -> bool:
        """Judge a candidate by fresh runs, whatever the cache knows."""
        rate = Rate(0, 0)
        while (answer := rule.decide(rate.hits, rate.misses)) is None:
            count = max(1, min(at_once, _MOST_AT_ONCE, self.sampler.runs_left))
            rate += await self.measure(candidate, count, cold)
        return answer and await self.passes_checks(candidate, cold)

    async def passes_checks(self, candidate: Candidate, cold: bool = False) -> bool:
        if any(check.change(candidate) is None for check in self._checks):
            return False
        broken = await self._check(replace(self.task, cold=cold), candidate, at_once=True)
        self.last_miss = broken or self.last_miss
        return not broken

    async def measure(self, candidate: Candidate, runs: int, cold: bool = False) -> Rate:
        seen = await together(self.sample(candidate, cold=cold) for _ in range(runs))
        return Rate(sum(map(self.reproduces, seen)), runs)

    async def sample(
        self, candidate: Candidate, patient: bool = False, **changes: Any
    ) -> Observation:
        """One run of the command, with these changes to the task."""
        if asks := self._inventories_left > 0:
            self._inventories_left, changes["inventory"] = self._inventories_left - 1, True
        task = replace(self.task, **changes)
        seen = await self.run(task, candidate, self.pace, patient)
        if seen.was_warm and self.reproduces(seen):
            self._reuse_works = True
        elif seen.was_warm and not await self._can_reuse():
            seen = await self.run(replace(task, reuses_builds=False), candidate, self.pace, patient)
        self._inventory_disturbs |= asks and not self.reproduces(seen)
        if seen.versions:
            self.versions, self._inventories_left = seen.versions, 0
        if self.reproduces(seen):
            self.last_failure, self._reproducing = seen.excerpt, candidate
        else:
            self.last_miss = seen
        return seen

    async def _can_reuse(self) -> bool:
        """A failure may need the whole build, as a warning does. So one tree is run twice."""
        async with self._trying_reuse:
            if self.task.reuses_builds and not self._reuse_works and (tree := self._reproducing):
                runs = [await self.run(self.task, tree, self.pace) for _ in range(2)]
                self._reuse_works = all(map(self.reproduces, runs))
                self.change_task(reuses_builds=self._reuse_works)
            return self._reuse_works

    async def trace(self, candidate: Candidate) -> Observation:
        """A traced run, whose trace also has what the checks need. It is never a verdict."""
        checks = [it for it in self._checks if it.trace_back and it.change(candidate)]
        others = (self.try_check(check, candidate, trace=True) for check in checks)
        seen, *passed = await together([self.sample(candidate, trace=True), *others])
        for check, run in zip(checks, passed, strict=True):
            seen = replace(seen, trace=with_check(seen.trace, candidate.tree, check, run))
        return seen

    async def try_check(
        self, check: Check, candidate: Candidate, patient: bool = False, **changes: Any
    ) -> Observation:
        """One run of a check, which need not have been added yet."""
        changed = check.change(candidate)
        assert changed
        pace = self._checks.get(check) or Pace(self.pool, self.pace.timeout)
        task = check.command(replace(self.task, **changes))
        return await self.run(task, changed, pace, patient, check.counted)

    async def run(
        self, task: Task, tree: Candidate, pace: Pace, patient: bool = False, counted: bool = True
    ) -> Observation:
        """Every run of a reduction passes through here, except those that admit a node."""
        sound = self._reproducing or tree
        return await self.sampler.run(pace.limited(task, patient), tree, pace, sound, counted)

    def reproduces(self, seen: Observation) -> bool:
        return self.task.criteria.judge(seen) is Outcome.TARGET

    def collided(self, seen: Observation) -> bool:
        return any(self.pace.says_anew(seen, text) for text in _TAKEN)

    def _breaks_more(self, seen: Observation) -> bool:
        failing = failed_tests(seen.failures)
        return self._may_fail is not None and len(failing) > 1 and not failing <= self._may_fail

    async def _shows_failure(
        self, task: Task, candidate: Candidate, patient: bool
    ) -> tuple[Verdict, bool]:
        """Also says whether the verdict is sure: a lost run tells nothing about the tree."""
        hits, misses, excerpt, lost = 0, 0, "", False
        rule = self.policy.rule_for(candidate.delta)
        while (reproduced := rule.decide(hits, misses)) is None:
            seen = await self.sample(candidate, patient, argv=task.argv)
            if self.pool.width > 1 and self.collided(seen) and not self.reproduces(seen):
                seen = await self.sample(candidate, patient, argv=task.argv)
                if not self.collided(seen):
                    raise Collision
            is_hit, excerpt = self.reproduces(seen) and not self._breaks_more(seen), seen.excerpt
            hits, misses = hits + is_hit, misses + (not is_hit)
            lost |= seen.ending is Ending.LOST
            # A tree without its build products takes longer than the whole one did.
            if is_hit and patient and self.pace.expect(seen):
                self.cache.note("pace", seen)
        return Verdict(reproduced, excerpt), reproduced or not lost

    async def _check(
        self, task: Task, candidate: Candidate, patient: bool = False, at_once: bool = False
    ) -> Observation | None:
        """Return the run of the first check that the candidate does not pass."""

        async def attempt(check: Check) -> Observation | None:
            for _ in range(check.runs):
                seen = await self.try_check(
                    check, candidate, patient, argv=task.argv, cold=task.cold
                )
                if not (check.accepts(seen) and check.agrees(candidate, seen)):
                    return seen
                if patient:
                    self._checks[check].expect(seen)
            return None

        if at_once:
            return next(filter(None, await together(map(attempt, self.checks))), None)
        for check in self.checks:
            if broken := await attempt(check):
                return broken
        return None
