"""Running only the tests that a failure needs, so that a slow suite runs once."""

import asyncio
import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace

from carve.coordinator import admission
from carve.coordinator.checks import Check
from carve.coordinator.choosing import Narrowed, TestFinder, failing_tests, has_passed, locate
from carve.coordinator.history import History
from carve.coordinator.judge import Judge
from carve.coordinator.other_tests import without_other_cases, without_other_tests
from carve.coordinator.pace import Pace
from carve.coordinator.sampler import OutOfRuns, end
from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.observation import Observation
from carve.oracle.selecting import RUNNERS
from carve.oracle.suite import SuiteReport, TestChoice, TestId
from carve.tree.tree import Tree
from carve.units import plural, show_duration
from carve.workers.sandbox import Sandbox
from carve.workers.task import Task
from carve.workers.wire import unpack

# A run that goes on for this long after a test has failed is worth working beside.
_WATCH_SECONDS = 1.0
_MOST_EARLY_TRIES = 4
_LEAST_RUNS = 6  # A smaller budget has none to spare for narrowing.
# A test that fails by itself one time in five is missed by so many runs once in 90 times.
FLAKY_TRIES, _FLAKY_ROUNDS = 20, 6


class Misled(Exception):
    """The whole suite has shown that work on some of its tests was about another failure."""


