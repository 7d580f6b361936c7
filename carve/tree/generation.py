"""Generations: a rewritten tree as a new snapshot, with a map back to the one that it came from.

A delta can only replace spans of its snapshot's bytes, which is why deltas combine so well. Text
that a rewrite put in cannot be cut until a new snapshot holds it. Each file of that snapshot is a
list of excerpts of the original, so the map is one step long however many generations follow.

The search starts generations by itself, and `in_original` turns its results back into spans. Only a
generation that moves text between files has no such form, and so takes the original's place.
"""

import bisect
import itertools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from carve.tree.delta import Delta, Span, Spans
from carve.tree.snapshot import Entry, Kind, parent_of
from carve.tree.text import count_lines
from carve.tree.tree import Tree


class Excerpt(NamedTuple):
    """A range of an original file, or new text that stands for that range."""

    path: str
    start: int
    end: int
    text: bytes | None = None

    @staticmethod
    def new(text: bytes) -> Excerpt:
        """Text that stands for nothing."""
        return Excerpt("", 0, 0, text)

    @property
    def size(self) -> int:
        return self.end - self.start if self.text is None else len(self.text)

    def part(self, start: int, end: int) -> Excerpt:
        if self.text is None:
            return Excerpt(self.path, self.start + start, self.start + end)
        return self._replace(text=self.text[start:end])


@dataclass(frozen=True)
class Generation:
    """How a snapshot is made from the original one. This is what --resume stores."""

    drop: tuple[str, ...]
    files: dict[str, list[Excerpt]]  # Those that differ from the original's.
    moves_text: bool

    def tree(self, whole: Tree) -> Tree:
        left = whole.candidate(Delta(self.drop)).tree
        entries, now = whole.snapshot.entries, time.time_ns()
        written: dict[str, Entry] = {}
        for path, parts in self.files.items():
            sources = {part.path: whole.sliceable(part.path) for part in parts if part.path}
            data = b"".join(
                sources[it.path][it.start : it.end] if it.text is None else it.text for it in parts
            )
            written[path] = entries.get(path, Entry(Kind.FILE))._replace(
                mtime_ns=now,
                size=len(data),
                lines=count_lines(data) * all(entries[source].lines > 0 for source in sources),
                digest=whole.blobs.add(data),
                names_origin=any(entries[source].names_origin for source in sources),
            )
            while (path := parent_of(path)) and path not in left.layout:
                written[path] = entries.get(path, Entry(Kind.DIRECTORY, mode=0o755))
        return left.renewed(written, Lineage(whole, self))


class Lineage:
    """What a tree of a later generation knows of the original."""

    def __init__(self, whole: Tree, generation: Generation) -> None:
        self.whole, self.generation = whole, generation
        self._offsets = {path: _offsets(parts) for path, parts in generation.files.items()}

    def origin(self, path: str, offset: int) -> tuple[str, int]:
        """A name for a byte of this generation's snapshot, which no later generation changes."""
        if (offsets := self._offsets.get(path)) is None:
            return path, offset
        at = bisect.bisect_right(offsets, offset, hi=len(offsets) - 1) - 1
        part, inside = self.generation.files[path][at], offset - offsets[at]
        return part.path, part.start + (inside if part.text is None else inside << 40)

    def excerpts(self, path: str, start: int, end: int) -> Iterator[Excerpt]:
        """For a range of a file in this generation's snapshot."""
        if path not in self._offsets:
            return iter([Excerpt(path, start, end)])
        return _within(self.generation.files[path], self._offsets[path], start, end)


def next_generation(tree: Tree, files: Mapping[str, Sequence[Excerpt] | None] = {}) -> Tree:
    """The same tree as a snapshot of its own, with these files written, or dropped for None.

    Its `key` follows its content as ever, so verdicts carry over.
    """
    tree = in_original(tree)
    lineage = tree.lineage if files else None
    whole = lineage.whole if lineage else tree.uncut()
    tree = tree.candidate(Delta(tuple(path for path, it in files.items() if it is None))).tree
    changed = {path: _excerpts(tree, path, lineage) for path in _changed(tree, lineage)}
    changed |= {path: list(parts) for path, parts in files.items() if parts is not None}
    return Generation(_gone(whole, tree), changed, bool(files)).tree(whole)


