"""The surviving lines of each file, at their places in the original, within a fixed room."""

import codecs
import enum
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from carve.display import printable
from carve.tree.delta import Spans, pieces, render
from carve.tree.generation import sections
from carve.tree.snapshot import Kind, Role
from carve.tree.text import MAX_CUT_BYTES, LineIndex, count_lines, is_wide
from carve.tree.tree import Tree
from carve.units import plural, show_bytes

# These bound the page whatever the source. A row costs its text and its markup.
MAX_FILES = 200
_KEPT_ROOM, _CUT_ROOM = 500_000, 300_000
_MARKUP_COST = 50
_PART_BYTES = 400
_MAP_CELLS = 200


class Fate(enum.StrEnum):
    KEPT = "kept"
    CUT = "cut"
    MEND = "mend"  # What carve wrote in place of a cut, such as `pass`.


class Segment(NamedTuple):
    fate: Fate
    text: str


class Row(NamedTuple):
    number: int
    parts: list[Segment]


@dataclass(frozen=True)
class Fold:
    """Lines that were cut whole. Only its first and last may have found room."""

    first: int
    last: int
    head: list[Row] = field(default_factory=list)
    tail: list[Row] = field(default_factory=list)

    @property
    def count(self) -> int:
        return self.last - self.first + 1

    @property
    def unshown(self) -> int:
        return self.count - len(self.head) - len(self.tail)


@dataclass(frozen=True)
class Listing:
    path: str
    summary: str
    blocks: list[Row | Fold] = field(default_factory=list)
    cells: list[tuple[float, float]] = field(default_factory=list)  # Kept stretches, in percent.
    is_clipped: bool = False


@dataclass(frozen=True)
class Discretion:
    """What a page must not show."""

    why_private: Callable[[str], str | None] = lambda _path: None
    blank: Callable[[bytes], bytes] = lambda data: data  # It moves no byte.


