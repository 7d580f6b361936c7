"""Proving the cause: the smallest patch with which the command passes, as a check on each cut."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from carve.coordinator.cache import Verdict
from carve.coordinator.checks import Check
from carve.coordinator.doubts import reduce_width
from carve.coordinator.history import History
from carve.coordinator.journal import Journal
from carve.coordinator.judge import Collision, Judge
from carve.coordinator.loop import Doubt, Loop
from carve.coordinator.pace import Pace
from carve.coordinator.repeats import RepeatPolicy, Repeats
from carve.oracle.observation import Observation, Trace
from carve.search.cause.changes import Change, patch_of
from carve.search.cause.lister import ChangeLister, Leads
from carve.search.reading.syntax import syntax_errors
from carve.search.reading.view import View
from carve.search.rules import Threshold
from carve.search.search import Search
from carve.search.settings import Hint, Settings
from carve.tree.blobs import digest_of
from carve.tree.delta import render
from carve.tree.patch import Patcher
from carve.tree.tree import Candidate, Tree
from carve.workers.task import Task
from carve.workers.wire import pack

Passes = Callable[[Observation], bool]
# The chance that a flaky failure, still there, is taken to be gone.
_FALSE_PASS = 0.01
# Even with no budget, the search for the patch ends after so many runs or rounds.
_MOST_RUNS, _MOST_ROUNDS = 400, 40
_MOST_PARSED = 3  # Files of one selection. Parsing holds up the slots.


@dataclass(frozen=True)
class Origin:
    """Where a proven cause came from."""

    good: str  # The passing version: a commit's hash, or the name of a directory.
    is_commit: bool
    commit: str | None = None  # The commit that brought the cause.
    subject: str = ""
    uncommitted: bool = False
    smallest: bool = True  # False if a budget ended the search for the patch.


@dataclass(frozen=True)
class Proof:
    origin: Origin
    patcher: Patcher


class _TooLong(Exception):
    pass


def runs_to_pass(policy: RepeatPolicy) -> int:
    rate = policy.rate
    return math.ceil(math.log(_FALSE_PASS, 1 - rate.chance)) if rate and rate.misses else 1


def passes_with(patcher: Patcher, passes: Passes, policy: RepeatPolicy) -> Check:
    def trace_back(tree: Tree, trace: Trace) -> Trace:
        executed = dict(trace.executed)
        for path in executed.keys() & patcher.patch.spans.keys():
            before = patcher.lines_before(tree, path)
            executed[path] = tuple(before[line] for line in executed[path] if line < len(before))
        return replace(trace, executed=executed)

    return Check(
        "the passing side",
        lambda quote: "",  # Every page leads with the cause.
        change=patcher.apply,
        accepts=passes,
        runs=runs_to_pass(policy),
        trace_back=trace_back,
        key=int.from_bytes(digest_of(pack(patcher.patch))),
    )


class PatchJudge(Judge):
    """Judges selections of changes, of which it keeps those that make the failing tree pass.

    A selection that does not build is merely not kept. It says nothing about the cause.
    """

    def __init__(
        self, judge: Judge, failing: Tree, changes: Sequence[Change], leads: Leads, passes: Passes
    ) -> None:
        runs = self._runs_to_pass = runs_to_pass(judge.policy)
        repeats = Repeats(fixed=Threshold(runs, runs) if runs > 1 else None)
        super().__init__(judge.pool, judge.task, judge.cache, repeats, judge.sampler)
        self._failing, self._passes = failing, passes
        self._lister = ChangeLister(failing, changes, leads)
        self._best = self._lister.tree

    @property
    def best(self) -> list[Change]:
        """The fewest changes so far with which the command has passed."""
        return self._lister.changes_in(self._best)

    def reproduces(self, seen: Observation) -> bool:
        return self._passes(seen)

    async def decide(
        self, candidate: Candidate, argv: tuple[str, ...] | None = None, patient: bool = False
    ) -> Verdict:
        """A selection that leaves a file unable to parse needs no run."""
        kept, before = (self._lister.changes_in(it) for it in (candidate.tree, candidate.base))
        left_out = {change.path for change in set(before).difference(kept)}
        halved = sorted(left_out.intersection(change.path for change in kept))
        for path in halved[:_MOST_PARSED]:
            errors = functools.partial(self._syntax_errors, path)
            if (after := errors(kept)) and after > max(errors(before), errors([])):
                return Verdict(False)
        return await super().decide(candidate, argv, patient)

    def _syntax_errors(self, path: str, changes: list[Change]) -> int:
        spans = patch_of(it for it in changes if it.path == path).spans.get(path, ())
        return syntax_errors(View(path, render(self._failing.original(path), spans), ()))

    async def run(
        self, task: Task, tree: Candidate, pace: Pace, patient: bool = False, counted: bool = True
    ) -> Observation:
        patcher = Patcher(patch_of(self._lister.changes_in(tree.tree)), self._failing)
        patched = patcher.apply(self._failing.candidate())
        assert patched
        return await self.sampler.run(pace.limited(task, patient), patched, pace, patched, counted)

    async def shrink(self, passed: Observation) -> bool:
        """Say whether it finished. `passed` is the run with all the changes.

        Raises `Doubt` if a pass does not repeat.
        """
        self.pace.expect(passed)
        most = max(_MOST_RUNS, _MOST_ROUNDS * self.pool.width) * self._runs_to_pass
        last = self.pool.runs + most

        def on_change() -> None:
            if self.pool.runs > last:
                raise _TooLong

        while True:
            settings = Settings(hints=frozenset([Hint.BLAME]))
            search = Search(self._best, settings, passed.excerpt, lister=self._lister)
            try:
                await Loop(
                    search, self, History(self._best, self.cache), Journal(), on_change
                ).run()
                return True
            except _TooLong:
                return False
            except (Collision, Doubt) as trouble:
                if self.pool.width == 1 or not getattr(trouble, "collision", True):
                    raise Doubt from trouble
                await reduce_width(self, search.best.candidate())
            finally:
                self._best = search.best
