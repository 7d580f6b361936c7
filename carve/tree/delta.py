"""Changes to a snapshot, as plain data.

Offsets always count bytes of the original file. So changes that were made at different moments
combine by union, and whatever survives knows where it came from.
"""

import bisect
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from carve.tree.blobs import Stored
from carve.tree.snapshot import Kind, Snapshot

# Start, end, and what stands in their place: nothing, or a mend such as `pass`.
Span = tuple[int, int, bytes]
Spans = tuple[Span, ...]
# The surviving paths, each with the sorted, disjoint spans that were cut from it.
Layout = dict[str, Spans]


@dataclass(frozen=True)
class Delta:
    drop: tuple[str, ...] = ()  # A directory goes with all that it holds.
    cut: dict[str, Spans] = field(default_factory=dict)

    @staticmethod
    def union(deltas: Iterable["Delta"]) -> "Delta":
        drop: dict[str, None] = {}
        cut: dict[str, list[Span]] = {}
        for delta in deltas:
            drop.update(dict.fromkeys(delta.drop))
            for path, spans in delta.cut.items():
                cut.setdefault(path, []).extend(spans)
        kept = {path: combine(spans) for path, spans in cut.items() if path not in drop}
        return Delta(tuple(drop), kept)

    def overlaps(self, other: "Delta") -> bool:
        """Whether the two remove some of the same."""
        for one, another in ((self, other), (other, self)):
            dropped = tuple(f"{path}/" for path in one.drop)
            if any(f"{path}/".startswith(dropped) for path in (*another.drop, *another.cut)):
                return True
        for path in self.cut.keys() & other.cut.keys():
            both = sorted(combine(self.cut[path]) + combine(other.cut[path]))
            if any(right[0] < left[1] for left, right in itertools.pairwise(both)):
                return True
        return False


def combine(spans: Iterable[Span]) -> Spans:
    """A span swallows those inside it. Spans that cross become one deletion."""
    merged: list[Span] = []
    for start, end, text in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
        if merged:
            last_start, last_end, last_text = merged[-1]
            if end <= last_end:
                continue
            if start < last_end or (start == last_end and not text and not last_text):
                merged.pop()
                start, text = last_start, b""
                if merged and merged[-1][1] == start and not merged[-1][2]:
                    start = merged.pop()[0]
        merged.append((start, end, text))
    return tuple(merged)


def covers(spans: Spans, start: int, end: int) -> bool:
    """Whether nothing at all is left between two offsets."""
    at = bisect.bisect_right(spans, start, key=lambda span: span[0]) - 1
    return at >= 0 and spans[at][1] >= end and not spans[at][2]


def pieces(original: bytes | Stored, spans: Spans) -> Iterator[tuple[int, int, bytes]]:
    """The parts of the patched file in order, each with the range that it stands for."""
    at = 0
    for start, end, text in spans:
        if at < start:
            yield at, start, original[at:start]
        if text:
            yield start, end, text
        at = end
    if at < len(original):
        yield at, len(original), original[at:]


def render(original: bytes | Stored, spans: Spans) -> bytes:
    return b"".join([text for _, _, text in pieces(original, spans)]) if spans else original[:]


def changes(snapshot: Snapshot, layout: Layout, delta: Delta) -> dict[str, Spans | None]:
    """What a delta really changes in a layout: the new spans of a path, or None if it goes."""
    changed: dict[str, Spans | None] = {}
    for path, spans in delta.cut.items():
        if path in layout and (both := combine(layout[path] + spans)) != layout[path]:
            changed[path] = both
    for path in delta.drop:
        if path in layout:
            changed[path] = None
            if snapshot.entries[path].kind is Kind.DIRECTORY:
                changed.update((inner, None) for inner in snapshot.under(path) if inner in layout)
    return changed


def changed_layout(layout: Layout, changed: dict[str, Spans | None]) -> Layout:
    result = layout.copy()
    for path, spans in changed.items():
        if spans is None:
            del result[path]
        else:
            result[path] = spans
    return result


def between(older: Layout, newer: Layout) -> Delta | None:
    """The delta that leads from one layout to the other, or None if that puts something back."""
    cut: dict[str, Spans] = {}
    for path, spans in newer.items():
        before = older.get(path)
        if before is None:
            return None
        if before is not spans and before != spans:
            cut[path] = tuple(sorted(set(spans).difference(before)))
            if combine(before + cut[path]) != spans:
                return None
    gone = older.keys() - newer.keys()
    return Delta(tuple(sorted(p for p in gone if p.rpartition("/")[0] not in gone)), cut)