class Narrowing:
    """Owns which tests the judge's task runs, and the one run of the whole suite.

    The task is narrowed only to tests that were seen to show the failure. No result is verified
    until the user's own command has shown the failure in it.
    """

    def __init__(self, judge: Judge, history: History, is_on: bool, starts_early: bool) -> None:
        self._judge, self._history, self._pool = judge, history, judge.pool
        self._is_on, self._starts_early = is_on, starts_early
        self._asked = judge.task.criteria
        self.found: Narrowed | None = None
        self.test: TestId | None = None  # The one that fails, narrowed or not, if that is known.
        self.whole_run: Observation | None = None  # None while it is under way.
        self.order: TestChoice | None = None  # What holds a shuffled suite in its order.
        self._running: asyncio.Task[Observation] | None = None
        self._has_dropped = False
        self._share_left = 0.0  # Of the suite's tests, once those that can go have gone.

    @property
    def is_early(self) -> bool:
        """Whether the first run has yet to confirm the failure."""
        return self._running is not None

    @property
    def files(self) -> list[str]:
        """Those of the failing test, and of the tests that it needs."""
        tests = self.found.choice.tests if self.found else filter(None, [self.test])
        return list(dict.fromkeys(test.file for test in tests if test.file))

    def has_passed(self, seen: Observation) -> bool:
        """Whether the failing test ran and passed. Where no runner tells, the status does."""
        report = seen.suite
        tells = report and report.runner and (self.found or RUNNERS[report.runner].counts_passes)
        return has_passed(seen, self.test) if self.test and tells else seen.status == 0

    @property
    def last_seconds(self) -> float:
        """What the last check may spend on the user's own command."""
        if not self.found:
            return 0
        whole = self.whole_run.seconds if self.whole_run else 0
        return self.found.seen.seconds + self._share_left * whole

    async def first_run(self, task: Task) -> Observation:
        """Run the whole suite. If it goes on after a test has failed, return that test's run."""
        whole = self._history.whole.candidate()
        if not self._is_on or self.found:
            return await admission.first_run(self._pool, task, whole)
        # A reduction that is resumed has had its run of the suite.
        if earlier := self._judge.cache.recall("narrowed", Narrowed):
            seen = await admission.first_run(self._pool, replace(task, tests=earlier.choice), whole)
            if self._is_resumable(seen):
                self._adopt(replace(earlier, seen=seen))
                return seen
        self._judge.change_task(tests=TestChoice())
        running: asyncio.Task[Observation] = self._pool.start(
            admission.first_run(self._pool, replace(task, tests=TestChoice()), whole)
        )
        is_local = any(node.is_local for node in self._pool.nodes)
        if self._starts_early and is_local and self._pool.width > 1:
            early = asyncio.create_task(self._follow(task))
            try:
                await asyncio.wait([running, early], return_when=asyncio.FIRST_COMPLETED)
                if not running.done() and (found := early.result()):
                    self._go_on_beside(running, found)
                    return found.seen
            finally:
                await end([early])
        return await running

    async def narrow(self, runs: Sequence[Observation], sandbox: Sandbox) -> Observation | None:
        """Given the runs so far, return a narrowed one that stands for them, if there is one."""
        judge = self._judge
        if self.found:
            return self.found.seen
        whole = self.whole_run = next(filter(judge.reproduces, runs), runs[-1])
        if not self._is_on:
            return None
        judge.change_task(tests=None)
        is_flaky = judge.policy.asked.allow_flaky
        tries, rounds = (FLAKY_TRIES, _FLAKY_ROUNDS + 2 * len(runs)) if is_flaky else (1, 1)
        finder = self._finder(replace(judge.task, sandbox=sandbox), tries, rounds)
        if judge.sampler.runs_left >= _LEAST_RUNS and (found := await finder.narrow(whole)):
            self._adopt(found)
            return found.seen
        self._watch_all(whole)
        return None

    async def watch(self) -> None:
        """Even with narrowing off, have runs report on their tests, for `has_passed`."""
        if not (self._is_on or self.test) and self.whole_run and self.whole_run.failures[0].test:
            self._watch_all(
                await self._judge.sample(self._history.whole.candidate(), tests=TestChoice())
            )

    def _watch_all(self, whole: Observation) -> None:
        """Every run then reports on its tests, so that a skipped one is no pass."""
        for failure, test in failing_tests(self._asked, whole)[:1]:
            assert whole.suite
            runner = RUNNERS[whole.suite.runner]
            self.test = locate(self._history.whole, runner, test, failure.place)
            choice = TestChoice(runner.name, order=whole.suite.order)
            self._judge.change_task(tests=choice)
            self._hold_order(choice)

    def begin_cutting(self, runs: Sequence[Observation]) -> None:
        """Call this once the judge is locked onto the failure, with the runs that it took."""
        judge, found = self._judge, self.found
        if not self._asked.any_failure:
            judge.refuse_new_failures(runs)
        if not found:
            return
        if not self.is_early:
            judge.cache.note("narrowed", found)
        show = RUNNERS[found.choice.runner].show
        if found.alone:
            judge.add_check(_alone_check(found, found.alone), found.alone)
        if found.needs:
            needs = ", ".join(map(show, found.needs[:10])) + ", …" * (len(found.needs) > 10)
            self._pool.say(f"{show(found.test)} fails only after {needs}. Running only these.")
        else:
            what = (
                show(found.choice.tests[0])
                + ", with every test file loaded" * found.choice.loads_all
            )
            self._pool.say(f"Running only {what}, which takes {show_duration(found.seen.seconds)}.")

    async def drop_other_tests(self, edits_files: bool) -> bool:
        """Make the best tree one without the tests that no probe runs. Say whether it is new."""
        judge, found = self._judge, self.found
        if self._has_dropped or not found or not found.test.file:
            return False
        self._has_dropped = True
        tree, is_complete = await without_other_tests(judge, self._history.best, found, edits_files)
        self._share_left = _share_of_cases(self.whole_run, found.test) if is_complete else 1
        self._history.advance(tree)
        if edits_files and found.test.file in tree.layout:
            tree = await without_other_cases(judge, tree, found.test)
            self._history.advance(tree)
        # A test file that stays must still load, or some runners run no test at all.
        if not is_complete and found.choice.files:
            wider = replace(found.choice, loads_all=True)
            seen = await judge.sample(tree.candidate(), True, tests=wider)
            if judge.reproduces(seen):
                judge.change_task(tests=wider)
                judge.pace.expect(seen)
        return True

    async def await_whole_run(self) -> None:
        if running := self._running:
            if not running.done():
                self._pool.say("Waiting for the first run, to confirm the failure.")
            whole = await asyncio.shield(running)
            self._running, fingerprint = None, self._judge.task.criteria.fingerprint
            if self._asked.judge(whole) is not Outcome.TARGET:
                raise Misled
            if fingerprint and not fingerprint.matches(whole.failures):
                raise Misled
            self._judge.cache.note("narrowed", self.found)

    async def stop_whole_run(self) -> None:
        """With no time left to wait for it, the last check must speak for the user's command."""
        if self._running and self._running.done():
            await self.await_whole_run()
        elif self._running:
            await end([self._running])
            self._running = None

    async def holds_as_given(self, written: Tree) -> bool:
        """Whether the user's own command shows the failure. If not, narrowing ends here."""
        judge, found = self._judge, self.found
        if not found:
            return True
        hits = misses = 0
        with contextlib.suppress(OutOfRuns):
            while (holds := judge.policy.recheck_rule.decide(hits, misses)) is None:
                seen = await judge.sample(written.candidate(), True, tests=self.order, cold=True)
                hits, misses = hits + judge.reproduces(seen), misses + (not judge.reproduces(seen))
            if not holds:
                await self._give_up()
        return hits > 0 and self.found is not None

    async def _give_up(self) -> None:
        """Go back to the last tree in which the user's command shows the failure."""
        judge, history = self._judge, self._history
        self.found = None
        judge.change_task(tests=self.order)
        judge.pace = Pace(self._pool, judge.pace.timeout, self.whole_run)
        steps = list(judge.cache.steps())
        good, bad = 0, len(steps)
        try:
            while bad - good > 1:
                middle = (good + bad) // 2
                tree = history.after(steps[:middle]).candidate()
                if await judge.holds(tree, judge.policy.recheck_rule):
                    good = middle
                else:
                    bad = middle
        finally:
            history.go_back(steps[:good])
        self._pool.say(
            "The command as you gave it lost the failure, so every run now uses that. "
            f"Going back to {plural(history.best.size.lines, 'line')}."
        )

    def _is_resumable(self, seen: Observation) -> bool:
        """Whether a run shows the failure that an earlier attempt, if any, was locked onto."""
        earlier = self._judge.cache.recall("criteria", Criteria)
        return (earlier or self._asked).judge(seen) is Outcome.TARGET

    def _finder(self, task: Task, tries: int = 1, rounds: int = 1) -> TestFinder:
        judge, whole, pace = self._judge, self._history.whole, self._judge.pace
        task = replace(task, criteria=self._asked)
        return TestFinder(
            lambda choice: judge.run(replace(task, tests=choice), whole.candidate(), pace),
            whole,
            self._asked,
            self._pool.say,
            self._pool.width,
            tries,
            rounds,
        )

    async def _follow(self, task: Task) -> Narrowed | None:
        """Try each test that the first run reports, in another slot."""
        finder, reported, tried = self._finder(task), SuiteReport(), set[TestId]()
        while len(tried) < (_MOST_EARLY_TRIES if self._asked.explicit else 1):
            await asyncio.sleep(_WATCH_SECONDS)
            if test := next((it for it in reported.failed if it and it not in tried), None):
                tried.add(test)
                found = await finder.try_early(reported, test)
                if found and self._is_resumable(found.seen):
                    return found
            for node in self._pool.nodes:
                reported = unpack(SuiteReport, await node.host.call("failed_so_far", b""))
        return None

    def _go_on_beside(self, running: asyncio.Task[Observation], found: Narrowed) -> None:
        pool, settle = self._pool, self._pool.settle

        def ended(_: object) -> None:
            pool.settle = settle
            with contextlib.suppress(BaseException):
                self.whole_run = running.result()
                pool.start(pool.ready())
                for sentence in describe_failures(self.whole_run):
                    pool.say(sentence)

        # The workers move into Ray only while no command runs.
        pool.settle = functools.partial(asyncio.sleep, 0)
        running.add_done_callback(ended)
        self._running = running
        self._adopt(found)

    def _adopt(self, found: Narrowed) -> None:
        judge = self._judge
        self.found, self.test = found, found.test
        self._hold_order(replace(found.choice, tests=(), loads_all=False))
        judge.change_task(tests=found.choice)
        judge.pace = Pace(self._pool, judge.pace.timeout, found.seen)

    def _hold_order(self, choice: TestChoice) -> None:
        if choice.order:
            self.order = choice
            self._pool.say(f"Holding the order of the tests fixed, with {' '.join(choice.order)}.")


