"""Cutting a tree down to what its failure depends on: trace it, cut the rest, and trace again."""

import contextlib
import functools
import re
from collections.abc import Awaitable, Callable, Container, Iterator
from dataclasses import dataclass, replace

from carve.coordinator.checks import Check
from carve.coordinator.history import History
from carve.coordinator.judge import Judge
from carve.oracle.observation import Observation
from carve.oracle.readers.build import COMPILER, LINKER
from carve.oracle.readers.lint import LINTER, TYPE_CHECKER
from carve.search.clues import view_of
from carve.search.listing import Lister
from carve.search.slice.execution import Execution
from carve.search.slice.files import CodeFiles, code_language
from carve.search.slice.listing import CodeLister, DataLister, ProductLister
from carve.search.slice.marks import Marker
from carve.tree.delta import covers
from carve.tree.generation import in_original
from carve.tree.tree import Candidate, Tree

_BUILD_TOOLS = (COMPILER, LINKER, TYPE_CHECKER)
_MARKING_TRIES = 3
_FLAKY_TRIES = 4
_REMEMBERED_TRACES = 64
# A cut that was rejected may have been needed only by what has gone since.
_RETRY_AT = 0.25
_POSITION = re.compile(r"\bline (\d+),? col(?:umn)? (\d+)")
# How a mark ends a program when it cannot report: see the files in carve/languages.
_TRAPPED = (99, 132, -4)

# Runs one search to its end. It is given the lister, or None for the usual one, and the output.
Cut = Callable[[Lister | None, str], Awaitable[None]]


@dataclass(frozen=True)
class _Sighting:
    seen: Observation
    execution: Execution
    is_faithful: bool  # It showed the failure, so other traced runs can be held against it.


class Slicer:
    """Owns the traces of one reduction. Every tree that it leaves in `history` holds the slice."""

    def __init__(self, judge: Judge, history: History, cut: Cut, first: Observation) -> None:
        """`first` is a run of the whole tree that showed the failure, with its trace if any."""
        self._judge, self._history, self._cut, self._first = judge, history, cut, first
        self._marker = Marker(())
        self._unwatched: set[str] = set()
        self._accepted: dict[int, _Sighting] = {}

    async def run(self) -> None:
        history, lister = self._history, CodeLister()
        await self._cut(ProductLister(), self._first.excerpt)
        sighting = await self._first_sighting(history.best)
        files = self._files(sighting)
        if not files.code:
            with self._checking(_keeps_the_bad_token(files, history.best, sighting.seen)):
                return await self._cut(None, sighting.seen.excerpt)
        again = await self._sight(history.best)
        is_steady = _is_alike(sighting, again, bool)
        while True:
            tree = history.best
            lister.follow(files)
            history.reopen_rejections(above=tree.size.bytes / _RETRY_AT)
            with self._requiring(_nothing_new(files, tree) if is_steady else None, tree):
                await self._cut(lister, sighting.seen.excerpt)
            if history.best.key == tree.key:
                break
            # What ran only for the sake of what has gone can now go too.
            sighting = self._accepted.get(history.best.key) or await self._sight(history.best)
            files = self._files(sighting)
        assert lister.slice
        if (data := DataLister(lister.slice, tree)).has_files:
            again = again if tree is history.whole else await self._sight(tree)
            with (
                self._checking(_keeps_the_bad_token(files, tree, sighting.seen)),
                self._requiring(_the_same(sighting, again, lister.slice.roles.loaders), tree),
            ):
                await self._cut(data, sighting.seen.excerpt)

    def _files(self, sighting: _Sighting) -> CodeFiles:
        tools = {failure.tool for failure in self._first.failures[:1]}
        is_diagnostic = not tools.isdisjoint((*_BUILD_TOOLS, LINTER))
        return CodeFiles(self._history.best, sighting.execution, is_diagnostic)

    async def _sight(self, tree: Tree) -> _Sighting:
        judge = self._judge
        for _ in range(_FLAKY_TRIES if judge.policy.rate else 1):
            marked = self._marker.mark(tree).candidate
            seen = await judge.run(replace(judge.task, trace=True), marked, judge.pace)
            if judge.reproduces(seen):
                break
        return self._sighting(tree, seen)

    def _sighting(self, tree: Tree, seen: Observation) -> _Sighting:
        execution = Execution(tree, seen.trace, self._marker.mark(tree), self._unwatched)
        return _Sighting(seen, execution, self._judge.reproduces(seen))

    async def _first_sighting(self, tree: Tree) -> _Sighting:
        """Find out which files need marks to be traced, and which of those can bear them."""
        first = self._first
        is_fresh = tree is self._history.whole and first.trace and first.trace.opened
        plain = self._sighting(tree, first) if is_fresh else await self._sight(tree)
        if not (plain.is_faithful or plain.seen.status == 0):
            plain = self._sighting(tree, replace(first, trace=None))  # Tracing changes the run.
        execution = plain.execution
        untraced = {
            path: language
            for path in tree.layout
            if execution.was_opened(path) and not execution.watches(path)
            if (language := code_language(tree, path))
        }
        paths = [path for path, language in untraced.items() if language.marks]
        for _ in range(_MARKING_TRIES):
            self._marker, self._unwatched = Marker(paths), untraced.keys() - paths
            if not self._marker.mark(tree).places:
                return self._sighting(tree, plain.seen)
            marked = await self._sight(tree)
            if marked.is_faithful or marked.seen.status == 0 or self._was_only_read(marked.seen):
                return marked
            refused = set(
                re.findall(r"[\w.+-]+", marked.seen.excerpt) if _broke(marked.seen) else ()
            )
            before, paths = paths, [it for it in paths if it.rpartition("/")[2] not in refused]
            if paths == before:
                break
        self._marker, self._unwatched = Marker(()), set(untraced)
        return self._sighting(tree, plain.seen)

    def _was_only_read(self, marked: Observation) -> bool:
        """Whether marks changed the failure only as any text would that a tool takes for input."""
        is_trapped = marked.status in _TRAPPED or "/marks" in marked.excerpt
        if is_trapped or _broke(marked) or not marked.trace or marked.trace.marks:
            return False
        failure = self._first.failures[0]
        is_in_a_tool = failure.error and not (failure.test or failure.place)
        return bool(is_in_a_tool or marked.trace.executed)

    @contextlib.contextmanager
    def _requiring(self, rule: _Rule | None, tree: Tree) -> Iterator[None]:
        """Meanwhile a candidate must also be traced, and do what the rule asks."""
        if rule is None:
            yield
            return
        passed = {tree.key}

        def agrees(candidate: Candidate, seen: Observation) -> bool:
            # A tree that is run again must not lose its place by the luck of one trace.
            if candidate.key not in passed:
                sighting = self._sighting(candidate.tree, seen)
                if not (sighting.is_faithful and rule(candidate.tree, sighting.execution)):
                    return False
                passed.add(candidate.key)
                self._accepted[candidate.key] = sighting
                if len(self._accepted) > _REMEMBERED_TRACES:
                    del self._accepted[next(iter(self._accepted))]
            return True

        check = Check(
            "the trace",
            lambda _: "The same lines run.",
            lambda task: replace(task, trace=True),
            functools.lru_cache(_REMEMBERED_TRACES)(
                lambda it: self._marker.mark(it.tree).candidate if self._marker.paths else it
            ),
            accepts=lambda _: True,
            agrees=agrees,
            key=tree.key,
        )
        with self._checking(check):
            yield

    @contextlib.contextmanager
    def _checking(self, check: Check | None) -> Iterator[None]:
        if check is None:
            yield
            return
        assert self._judge.pace.usual
        self._judge.add_check(check, self._judge.pace.usual)
        try:
            yield
        finally:
            self._judge.remove_check(check)


