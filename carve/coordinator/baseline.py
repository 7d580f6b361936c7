"""The runs before any cut: what the failure is, and whether a reduction of it can be trusted."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from carve.coordinator import admission
from carve.coordinator.cache import Verdict
from carve.coordinator.checks import Check
from carve.coordinator.crashes import needs_stack
from carve.coordinator.doubts import reduce_width
from carve.coordinator.fitting import SandboxFit
from carve.coordinator.judge import Judge
from carve.coordinator.narrowing import Narrowing
from carve.coordinator.pace import Pace
from carve.coordinator.refusals import (
    FailsWhenEmpty,
    Flaky,
    ReachesOriginal,
    no_failure,
    require_self_contained,
    tail,
)
from carve.coordinator.repeats import STEADY_RUNS, Rate
from carve.coordinator.sampler import OutOfRuns, together
from carve.errors import CarveError
from carve.oracle.crash import Crash, lock_crashes
from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.fingerprint import lock
from carve.oracle.observation import Observation, Trace
from carve.search.rules import KeepsRate, Threshold
from carve.tree.delta import Delta
from carve.tree.snapshot import Role, parent_of
from carve.tree.tree import Candidate, Tree
from carve.workers.node.shared import SPOILED
from carve.workers.pool.origin_watch import OriginWatch
from carve.workers.sandbox import Mechanism

# A failure of one run in five is missed by so many runs about once in 7,000 times.
FLAKY_PATIENCE = 40
# So many failures give a rate within about a fifth. A hurried user gets a rougher one.
_RATE_HITS, _HURRIED_RATE_HITS, _MOST_RATE_RUNS = 20, 3, 200


@dataclass(frozen=True)
class Baseline:
    seen: Observation
    trace: Trace | None
    rate: Rate
    sandbox: str  # What confined the later runs.
    is_resumed: bool = False  # The cache holds an earlier attempt at the same failure.


def emptied(tree: Tree) -> Candidate:
    """The tree with nothing but its prerequisites."""
    needed = {""}
    for path in tree.snapshot.prerequisites:
        while path not in needed:
            needed.add(path)
            path = parent_of(path)
    drop = (
        path
        for path, entry in tree.snapshot.entries.items()
        if parent_of(path) in needed and path not in needed and entry.role in (Role.CUT, Role.KEEP)
    )
    return tree.candidate(Delta(tuple(drop)))


class FirstRuns:
    """Owns the runs of the untouched tree, from which it locks the judge onto the failure."""

    def __init__(
        self,
        judge: Judge,
        narrowing: Narrowing,
        tree: Tree,
        watch: OriginWatch,
        is_hurried: Callable[[], bool],
    ) -> None:
        repeats = self.repeats = judge.policy.asked
        self.judge, self.pool, self.narrowing = judge, judge.pool, narrowing
        self.watch, self.is_hurried = watch, is_hurried
        self.whole, self.source = tree.candidate(), tree.snapshot.origins[0]
        self.asked = judge.task.criteria
        self.patience = (
            repeats.fixed.repeat if repeats.fixed else repeats.allow_flaky * FLAKY_PATIENCE
        )
        self.runs: list[Observation] = []  # Of the whole tree, untraced.
        self.fit = SandboxFit(judge, self.whole)

    async def establish(self, checks: Sequence[Check], refuse_empty: bool) -> Baseline:
        """Return what the failure is, or refuse."""
        try:
            return await self._establish(checks, refuse_empty)
        except FailsWhenEmpty, ReachesOriginal:
            if not self.runs or self.runs[0].sandbox != Mechanism.NAMESPACES:
                raise
        # To a daemon such as Docker's, the project's path means the real project.
        elsewhere = replace(self.judge.task.sandbox, own_path=False)
        self.judge.change_task(criteria=self.asked, sandbox=elsewhere)
        self.runs, self.fit = [], SandboxFit(self.judge, self.whole)
        self.watch.opened()
        return await self._establish(checks, refuse_empty)

    async def _establish(self, checks: Sequence[Check], refuse_empty: bool) -> Baseline:
        judge, repeats, runs = self.judge, self.repeats, self.runs
        if self.asked.hang and not judge.pace.timeout:
            raise CarveError(
                "--expect-timeout needs --timeout, to say how long a healthy run may take"
            )
        task = judge.pace.limited(replace(judge.task, sandbox=self.fit.reference))
        runs.append(await self.fit.vouch(await self.narrowing.first_run(task)))
        if runs[0].problem == SPOILED.problem:
            raise OutOfRuns
        reached = self.watch.opened()
        await self._find_failure()
        if narrowed := await self.narrowing.narrow(runs, self.fit.reference):
            runs[:] = [narrowed]
            self._lock(runs)
        earlier = judge.cache.recall("criteria", Criteria)
        is_tried = earlier and any(earlier.judge(run) is Outcome.TARGET for run in runs)

        empty = emptied(self.whole.base) if refuse_empty and not is_tried else None
        first, count = next(filter(self._fails, runs)), len(runs)
        traced, in_empty = await self._second_round_watched(empty)
        if await self.fit.loosen(first, [*runs[count:], *filter(None, [traced])], self.patience):
            del runs[count:]
            traced, in_empty = await self._second_round_watched(empty)
        passed = [await self._require_passing(check) for check in checks]
        if repeats.fixed:
            self._lock_commonest()
        elif repeats.allow_flaky:
            await self._measure_rate()
        else:
            await self._require_steady(traced)
        self._lock_stack(traced)
        is_resumed = self._adopt(earlier)
        seen = next(filter(judge.reproduces, runs))
        await self._require_isolation(reached)
        if empty and in_empty:
            await self._require_tree(empty, in_empty, seen)

        for check, run in zip(checks, passed, strict=True):
            judge.add_check(check, run)
        self.narrowing.begin_cutting(runs)
        self._admit_others(checks, passed)
        judge.change_task(reuses_builds=not judge.task.warm)
        trace = traced.trace if traced else None
        # A flaky run that passed has still opened and executed most of what a failing one does.
        if traced and trace and not judge.reproduces(traced) and traced.status != 0:
            trace = replace(trace, opened=None, executed={})
        rate = Rate(sum(map(judge.reproduces, runs)), len(runs))
        return Baseline(seen, trace, rate, runs[-1].sandbox, is_resumed)

    async def _require_passing(self, check: Check) -> Observation:
        seen = await self.fit.try_check(check)
        if not check.accepts(seen):
            raise CarveError(
                f"{check.name} fails before any cut: {seen.describe_ending()}{tail(seen)}"
            )
        return seen

    def _admit_others(self, checks: Sequence[Check], passed: list[Observation]) -> None:
        judge, rule = self.judge, self.judge.policy.rule
        tries = rule.repeats if isinstance(rule, KeepsRate) else max(self.patience, 1)
        checking = [
            (check, Pace(self.pool, judge.pace.timeout, run).limited(check.command(judge.task)))
            for check, run in zip(checks, passed, strict=True)
        ]
        task = judge.pace.limited(judge.task)
        admission.admit_others(self.pool, task, self.whole, tries, checking)

    async def _find_failure(self) -> None:
        judge, runs = self.judge, self.runs
        if runs[0].broke_teardown:
            self.pool.say(f"--teardown fails: {runs[0].broke_teardown.rstrip()}")
        while runs[0].status is not None and not any(map(self._fails, runs)):
            count = min(self.pool.width, self.patience - len(runs), judge.sampler.runs_left)
            if count <= 0:
                break
            await self._sample(count, sandbox=self.fit.reference)
        seen = next(filter(self._fails, runs), None)
        # With --expect, what is missing may be the very failure that the user wants.
        if not (seen and self.asked.patterns) and (seen or runs[0]).status:
            require_self_contained(self.source, seen or runs[0])
        if seen is None:
            raise no_failure(self.asked, runs[0], len(runs))
        judge.pace.expect(seen)
        self._lock([seen])

    async def _second_round_watched(
        self, empty: Candidate | None
    ) -> tuple[Observation | None, Observation | None]:
        """If the failure is a crash, these runs also take its stack."""
        judge, known = self.judge, len(self.runs)
        if not needs_stack(judge.task.criteria.fingerprint, next(filter(self._fails, self.runs))):
            return await self._second_round(empty)
        self._watch_for(())
        traced, in_empty = await self._second_round(empty)
        watched = [*self.runs[known:], *filter(None, [traced])]
        if self.patience or not watched or any(run.crashes is not None for run in watched):
            return traced, in_empty
        # A command that uses ptrace itself, or a setuid program, cannot be watched.
        del self.runs[known:]
        self._watch_for(None)
        return await self._second_round(empty)

    def _lock_stack(self, traced: Observation | None) -> None:
        runs = filter(self.judge.reproduces, filter(None, [*self.runs, traced]))
        stacks = [run.crashes for run in runs if run.crashes is not None]
        self._watch_for(lock_crashes(stacks) or None)

    def _watch_for(self, crashes: tuple[Crash, ...] | None) -> None:
        self.asked = replace(self.asked, crashes=crashes)
        self.judge.change_task(criteria=replace(self.judge.task.criteria, crashes=crashes))

    async def _second_round(
        self, empty: Candidate | None
    ) -> tuple[Observation | None, Observation | None]:
        """The tree again, the tree traced, and no tree at all, as far as the budget goes."""
        judge, left = self.judge, self.judge.sampler.runs_left

        async def sample(tree: Candidate | None, **changes: object) -> Observation | None:
            return await judge.sample(tree, False, **changes) if tree else None

        # These overlap on purpose: that is what shows whether probes disturb each other.
        again, traced, in_empty = await together(
            [
                sample(self.whole if left > 0 else None),
                sample(self.whole if left > 1 + bool(empty) else None, trace=True),
                sample(empty if left > 1 else None),
            ]
        )
        self.runs += filter(None, [again])
        return traced, in_empty

    def _fails(self, seen: Observation) -> bool:
        return self.asked.judge(seen) is Outcome.TARGET

    def _lock(self, runs: Sequence[Observation]) -> bool:
        """Narrow the criteria to what all these runs share, if they show one failure."""
        fingerprint = None if self.asked.explicit else lock([run.failures for run in runs])
        if fingerprint is None and not self.asked.explicit:
            return False
        criteria = self.asked.pinned(runs[0], fingerprint)
        if any(criteria.judge(run) is not Outcome.TARGET for run in runs):
            return False
        self.judge.change_task(criteria=criteria)
        return True

    def _lock_commonest(self) -> Rate:
        groups: list[list[Observation]] = []
        for run in filter(self._fails, self.runs):
            group = next((group for group in groups if self._lock([*group, run])), None)
            if group is None:
                groups.append([run])
            else:
                group.append(run)
        self._lock(max(groups, key=lambda group: (not self.judge.collided(group[0]), len(group))))
        return Rate(sum(map(self.judge.reproduces, self.runs)), len(self.runs))

    def _adopt(self, earlier: Criteria | None) -> bool:
        """Go on with the cache if it is about this failure, and empty it if not."""
        judge = self.judge
        runs = filter(judge.reproduces, self.runs)
        if earlier and all(earlier.judge(run) is Outcome.TARGET for run in runs):
            judge.change_task(criteria=earlier)
            return True
        if earlier:
            self.pool.say("The failure, or how carve reads it, has changed. Starting afresh.")
        judge.cache.clear()
        return False

    async def _sample(self, count: int, **changes: Any) -> None:
        self.runs += await together(self.judge.sample(self.whole, **changes) for _ in range(count))

    async def _require_steady(self, traced: Observation | None) -> None:
        judge, runs = self.judge, self.runs
        await self._sample((self.repeats.verify or 0) - len(runs))
        if self._lock(runs):
            if traced is None or judge.reproduces(traced):
                return
            # Tracing can change a run. So can a neighbour, or chance, which is what makes one pass.
            await self._sample(2 if traced.status else STEADY_RUNS + 1)
            if self._lock(runs):
                return
        alone = runs[:1]
        while self.pool.width > 1 and len(alone) <= STEADY_RUNS + 2 and self._lock(alone):
            await self._sample(1)
            alone.append(runs[-1])
        if self.pool.width > 1 and self._lock(alone):
            return await reduce_width(judge, self.whole)
        rate = self._lock_commonest()
        other = next((run for run in runs if not judge.reproduces(run)), runs[-1])
        what = other.failures[0].describe() if other.status and other.failures else ""
        ending = f"{other.describe_ending()} {what}".strip()
        raise Flaky(f"it showed in {rate}; another ended with {ending}")

    async def _measure_rate(self) -> None:
        judge, verify = self.judge, self.repeats.verify
        while True:
            rate = self._lock_commonest()
            lacking = (_HURRIED_RATE_HITS if self.is_hurried() else _RATE_HITS) - rate.hits
            count = min(
                lacking, self.pool.width, _MOST_RATE_RUNS - rate.runs, judge.sampler.runs_left
            )
            if count <= 0:
                break
            await self._sample(count)
        judge.policy.add_rate(rate)
        if rate.hits < rate.runs or verify:
            clean = judge.policy.allow_misses()
            self.pool.say(
                f"The failure shows in {rate}. A cut is rejected after {clean} clean runs."
            )

    async def _require_isolation(self, reached: set[str]) -> None:
        # An editor or an indexer may open a file once. It will not do so in step with three runs.
        reached &= self.watch.opened()
        if reached := await self.watch.not_by_others(reached, self.runs[0].seconds):
            await self.judge.sample(self.whole)
            if reached := reached & self.watch.opened():
                raise ReachesOriginal(os.path.join(self.source, min(reached)))

    async def _require_tree(self, empty: Candidate, run: Observation, seen: Observation) -> None:
        judge = self.judge
        # It may have borrowed the failure from a run beside it, so it is run again alone.
        if judge.reproduces(run) and await judge.holds(empty, judge.policy.recheck_rule):
            raise FailsWhenEmpty(self.source, self.asked, seen)
        if not judge.reproduces(run) and judge.policy.rule == Threshold():
            judge.cache.record(judge.key(empty), Verdict(False, run.excerpt))
