"""Running the passes over a tree, in slices, reading again only the files that changed."""

import functools
from collections.abc import Generator

from carve.search import tuning
from carve.search.assessment import Assessment
from carve.search.clues import view_of
from carve.search.edit import Edit
from carve.search.passes import PASSES, Pass
from carve.search.passes.files import drop_id, file_edits
from carve.search.passes.halves import is_too_large_to_read
from carve.search.reading.outline import Outline
from carve.search.reading.read import read
from carve.search.survey import Stage, Survey
from carve.tree.delta import Spans, combine
from carve.tree.snapshot import Role, Snapshot


class Lister:
    """Owns the outlines of the files, and each pass's last edits."""

    def __init__(self) -> None:
        self._outlines: dict[str, tuple[Spans, Outline]] = {}
        self._is_pruned = False
        self._snapshot: Snapshot | None = None
        self._listed: dict[Pass, list[Edit]] = {}

    def first_edits(self, survey: Survey) -> list[Edit]:
        """What can be tried while the files are being read."""
        return list(filter(survey.allows, file_edits(Assessment(survey))))

    def list_edits(self, survey: Survey, is_hurried: bool) -> Generator[None]:
        """Fill `survey.edits`, and yield after each slice of the work."""
        settings, stage = survey.settings, survey.stage
        stage = stage if settings.sweeps else min(stage, Stage.TIDY)
        passes = [it for it in PASSES if stage in it.stages and it.suits(settings)]
        if any(it.reads_files for it in passes):
            yield from self._read(survey)
        assessed = Assessment(survey)
        yield from assessed.mark()
        if not is_hurried:
            yield from assessed.assess()
        for it in passes:
            if it.is_costly and is_hurried:
                edits = [
                    edit
                    for edit in self._listed.get(it, ())
                    if not edit.is_done(survey.tree.layout)
                ]
            else:
                edits = []
                for count, edit in enumerate(it.edits(assessed), 1):
                    if survey.allows(edit):
                        edits.append(edit)
                    if count % tuning.SLICE_UNITS == 0:
                        yield
            self._listed[it] = edits
            survey.edits += edits

    def _read(self, survey: Survey) -> Generator[None]:
        tree, opened = survey.tree, survey.clues.opened
        entries = tree.snapshot.entries
        texts = [
            p for p in tree.layout if entries[p].role in (Role.CUT, Role.KEEP) and tree.lines(p)
        ]
        if large := {p for p in texts if is_too_large_to_read(survey, p)}:
            texts, survey.is_complete = [p for p in texts if p not in large], False
        stayed = {p for p in texts if drop_id(p) in survey.memory.rejected}
        if survey.settings.keep_files:
            stayed = set(filter(survey.may_cut, texts))
        paths = [p for p in texts if p in stayed or opened is None or p in opened]
        if (
            sum(entries[p].size * tree.lines(p) // max(1, entries[p].lines) for p in paths)
            > tuning.MAX_READ_BYTES
        ):
            paths, survey.is_complete = [p for p in paths if p in stayed], False
        is_large = tree.size.lines > tuning.PRUNE_ABOVE_LINES and len(paths) > 1
        is_large &= survey.stage <= Stage.STRUCTURE
        if tree.snapshot is not self._snapshot:
            self._snapshot, self._outlines = tree.snapshot, {}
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
            if work > tuning.SLICE_BYTES:
                work = 0
                yield
        self._outlines = {path: known[path] for path in paths}