def excerpts(tree: Tree, path: str, start: int = 0, end: int | None = None) -> list[Excerpt]:
    """Where in the original a range of `tree.read(path)` came from."""
    tree = in_original(tree)
    offsets = _offsets(parts := _excerpts(tree, path, tree.lineage))
    return list(_within(parts, offsets, start, offsets[-1] if end is None else end))


def _excerpts(tree: Tree, path: str, lineage: Lineage | None) -> list[Excerpt]:
    def sources(start: int, end: int) -> list[Excerpt]:
        return list(lineage.excerpts(path, start, end)) if lineage else [Excerpt(path, start, end)]

    parts, at, size = list[Excerpt](), 0, tree.snapshot.entries[path].size
    for start, end, text in (*tree.layout[path], (size, size, b"")):
        parts += sources(at, start) if at < start else ()
        parts += [it._replace(text=text) for it in sources(start, end)[:1] if text]
        at = end
    return parts


def sections(tree: Tree, path: str) -> list[tuple[str, Spans]]:
    """A file as original files end to end, each with the spans that make it its section.

    There is one section unless files were joined. New text takes the place of what was cut there.
    """
    if not tree.lineage:
        return [(path, tree.layout[path])]
    entries = tree.lineage.whole.snapshot.entries
    runs: list[list[Excerpt]] = [[]]
    last: Excerpt | None = None
    for part in _excerpts(tree, path, tree.lineage):
        if part.text is None:
            if last and (part.path != last.path or part.start < last.end):
                runs.append([])
            last = part
        runs[-1].append(part)
    found = []
    for run in runs:
        named = sorted((it for it in run if it.path), key=lambda it: it.text is not None)
        source = named[0].path if named else path
        found.append(
            (source, _spans(run, source, entries[source].size if source in entries else 0))
        )
    return found


def in_original(tree: Tree) -> Tree:
    """The same content as spans of the original snapshot, or of the last one that moved text."""
    if not (lineage := tree.lineage) or lineage.generation.moves_text:
        return tree
    cut = {path: sections(tree, path)[0][1] for path in _changed(tree, lineage)}
    return lineage.whole.candidate(Delta(_gone(lineage.whole, tree), cut)).tree


def _changed(tree: Tree, lineage: Lineage | None) -> list[str]:
    rewritten = lineage.generation.files if lineage else ()
    return [path for path, spans in tree.layout.items() if spans or path in rewritten]


def _gone(whole: Tree, tree: Tree) -> tuple[str, ...]:
    gone = whole.layout.keys() - tree.layout.keys()
    return tuple(sorted(path for path in gone if parent_of(path) not in gone))


def _spans(run: list[Excerpt], source: str, size: int) -> Spans:
    spans: list[Span] = []
    at, new = 0, list[Excerpt]()
    for part in (*run, Excerpt(source, size, size)):
        if part.text is not None:
            new.append(part)
            continue
        # Each text stays on the line that it stands for, where there is room for that.
        starts = {it.start for it in new if it.path == source and at < it.start < part.start}
        text = b""
        for it in new:
            if it.path == source and it.start in starts and it.start > at:
                spans.append((at, it.start, text))
                at, text = it.start, b""
            text += it.text or b""
        spans += [(at, part.start, text)] * bool(text or at < part.start)
        at, new = part.end, []
    return tuple(spans)


def _offsets(parts: Iterable[Excerpt]) -> list[int]:
    return list(itertools.accumulate((part.size for part in parts), initial=0))


def _within(parts: list[Excerpt], offsets: list[int], start: int, end: int) -> Iterator[Excerpt]:
    for at in range(bisect.bisect_right(offsets, start) - 1, len(parts)):
        first, last = max(start, offsets[at]), min(end, offsets[at + 1])
        if first >= end:
            return
        if first < last:
            yield parts[at].part(first - offsets[at], last - offsets[at])
