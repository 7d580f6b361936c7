"""Every single line and path, with no mending. What survives this cannot lose any one of them."""

import itertools
import re
from collections.abc import Iterator

from carve.search.clues import view_of
from carve.search.edit import Edit
from carve.search.odds import Sort
from carve.search.reading.outline import Body, path_seed
from carve.search.settings import Level
from carve.search.survey import Survey
from carve.tree.delta import Spans
from carve.tree.snapshot import parent_of

SWEEP = "single line"
_HOPELESS = Sort(SWEEP, "part of a block", 0.998)
# A line that opens or closes something rarely goes alone.
_UNBALANCED = re.compile(rb"[:{(\[]\s*$|^\s*[})\]]|^\s*(pass|#\s*(if|endif)\w*)\b")


def sweep_edits(survey: Survey, others: list[Edit]) -> Iterator[Edit]:
    """Each id names this very tree: a cut anywhere may free any line."""
    tree, settings = survey.tree, survey.settings
    cuts_lines = settings.level.reaches(Level.LINES)
    twins = {(edit.path, edit.spans[0]): edit for edit in others if edit.spans}
    filled = set(map(parent_of, tree.layout))

    def edit(path: str, spans: Spans | None, sort: Sort, body: Body | None = None) -> Edit:
        subject = hash((path_seed(path), *(spans[0][:2] if spans else ())))
        # A success voids every run of the sweep before it. So the likeliest lines go first, and
        # of those that were tried on an earlier tree, the ones tried longest ago.
        order = survey.memory.swept.get(subject)
        if order is not None and sort is not _HOPELESS:
            sort = Sort(SWEEP, "again", 0.99)
        gain = 1 if order is None else 0.9 + 1 / (10 + order)
        return Edit(
            hash((tree.key, subject)),
            sort,
            path,
            spans,
            gain,
            bodies=(body,) if body else (),
            is_required=True,
            subject=subject,
        )

    for path in filter(survey.may_cut, tree.layout):
        # A directory that holds something cannot go if that cannot.
        if not settings.keep_files and path not in filled:
            yield edit(path, None, _HOPELESS if tree.lines(path) else Sort(SWEEP, "path", 0.7))
        if settings.structure_only and path in survey.outlines:
            for unit in survey.outlines[path].units[1:]:
                yield edit(path, (unit.span,), Sort(SWEEP, "member", 0.9), unit.body)
        elif cuts_lines and tree.lines(path):
            view = view_of(tree, path)
            for start, end in itertools.pairwise(view.lines):
                span = view.cut(start, end)
                yield edit(path, (span,), _sort_of(view.data[start:end], twins.get((path, span))))


def _sort_of(line: bytes, twin: Edit | None) -> Sort:
    """`twin` is the edit that cuts the same line along the outline, and mends what that breaks."""
    if twin is None:
        return _HOPELESS if _UNBALANCED.search(line) else Sort(SWEEP, "", 0.9)
    if any(body.filler and len(body.members) == 1 for body in twin.bodies):
        return _HOPELESS
    return Sort(SWEEP, "used", 0.96) if twin.sort.risk > 0.85 else Sort(SWEEP, "stayed", 0.85)
