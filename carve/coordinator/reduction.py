"""One reduction, from the baseline to a checked result. reduce and minimize both run this."""

import asyncio
import enum
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from carve.coordinator.arguments import shrink_command
from carve.coordinator.baseline import (
    STEADY_RUNS,
    Baseline,
    Flaky,
    Repeats,
    establish,
    narrow,
)
from carve.coordinator.cache import Step
from carve.coordinator.journal import Journal, Moment
from carve.coordinator.judge import Judge, OutOfRuns, Rate
from carve.coordinator.loop import Doubt, Loop
from carve.errors import CarveError
from carve.oracle.criteria import Criteria, Outcome
from carve.search.rules import KeepsRate, Rule, Threshold
from carve.search.search import Search
from carve.search.settings import Settings
from carve.tree.delta import Delta, between
from carve.tree.tree import Tree

_SAVE_SECONDS = 2.0
_MAX_DOUBTS = 8


class Status(enum.StrEnum):
    COMPLETED = "completed"
    LIMIT_REACHED = "limit_reached"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Plan:
    search: Settings = field(default_factory=Settings)
    repeats: Repeats = field(default_factory=Repeats)
    max_runs: int | None = None
    time_budget: float | None = None
    shrink_command: bool = False
    refuse_empty: bool = True


class Reduction:
    """After `start`, `best` is always a tree that was run and reproduced, whatever is raised."""

    def __init__(self, judge: Judge, tree: Tree, plan: Plan, journal: Journal) -> None:
        self.judge, self.whole, self.plan, self.journal = judge, tree, plan, journal
        self.best = tree
        self.status = Status.INTERRUPTED
        self.verified = False
        self.baseline: Baseline | None = None
        self.final_rate: Rate | None = None
        self.final_output = ""  # Of the written result, once it has been run.
        self._rejected: dict[int, int] = {}
        self._saved = time.monotonic()
        self._doubts = 0

    async def start(self) -> Baseline:
        """Lock onto the failure, and pick up what the cache holds of an earlier attempt."""
        try:
            async with asyncio.timeout(self._seconds_left(0)):
                baseline = self.baseline = await establish(
                    self.judge, self.whole, self.plan.repeats, self.plan.refuse_empty
                )
        except TimeoutError:
            raise CarveError("--time-budget ran out before the failure was confirmed") from None
        cache, judge = self.judge.cache, self.judge
        earlier = cache.recall("criteria", Criteria)
        if earlier and earlier.judge(baseline.seen) is Outcome.TARGET:
            judge.task = replace(judge.task, criteria=earlier)
            judge.task = replace(
                judge.task, argv=cache.recall("argv", tuple[str, ...]) or judge.task.argv
            )
            self.best = self._after(list(cache.steps()))
            self._rejected = dict(cache.recall("rejected", list[tuple[int, int]]) or ())
            judge.pool.say(f"Resuming from {self.best.size.lines:,} lines.")
        else:
            if earlier:
                judge.pool.say("The failure has changed since last time. Starting afresh.")
            cache.clear()
            cache.note("criteria", judge.task.criteria)
        self._note_moment()
        return baseline

    async def run(self, as_written: Callable[[], Awaitable[Tree]]) -> None:
        """Search, then check the tree that `as_written` reads back from a written copy of `best`."""
        pool = self.judge.pool
        while True:
            try:
                await self._search_within_budget()
                self.status = Status.COMPLETED
            except (OutOfRuns, TimeoutError):
                self.status = Status.LIMIT_REACHED
            except Doubt as doubt:
                await self._settle(doubt)
                continue
            self.judge.max_runs = None
            self.verified = await self._verify(await as_written())
            self._note_moment()
            if self.verified:
                self.final_output = self.judge.last_failure
                return
            # The original was run often enough, so it is the writing that makes the difference.
            if self.best is self.whole and await self._is_steady(self.whole):
                pool.say("The tree reproduces, but not once it has been written out.")
                return
            await self._settle(Doubt())

    async def _search_within_budget(self) -> None:
        judge, plan = self.judge, self.plan
        assert self.baseline
        final_runs = self._final_runs()
        judge.max_runs = plan.max_runs and plan.max_runs - final_runs
        final_rounds = -(-final_runs // max(1, judge.pool.width))
        # A cold copy, and ending the probes in flight, take time too.
        reserve = 1.5 * final_rounds * self.baseline.seen.seconds + 0.5
        async with asyncio.timeout(self._seconds_left(reserve)):
            await judge.pool.ready()
            await self._search()
            while plan.shrink_command:
                argv = judge.task.argv
                await shrink_command(judge, self.best.candidate())
                if judge.task.argv == argv:
                    break
                await self._search()

    async def _search(self) -> None:
        assert self.baseline
        seen, criteria = self.baseline.seen, self.judge.task.criteria
        words = [pattern.text for pattern in criteria.patterns]
        words += [criteria.fingerprint.words] if criteria.fingerprint else []
        search = Search(
            self.best,
            self.plan.search,
            output=seen.excerpt,
            failure=" ".join(words),
            command=" ".join(self.judge.task.argv),
            rejected=self._rejected,
            can_trace=self.best is not self.whole and self.best.size.lines > 200,
        )
        if self.baseline.trace and self.best is self.whole:
            search.learn(self.whole, self.baseline.trace)

        def on_change() -> None:
            if search.best is not self.best:
                step = between(self.best.layout, search.best.layout)
                self.best = search.best
                self.judge.cache.add_step(Step(step or self.best.delta(), from_whole=not step))
            if time.monotonic() - self._saved > _SAVE_SECONDS:
                self._save_rejected()
            self._note_moment()

        try:
            await Loop(search, self.judge, self.journal, on_change).run()
        finally:
            on_change()
            self._save_rejected()

    def _save_rejected(self) -> None:
        self.judge.cache.note("rejected", list(self._rejected.items()))
        self._saved = time.monotonic()

    def _note_moment(self) -> None:
        pool, journal = self.judge.pool, self.journal
        size = self.best.size
        journal.add(
            Moment(journal.seconds, pool.runs, size, pool.busy, pool.width, len(pool.nodes))
        )

    def _seconds_left(self, reserve: float) -> float | None:
        budget = self.plan.time_budget
        return budget and budget - self.journal.seconds - reserve

    def _final_runs(self) -> int:
        assert self.baseline
        rule = self.judge.rule
        if self.baseline.rate:
            return self.baseline.rate.runs
        return max(self.plan.repeats.verify or 1, rule.repeat if isinstance(rule, Threshold) else 1)

    async def _verify(self, written: Tree) -> bool:
        assert self.baseline
        judge, candidate = self.judge, written.candidate()
        if self.baseline.rate is None:
            count = self._final_runs()
            return await judge.holds(
                candidate, self.plan.repeats.fixed or Threshold(count, count), cold=True
            )
        rate = self.final_rate = await judge.measure(candidate, self._final_runs(), cold=True)
        answer = self._steady_rule().decide(rate.hits, rate.runs - rate.hits)
        if answer is None:
            return await self._is_steady(written)
        return answer

    def _steady_rule(self) -> Rule:
        assert self.baseline
        if self.baseline.rate:
            rate = self.baseline.rate
            return KeepsRate(rate.hits / (rate.runs + 2), accept=50, reject=50)
        if (fixed := self.plan.repeats.fixed) and fixed.repeat > 1:
            return Threshold(3 * fixed.repeat, fixed.min_failures)
        return Threshold(STEADY_RUNS, STEADY_RUNS)

    async def _is_steady(self, tree: Tree) -> bool:
        return await self.judge.holds(tree.candidate(), self._steady_rule(), cold=True)

    async def _settle(self, doubt: Doubt) -> None:
        """Find out, one run at a time, why the best tree did not reproduce, and mend the cause."""
        judge, pool = self.judge, self.judge.pool
        judge.max_runs = None
        self._doubts += 1
        if self._doubts > _MAX_DOUBTS:
            raise CarveError(
                "the best tree keeps losing the failure, though each cut reproduced it"
            )
        by_chance = judge.check_rule != Threshold()
        self._rejected.clear()
        if await self._is_steady(self.best):
            if by_chance and not doubt.collision:
                return
            judge.cache.forget_verdicts(reproduced=False)
            if pool.width > 1 and (doubt.collision or await self._fails_under_load()):
                await narrow(judge, self.best.candidate())
            elif not await self._is_steady(self.best) or self._doubts > 1:
                await self._roll_back(by_chance)
        else:
            await self._roll_back(by_chance)

    async def _fails_under_load(self) -> bool:
        runs = max(2 * self.judge.pool.width, STEADY_RUNS)
        failed = (await self.judge.measure(self.best.candidate(), runs)).hits < runs
        return failed and await self._is_steady(self.best)

    async def _roll_back(self, by_chance: bool) -> None:
        """Go back to the last tree that is steady, and be stricter from there."""
        judge = self.judge
        steps = list(judge.cache.steps())
        good, bad = 0, len(steps)
        while bad - good > 1:
            middle = (good + bad) // 2
            if await self._is_steady(self._after(steps[:middle])):
                good = middle
            else:
                bad = middle
        if not by_chance and not all([await self._is_steady(self.whole) for _ in range(2)]):
            raise Flaky("the untouched tree showed it at first, and later did not")
        judge.cache.keep_steps(good)
        judge.cache.forget_verdicts(reproduced=True)
        self.best = self._after(steps[:good])
        if judge.task.warm:
            judge.task = replace(judge.task, warm=())
            cause = "Stale build output may have hidden that, so --warm is now off."
        elif isinstance(judge.rule, KeepsRate):
            judge.rule = replace(judge.rule, accept=4 * judge.rule.accept)
            cause = "Cuts now need more evidence."
        elif by_chance:
            cause = "It was accepted by luck."
        else:
            count = 2 * self._doubts + 1
            judge.rule = Threshold(count, count)
            cause = f"A cut must now reproduce {count} times in a row."
            if judge.pool.width > 1 and await self._is_fooled_by_neighbours(steps[:bad]):
                judge.rule = Threshold()
                judge.pool.limit = 2
                await narrow(judge, self.best.candidate())
                cause = "It had borrowed the failure from a run beside it."
        judge.pool.say(
            f"A cut lost the failure. Going back to {self.best.size.lines:,} lines. {cause}"
        )

    async def _is_fooled_by_neighbours(self, steps: list[Step]) -> bool:
        """A tree that was accepted, yet never fails alone, owed its failure to another run."""
        return not await self.judge.holds(
            self._after(steps).candidate(), Threshold(2 * STEADY_RUNS)
        )

    def _after(self, steps: list[Step]) -> Tree:
        first = max((at for at, step in enumerate(steps) if step.from_whole), default=0)
        return self.whole.candidate(Delta.union(step.delta for step in steps[first:])).tree
