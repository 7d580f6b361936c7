"""One reduction, from the baseline to a checked result. reduce and minimize both run this."""

import asyncio
import bisect
import contextlib
import enum
import math
from collections.abc import AsyncIterator
from dataclasses import replace

from carve.coordinator.arguments import shrink_command
from carve.coordinator.baseline import Baseline, FirstRuns, emptied
from carve.coordinator.cause import Cause
from carve.coordinator.checks import Check, must_pass, with_check
from carve.coordinator.doubts import Inquiry
from carve.coordinator.history import History
from carve.coordinator.journal import Journal, Moment
from carve.coordinator.judge import Collision, Judge
from carve.coordinator.last_check import LastCheck
from carve.coordinator.loop import Doubt, Loop
from carve.coordinator.narrowing import Misled, Narrowing
from carve.coordinator.pace import load_of
from carve.coordinator.plan import Plan
from carve.coordinator.proof import Proof
from carve.coordinator.refusals import FailsWhenEmpty, Untrustworthy
from carve.coordinator.repeats import Rate
from carve.coordinator.sampler import OutOfRuns
from carve.coordinator.slicing import Slicer
from carve.errors import CarveError
from carve.oracle.observation import Observation
from carve.search.listing import Lister
from carve.search.search import Search
from carve.search.settings import Level
from carve.search.slice.size import too_large_to_slice
from carve.tree.tree import Tree
from carve.workers.pool.origin_watch import OriginWatch

# Writing a result twice, reading it back and making a cold copy, on a slow disk.
_SECONDS_PER_FILE, _SECONDS_PER_BYTE = 5e-4, 2e-8
# Ending the probes in flight, and the pool.
_WIND_DOWN_SECONDS = 0.5


class Status(enum.StrEnum):
    COMPLETED = "completed"
    LIMIT_REACHED = "limit_reached"
    INTERRUPTED = "interrupted"


