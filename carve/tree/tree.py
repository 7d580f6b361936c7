"""Smaller versions of a snapshot. Making one costs in proportion to what it changes."""

import functools
import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from carve.tree.blobs import Blobs, Stored, digest_of
from carve.tree.delta import Delta, Layout, Spans, between, changed_layout, changes, render
from carve.tree.snapshot import Entry, Kind, Role, Snapshot
from carve.tree.text import count_lines

if TYPE_CHECKING:
    from carve.tree.generation import Lineage


@dataclass(frozen=True, order=True)
class Size:
    lines: int = 0
    files: int = 0
    bytes: int = 0


class _Share(NamedTuple):
    """What one path adds to a tree's key and size."""

    key: int
    lines: int
    files: int
    bytes: int


def _share(path: str, entry: Entry, digest: bytes, lines: int, size: int) -> _Share:
    key = int.from_bytes(digest_of(os.fsencode(path) + b"\0" + digest))
    if entry.kind is Kind.DIRECTORY or entry.role not in (Role.CUT, Role.KEEP):
        return _Share(key, 0, 0, 0)
    return _Share(key, lines, 1, size)


@dataclass(frozen=True, eq=False)
class Tree:
    """Two trees of one snapshot have the same `key` exactly when they have the same content."""

    snapshot: Snapshot
    blobs: Blobs
    layout: Layout
    key: int
    size: Size
    _patched: dict[str, _Share]
    lineage: Lineage | None = None  # For a snapshot that was made from another.

    @staticmethod
    def of(snapshot: Snapshot, blobs: Blobs) -> Tree:
        counted = [
            entry
            for entry in snapshot.entries.values()
            if entry.kind is not Kind.DIRECTORY and entry.role in (Role.CUT, Role.KEEP)
        ]
        size = Size(sum(e.lines for e in counted), len(counted), sum(e.size for e in counted))
        layout: Layout = dict.fromkeys(snapshot.paths, ())
        return Tree(snapshot, blobs, layout, int(snapshot.id, 16), size, {})

    def uncut(self) -> Tree:
        """The whole of its snapshot."""
        lineage = self.lineage
        return (
            lineage.generation.tree(lineage.whole)
            if lineage
            else Tree.of(self.snapshot, self.blobs)
        )

    def renewed(self, written: dict[str, Entry], lineage: Lineage) -> Tree:
        """For a tree that has only lost paths: a snapshot of it, with these entries written."""
        old, key = self.snapshot, self.key
        entries = {path: old.entries[path] for path in self.layout}
        for path, new in written.items():
            for it in filter(None, (entries.get(path), new)):
                key ^= _share(path, it, it.digest, 0, 0).key
        snapshot = Snapshot(old.origins, entries | written, old.shared)
        return replace(Tree.of(snapshot, self.blobs), key=key, lineage=lineage)

    def original(self, path: str) -> bytes:
        return self.blobs.read(self.snapshot.entries[path].digest)

    def sliceable(self, path: str) -> bytes | Stored:
        """The original, for one who needs only what some cuts leave of it."""
        return self.blobs.sliceable(self.snapshot.entries[path].digest)

    def read(self, path: str) -> bytes:
        return render(self.sliceable(path), self.layout[path])

    def size_of(self, path: str) -> int:
        patched = self._patched.get(path)
        return patched.bytes if patched else self.snapshot.entries[path].size

    def lines(self, path: str) -> int:
        patched = self._patched.get(path)
        return patched.lines if patched else self.snapshot.entries[path].lines

    def delta(self) -> Delta:
        """What leads from the whole snapshot to this tree."""
        delta = between(dict.fromkeys(self.snapshot.entries, ()), self.layout)
        assert delta is not None
        return delta

    def candidate(self, delta: Delta | None = None) -> Candidate:
        """This tree with a change, or as it is."""
        delta = delta or Delta()
        changed = changes(self.snapshot, self.layout, delta)
        key, lines, files, size = self.key, self.size.lines, self.size.files, self.size.bytes
        shares: dict[str, _Share] = {}
        for path, spans in changed.items():
            entry = self.snapshot.entries[path]
            old = self._patched.get(path) or _share(
                path, entry, entry.digest, entry.lines, entry.size
            )
            new = _Share(0, 0, 0, 0)
            if spans is not None:
                data = render(self.sliceable(path), spans)
                # A binary file stays one, or losing its last NUL would make it grow.
                left = count_lines(data) if entry.lines or not entry.size else 0
                new = shares[path] = _share(path, entry, digest_of(data), left, len(data))
            key ^= old.key ^ new.key
            lines += new.lines - old.lines
            files += new.files - old.files
            size += new.bytes - old.bytes
        return Candidate(self, delta, key, Size(lines, files, size), changed, shares)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A base and a delta: what a probe runs."""

    base: Tree
    delta: Delta
    key: int
    size: Size
    _changed: dict[str, Spans | None]
    _shares: dict[str, _Share]

    @functools.cached_property
    def tree(self) -> Tree:
        """The candidate as a base for others. This alone costs in proportion to the tree."""
        base = self.base
        if not self._changed:
            return base
        layout = changed_layout(base.layout, self._changed)
        patched = {p: s for p, s in (base._patched | self._shares).items() if p in layout}
        return Tree(base.snapshot, base.blobs, layout, self.key, self.size, patched, base.lineage)
