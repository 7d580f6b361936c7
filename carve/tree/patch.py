"""A patch to a whole tree, and how it applies to what is left of that tree after cuts."""

import functools
import io
from collections.abc import Iterator
from dataclasses import dataclass, field

from carve.tree.blobs import digest_of
from carve.tree.delta import Delta, Spans, covers, render
from carve.tree.generation import in_original
from carve.tree.snapshot import Entry, Kind, Snapshot, parent_of
from carve.tree.tree import Candidate, Tree

# So far back from a hunk, a surviving line still tells how far its block was dedented.
_NEARBY_LINES = 30


@dataclass(frozen=True)
class Patch:
    # Whole lines and what replaces them. Unlike a delta's, these spans may be empty.
    spans: dict[str, Spans] = field(default_factory=dict)
    entries: dict[str, Entry | None] = field(default_factory=dict)  # None removes the path.

    @property
    def paths(self) -> list[str]:
        return sorted({*self.spans, *self.entries})


def split_lines(data: bytes) -> list[bytes]:
    """As diff and patch see them: only a line feed ends one."""
    return io.BytesIO(data).readlines()


class Patcher:
    """Applies one patch to cut trees. It declines a tree that has lost what the patch changes."""

    def __init__(self, patch: Patch, whole: Tree) -> None:
        self.patch, self._whole = patch, whole
        # Where the hunks lie in each text that they were placed in. A written result is a
        # snapshot of its own, and is recognised by its text.
        entries = whole.snapshot.entries
        self._placed = {(path, entries[path].digest): it for path, it in patch.spans.items()}

    def apply(self, candidate: Candidate) -> Candidate | None:
        if candidate.base.lineage:  # The hunks lie in the original's bytes.
            candidate = in_original(candidate.tree).candidate()
        tree, patch = candidate.tree, self.patch
        cut: dict[str, Spans] = {}
        for path in patch.spans:
            if (spans := self.hunks_in(tree, path)) is None:
                return None
            cut[path] = ((0, tree.snapshot.entries[path].size, render(tree.read(path), spans)),)
        if any(p in self._whole.layout and p not in tree.layout for p in patch.entries):
            return None
        new = {path: entry for path, entry in patch.entries.items() if entry}
        drop = _with_emptied(tree, patch.entries.keys() - new.keys(), set(new))
        if not new:
            both = Delta.union([candidate.delta, Delta(drop)])
            return candidate.base.candidate(Delta(both.drop, both.cut | cut))
        base = _with_entries(tree.snapshot, frozenset(new.items()), self._whole)
        stays = {"", *tree.layout, *(above for path in new for above in _up_from(path))}
        drop += tuple(p for p in base.layout if p not in stays and parent_of(p) in stays)
        earlier = {path: spans for path, spans in tree.layout.items() if spans and path not in new}
        return base.candidate(Delta(drop, earlier | cut))

    def hunks_in(self, tree: Tree, path: str) -> Spans | None:
        """The patch's spans in the text that is left of a file."""
        if path not in tree.layout:
            return None
        spans = self._placed.get((path, tree.snapshot.entries[path].digest))
        if spans is None or not tree.layout[path]:
            return spans
        spans = _after_cuts(spans, tree.original(path), tree.layout[path])
        if spans is not None:
            self._placed.setdefault((path, digest_of(tree.read(path))), spans)
        return spans

    def lines_before(self, tree: Tree, path: str) -> list[int]:
        """For each line of a patched file, the one that it was or stands at. They count from 1."""
        data, numbers, at, line = tree.read(path), [0], 0, 1
        for start, end, text in (*(self.hunks_in(tree, path) or ()), (len(data), len(data), b"")):
            kept = len(split_lines(data[at:start]))
            numbers += [*range(line, line + kept), *[line + kept] * len(split_lines(text))]
            at, line = end, line + kept + len(split_lines(data[start:end]))
        return numbers


def _after_cuts(spans: Spans, original: bytes, cuts: Spans) -> Spans | None:
    data = render(original, cuts)

    def moved(offset: int) -> int:
        gone = (min(end, offset) - start - len(text) for start, end, text in cuts if start < offset)
        return offset - sum(gone)

    def line_start(offset: int) -> int:
        """What is inserted where a mend now stands goes after the mend's line."""
        return offset and (data.find(b"\n", offset - 1) + 1 or len(data))

    def dedent_before(offset: int) -> int:
        for line in reversed(split_lines(original[:offset])[-_NEARBY_LINES:]):
            offset -= len(line)
            mark = offset + len(line) - len(line.lstrip())
            if line.strip() and not covers(cuts, mark, mark + 1):
                return mark - offset - (moved(mark) - moved(offset))
        return 0

    placed = []
    for start, end, text in spans:
        first, last = line_start(moved(start)), line_start(moved(end))
        if original[start:end].split() != data[first:last].split():
            return None
        lines, width = split_lines(text), dedent_before(end)
        dedented = (line if line[:width].strip(b" \t") else line[width:] for line in lines)
        placed.append((first, last, b"".join(dedented)))
    return tuple(placed)


def _up_from(path: str) -> Iterator[str]:
    while path:
        yield path
        path = parent_of(path)


def _with_emptied(tree: Tree, removed: set[str], added: set[str]) -> tuple[str, ...]:
    """git and patch take a directory away with its last file."""
    gone = set(removed)
    needed = {above for path in added for above in _up_from(path)}
    above = {directory for path in removed for directory in _up_from(parent_of(path))}
    for directory in sorted(above - needed, reverse=True):
        if all(path in gone or path not in tree.layout for path in tree.snapshot.under(directory)):
            gone.add(directory)
    return tuple(sorted(gone - needed))


# A snapshot is sent to each node once, so probes with the same new files share one.
@functools.lru_cache(maxsize=4)
def _with_entries(snapshot: Snapshot, new: frozenset[tuple[str, Entry]], whole: Tree) -> Tree:
    entries = snapshot.entries.copy()
    for path, entry in sorted(new):
        for inner in snapshot.under(path):
            entries.pop(inner, None)
        for directory in _up_from(parent_of(path)):
            if directory not in entries or entries[directory].kind is not Kind.DIRECTORY:
                entries[directory] = Entry(Kind.DIRECTORY, mode=0o755)
        entries[path] = entry
    return Tree.of(Snapshot(snapshot.origins, entries, snapshot.shared), whole.blobs)