class Reduction:
    """Owns the budgets and the status of one reduction.

    After `start`, `best` is always a tree that was run and reproduced, whatever is raised. To go
    on from there, write `best` out and `verify` that copy for as long as `search` returns True.
    """

    baseline: Baseline

    def __init__(
        self, judge: Judge, tree: Tree, plan: Plan, journal: Journal, first: Reduction | None = None
    ) -> None:
        """`first` is the reduction of the user's own tree, if `tree` was made from its result."""
        self.first = first or self
        self.judge, self.whole, self.plan, self.journal = judge, tree, plan, journal
        self.status = Status.INTERRUPTED
        # Only `KEPT` holds the search to the slice.
        self.cause = Cause.KEPT if plan.keeps_cause else Cause.UNCHECKED
        self.verified = False
        self.proof: Proof | None = None
        self.lost_in_writing = False  # The best tree reproduces, and its written copy does not.
        self.final_output = ""  # Of the written result, once it has been run.
        self.asked = judge.task.criteria
        self._history = History(tree, judge.cache)
        self._inquiry = Inquiry(judge, self._history)
        self._last_check = LastCheck(judge, self._inquiry, lambda: self.plan)
        self.narrowing = Narrowing(judge, self._history, plan.narrows, plan.starts_early)
        self._traced = tree  # The baseline's trace holds for this tree.
        self._doubt: Doubt | None = None
        self._missed: Tree | None = None  # The written copy that failed its check.
        self._is_over = False
        self._search: Search | None = None  # The one that is under way.
        self._deadline: asyncio.Timeout | None = None

    @property
    def best(self) -> Tree:
        """While the latest tree is in doubt, the last one that was run again and held."""
        in_doubt = self._doubt and not self._doubt.collision
        return self._history.confirmed if in_doubt else self._history.best

    @property
    def final_rate(self) -> Rate | None:
        return self._last_check.rate

    @property
    def first_rate(self) -> Rate | None:
        """The whole tree's, if the failure was flaky or cuts have made it so."""
        return self.judge.policy.rate or (self.final_rate and self.baseline.rate)

    def time_left(self) -> float | None:
        """A guess at the seconds that the search under way and the last check will take."""
        runs, seconds = self.judge.pool.runs, self.journal.seconds
        since = self.journal.moments[0] if self.journal.moments else None
        if not self._search or not since or runs <= since.runs + self.judge.pool.width:
            return None
        ahead = self._search.verdicts_ahead() * (1 + len(self.judge.checks) / 2)
        ahead = min(ahead + self._runs_to_reserve(), (self.plan.max_runs or math.inf) - runs)
        guess = ahead * (seconds - since.seconds) / (runs - since.runs)
        return max(0, min(guess, self._seconds_left(0) or math.inf))

    async def start(self) -> Baseline:
        """Lock onto the failure, and pick up what the cache holds of an earlier attempt."""
        judge, plan = self.judge, self.plan
        judge.sampler.allow(plan.max_runs and plan.max_runs - 1)
        checks = [must_pass(plan.must_pass)] if plan.must_pass else []
        try:
            if plan.max_runs == 1:
                raise OutOfRuns
            async with asyncio.timeout(self._seconds_left(0)):
                with contextlib.closing(OriginWatch(self.whole.snapshot)) as watch:
                    runs = FirstRuns(judge, self.narrowing, self.whole, watch, self._is_hurried)
                    baseline = self.baseline = await runs.establish(checks, plan.refuse_empty)
        except Untrustworthy:
            if self.narrowing.is_early:  # The run beside them may have disturbed these.
                raise Misled from None
            raise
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
            if self.best.key != self.whole.key and not judge.cache.recall("sliced", bool):
                self.cause = Cause.UNCHECKED
            judge.pool.say(f"Resuming from {self.best.size.lines:,} lines.")
        else:
            judge.cache.note("criteria", judge.task.criteria)
        self._note_moment()
        return baseline

    def earlier_tree(self, times: float) -> Tree | None:
        """The last best tree that had so many times the lines of the present one."""
        steps, lines = list(self.judge.cache.steps()), times * self.best.size.lines
        count = bisect.bisect(
            range(len(steps)),
            False,
            key=lambda n: self._history.after(steps[:n]).size.lines < lines,
        )
        return self._history.after(steps[: count - 1]) if count else None

    def amend(self, tree: Tree) -> None:
        """Take `best` with a comment added in its place. Only `verify` may follow."""
        self._history.advance(tree)

    def add_check(self, check: Check, passed: Observation) -> None:
        """From now on every cut must pass it. `passed` is a run in which `best` did."""
        self.judge.add_check(check, passed)
        if self.best is self.whole:
            trace = with_check(self.baseline.trace, self.whole, check, passed)
            self.baseline = replace(self.baseline, trace=trace)

    def take_proof(self, proof: Proof, check: Check, passed: Observation) -> None:
        """The check now holds the cause, so the search need not keep to the slice."""
        self.add_check(check, passed)
        self.proof, self.cause = proof, Cause.PROVEN
        if self.plan.keeps_cause:  # The last sweep costs a run for each line, and gains few.
            self.plan = replace(self.plan, search=replace(self.plan.search, sweeps=False))

    @contextlib.asynccontextmanager
    async def within_budget(self, share: float = 1) -> AsyncIterator[None]:
        """End a step where only enough is left for the last check. `status` then says so.

        A step that must leave room for others gets only a `share` of what is left before that.
        """
        max_runs, runs, seconds = (
            self.plan.max_runs,
            self.judge.pool.runs,
            self._seconds_to_search(),
        )
        left = (max_runs or 0) - self._runs_to_reserve() - runs
        self.judge.sampler.allow(max_runs and runs + math.floor(share * left))
        try:
            async with asyncio.timeout(seconds and share * seconds) as self._deadline:
                await self.judge.pool.ready()
                yield
        except OutOfRuns, TimeoutError:
            self.status = Status.LIMIT_REACHED
        finally:
            self.judge.sampler.allow(max_runs)

    async def search(self) -> bool:
        """Cut until no cut or no budget is left, and say whether `best` now awaits `verify`."""
        if self._is_over:
            return False
        self.lost_in_writing = False
        async with self.within_budget():
            while True:
                try:
                    await self._settle_doubt()
                    if not self.lost_in_writing:
                        await self._cut()
                        while self.plan.shrink_command and await self._shorten_command():
                            await self._cut()
                    await self.narrowing.await_whole_run()
                    self.status = Status.COMPLETED
                    break
                except Doubt as doubt:
                    self._doubt = doubt
                except Collision:
                    self._doubt = Doubt(collision=True)
        return not self.lost_in_writing and self.judge.sampler.runs_left > 0

    async def verify(self, written: Tree) -> None:
        """Check a written copy of `best`. If that misses, the next `search` finds out why."""
        await self.narrowing.stop_whole_run()
        holds = await self._holds_at_last(written)
        self.verified = holds and await self.narrowing.holds_as_given(written)
        self._note_moment()
        if self.verified:
            self.final_output = self.judge.last_failure
        # A doubt that still stands had no budget left to settle it.
        self._is_over = self.verified or bool(self._doubt)
        if not self._is_over and not holds:
            self._doubt, self._missed = Doubt(), written

    def require_files(self) -> None:
        """The baseline's one run in an empty directory can miss a flaky failure."""
        if self.best.key == emptied(self.whole).key:
            raise FailsWhenEmpty(self.whole.snapshot.origins[0], self.asked, self.baseline.seen)

    async def _settle_doubt(self) -> None:
        missed, self._missed = self._missed, None
        if self._doubt:
            stands = await self._inquiry.settle(self._doubt.collision)
            self._doubt = None
            if stands and missed:
                self.lost_in_writing = not await self._inquiry.is_steady(missed)

    async def _shorten_command(self) -> bool:
        if is_shorter := await shrink_command(self.judge, self.best.candidate()):
            self._history.reopen_rejections()
        return is_shorter

    async def _cut(self) -> None:
        first = replace(self.baseline.seen, trace=self.baseline.trace)
        opened = first.trace.opened if first.trace else None
        if self.cause is Cause.KEPT and (path := too_large_to_slice(self.best, opened)):
            self.judge.pool.say(
                f"{path} is too large to follow the cause through, so it is halved."
            )
            self.cause = Cause.UNCHECKED
        self.judge.cache.note("sliced", self.cause is Cause.KEPT)
        was_whole = self.best is self.whole
        if await self.narrowing.drop_other_tests(self.plan.search.level is not Level.FILES):
            self._traced = self.best if was_whole else self._traced
            self._note_moment()
        if self.cause is Cause.KEPT:
            await Slicer(self.judge, self._history, self._run_search, first).run()
        else:
            await self._run_search(None, first.excerpt)

    async def _run_search(self, lister: Lister | None, output: str) -> None:
        """A search with a lister of its own does its own tracing too."""
        criteria = self.judge.task.criteria
        words = [pattern.text for pattern in criteria.patterns]
        words += [criteria.fingerprint.words] if criteria.fingerprint else []
        words += [name for crash in criteria.crashes or () for name in crash.frames]
        search = self._search = Search(
            self.best,
            self.plan.search,
            output=output,
            failure=" ".join(words),
            command=" ".join(self.judge.task.argv),
            rejected=self._history.rejected,
            can_trace=not lister and self.best is not self._traced and self.best.size.lines > 200,
            lister=lister,
        )
        if self.baseline.trace and self.best is self._traced and not lister:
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
            await Loop(search, self.judge, self._history, self.journal, on_change).run()
        finally:
            self._search = None
            on_change()
            self._history.save_rejections()

    async def _holds_at_last(self, written: Tree) -> bool:
        is_cut = self.best is not self.whole
        try:
            return await self._last_check.holds(written.candidate(), is_cut, self._has_budget_left)
        except OutOfRuns:
            return False

    def _note_moment(self) -> None:
        pool, journal = self.judge.pool, self.journal
        size = self.best.size
        journal.add(
            Moment(journal.seconds, pool.runs, size, pool.busy, pool.width, len(pool.nodes))
        )

    def _runs_to_reserve(self) -> int:
        """Warm output can fool the last probes, and then an earlier tree needs a check too."""
        runs = self._last_check.runs + sum(
            check.runs * check.counted for check in self.judge.checks
        )
        runs += bool(self.narrowing.found)
        return runs * (2 if self.judge.task.warm else 1)

    def _seconds_to_search(self) -> float | None:
        judge, size, last = self.judge, self.best.size, self._last_check
        at_once = max(1, min(judge.pool.width, last.runs)) if last.is_at_once else 1
        rounds = math.ceil(self._runs_to_reserve() / at_once) * load_of(judge.pool, at_once)
        checking = 1.5 * rounds * judge.seconds + self.baseline.seen.teardown_seconds
        checking += self.narrowing.last_seconds
        writing = size.files * _SECONDS_PER_FILE + size.bytes * _SECONDS_PER_BYTE
        return self._seconds_left(checking + writing + _WIND_DOWN_SECONDS)

    def _seconds_left(self, reserve: float) -> float | None:
        budget = self.plan.time_budget
        return budget and budget - self.journal.seconds - reserve

    def _has_budget_left(self) -> bool:
        seconds = self._seconds_left(2 * self.judge.seconds + _WIND_DOWN_SECONDS)
        return self.judge.sampler.runs_left > 0 and (seconds is None or seconds > 0)

    def _is_hurried(self) -> bool:
        """Whether the baseline has had its share of a budget."""
        runs, seconds = self.plan.max_runs or math.inf, self.plan.time_budget or math.inf
        return max(self.judge.pool.runs / runs, self.journal.seconds / seconds) > 1 / 6