def listings(tree: Tree, with_cut_text: bool, discretion: Discretion) -> tuple[list[Listing], int]:
    """The first files, and how many more there are."""
    entries, paths = tree.snapshot.entries, survivors(tree)
    # Files that were cut into say more than those that --keep held whole.
    shown = sorted(sorted(paths, key=lambda path: entries[path].role)[:MAX_FILES])
    private = {
        path: describe_private(why) for path in shown if (why := discretion.why_private(path))
    }
    texts = sorted((it for it in shown if entries[it].lines and it not in private), key=tree.lines)
    found = {it: [Listing(it, private.get(it) or describe_opaque(tree, it))] for it in shown}
    found |= {path: [] for path in texts}
    whole = tree.lineage.whole if tree.lineage else tree
    parts = [(path, *section) for path in texts for section in sections(tree, path)]
    kept_room, cut_room = _KEPT_ROOM, _CUT_ROOM
    for done, (path, source, spans) in enumerate(parts):
        # The smallest come first, and leave what they do not need to the others.
        left = len(parts) - done
        original = whole.original(source) if source in whole.snapshot.entries else b""
        spans = tuple((start, end, discretion.blank(text)) for start, end, text in spans)
        file = _File(discretion.blank(original) or b"\n", spans, with_cut_text)
        rows, is_clipped = file.rows(kept_room // left)
        kept_room -= (spent := file.spent)
        blocks = file.with_folds(rows, is_clipped, cut_room // left)
        cut_room -= file.spent - spent
        summary = f"{tree.lines(path):,} of {plural(entries[path].lines, 'line')}"
        if tree.lineage:
            summary = f"{plural(count_lines(render(original, spans)), 'line')} from {source}"
        found[path].append(Listing(path, summary, blocks, file.cells(), is_clipped))
    return [listing for it in found.values() for listing in it], len(paths) - len(shown)


def survivors(tree: Tree) -> list[str]:
    """The paths of a result that are worth naming: all but the directories that hold others."""
    entries = tree.snapshot.entries
    filled = {path.rpartition("/")[0] for path in tree.layout}
    return [p for p in tree.layout if entries[p].role in (Role.CUT, Role.KEEP) and p not in filled]


def describe_private(why: str) -> str:
    return f"Not shown, since {why}. The result holds this file"


def describe_opaque(tree: Tree, path: str) -> str:
    """What there is to say of an entry that has no lines."""
    entry, size = tree.snapshot.entries[path], tree.size_of(path)
    if entry.size > MAX_CUT_BYTES:
        return f"A file of {show_bytes(size)}, too large to cut"
    if entry.kind is Kind.FILE:
        return f"A binary file of {show_bytes(size)}" if size else "An empty file"
    names = {Kind.DIRECTORY: "An empty directory", Kind.LINK: "A link"}
    return names.get(entry.kind, "A FIFO or a socket")


class _File:
    def __init__(self, data: bytes, spans: Spans, with_cut_text: bool) -> None:
        self._data, self._spans, self._with_cut_text = data, spans, with_cut_text
        self._lines = LineIndex(data)
        self._count = self._lines.count
        self._encoding = "utf-8"
        if is_wide(data):
            self._encoding = "utf-16-le" if data.startswith(codecs.BOM_UTF16_LE) else "utf-16-be"
        self.spent = 0

    def rows(self, room: int) -> tuple[list[Row], bool]:
        """The lines of which anything is left, and whether the room ran out before the last."""
        rows: list[Row] = []
        at = 0

        def close_row() -> None:
            if rows:
                self._add_cut(rows[-1], at, self._lines.start(rows[-1].number + 1))

        for number, start, end, part in self._surviving_parts():
            if self.spent > room:
                return rows, True
            if not rows or rows[-1].number != number:
                close_row()
                rows.append(Row(number, []))
                at = self._lines.start(number)
            self._add_cut(rows[-1], at, start)
            rows[-1].parts.append(part)
            at = end
        close_row()
        return rows, False

    def with_folds(self, rows: list[Row], is_clipped: bool, room: int) -> list[Row | Fold]:
        numbers = [0, *(row.number for row in rows), *([] if is_clipped else [self._count + 1])]
        gaps = [(a + 1, b - 1) for a, b in itertools.pairwise(numbers) if b - a > 1]
        limit, folds = self.spent + room, []
        for done, (first, last) in enumerate(sorted(gaps, key=lambda gap: gap[1] - gap[0])):
            folds.append(self._fold(first, last, (limit - self.spent) // (len(gaps) - done)))
        blocks: list[Row | Fold] = [*rows, *folds]
        return sorted(blocks, key=lambda it: it.first if isinstance(it, Fold) else it.number)

    def cells(self) -> list[tuple[float, float]]:
        stretches: list[list[int]] = []
        for start, end, _ in pieces(self._data, self._spans):
            first = (self._lines.line_at(start) - 1) * _MAP_CELLS // self._count
            last = -(-self._lines.line_at(end - 1) * _MAP_CELLS // self._count)
            if stretches and first <= stretches[-1][1]:
                stretches[-1][1] = last
            else:
                stretches.append([first, last])
        return [(100 * a / _MAP_CELLS, 100 * (b - a) / _MAP_CELLS) for a, b in stretches]

    def _surviving_parts(self) -> Iterator[tuple[int, int, int, Segment]]:
        """Each with its line and the range that it takes of the original."""
        mends = set(self._spans)
        for start, end, text in pieces(self._data, self._spans):
            if (start, end, text) in mends:
                yield self._lines.line_at(start), start, start, self._part(Fate.MEND, text)
                continue
            for number in range(self._lines.line_at(start), self._lines.line_at(end - 1) + 1):
                low, high = (
                    max(start, self._lines.start(number)),
                    min(end, self._lines.start(number + 1)),
                )
                if low < high:
                    yield number, low, high, self._part(Fate.KEPT, self._data[low:high])

    def _add_cut(self, row: Row, start: int, end: int) -> None:
        if self._data[start:end].strip(b"\r\n\0"):
            text = self._data[start:end] if self._with_cut_text else b""
            row.parts.append(self._part(Fate.CUT, text))

    def _fold(self, first: int, last: int, room: int) -> Fold:
        fold, limit = Fold(first, last), self.spent + room
        while self._with_cut_text and fold.unshown and self.spent + _MARKUP_COST < limit:
            at_head = len(fold.head) <= len(fold.tail)
            number = first + len(fold.head) if at_head else last - len(fold.tail)
            line = self._data[self._lines.start(number) : self._lines.start(number + 1)]
            (fold.head if at_head else fold.tail).append(Row(number, [self._part(Fate.CUT, line)]))
        fold.tail.reverse()
        return fold

    def _part(self, fate: Fate, data: bytes) -> Segment:
        half = _PART_BYTES // 2
        ends = [data] if len(data) <= _PART_BYTES + half else [data[:half], data[-half:]]
        errors = "surrogateescape" if self._encoding == "utf-8" else "replace"
        gap = f" [{show_bytes(len(data) - _PART_BYTES)} not shown] "
        text = printable(
            gap.join(end.decode(self._encoding, errors) for end in ends).rstrip("\r\n")
        )
        self.spent += len(text) + 4 * sum(map(text.count, "<>&'\"")) + _MARKUP_COST
        return Segment(fate, text)
