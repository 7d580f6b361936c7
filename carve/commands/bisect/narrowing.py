"""Holding the trials of a bisection to the tests that its failure needs."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from typing import Any

from carve.commands.bisect.ledger import Ledger
from carve.coordinator.choosing import TestFinder
from carve.coordinator.narrowing import FLAKY_TRIES, Misled
from carve.oracle.criteria import Outcome
from carve.oracle.observation import Observation
from carve.oracle.selecting import RUNNERS
from carve.oracle.suite import TestChoice
from carve.tree.tree import Candidate


class TrialNarrowing:
    """Owns the `tests` of a bisection's trials: all of them, until both ends have been seen."""

    def __init__(self, ledger: Ledger, last: int, is_on: bool) -> None:
        self.tests = TestChoice() if is_on else None
        self._ledger, self._last = ledger, last
        self._failing: list[Observation] = []
        self._ran_whole: set[int] = set()

    @property
    def is_due(self) -> bool:
        """A test that fails in the good commit too is not the one, so that has to have run."""
        return self.tests == TestChoice() and bool(self._failing) and 0 in self._ran_whole

    def note(self, position: int, seen: Observation) -> None:
        if self.tests == TestChoice():
            self._ran_whole.add(position)
            if position == self._last and self._ledger.judge(seen) is Outcome.TARGET:
                self._failing.append(seen)

    async def narrow(
        self,
        run: Callable[[int, TestChoice | None], Coroutine[Any, Any, Observation]],
        bad: Awaitable[Candidate],
        say: Callable[[str], None],
        width: int,
    ) -> None:
        ledger, self.tests = self._ledger, None
        tree = (await bad).tree
        whole = next((it for it in self._failing if ledger.judge(it) is Outcome.TARGET), None)
        if not whole or not whole.suite:
            return
        if fingerprint := ledger.criteria.fingerprint:
            pairs = zip(whole.failures, whole.suite.failed, strict=False)
            if not (locked := [pair for pair in pairs if fingerprint.matches(pair[:1])]):
                return
            failure, test = locked[0]
            whole = replace(whole, failures=(failure,), suite=replace(whole.suite, failed=(test,)))
        finder = TestFinder(
            lambda tests: run(self._last, tests),
            tree,
            ledger.recipe.criteria,
            say,
            width,
            FLAKY_TRIES,
        )
        if found := await finder.narrow(whole):
            self.tests = found.choice
            show = RUNNERS[found.choice.runner].show
            say(f"running only {', '.join(map(show, found.choice.tests))}")

    async def confirm(
        self, run: Callable[[int, TestChoice | None], Awaitable[Observation]], last_good: int
    ) -> None:
        """In the whole suite, the failure may be older than it is in these tests alone."""
        if self.tests and self.tests.tests and last_good not in self._ran_whole:
            seen = await run(last_good, replace(self.tests, tests=()))
            if self._ledger.judge(seen) is Outcome.TARGET:
                raise Misled
