"""The runs before any cut: what the failure is, and whether a reduction of it can be trusted."""

import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from carve.coordinator import admission
from carve.coordinator.judge import HANG_MARGIN, Judge, Rate, together
from carve.errors import CarveError, NoFailure
from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.fingerprint import lock
from carve.oracle.observation import Ending, Observation, Trace
from carve.search.rules import KeepsRate, Rule, Threshold
from carve.tree.delta import Delta
from carve.tree.snapshot import Role, parent_of
from carve.tree.tree import Candidate, Tree
from carve.units import show_duration
from carve.workers.origin_watch import OriginWatch

# A failure of one run in five is missed by so many runs about once in 7,000 times.
FLAKY_PATIENCE = 40
# Enough failures to know a rate within a factor of about 1.5.
_RATE_HITS, _RATE_RUNS, _MOST_RATE_RUNS = 8, 20, 120
# A failure that shows in so many runs in a row, alone, is taken to be steady.
STEADY_RUNS = 5


@dataclass(frozen=True)
class Repeats:
    """How to treat a failure that does not show in every run."""

    allow_flaky: bool = False
    verify: int | None = None  # Runs for each flaky candidate; otherwise, checks at either end.
    fixed: Threshold | None = None  # Replaces all else.


@dataclass(frozen=True)
class Baseline:
    seen: Observation
    trace: Trace | None
    rate: Rate | None  # Only for a flaky failure.


async def establish(judge: Judge, tree: Tree, repeats: Repeats, refuse_empty: bool) -> Baseline:
    """Lock the judge onto the failure, or refuse."""
    if judge.task.criteria.hang and not judge.timeout:
        raise CarveError("--expect-timeout needs --timeout, to say how long a healthy run may take")
    with contextlib.closing(OriginWatch(tree.snapshot)) as watch:
        return await _Establishing(judge, tree, repeats, watch).run(refuse_empty)


class Flaky(CarveError):
    def __init__(self, evidence: str) -> None:
        super().__init__(
            f"the failure is flaky: {evidence}. Reduce it anyway with --allow-flaky, "
            "or say what identifies it with --expect"
        )


def tail(seen: Observation) -> str:
    lines = seen.excerpt.strip().splitlines()[-12:]
    return "".join(f"\n    {line[:300]}" for line in lines)


