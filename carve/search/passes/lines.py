"""Every single line and path, with no mending. What survives this cannot lose any one of them."""

import re
from collections.abc import Iterator

from carve.search.clues import view_of
from carve.search.edit import Edit
from carve.search.odds import Sort
from carve.search.reading.outline import path_seed
from carve.search.settings import Level
from carve.search.survey import Survey
from carve.tree.snapshot import parent_of

SWEEP = "single line"
# A line that opens or closes something rarely goes alone.
_UNBALANCED = re.compile(rb"[:{(\[]\s*$|^\s*[})\]]|^\s*(pass|#\s*(if|endif)\w*)\b")


def sweep_edits(survey: Survey) -> Iterator[Edit]:
    """Each id names this very tree: a cut anywhere may free any line."""
    tree, settings = survey.tree, survey.settings
    filled = set(map(parent_of, tree.layout))
    for path in filter(survey.may_cut, tree.layout):
        # A directory that holds something cannot go if that cannot.
        if not settings.keep_files and path not in filled:
            sort = Sort(SWEEP, "path", 0.98)
            yield Edit(hash((tree.key, path_seed(path))), sort, path, None, 1)
        if (
            not tree.lines(path)
            or settings.structure_only
            or not settings.level.reaches(Level.LINES)
        ):
            continue
        view = view_of(tree, path)
        for start, end in zip(view.lines, view.lines[1:], strict=False):
            is_part = _UNBALANCED.search(view.data[start:end])
            sort = Sort(SWEEP, "part of a block", 0.99) if is_part else Sort(SWEEP, "", 0.95)
            span = view.cut(start, end)
            subject = hash((path_seed(path), span[1]))
            yield Edit(hash((tree.key, subject)), sort, path, (span,), 1, subject=subject)
