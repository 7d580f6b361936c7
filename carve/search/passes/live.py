"""Cuts of what seems to be in use: a unit, a function's body, or a definition with its users."""

import re
from collections.abc import Iterator

from carve.search.assessment import Action, Assessment
from carve.search.edit import Edit
from carve.search.odds import Sort
from carve.search.passes.parameters import parameter_edits
from carve.search.passes.unwrap import is_only_handler, unwrap_edits
from carve.search.reading.languages import FILE_SCOPED
from carve.search.reading.outline import Part, Unit
from carve.search.settings import Level

_HEADER = re.compile(r"\s*package\b")
_MAX_USERS = 8
_WORTH_A_CUT_INSIDE = 1.5  # A line is changed only to free others.
# In a large tree, small and doubtful cuts are not even listed until it has shrunk.
_MAX_LISTED = 2500


def live_edits(assessed: Assessment) -> Iterator[Edit]:
    survey, live = assessed.survey, assessed.liveness.live
    gains = sorted(assessed.gain.values(), reverse=True)
    least = gains[_MAX_LISTED] if len(gains) > _MAX_LISTED and not survey.is_last else 0
    skips_lines = survey.settings.level is Level.BLOCKS
    for outline in survey.outlines.values():
        # A build opens every source file, also one that has nothing left but its header.
        rest = (unit for unit in outline.root.children if unit in live)
        is_built = outline.language and not assessed.users.get(outline.root)
        if (
            is_built
            and outline.language not in FILE_SCOPED
            and outline.root in live
            and all(_HEADER.match(u.text) for u in rest)
        ):
            yield assessed.deletion(outline.root, Action.HOLLOW, Sort("file", "only a header", 0.1))
        for unit in outline.units:
            if unit not in live or (skips_lines and unit.lines < 2) or unit.is_filler:
                continue
            if is_only_handler(unit):
                continue
            if unit.shares_line and assessed.gain[unit] < _WORTH_A_CUT_INSIDE:
                continue
            sort, is_large = assessed.sorts[unit], assessed.gain[unit] >= least
            if is_large or sort.risk < 0.3:
                action = Action.DELETE_DEAD if assessed.seemed_dead(unit) else Action.DELETE
                edit = assessed.deletion(unit, action, sort)
                edit.is_passenger = False
                yield edit
            if is_large:
                yield from _with_users(unit, assessed)
                yield from parameter_edits(unit, assessed)
                # Keeping part of a unit waits until its deletion has had its chance.
                for edit in (*_hollow(unit, assessed), *unwrap_edits(unit, assessed)):
                    edit.reach *= assessed.stays[unit]
                    yield edit


def _hollow(unit: Unit, assessed: Assessment) -> Iterator[Edit]:
    if sort := assessed.hollow.get(unit):
        spans = tuple(member.span for member in unit.arms[0].units)
        edit = assessed.edit(unit, Action.HOLLOW, sort, spans, assessed.gain[unit] - 2)
        edit.bodies = tuple(unit.arms)
        yield edit


def _with_users(unit: Unit, assessed: Assessment) -> Iterator[Edit]:
    """A definition with all that names it, where none of them could go alone."""
    if not assessed.users.get(unit) or unit.part in (Part.IMPORT, Part.ARGUMENT):
        return
    closed = [unit]
    for member in closed:
        for user in assessed.users.get(member, ()):
            if not any(other.holds(user) for other in closed):
                closed.append(user)
            if len(closed) > _MAX_USERS:
                return
    may_cut = assessed.survey.may_cut
    if len(closed) < 3 or any(assessed.is_shown(u) or not may_cut(u.outline.path) for u in closed):
        return
    has_stayed = any(assessed.stays[user] == 1 for user in closed[1:])
    sort = Sort("with users", "that stayed", 0.95) if has_stayed else Sort("with users", "", 0.82)
    edit = assessed.deletion(unit, Action.WITH_USERS, sort)
    edit.gain = sum(member.lines for member in closed)
    edit.sort = assessed.for_size(sort, unit, edit.gain)
    edit.along = tuple(assessed.deletion(user, Action.DELETE, sort) for user in closed[1:])
    yield edit
