"""Running the passes over a tree, in slices, reading again only the files that changed."""

import enum
import functools
from collections.abc import Generator, Iterator

from carve.search.assessment import SLICE, Assessment
from carve.search.clues import view_of
from carve.search.edit import Edit
from carve.search.passes.chars import char_edits
from carve.search.passes.dead import dead_edits
from carve.search.passes.files import drop_id, file_edits, product_edits
from carve.search.passes.lines import sweep_edits
from carve.search.passes.live import live_edits
from carve.search.reading.outline import Outline
from carve.search.reading.read import read
from carve.search.settings import Level
from carve.search.survey import Survey
from carve.tree.delta import Spans, combine
from carve.tree.snapshot import Role

# With more text than this in doubt, whole files are cheaper to try than to read.
_MAX_READ_BYTES = 8 << 20
_SLICE_BYTES = 100_000
_PRUNE_ABOVE_LINES = 6000


class Stage(enum.IntEnum):
    PRODUCTS = 0
    STRUCTURE = 1
    CHARS = 2
    SWEEP = 3


class Lister:
    def __init__(self) -> None:
        self._outlines: dict[str, tuple[Spans, Outline]] = {}
        self._is_pruned = False
        self._live: list[Edit] = []

    def first_edits(self, survey: Survey) -> list[Edit]:
        """What can be listed without reading any file."""
        return [] if survey.settings.keep_files else list(file_edits(survey))

    def list_edits(
        self, survey: Survey, stage: Stage, dead_only: bool
    ) -> Generator[None, None, list[Edit]]:
        """With `dead_only`, the cuts of live code are those of the last listing."""
        settings = survey.settings
        if stage is Stage.PRODUCTS:
            return [] if settings.keep_files else list(product_edits(survey.tree))
        edits: list[Edit] = []
        if settings.level is not Level.FILES:
            yield from self._read(survey)
            assessed = Assessment(survey)
            yield from assessed.mark()
            if dead_only:
                self._live = [edit for edit in self._live if not edit.is_done(survey.tree.layout)]
            else:
                yield from assessed.assess()
                self._live = yield from _in_slices(live_edits(assessed), survey)
            edits = self._live + (yield from _in_slices(dead_edits(assessed), survey))
        edits += self.first_edits(survey)
        if stage >= Stage.CHARS and settings.level is Level.CHARS:
            edits += char_edits(survey)
        if stage is Stage.SWEEP:
            edits += list(sweep_edits(survey, edits))
        return [
            edit for edit in edits if edit.spans or not (edit.spans == () or settings.keep_files)
        ]

    def _read(self, survey: Survey) -> Generator[None]:
        tree, opened = survey.tree, survey.clues.opened
        entries = tree.snapshot.entries
        texts = [
            p for p in tree.layout if entries[p].role in (Role.CUT, Role.KEEP) and tree.lines(p)
        ]
        stayed = {p for p in texts if drop_id(p) in survey.memory.rejected}
        if survey.settings.keep_files:
            stayed = set(filter(survey.may_cut, texts))
        paths = [p for p in texts if p in stayed or opened is None or p in opened]
        if (
            sum(entries[p].size * tree.lines(p) // max(1, entries[p].lines) for p in paths)
            > _MAX_READ_BYTES
        ):
            paths, survey.is_complete = [p for p in paths if p in stayed], False
        is_large = tree.size.lines > _PRUNE_ABOVE_LINES and not survey.is_last and len(paths) > 1
        known, work = self._outlines if is_large or not self._is_pruned else {}, 0
        self._is_pruned = is_large
        for path in paths:
            spans, (before, outline) = tree.layout[path], known.get(path, (None, None))
            if outline and before != spans:
                # A rollback or a dropped win puts back what was pruned.
                may_prune = is_large and before is not None and combine(before + spans) == spans
                outline = outline if may_prune and outline.prune(spans) else None
            if outline is None:
                ran = functools.partial(survey.clues.ran, path) if is_large else None
                outline = read(view_of(tree, path), survey.settings, ran)
                work += len(outline.view.data)
            known[path] = (spans, outline)
            survey.outlines[path] = outline
            if work > _SLICE_BYTES:
                work = 0
                yield
        self._outlines = {path: known[path] for path in paths}


def _in_slices(edits: Iterator[Edit], survey: Survey) -> Generator[None, None, list[Edit]]:
    allowed = []
    for count, edit in enumerate(edits):
        if survey.may_cut(edit.path):
            allowed.append(edit)
        if count % SLICE == 0:
            yield
    return allowed
