"""Every single line and path, with no mending. What survives this cannot lose any one of them."""

import itertools
import re
from collections.abc import Iterator

from carve.search import kinds
from carve.search.assessment import Assessment
from carve.search.clues import view_of
from carve.search.edit import Edit
from carve.search.kinds import EditKind
from carve.search.passes.halves import is_too_large_to_read
from carve.search.reading.outline import Body, path_seed
from carve.search.settings import Level
from carve.tree.delta import Spans
from carve.tree.snapshot import parent_of

# A line that opens or closes something rarely goes alone.
_UNBALANCED = re.compile(rb"[:{(\[]\s*$|^\s*[})\]]|^\s*(pass|#\s*(if|endif)\w*)\b")


def sweep_edits(assessed: Assessment) -> Iterator[Edit]:
    """Each id names this very tree: a cut anywhere may free any line."""
    survey = assessed.survey
    tree, settings = survey.tree, survey.settings
    cuts_lines = settings.level.reaches(Level.LINES)
    filled = set(map(parent_of, tree.layout))

    def edit(path: str, spans: Spans | None, kind: EditKind, body: Body | None = None) -> Edit:
        subject = hash((path_seed(path), *(spans[0][:2] if spans else ())))
        # A success voids every run of the sweep before it. So the likeliest lines go first, and
        # of those that were tried on an earlier tree, the ones tried longest ago.
        order = survey.memory.swept.get(subject)
        if order is not None and kind is not kinds.SWEPT_PART_OF_A_BLOCK:
            kind = kinds.SWEPT_AGAIN
        gain = 1 if order is None else 0.9 + 1 / (10 + order)
        return Edit(
            hash((tree.key, subject)),
            kind,
            path,
            spans,
            gain,
            bodies=(body,) if body else (),
            is_required=True,
            subject=subject,
        )

    for path in filter(survey.may_cut, tree.layout):
        # A directory that holds something cannot go if that cannot.
        if path not in filled:
            yield edit(
                path, None, kinds.SWEPT_PART_OF_A_BLOCK if tree.lines(path) else kinds.SWEPT_PATH
            )
        if settings.structure_only and path in survey.outlines:
            for unit in survey.outlines[path].units[1:]:
                yield edit(path, (unit.span,), kinds.SWEPT_LINE, unit.body)
        elif cuts_lines and tree.lines(path) and not is_too_large_to_read(survey, path):
            view = view_of(tree, path)
            for start, end in itertools.pairwise(view.lines):
                span = view.cut(start, end)
                is_hopeless = _UNBALANCED.search(view.data[start:end])
                yield edit(
                    path, (span,), kinds.SWEPT_PART_OF_A_BLOCK if is_hopeless else kinds.SWEPT_LINE
                )
