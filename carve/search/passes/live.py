"""Cuts of what seems to be in use: a unit, a function's body, or a definition with its users."""

import re
from collections.abc import Iterator

from carve.languages.language import TEXT, Part
from carve.search import kinds, tuning
from carve.search.assessment import Action, Assessment
from carve.search.edit import Edit
from carve.search.kinds import Outlook
from carve.search.passes.parameters import parameter_edits
from carve.search.passes.unwrap import is_only_handler, unwrap_edits
from carve.search.reading.outline import Unit
from carve.search.settings import Level

_HEADER = re.compile(r"\s*package\b")


def live_edits(assessed: Assessment) -> Iterator[Edit]:
    survey, live = assessed.survey, assessed.liveness.live
    gains = sorted(assessed.gain.values(), reverse=True)
    least = gains[tuning.MAX_LISTED] if len(gains) > tuning.MAX_LISTED and not survey.is_last else 0
    skips_lines = survey.settings.level is Level.BLOCKS
    for outline in survey.outlines.values():
        # A build opens every source file, also one that has nothing left but its header.
        rest = (unit for unit in outline.root.children if unit in live)
        is_built = outline.language is not TEXT and not assessed.users.get(outline.root)
        if (
            is_built
            and not outline.language.is_file_scoped
            and outline.root in live
            and all(_HEADER.match(u.text) for u in rest)
        ):
            yield assessed.deletion(outline.root, Action.EMPTY, kinds.ONLY_A_HEADER)
        for unit in outline.units:
            if unit not in live or (skips_lines and unit.lines < 2) or unit.is_filler:
                continue
            if is_only_handler(unit):
                continue
            if unit.shares_line and assessed.gain[unit] < tuning.WORTH_A_CUT_INSIDE:
                continue
            kind, is_large = assessed.kinds[unit], assessed.gain[unit] >= least
            if is_large or kind.outlook is Outlook.SPARE:
                action = Action.DELETE_DEAD if assessed.seemed_dead(unit) else Action.DELETE
                edit = assessed.deletion(unit, action, kind)
                edit.only_if_needed = False
                yield edit
            if is_large:
                yield from _with_users(unit, assessed)
                yield from parameter_edits(unit, assessed)
                # Keeping part of a unit waits until its deletion has had its chance.
                for edit in (*_empty_body(unit, assessed), *unwrap_edits(unit, assessed)):
                    edit.reach *= assessed.stays[unit]
                    yield edit


def _empty_body(unit: Unit, assessed: Assessment) -> Iterator[Edit]:
    if kind := assessed.body_kinds.get(unit):
        spans = tuple(member.span for member in unit.arms[0].units)
        edit = assessed.edit(unit, Action.EMPTY, kind, spans, assessed.gain[unit] - 2)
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
            if len(closed) > tuning.MAX_USERS_CUT:
                return
    if len(closed) < 3 or any(map(assessed.is_shown, closed)):
        return
    has_stayed = any(assessed.stays[user] == 1 for user in closed[1:])
    kind = kinds.WITH_USERS_THAT_STAYED if has_stayed else kinds.WITH_USERS
    edit = assessed.deletion(unit, Action.WITH_USERS, kind)
    edit.gain = sum(member.lines for member in closed)
    edit.kind = assessed.for_size(kind, unit, edit.gain)
    edit.along = tuple(assessed.deletion(user, Action.DELETE, kind) for user in closed[1:])
    yield edit
