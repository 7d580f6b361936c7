"""One reduction, from the baseline to a checked result. reduce and minimize both run this."""

import asyncio
import enum
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from carve.coordinator.arguments import shrink_command
from carve.coordinator.baseline import Baseline, Repeats, emptied, establish
from carve.coordinator.history import History
from carve.coordinator.inquiry import STEADY_RUNS, Inquiry
from carve.coordinator.journal import Journal, Moment
from carve.coordinator.judge import FRAGILE_RUNS, Collision, Judge, OutOfRuns, Rate
from carve.coordinator.limits import load_of
from carve.coordinator.loop import Doubt, Loop
from carve.coordinator.refusals import FailsWhenEmpty
from carve.errors import CarveError
from carve.search.rules import Threshold
from carve.search.search import Search
from carve.search.settings import Settings
from carve.tree.tree import Tree

# Writing a result twice, reading it back and making a cold copy, on a slow disk.
_SECONDS_PER_FILE, _SECONDS_PER_BYTE = 5e-4, 2e-8
# Ending the probes in flight, and the pool.
_WIND_DOWN_SECONDS = 0.5
# The last check of a flaky failure is long enough to expect so many failures.
_FINAL_HITS, _MOST_FINAL_RUNS = 10, 100
# That of a steady one gets one round, or this share of the runs.
_RUNS_PER_FINAL_RUN = 50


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
        self.status = Status.INTERRUPTED
        self.verified = False
        self.lost_in_writing = False  # The best tree reproduces, and its written copy does not.
        self.baseline: Baseline | None = None
        self.final_rate: Rate | None = None
        self.final_output = ""  # Of the written result, once it has been run.
        self._history = History(tree, judge.cache)
        self._doubt: Doubt | None = None
        self._deadline: asyncio.Timeout | None = None

    @property
    def best(self) -> Tree:
        """While the latest tree is in doubt, the last one that was run again and held."""
        if self._doubt and not self._doubt.collision:
            held = self.judge.held
            return held if held and held.snapshot is self.whole.snapshot else self.whole
        return self._history.best

    async def start(self) -> Baseline:
        """Lock onto the failure, and pick up what the cache holds of an earlier attempt."""
        judge, plan = self.judge, self.plan
        self._asked = judge.task.criteria
        self._inquiry = Inquiry(judge, self._history, plan.repeats.fixed)
        judge.max_runs = plan.max_runs and plan.max_runs - 1
        try:
            if judge.max_runs == 0:
                raise OutOfRuns
            async with asyncio.timeout(self._seconds_left(0)):
                baseline = self.baseline = await establish(
                    judge, self.whole, plan.repeats, plan.refuse_empty, self._is_hurried
                )
        except TimeoutError:
            raise CarveError("--time-budget ran out before the failure was confirmed") from None
        except OutOfRuns:
            raise CarveError(
                f"a budget of {plan.max_runs} is too few runs to confirm the failure and check "
                "the result"
            ) from None
        if baseline.is_resumed:
            judge.resume()
            self._history.resume()
            judge.pool.say(f"Resuming from {self.best.size.lines:,} lines.")
        else:
            judge.cache.note("criteria", judge.task.criteria)
        self._note_moment()
        return baseline

    async def run(self, as_written: Callable[[], Awaitable[Tree]]) -> None:
        """Search, then check what `as_written` reads back from a written copy of `best`."""
        assert self.baseline
        await self._search_and_check(as_written)
        # The baseline's one run in an empty directory can miss a flaky failure.
        if self.plan.refuse_empty and self.best.key == emptied(self.whole).key:
            raise FailsWhenEmpty(self.whole.snapshot.origins[0], self._asked, self.baseline.seen)

    async def _search_and_check(self, as_written: Callable[[], Awaitable[Tree]]) -> None:
        assert self.baseline
        missed: Tree | None = None  # The written copy that failed its check.
        self.lost_in_writing = False
        while True:
            self.status = await self._search_within_budget(missed)
            self.baseline = replace(self.baseline, rate=self.judge.rate)
            if self.lost_in_writing:
                return
            self.judge.max_runs = self.plan.max_runs
            if self.judge.runs_left <= 0:
                return
            held, written = self.judge.held, await as_written()
            self.verified = await self._verify(written)
            self._note_moment()
            if self.verified:
                self.final_output = self.judge.last_failure
            if self.verified or self._doubt:  # No budget was left to settle the last doubt.
                return
            self._doubt, missed, self.judge.held = Doubt(), written, held

    async def _search_within_budget(self, missed: Tree | None) -> Status:
        judge, plan = self.judge, self.plan
        judge.max_runs = plan.max_runs and plan.max_runs - self._runs_to_reserve()
        try:
            async with asyncio.timeout(self._seconds_to_search()) as self._deadline:
                await judge.pool.ready()
                while True:
                    try:
                        await self._settle(missed)
                        if not self.lost_in_writing:
                            await self._search_tree_and_command()
                        return Status.COMPLETED
                    except Doubt as doubt:
                        self._doubt, missed = doubt, None
                    except Collision:
                        self._doubt, missed = Doubt(collision=True), None
        except OutOfRuns, TimeoutError:
            return Status.LIMIT_REACHED

    async def _settle(self, missed: Tree | None) -> None:
        if self._doubt:
            stands = await self._inquiry.settle(self._doubt.collision)
            self._doubt = None
            if stands and missed:
                self.lost_in_writing = not await self._inquiry.is_steady(missed)
                self.judge.held = self.best

    async def _search_tree_and_command(self) -> None:
        await self._search()
        while self.plan.shrink_command and await shrink_command(self.judge, self.best.candidate()):
            self._history.reopen_rejections()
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
            rejected=self._history.rejected,
            can_trace=self.best is not self.whole and self.best.size.lines > 200,
        )
        if self.baseline.trace and self.best is self.whole:
            search.learn(self.whole, self.baseline.trace)

        def on_change() -> None:
            is_smaller = search.best is not self._history.best
            self._history.advance(search.best)
            self._note_moment()
            if is_smaller and self._deadline and not self._deadline.expired():
                left = self._seconds_to_search()
                now = asyncio.get_running_loop().time()
                self._deadline.reschedule(None if left is None else now + left)

        try:
            await Loop(search, self.judge, self.journal, on_change).run()
        finally:
            on_change()
            self._history.save_rejections()

    async def _verify(self, written: Tree) -> bool:
        judge, candidate = self.judge, written.candidate()
        count = min(self._final_runs(), judge.runs_left)
        try:
            if judge.rate is None:
                rule = self.plan.repeats.fixed or Threshold(count, count)
                at_once = count if self._checks_at_once else 1
                return await judge.holds(candidate, rule, at_once, cold=True)
            rate = self.final_rate = await judge.measure(candidate, count, cold=True)
            while (answer := self._inquiry.steady_rule.decide(rate.hits, rate.misses)) is None:
                if not self._has_budget_left():
                    return rate.hits > 0
                count = min(judge.pool.width, _FINAL_HITS, judge.runs_left)
                rate = self.final_rate = rate + await judge.measure(candidate, count, cold=True)
        except OutOfRuns:
            return False
        return answer

    def _note_moment(self) -> None:
        pool, journal = self.judge.pool, self.journal
        size = self.best.size
        journal.add(
            Moment(journal.seconds, pool.runs, size, pool.busy, pool.width, len(pool.nodes))
        )

    def _final_runs(self) -> int:
        rate, repeats = self.judge.rate, self.plan.repeats
        if rate:
            return min(math.ceil(_FINAL_HITS / rate.chance), _MOST_FINAL_RUNS, rate.runs)
        return repeats.fixed.repeat if repeats.fixed else repeats.verify or self._affordable_runs()

    def _affordable_runs(self) -> int:
        """A cut may have made a steady failure flaky, and one run would often miss that."""
        pool, plan = self.judge.pool, self.plan
        if plan.max_runs:
            count = plan.max_runs // _RUNS_PER_FINAL_RUN
        elif self.judge.fragile and not plan.time_budget:
            return FRAGILE_RUNS
        elif self.best is self.whole:
            count = 1
        else:
            count = max(pool.width, pool.runs // _RUNS_PER_FINAL_RUN)
        if plan.time_budget:
            count = min(count, pool.width)
        return max(1, min(count, STEADY_RUNS))

    @property
    def _checks_at_once(self) -> bool:
        repeats = self.plan.repeats
        return bool(self.judge.rate) or not (repeats.fixed or repeats.verify)

    def _runs_to_reserve(self) -> int:
        """Warm output can fool the last probes, and then an earlier tree needs a check too."""
        return self._final_runs() * (2 if self.judge.task.warm else 1)

    def _seconds_to_search(self) -> float | None:
        judge, size = self.judge, self.best.size
        assert judge.baseline
        at_once = max(1, min(judge.pool.width, self._final_runs())) if self._checks_at_once else 1
        rounds = math.ceil(self._runs_to_reserve() / at_once) * load_of(judge.pool, at_once)
        run = judge.baseline
        checking = 1.5 * rounds * (run.seconds + run.must_pass_seconds + run.teardown_seconds)
        writing = size.files * _SECONDS_PER_FILE + size.bytes * _SECONDS_PER_BYTE
        return self._seconds_left(checking + writing + run.teardown_seconds + _WIND_DOWN_SECONDS)

    def _seconds_left(self, reserve: float) -> float | None:
        budget = self.plan.time_budget
        return budget and budget - self.journal.seconds - reserve

    def _has_budget_left(self) -> bool:
        assert self.judge.baseline
        seconds = self._seconds_left(2 * self.judge.baseline.seconds + _WIND_DOWN_SECONDS)
        return self.judge.runs_left > 0 and (seconds is None or seconds > 0)

    def _is_hurried(self) -> bool:
        """Whether the baseline has had its share of a budget."""
        runs, seconds = self.plan.max_runs or math.inf, self.plan.time_budget or math.inf
        return max(self.judge.pool.runs / runs, self.journal.seconds / seconds) > 1 / 6