def describe_failures(whole: Observation) -> list[str]:
    """What to tell of a run in which several tests fail."""
    failures = [failure for failure in whole.failures if failure.test]
    tests = len({failure.test for failure in failures})
    distinct = len({(failure.error, failure.place) for failure in failures})
    if tests < 2:
        return []
    return [
        f"{plural(tests, 'test')} fail, with {plural(distinct, 'distinct failure')}. carve keeps "
        "the one that it locked onto. To choose another, give a part of its message to "
        "--signature: `carve check` lists them."
    ]


def _alone_check(found: Narrowed, first: Observation) -> Check:
    """Without this, a cut could make the test fail by itself, for another reason."""
    choice = replace(found.choice, tests=(found.test,), loads_all=False)
    name, passes = RUNNERS[choice.runner].show(found.test), has_passed(first, found.test)
    errors = {failure.error for failure in found.seen.failures if failure.test}

    def accepts(seen: Observation) -> bool:
        if passes:
            return has_passed(seen, found.test)
        return errors.isdisjoint(failure.error for failure in seen.failures)

    return Check(
        f"{name}, alone,",
        lambda quote: f"By itself, {quote(name)} {'passes' if passes else 'does not fail so'}.",
        lambda task: replace(task, tests=choice),
        accepts=accepts,
        trace_back=lambda _tree, trace: trace,
        key=1,
    )


def _share_of_cases(whole: Observation | None, test: TestId) -> float:
    """The other parameters of the failing test stay in the tree."""
    started = [it for tests in whole.suite.started for it in tests] if whole and whole.suite else []
    function = test.name.partition("[")[0]
    return sum(it.name.partition("[")[0] == function for it in started) / (len(started) or 1)
