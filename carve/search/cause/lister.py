"""Shrinking a patch with the search that shrinks trees.

The search is given a tree of one file, with a line for each change. To cut a line is to leave that
change out of the patch.
"""

import bisect
import functools
import heapq
import itertools
from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from carve.languages.language import Part
from carve.oracle.observation import Trace
from carve.search import kinds, tuning
from carve.search.cause.changes import Change, Dependencies, indent
from carve.search.clues import view_of
from carve.search.edit import Edit
from carve.search.kinds import EditKind
from carve.search.listing import Lister
from carve.search.reading.names import WORD
from carve.search.reading.read import read
from carve.search.settings import Settings
from carve.search.survey import Stage, Survey
from carve.tree.blobs import digest_of
from carve.tree.delta import combine
from carve.tree.scan import file_entry
from carve.tree.snapshot import Entry, Kind, Snapshot
from carve.tree.tree import Tree

_WIDTH = 9  # Of a line that stands for a change.
_LEAVE_OUT, _KEEP_ONLY, _DEPENDENT, _SWEEP = range(4)


@dataclass(frozen=True)
class Leads:
    """What suggests where the cause lies. None of it decides."""

    failing: Trace | None = None
    passing: Trace | None = None
    words: Collection[str] = ()  # Of the failure and its stack.
    # The lines of the passing version that the first failing commit changed, by path.
    culprit: dict[str, set[int]] | None = None


@dataclass(eq=False)
class _Changes:
    """A function's changes, a hunk or a line, as a range of their numbers."""

    numbers: range
    inner: list[_Changes] = field(default_factory=list)
    weight: float = 0  # How likely it is to hold the cause, beside the others.
    # Names that only one version has. Half of such a change seldom builds.
    names: tuple[str, ...] = ()
    is_dependent: bool = False

    def id(self, action: int) -> int:
        return hash((self.numbers.start, self.numbers.stop, action))

    def walk(self) -> Iterator[_Changes]:
        yield self
        for inner in self.inner:
            yield from inner.walk()


