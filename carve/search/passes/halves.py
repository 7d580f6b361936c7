"""Halves, quarters and so on of the files that are not parsed: large ones, and binary ones.

The pieces lie on a fixed grid over the original bytes, so each keeps its id while others go. None
of this reads more of a file than a few windows.
"""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterator

from carve.search import kinds, tuning
from carve.search.assessment import Assessment
from carve.search.edit import Edit
from carve.search.reading.outline import path_seed
from carve.search.reading.seams import seams_of
from carve.search.settings import Level
from carve.search.survey import Survey
from carve.tree.delta import Spans
from carve.tree.snapshot import Kind
from carve.tree.text import MAX_CUT_BYTES
from carve.tree.tree import Tree


def is_too_large_to_read(survey: Survey, path: str) -> bool:
    """A large file is halved first. If that gets nowhere, it is read where memory allows."""
    if not _is_large(survey, path):
        return False
    return not fits_in_memory(survey.tree, path) or any(_halves(survey, path))


def half_edits(assessed: Assessment) -> Iterator[Edit]:
    survey = assessed.survey
    for path in survey.tree.layout:
        if _is_large(survey, path) and _may_stay(survey, path):
            yield from _halves(survey, path)


def byte_edits(assessed: Assessment) -> Iterator[Edit]:
    survey, tree = assessed.survey, assessed.survey.tree
    for path in filter(survey.may_cut, tree.layout):
        entry, size = tree.snapshot.entries[path], tree.size_of(path)
        if entry.kind is not Kind.FILE or entry.lines or not size or entry.size > MAX_CUT_BYTES:
            continue
        # Much that a project needs, such as a library or an image, it needs whole.
        is_promising = tree.layout[path] or survey.settings.keep_files or size <= tuning.MAX_PIECES
        most = tuning.MAX_PIECES if is_promising else tuning.FEW_PIECES
        if _may_stay(survey, path):
            yield from _Halving(survey, path, lambda offset: offset, most).edits()
        if survey.is_last and survey.settings.sweeps and size <= tuning.MAX_PIECES:
            for at in _surviving(entry.size, tree.layout[path]):
                name, spans = hash((tree.key, path_seed(path), at)), ((at, at + 1, b""),)
                yield Edit(name, kinds.SWEPT_BYTE, path, spans, 1, is_required=True)


def _is_large(survey: Survey, path: str) -> bool:
    tree, entry = survey.tree, survey.tree.snapshot.entries[path]
    was_large = entry.size > tuning.HALVE_ABOVE_BYTES or entry.lines > tuning.HALVE_ABOVE_LINES
    if not (was_large and entry.lines) or survey.settings.structure_only:
        return False
    return tree.size_of(path) > tuning.HALVE_TO_BYTES or tree.lines(path) > tuning.HALVE_TO_LINES


def fits_in_memory(tree: Tree, path: str) -> bool:
    size, lines = tree.size_of(path), tree.lines(path)
    return size <= tuning.MAX_OUTLINED_BYTES and lines <= tuning.MAX_OUTLINED_LINES


def _may_stay(survey: Survey, path: str) -> bool:
    """A file that the command never opened will most likely go whole."""
    opened = survey.clues.opened
    return survey.may_cut(path) and (opened is None or path in opened or survey.is_last)


def _halves(survey: Survey, path: str) -> Iterator[Edit]:
    tree = survey.tree
    seams = seams_of(tree.blobs, tree.snapshot.entries[path].digest)
    seam = functools.partial(seams.near, inside_lines=survey.settings.level is Level.CHARS)
    most = tuning.FEW_PIECES if fits_in_memory(survey.tree, path) else tuning.MAX_PIECES
    return _Halving(survey, path, seam, most).edits()


def _surviving(size: int, spans: Spans) -> Iterator[int]:
    starts, ends = (0, *(end for _, end, _ in spans)), (*(start for start, _, _ in spans), size)
    return itertools.chain.from_iterable(map(range, starts, ends, strict=True))


class _Halving:
    """Lists the largest pieces of a file that have not been rejected."""

    def __init__(
        self, survey: Survey, path: str, seam: Callable[[int], int | None], most: int
    ) -> None:
        """`seam` moves a point of the grid to where the file may be cut, or says that it cannot."""
        tree = survey.tree
        self._path, self._seam, self._rejected = path, seam, survey.memory.rejected
        self._size, self._spans = tree.snapshot.entries[path].size, tree.layout[path]
        self._cut = [0, *itertools.accumulate(end - start for start, end, _ in self._spans)]
        left = tree.size_of(path)
        self._smallest = max(1, left // most)
        self._lines_per_byte = (tree.lines(path) or left) / left

    def edits(self) -> Iterator[Edit]:
        width = 1 << (self._size - 1).bit_length()
        return self._inside(0, width, self._left(0, self._size), 0)

    def _inside(self, first: int, width: int, whole: int, ahead: int) -> Iterator[Edit]:
        """`ahead` counts the pieces around this one that have yet to be tried."""
        if whole <= self._smallest or width == 1 or ahead > tuning.HALVES_AHEAD:
            return
        half = width // 2
        for low in (first, first + half):
            start, end = (self._seam(min(at, self._size)) for at in (low, low + half))
            if start is None or end is None or (left := self._left(start, end)) <= 0:
                continue
            name = hash((path_seed(self._path), start, end))
            # With the other half gone, this is no new idea.
            if is_open := left < whole and name not in self._rejected:
                spans, gain = ((start, end, b""),), left * self._lines_per_byte
                # No two go into one group, where they might add up to a piece that has failed.
                subject = path_seed(self._path)
                yield Edit(name, kinds.PIECE, self._path, spans, gain, 0.5**ahead, subject=subject)
            yield from self._inside(low, half, left, ahead + is_open)

    def _left(self, start: int, end: int) -> int:
        return end - start - (self._cut_before(end) - self._cut_before(start))

    def _cut_before(self, offset: int) -> int:
        at = bisect.bisect_left(self._spans, offset, key=lambda span: span[0])
        return self._cut[at] - (max(0, self._spans[at - 1][1] - offset) if at else 0)