class _Establishing:
    def __init__(self, judge: Judge, tree: Tree, repeats: Repeats, watch: OriginWatch) -> None:
        self.judge, self.pool, self.tree, self.repeats = judge, judge.pool, tree, repeats
        self.watch = watch
        self.whole = tree.candidate()
        self.asked = judge.task.criteria
        self.say: Callable[[str], None] = judge.pool.say

    async def run(self, refuse_empty: bool) -> Baseline:
        judge, repeats = self.judge, self.repeats
        first = await admission.first_run(self.pool, judge.timed(judge.task), self.whole)
        reached = self.watch.opened()
        runs = [first]
        patience = repeats.fixed.repeat if repeats.fixed else repeats.allow_flaky * FLAKY_PATIENCE
        while not any(map(self._fails, runs)) and first.status is not None and len(runs) < patience:
            runs += await self._samples(min(self.pool.width, patience - len(runs)))
        seen = next(filter(self._fails, runs), None)
        if seen is None:
            raise self._no_failure(first, len(runs))
        judge.take_baseline(seen)
        self._lock([seen])

        # These overlap on purpose: that is what shows whether probes disturb each other.
        again, traced, empty = await together(
            [
                judge.sample(self.whole),
                judge.sample(self.whole, trace=True),
                judge.sample(self._empty()) if refuse_empty else _nothing(seen),
            ]
        )
        runs.append(again)
        rate = None
        if repeats.fixed and repeats.fixed.repeat > 1:
            self._lock_commonest(runs)
            judge.rule = repeats.fixed
        elif repeats.allow_flaky:
            rate = await self._measure_rate(runs)
        else:
            await self._require_steady(runs, traced)
        await self._require_isolation(reached)
        if refuse_empty and judge.reproduces(empty):
            raise CarveError(
                "the command fails the same way in an empty directory, so the failure does not "
                f"come from the files in {self.tree.snapshot.origins[0]}. Check the directory, "
                f"and that the command does not run an installed copy of them.{tail(seen)}"
            )
        tries = judge.rule.repeats if isinstance(judge.rule, KeepsRate) else max(patience, 1)
        admission.admit_others(self.pool, judge.timed(judge.task), self.whole, tries)
        # A flaky run that passed has still opened and executed most of what a failing one does.
        trace = traced.trace
        if trace and not judge.reproduces(traced) and traced.status != 0:
            trace = replace(trace, opened=None, executed={})
        return Baseline(seen, trace, rate)

    def _fails(self, seen: Observation) -> bool:
        return self.asked.judge(seen) is Outcome.TARGET

    def _lock(self, runs: Sequence[Observation]) -> bool:
        """Narrow the criteria to what all these runs share, if they show one failure."""
        fingerprint = None if self.asked.explicit else lock([run.failures for run in runs])
        if fingerprint is None and not self.asked.explicit:
            return False
        criteria = self.asked.pinned(runs[0].status, fingerprint)
        if any(criteria.judge(run) is not Outcome.TARGET for run in runs):
            return False
        self.judge.task = replace(self.judge.task, criteria=criteria)
        return True

    def _lock_commonest(self, runs: Sequence[Observation]) -> None:
        groups: list[list[Observation]] = []
        for run in filter(self._fails, runs):
            group = next((group for group in groups if self._lock([*group, run])), None)
            if group is None:
                groups.append([run])
            else:
                group.append(run)
        self._lock(max(groups, key=len))

    async def _samples(self, count: int) -> list[Observation]:
        return await together(self.judge.sample(self.whole) for _ in range(count))

    async def _require_steady(self, runs: list[Observation], traced: Observation) -> None:
        runs += await self._samples(max(0, (self.repeats.verify or 0) - len(runs)))
        agreed = self._lock(runs)
        if agreed and self.judge.reproduces(traced):
            return
        # Tracing can change a run. So can a neighbour, or chance.
        if agreed and self._lock(runs := runs + await self._samples(2)):
            return
        alone = runs[:1]
        while len(alone) < STEADY_RUNS + 1 and self._lock(alone):
            alone.append(await self.judge.sample(self.whole))
        if not self._lock(alone) or self.pool.width == 1:
            runs += alone[1:]
            self._lock_commonest(runs)
            other = next((run for run in runs if not self.judge.reproduces(run)), runs[-1])
            rate = Rate(sum(map(self.judge.reproduces, runs)), len(runs))
            what = other.failures[0].describe() if other.status and other.failures else ""
            raise Flaky(
                f"it showed in {rate}; another ended with {other.describe_ending()} {what}".strip()
            )
        await narrow(self.judge, self.whole)

    async def _measure_rate(self, runs: list[Observation]) -> Rate | None:
        while True:
            self._lock_commonest(runs)
            rate = Rate(sum(map(self.judge.reproduces, runs)), len(runs))
            if rate.runs >= _MOST_RATE_RUNS or (
                rate.hits >= _RATE_HITS and rate.runs >= _RATE_RUNS
            ):
                break
            runs += await self._samples(
                max(min(self.pool.width, _RATE_RUNS), _RATE_RUNS - rate.runs)
            )
        if rate.hits < rate.runs or self.repeats.verify:
            keeps_rate = KeepsRate(rate.hits / (rate.runs + 2))
            rule: Rule = Threshold(self.repeats.verify) if self.repeats.verify else keeps_rate
            self.judge.rule = rule
            repeats = self.repeats.verify or keeps_rate.repeats
            self.say(f"The failure shows in {rate}. A cut is rejected after {repeats} clean runs.")
        return rate

    async def _require_isolation(self, reached: set[str]) -> None:
        # An editor or an indexer may open a file once. It will not do so in step with three runs.
        if reached & self.watch.opened():
            await self.judge.sample(self.whole)
            if reached := reached & self.watch.opened():
                path = os.path.join(self.tree.snapshot.origins[0], min(reached))
                raise CarveError(
                    f"the command opens {path} in the original directory, not in carve's copy, so "
                    "cuts would not reach it. Something outside the tree holds that path: a "
                    "script, a link, or an editable install under a Python that ignores "
                    "PYTHONPATH. Make it relative, or pass it as an argument"
                )

    def _empty(self) -> Candidate:
        entries = self.tree.snapshot.entries
        needed = {""}
        for path in self.tree.snapshot.prerequisites:
            while path not in needed:
                needed.add(path)
                path = parent_of(path)
        drop = (
            path
            for path, entry in entries.items()
            if parent_of(path) in needed
            and path not in needed
            and entry.role in (Role.CUT, Role.KEEP)
        )
        return self.tree.candidate(Delta(tuple(drop)))

    def _no_failure(self, seen: Observation, runs: int) -> CarveError:
        asked: Criteria = self.asked
        if seen.broke_must_pass is not None:
            return CarveError(f"--must-pass fails before any cut: {seen.broke_must_pass.rstrip()}")
        if seen.problem:
            return CarveError(seen.problem + tail(seen))
        if seen.ending is Ending.TIMEOUT and not asked.hang:
            return CarveError(
                f"the command did not finish within {show_duration(seen.seconds)}. "
                "Raise --timeout or, if the hang is the failure, add --expect-timeout"
            )
        if seen.status is None and not asked.hang:
            return CarveError(f"the command was stopped at its {seen.describe_ending()}")
        if asked.hang and seen.status is not None:
            return NoFailure(
                f"the command finished in {show_duration(seen.seconds)}. A hang must last "
                f"{HANG_MARGIN} times as long as --timeout, so that the result still hangs"
            )
        advice = (
            f" in {runs} runs" if runs > 1 else ". If it fails only sometimes, add --allow-flaky"
        )
        if not asked.explicit and all(seen.marked):
            return NoFailure(f"the command succeeds, so there is no failure to reduce{advice}")
        wanted = ", ".join([*asked.describe(), *(marker.describe() for marker in asked.markers)])
        return NoFailure(
            f"the command ({seen.describe_ending()}) did not show the expected failure "
            f"({wanted}){advice}{tail(seen)}"
        )


async def narrow(judge: Judge, reproducing: Candidate) -> None:
    """Halve the pool until runs that overlap all reproduce."""
    pool = judge.pool
    width = pool.width
    while True:
        width = pool.limit = max(1, width // 2)
        if width == 1 or (await judge.measure(reproducing, 2 * width)).hits == 2 * width:
            break
    pool.say(
        f"Runs disturb each other, so carve makes {width} at a time. To use every slot, give each "
        "run its own port, file or database name, made from $CARVE_SLOT."
    )


async def _nothing(seen: Observation) -> Observation:
    return seen