class ChangeLister(Lister):
    """Owns the list of changes, and lists those that a patch might do without."""

    def __init__(self, failing: Tree, changes: Sequence[Change], leads: Leads) -> None:
        self._failing, self._changes, self._leads = failing, changes, leads
        # Verdicts are cached by content, so the file's name tells one difference from another.
        facts = ((it.path, it.entry and it.entry.digest, it.start, it.new) for it in changes)
        self._path = digest_of(ascii(list(facts)).encode()).hex()
        text = b"".join(b"%0*d\n" % (_WIDTH - 1, number) for number in range(len(changes)))
        entries = {self._path: file_entry(text, failing.blobs, Entry(Kind.FILE))}
        self.tree = Tree.of(Snapshot(failing.snapshot.origins, entries), failing.blobs)
        self._one_sided = self._find_one_sided()
        self._functions = list(self._group())
        self._dependencies = Dependencies(changes)

    def changes_in(self, tree: Tree) -> list[Change]:
        return [self._changes[int(number)] for number in tree.read(self._path).split()]

    def first_edits(self, survey: Survey) -> list[Edit]:
        return []

    def list_edits(self, survey: Survey, is_hurried: bool) -> Generator[None]:
        yield
        if survey.stage is not Stage.PRODUCTS:
            left = list(map(int, survey.tree.read(self._path).split()))
            survey.edits += _Listing(
                survey, self._path, self._changes, self._dependencies, left
            ).edits(self._functions)

    def _find_one_sided(self) -> set[str]:
        """The names that one of the versions has nowhere in the changed files."""
        tree, counts = self._failing, Counter[str]()
        for path in {it.path for it in self._changes if it.start is not None}:
            counts.update(_words(tree.original(path)))
        passing = counts.copy()
        for change in self._changes:
            passing.subtract(_words(change.old))
            passing.update(_words(change.new))
        return {word for word, count in passing.items() if (count > 0) != (word in counts)}

    def _group(self) -> Iterator[_Changes]:
        changes = self._changes
        by_path = itertools.groupby(range(len(changes)), lambda number: changes[number].path)
        for path, numbers in by_path:
            hunks = [list(it) for _, it in itertools.groupby(numbers, lambda n: changes[n].hunk)]
            functions = self._functions_of(path) if changes[hunks[0][0]].start is not None else []
            homes = [_home(functions, changes[hunk[0]].start or 0) for hunk in hunks]
            for (_, name), own in itertools.groupby(zip(homes, hunks, strict=True), itemgetter(0)):
                inner = [self._hunk(hunk, name in self._leads.words) for _, hunk in own]
                yield (
                    inner[0]
                    if len(inner) == 1
                    else _Changes(
                        range(inner[0].numbers.start, inner[-1].numbers.stop),
                        inner,
                        max(it.weight for it in inner) * len(inner) ** 0.5,
                        tuple(word for it in inner for word in it.names),
                    )
                )

    def _functions_of(self, path: str) -> list[tuple[int, int, str]]:
        """The outermost come first."""
        if not self._was_opened(path):
            return []
        units = read(view_of(self._failing, path), Settings()).root.descendants()
        return [
            (*it.span[:2], it.names[0]) for it in units if it.part is Part.FUNCTION and it.names
        ]

    def _hunk(self, numbers: list[int], is_named: bool) -> _Changes:
        own = [self._changes[number] for number in numbers]
        lines = [_Changes(range(n, n + 1), weight=self._weight(self._changes[n])) for n in numbers]
        old, new = b"".join(it.old for it in own), b"".join(it.new for it in own)
        names = tuple(self._one_sided.intersection(_words(old + b" " + new)))
        return _Changes(
            range(numbers[0], numbers[-1] + 1),
            lines if len(lines) > 1 else [],
            max(it.weight for it in lines) * (tuning.NAMED_CHANGE if is_named else 1),
            names,
            any(self._hunks_naming[name] > 1 for name in names),
        )

    @functools.cached_property
    def _hunks_naming(self) -> Counter[str]:
        uses = {
            (word, it.path, it.hunk)
            for it in self._changes
            for word in self._one_sided.intersection(_words(it.old + b" " + it.new))
        }
        return Counter(word for word, _, _ in uses)

    def _was_opened(self, path: str) -> bool:
        traces = (self._leads.failing, self._leads.passing)
        opened = [it and it.opened for it in traces]
        return None in opened or path in self._opened

    @functools.cached_property
    def _opened(self) -> set[str]:
        traces = filter(None, (self._leads.failing, self._leads.passing))
        return {path for it in traces for path in (*(it.opened or ()), *it.executed)}

    def _weight(self, change: Change) -> float:
        leads, path, weight = self._leads, change.path, 1.0
        if leads.culprit is not None and not change.is_among(leads.culprit):
            weight *= tuning.OTHER_COMMITS_CHANGE
        if not self._was_opened(path):
            return weight * tuning.UNOPENED_CHANGE
        sides = (
            (leads.failing, change.old, change.line),
            (leads.passing, change.new, change.passing_line),
        )
        traced = [
            (it.executed[path], text, line)
            for it, text, line in sides
            if it and path in it.executed
        ]
        ran = any(text and line in executed for executed, text, line in traced)
        if traced and not ran and change.start is not None:
            weight *= tuning.IDLE_CHANGE
        return weight


