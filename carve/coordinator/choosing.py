"""Finding the fewest tests that show the failure which a whole suite showed."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from carve.coordinator.fewest import fewest
from carve.coordinator.sampler import together
from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.fingerprint import Failure, Fingerprint, lock
from carve.oracle.observation import Observation
from carve.oracle.selecting import RUNNERS
from carve.oracle.suite import SuiteReport, TestChoice, TestId, TestRunner
from carve.search.definitions import TestFile, may_define_tests
from carve.tree.snapshot import Role
from carve.tree.tree import Tree

_MOST_TRIED = 4  # failing tests, where nothing tells which of them --expect means
# Two polluters take about six suites' worth of tests to find. A failure that needs more than this
# needs so many of the tests that leaving out the rest saves little.
_MOST_SUITES = 8


@dataclass(frozen=True)
class Narrowed:
    """A choice of tests that was seen to show the failure."""

    test: TestId
    choice: TestChoice
    seen: Observation
    alone: Observation | None = None  # The test's run by itself, if that does not show it.

    @property
    def needs(self) -> list[TestId]:
        return [test for test in self.choice.tests if test.name not in (self.test.name, "")]


def has_passed(seen: Observation, test: TestId) -> bool:
    """Whether a run that was held to a test ran it, and it passed. A skipped one has not."""
    report = seen.suite
    if not report or seen.status != 0:
        return False
    if not report.started or not test.name:
        return report.passed > 0
    function = test.name.partition("[")[0]
    return any(f".{it.name.partition('[')[0]}".endswith(function) for it in report.passing)


def test_files(tree: Tree, runner: TestRunner) -> Iterator[str]:
    """Those that may define tests. Rust has them among its other code."""
    is_usual = re.compile(r"\.rs$" if runner.name == "cargo" else runner.files).search
    for path in filter(is_usual, tree.layout):
        is_own = tree.snapshot.entries[path].role in (Role.CUT, Role.KEEP)
        if is_own and may_define_tests(tree, path):
            yield path


def locate(tree: Tree, runner: TestRunner, test: TestId, place: str = "") -> TestId:
    """A runner gives a file as seen from its own directory, if it gives one."""
    if test.file in tree.layout:
        return test
    word = max(re.findall(r"\w+", re.split(r"[\[/]", test.name)[0])[-1:], default="").encode()
    ending = f"/{test.file.removeprefix('./')}" if test.file else ""
    paths = [path for path in test_files(tree, runner) if f"/{path}".endswith(ending)]
    if test.file and len(paths) == 1:
        return TestId(paths[0], test.name)
    names = set(re.findall(r"\w+", test.name))
    file = place.partition(" in ")[0]
    paths.sort(key=lambda path: (not path.endswith(file), names.isdisjoint(re.split(r"\W", path))))
    mentioning = (path for path in paths if word in tree.original(path))
    found = next((path for path in mentioning if TestFile(tree, path).defines(test.name)), "")
    return TestId(found or (file if file in paths else ""), test.name)


def failing_tests(asked: Criteria, seen: Observation) -> list[tuple[Failure, TestId]]:
    """The tests that the user may mean: the first, unless the criteria point at others."""
    tests = zip(seen.failures, seen.suite.failed if seen.suite else (), strict=False)
    failed = [(failure, test) for failure, test in tests if test]
    if not (asked.patterns or asked.test):
        return [pair for pair in failed[:1] if pair[0] == seen.failures[0]]

    def is_meant(failure: Failure) -> bool:
        text = "\n".join([failure.test, failure.error, failure.place])
        is_named = asked.test and re.split(r"\W", asked.test.name)[-1] in failure.test
        return bool(is_named) or any(asked.compile(it).search(text) for it in asked.patterns)

    return ([pair for pair in failed if is_meant(pair[0])] or failed)[:_MOST_TRIED]


class TestFinder:
    """Owns one search for the tests that a failure needs. What it returns was run and showed it.

    A test by itself is cheap, and gets `tries` runs to fail. A list of them gets `rounds`.
    """

    def __init__(
        self,
        run: Callable[[TestChoice], Coroutine[Any, Any, Observation]],
        tree: Tree,
        asked: Criteria,
        say: Callable[[str], None],
        width: int,
        tries: int = 1,
        rounds: int = 1,
    ) -> None:
        self._run, self._tree, self._asked, self._say = run, tree, asked, say
        self._width, self._tries, self._rounds = width, tries, rounds
        self._wanted = asked

    async def try_early(self, report: SuiteReport, test: TestId) -> Narrowed | None:
        """For a test that has failed in a run which has not yet said how."""
        test = await asyncio.to_thread(locate, self._tree, RUNNERS[report.runner], test)
        choice = TestChoice(report.runner, (test,), order=report.order)
        seen = await self._run(choice)
        named = failing_tests(self._asked, seen)
        if not named or self._asked.judge(seen) is not Outcome.TARGET:
            return None
        # Only now is there a full name, and a way to tell Django from unittest.
        runner = "django" if "System check identified " in seen.excerpt else report.runner
        failure, full = named[0]
        test = TestId(test.file or full.file, full.name)
        test = await asyncio.to_thread(locate, self._tree, RUNNERS[runner], test, failure.place)
        return Narrowed(test, replace(choice, runner=runner, tests=(test,)), seen)

    async def narrow(self, whole: Observation) -> Narrowed | None:
        """`whole` is a run of all tests."""
        report, failed = whole.suite, failing_tests(self._asked, whole)
        if not report or not failed or self._asked.hang:
            return None
        runner = RUNNERS[report.runner]
        if report.count <= 1 and runner.counts_passes:
            return None
        for failure, named in failed:
            test = await asyncio.to_thread(locate, self._tree, runner, named, failure.place)
            choice = TestChoice(runner.name, (test,), order=report.order)
            is_named = self._asked.patterns or self._asked.test
            self._wanted = self._asked.pinned(whole, None if is_named else Fingerprint(failure))
            alone = await self._repeat(choice)
            if self._shows(alone) or await self._differs_by_noise(failure, alone, choice):
                assert alone.suite
                is_futile = runner.counts_passes and alone.suite.count >= report.count
                return None if is_futile else Narrowed(test, choice, alone)
        return await self._in_company(report, choice, alone) if len(failed) == 1 else None

    async def _in_company(
        self, report: SuiteReport, choice: TestChoice, alone: Observation
    ) -> Narrowed | None:
        (test,) = choice.tests
        has_run = has_passed(alone, test) or bool(alone.suite and any(alone.suite.failed))

        async def attempt(wider: TestChoice) -> Narrowed | None:
            seen = await self._repeat(wider, self._rounds)
            return (
                Narrowed(test, wider, seen, alone if has_run else None)
                if self._shows(seen)
                else None
            )

        found = None
        if choice.files and choice.names:
            found = await attempt(replace(choice, loads_all=True))
        if not found and has_run:
            found = await self._search_order(report, choice, alone)
        if not found and test.file and test.name:  # Its name may be one that cannot be selected.
            found = await attempt(replace(choice, tests=(TestId(test.file, ""),)))
        return found

    async def _search_order(
        self, report: SuiteReport, choice: TestChoice, alone: Observation
    ) -> Narrowed | None:
        (test,), runner = choice.tests, RUNNERS[choice.runner]
        others = await asyncio.to_thread(self._others, report, test)
        how = "passes" if has_passed(alone, test) else "fails in another way"
        self._say(f"{runner.show(test)} {how} when it runs alone. Looking for the tests it needs.")
        # A shuffle gives the same order only to the same list of tests.
        choice = replace(choice, loads_all=bool(choice.order), order=choice.order + report.serial)
        budget = _MOST_SUITES * self._rounds * max(len(others), 10)
        shown: dict[tuple[TestId, ...], Narrowed] = {}

        async def holds(tests: Sequence[TestId]) -> bool:
            nonlocal budget
            budget -= len(tests)
            wider = replace(choice, tests=(*reversed(tests), test))
            if budget >= 0 and self._shows(seen := await self._run(wider)):
                shown[tuple(tests)] = Narrowed(test, wider, seen, alone)
            return tuple(tests) in shown

        needed = await fewest(others, holds, self._width, self._rounds)
        return shown[tuple(needed)] if needed else None

    def _others(self, report: SuiteReport, test: TestId) -> list[TestId]:
        """The tests that may have come before it, the nearest first."""
        if own := next((tests for tests in report.started if test in tests), None):
            elsewhere = (it for tests in report.started if tests is not own for it in tests)
            return list(dict.fromkeys([*reversed(own[: own.index(test)]), *elsewhere]))
        runner, tree = RUNNERS[report.runner], self._tree
        paths = sorted(test_files(tree, runner), key=lambda path: path != test.file)
        named = (
            TestId(path, name)
            for path in paths
            for name in TestFile(tree, path).names(runner.separator)
        )
        return [it for it in named if it.file != test.file or not f".{test.name}".endswith(it.name)]

    async def _repeat(self, choice: TestChoice, tries: int = 0) -> Observation:
        """The first run that shows the failure, or else the last."""
        runs, left = [await self._run(choice)], (tries or self._tries) - 1
        while left > 0 and not any(map(self._shows, runs)):
            runs = await together(self._run(choice) for _ in range(min(left, self._width)))
            left -= len(runs)
        return next(filter(self._shows, runs), runs[-1])

    def _shows(self, seen: Observation) -> bool:
        return self._wanted.judge(seen) is Outcome.TARGET

    async def _differs_by_noise(
        self, failure: Failure, alone: Observation, choice: TestChoice
    ) -> bool:
        """A value that differs is noise only if it also differs between two runs of the test."""
        if not self._wanted.fingerprint or not lock([[failure], alone.failures]):
            return False
        again = await self._run(choice)
        varies = lock([alone.failures, again.failures])
        if not varies or not varies.matches([failure]):
            return False
        self._wanted = replace(self._wanted, fingerprint=varies)
        return self._shows(alone)