_Rule = Callable[[Tree, Execution], bool]


def _keeps_the_bad_token(files: CodeFiles, tree: Tree, seen: Observation) -> Check | None:
    """A parser says the same of an empty file as of a bad token, apart from the position."""
    positions = _POSITION.findall(seen.excerpt)
    line, column = map(int, positions[-1]) if positions else (0, 0)
    offsets = {}
    for path in filter(tree.lines, {*files.opened} - {*files.code} if line else ()):
        view = view_of(tree, path)
        if line < len(view.lines) and (at := view.lines[line - 1] + column - 1) < view.lines[line]:
            offsets[path] = view.start(max(at, 0))
    # With no file named, it may be any that has such a position.
    offsets = {path: at for path, at in offsets.items() if path in seen.excerpt} or offsets

    def unless_cut(candidate: Candidate) -> Candidate | None:
        layout = in_original(candidate.tree).layout
        left = offsets.keys() & layout.keys()
        is_cut = any(covers(layout[path], offsets[path], offsets[path] + 1) for path in left)
        # Of several files that it may be, those can go whole that the failure does without.
        return candidate if left and not is_cut else None

    return (
        Check("the bad token", lambda _: "", change=unless_cut, runs=0, key=2) if offsets else None
    )


def _broke(seen: Observation) -> bool:
    return any(failure.tool in _BUILD_TOOLS for failure in seen.failures)


def _is_alike(one: _Sighting, other: _Sighting, measure: Callable[[int], object]) -> bool:
    hits, others = one.execution.hits, other.execution.hits
    return (
        one.is_faithful
        and other.is_faithful
        and bool(hits)
        and all(measure(count) == measure(others.get(place, 0)) for place, count in hits.items())
    )


def _nothing_new(files: CodeFiles, tree: Tree) -> _Rule:
    idle = files.idle_statements(tree)

    def rule(cut: Tree, execution: Execution) -> bool:
        mends = {
            (path, start) for path in idle for start, _, text in cut.layout.get(path, ()) if text
        }
        return not any(
            count and (path, at) not in mends and covers(idle.get(path, ()), at, at + 1)
            for (path, at), count in execution.hits.items()
        )

    return rule


def _the_same(one: _Sighting, other: _Sighting, ignored: Container[str]) -> _Rule | None:
    """Lines that two runs of one tree disagree on are left out, and so are the `ignored` files."""
    if not (one.is_faithful and other.is_faithful and one.execution.hits):
        return None
    steady = one.execution.hits.items() & other.execution.hits.items()
    steady = {(place, count) for place, count in steady if place[0] not in ignored}
    return lambda _, execution: all(
        execution.hits.get(place, 0) == count for place, count in steady
    )