class _Listing:
    def __init__(
        self,
        survey: Survey,
        path: str,
        changes: Sequence[Change],
        dependencies: Dependencies,
        left: list[int],
    ) -> None:
        self._dependencies, self._is_left = dependencies, set(left)
        self._survey, self._path, self._changes, self._left = survey, path, changes, left

    def edits(self, functions: list[_Changes]) -> Iterator[Edit]:
        functions = [it for it in functions if self._left_of(it.numbers)]
        if self._survey.is_last:
            yield from self._sweep(functions)
            return
        yield from self._leave_out(functions, 1)
        groups = [it for top in functions for it in (top, *top.inner) if self._left_of(it.numbers)]
        yield from self._keep_only(functions)
        dependent = [n for it in groups if it.is_dependent for n in self._left_of(it.numbers)]
        if dependent:
            yield from self._edit(hash((_DEPENDENT,)), kinds.DEPENDENT_CHANGES, dependent)

    def _leave_out(self, groups: list[_Changes], reach: float) -> Iterator[Edit]:
        """The cause is in one or two of these, each as likely as its weight says."""
        rejected = self._survey.memory.rejected
        total = sum(it.weight for it in groups)
        for group in groups:
            numbers, name = self._left_of(group.numbers), group.id(_LEAVE_OUT)
            kind = kinds.change(tuning.NEEDED_CHANGES * group.weight / total)
            yield from self._edit(name, kind, numbers, reach, group.names)
            stays = 1 if name in rejected or len(groups) == 1 else kind.prior
            inner = [it for it in group.inner if self._left_of(it.numbers)]
            if inner and reach * stays >= tuning.MIN_REACH:
                yield from self._leave_out(inner, reach * stays)

    def _keep_only(self, functions: list[_Changes]) -> Iterator[Edit]:
        """One change alone often builds where half of them do not."""
        rejected, total = self._survey.memory.rejected, sum(it.weight for it in functions)
        chances: dict[_Changes, float] = {}
        for function in functions:
            hunks = [it for it in function.inner if self._left_of(it.numbers)]
            share = chances[function] = function.weight / total
            chances |= {it: share * it.weight / sum(h.weight for h in hunks) for it in hunks}
        untried = (it for it in chances if it.id(_KEEP_ONLY) not in rejected)
        for group in heapq.nlargest(tuning.KEPT_ALONE, untried, key=chances.__getitem__):
            kind = _alone(tuning.SELF_CONTAINED * chances[group])
            kept = self._dependencies.with_needs(self._left_of(group.numbers))
            others = [number for number in self._left if number not in kept]
            for edit in self._edit(group.id(_KEEP_ONLY), kind, others):
                edit.subject = _KEEP_ONLY
                yield edit

    def _sweep(self, functions: list[_Changes]) -> Iterator[Edit]:
        ranges = [it.numbers for top in functions for it in top.walk()]
        ranges += map(self._block_from, self._left)
        for numbers in dict.fromkeys(tuple(self._left_of(it)) for it in ranges):
            name = hash((self._survey.tree.key, numbers, _SWEEP))
            for edit in self._edit(name, kinds.SWEPT_CHANGE, numbers):
                edit.is_required = True
                yield edit

    def _block_from(self, number: int) -> range:
        """A changed line with those after it that are indented further."""

        def text(at: int) -> bytes:
            return self._changes[at].new or self._changes[at].old

        first, end = self._changes[number], number + 1
        while end < len(self._changes):
            change = self._changes[end]
            if (change.path, change.hunk) != (first.path, first.hunk):
                break
            if text(end).strip() and indent(text(end)) <= indent(text(number)):
                break
            end += 1
        return range(number, end)

    def _left_of(self, numbers: range) -> list[int]:
        left = self._left
        return left[
            bisect.bisect_left(left, numbers.start) : bisect.bisect_left(left, numbers.stop)
        ]

    def _edit(
        self,
        name: int,
        kind: EditKind,
        numbers: Collection[int],
        reach: float = 1,
        names: tuple[str, ...] = (),
    ) -> Iterator[Edit]:
        """There is none for all that is left, since that tree is known to fail."""
        numbers = self._dependencies.with_dependents(numbers) & self._is_left
        if 0 < len(numbers) < len(self._left):
            spans = combine((number * _WIDTH, (number + 1) * _WIDTH, b"") for number in numbers)
            yield Edit(name, kind, self._path, spans, len(numbers), reach, names=names)


def _alone(chance: float) -> EditKind:
    return EditKind(kinds.OPEN, 1 - max(0.125, kinds.change(chance).prior), "", "all other changes")


def _home(functions: list[tuple[int, int, str]], offset: int) -> tuple[int, str]:
    """Where the function around an offset starts, and its name."""
    inside = ((start, name) for start, end, name in functions if start <= offset < end)
    return next(inside, (offset, ""))


def _words(text: bytes) -> list[str]:
    return WORD.findall(text.decode("latin-1"))
