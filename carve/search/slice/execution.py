"""What a traced run did, in the offsets of the original files, which no cut moves."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from carve.oracle.observation import Trace
from carve.search.clues import view_of
from carve.search.slice.marks import MarkedTree
from carve.tree.snapshot import Kind
from carve.tree.tree import Tree

Place = tuple[str, int]  # A file, and the original offset of a line or a statement in it.


class Execution:
    """Knows how often each watched place ran. Of any other place it says that it does not know."""

    def __init__(
        self,
        tree: Tree,
        trace: Trace | None,
        marked: MarkedTree | None = None,
        unwatched: Collection[str] = (),
    ) -> None:
        """`unwatched` has the files of which not even that is known: whether any of it ran."""
        self.unwatched = set(unwatched)
        self.opened = None if trace is None or trace.opened is None else set(trace.opened)
        self.hits = dict(_hits(tree, trace, marked)) if trace else {}
        self._watched: dict[str, list[int]] = defaultdict(list)
        self._ran: dict[str, list[int]] = defaultdict(list)
        for (path, offset), count in sorted(self.hits.items()):
            self._watched[path].append(offset)
            if count:
                self._ran[path].append(offset)
        if self.opened is not None:
            self.opened |= self.files

    @property
    def files(self) -> set[str]:
        """Those in which something ran."""
        return set(self._ran)

    def watches(self, path: str) -> bool:
        return path in self._watched

    def was_opened(self, path: str) -> bool:
        return self.opened is None or path in self.opened

    def ran(self, path: str, start: int, end: int) -> bool | None:
        if not self.was_opened(path):
            return False
        if _any_between(self._ran.get(path, []), start, end):
            return True
        return False if _any_between(self._watched.get(path, []), start, end) else None


def _hits(tree: Tree, trace: Trace, marked: MarkedTree | None) -> Iterator[tuple[Place, int]]:
    reached, places = Counter(trace.marks), marked.places if marked else []
    yield from ((place, reached[number]) for number, place in enumerate(places))
    has_marks = {path for path, _ in places}
    for path, lines in trace.executed.items():
        is_file = path in tree.layout and tree.snapshot.entries[path].kind is Kind.FILE
        if is_file and path not in has_marks:
            view, counts = view_of(tree, path), Counter(lines)
            for line in range(1, len(view.lines)):
                if (anchor := view.anchor(line)) is not None:
                    yield (path, anchor), counts[line]


def _any_between(offsets: list[int], start: int, end: int) -> bool:
    at = bisect.bisect_left(offsets, start)
    return at < len(offsets) and offsets[at] < end
