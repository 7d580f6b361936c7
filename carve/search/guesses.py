"""The kind of a unit's deletion, guessed from its names and from what ran."""

import re

from carve.languages.language import TEXT, Part
from carve.search import kinds
from carve.search.kinds import EditKind
from carve.search.liveness import Liveness, is_test
from carve.search.reading.names import KEYWORD, MEMBER, WEAK_SCOPES
from carve.search.reading.outline import Unit

_PLAIN = {
    Part.RETURN: kinds.RETURN,
    Part.LINE: kinds.UNKNOWN,
    Part.BLOCK: kinds.UNKNOWN,
    Part.ITEM: kinds.ITEM,
    Part.IMPORT: kinds.UNKNOWN,
}
_IN_LONG_LISTS = (Part.ITEM, Part.LINE, Part.BLOCK)
# Other decorators may register the function somewhere.
_INERT = re.compile(r"property|staticmethod|classmethod|overload|contextmanager|\.setter|cache")


def unreferenced(unit: Unit, liveness: Liveness) -> EditKind:
    """For a definition that no live name leads to."""
    part, parent = unit.part, unit.parent
    if part is Part.ITEM and unit.keys[0][0] != MEMBER:
        return kinds.UNREFERENCED["export"]
    if part is Part.ITEM:
        return kinds.UNREFERENCED[part].among(unit.siblings)
    if is_test(unit):
        return kinds.OTHER_TEST
    if unit.is_scope and (called := liveness.was_called(unit)) is not None:
        if called:
            return kinds.NO_LONGER_CALLED
        if any(
            child.part is Part.DECORATOR and not _INERT.search(child.text)
            for child in unit.children
        ):
            return kinds.DECORATED_FUNCTION
        # The language may ask whether these exist.
        is_special = unit.names[0].startswith("__")
        return kinds.SPECIAL_FUNCTION if is_special else kinds.UNUSED_FUNCTION
    if unit.outline.language is TEXT and part is not Part.FILE:
        # A setting is read by name, by some program that is not in the tree.
        is_setting = not unit.is_scope and parent is unit.outline.root
        return kinds.SETTING if is_setting else kinds.SEEMS_UNUSED.of(part)
    if part is Part.VALUE and parent and parent.part is Part.TYPE:
        return kinds.UNREFERENCED["attribute"]
    if part is Part.PARAMETER and parent and "*," in parent.text:
        return kinds.PARAMETER_AFTER_STAR
    if part is Part.PARAMETER and "=" not in unit.text:
        is_named = unit.names[0] in liveness.keywords and "*" not in unit.text
        return kinds.REQUIRED_PARAMETER if is_named else kinds.POSITIONAL_PARAMETER
    return kinds.UNREFERENCED[part]


def dead(unit: Unit, liveness: Liveness) -> EditKind:
    if unit.part is Part.COMMENT:
        is_known = unit.outline.language is not TEXT
        return kinds.COMMENT if is_known else kinds.GUESSED_COMMENT
    if unit in liveness.unexecuted:
        return kinds.NEVER_RAN
    if unit.part is Part.PARAMETER and (KEYWORD, unit.names[0]) in liveness.users:
        return kinds.PARAMETER_WITH_NAMESAKES
    return unreferenced(unit, liveness) if unit.keys else kinds.HOLDS_NOTHING_LIVE.of(unit.part)


def referenced(unit: Unit, users: list[Unit], is_sure: bool, liveness: Liveness) -> EditKind:
    part = unit.part
    if part is Part.FILE:
        is_imported = any(user.part is Part.IMPORT for user in users)
        return kinds.IMPORTED_FILE if is_imported else kinds.NAMED_FILE
    called = liveness.was_called(unit) if unit.is_scope else None
    if called is False:
        is_named = any(key[0] not in WEAK_SCOPES and key in liveness.users for key in unit.keys)
        return (kinds.NAMED_BUT_NEVER_CALLED if is_named and is_sure else kinds.NEVER_CALLED).of(
            part
        )
    if part is Part.PARAMETER:
        return kinds.USED_PARAMETER
    if is_sure or called:
        return (kinds.USED if is_sure else kinds.CALLED).of(part)
    # A variable that is set again elsewhere may do without this value.
    if any(isinstance(key[0], Unit) and liveness.definers[key][0] is not unit for key in unit.keys):
        return kinds.ASSIGNED_AGAIN
    return kinds.PERHAPS_USED.of(part)


def plain(unit: Unit) -> EditKind:
    """For a live unit that defines nothing."""
    part = unit.part
    if part is Part.PARAMETER:
        return kinds.POSITIONAL_PARAMETER
    if part is Part.DECORATOR and _INERT.search(unit.text):
        return kinds.BUILT_IN_DECORATOR
    kind = _PLAIN.get(part, kinds.STATEMENT).of(part)
    return kind.among(unit.siblings) if part in _IN_LONG_LISTS else kind
