"""First guesses: how likely each sort of unit is to be needed. Verdicts soon correct them."""

import re
from collections import Counter

from carve.search.liveness import Liveness, is_test
from carve.search.odds import Sort, crowd_risk
from carve.search.reading.names import KEYWORD, MEMBER, WEAK_SCOPES
from carve.search.reading.outline import Part, Unit

UNREFERENCED, UNWRAP = "unreferenced", "unwrap"
# A unit less likely than this to be needed keeps nothing else alive.
DEAD_RISK = 0.15

_UNREFERENCED_RISK = {
    Part.FILE: 0.03,
    Part.FUNCTION: 0.002,
    Part.TYPE: 0.01,
    Part.VALUE: 0.01,
    Part.IMPORT: 0.01,
    Part.ARGUMENT: 0.01,
    Part.PARAMETER: 0.05,
    Part.EFFECT: 0.06,
}
_PLAIN_RISK = {
    Part.RETURN: 0.75,
    Part.LINE: 0.4,
    Part.BLOCK: 0.4,
    Part.ITEM: 0.35,
    Part.IMPORT: 0.4,
}
_CROWDED = (Part.ITEM, Part.LINE, Part.BLOCK)
_CALLEE = re.compile(r"\s*(@[\w.]+|[\w.]+(?= ?\())")
# Other decorators may register the function somewhere.
_INERT = re.compile(r"property|staticmethod|classmethod|overload|contextmanager|\.setter|cache")
_REPEATED_CALLS = 4


def unreferenced(unit: Unit, liveness: Liveness) -> Sort:
    """For a definition that no live name leads to."""
    part, parent = unit.part, unit.parent
    if part is Part.ITEM and unit.keys[0][0] != MEMBER:
        return Sort("export", UNREFERENCED, 0.002)
    if part is Part.ITEM:
        return Sort(part, UNREFERENCED, crowd_risk(0.3, unit.siblings))
    if is_test(unit):
        return Sort("test", "another", 0.002)
    if unit.is_scope and (called := liveness.was_called(unit)) is not None:
        if called:
            return Sort("function", "no longer called", 0.02)
        if any(
            child.part is Part.DECORATOR and not _INERT.search(child.text)
            for child in unit.children
        ):
            return Sort("function", "decorated", 0.01)
        # The language may ask whether these exist.
        is_special = unit.names[0].startswith("__")
        return (
            Sort("function", "special", 0.004) if is_special else Sort("function", "unused", 0.0003)
        )
    if unit.outline.language is None and part is not Part.FILE:
        # A setting is read by name, by some program that is not in the tree.
        is_setting = not unit.is_scope and parent is unit.outline.root
        return Sort("setting", "", 0.2) if is_setting else Sort(part, "seems unused", 0.03)
    if part is Part.VALUE and parent and parent.part is Part.TYPE:
        return Sort("attribute", UNREFERENCED, 0.03)
    if part is Part.PARAMETER and parent and "*," in parent.text:
        return Sort(part, "after a star", 0.5)
    if part is Part.PARAMETER and "=" not in unit.text:
        is_named = unit.names[0] in liveness.keywords and "*" not in unit.text
        return Sort(part, "required", 0.14) if is_named else Sort(part, "positional", 0.9)
    return Sort(part, UNREFERENCED, _UNREFERENCED_RISK.get(part, 0.1))


def dead(unit: Unit, liveness: Liveness) -> Sort:
    if unit.part is Part.COMMENT:
        is_known = unit.outline.language is not None
        return Sort("comment", "", 0.00001) if is_known else Sort("comment", "guessed", 0.003)
    if unit in liveness.unexecuted:
        return Sort("statement", "never ran", 0.0001)
    if unit.part is Part.PARAMETER and (KEYWORD, unit.names[0]) in liveness.users:
        return Sort(unit.part, "has namesakes", 0.4)
    return (
        unreferenced(unit, liveness) if unit.keys else Sort(unit.part, "holds nothing live", 0.01)
    )


def referenced(unit: Unit, users: list[Unit], is_sure: bool, liveness: Liveness) -> Sort:
    part = unit.part
    if part is Part.FILE:
        is_imported = any(user.part is Part.IMPORT for user in users)
        return Sort(part, "imported", 0.95) if is_imported else Sort(part, "named", 0.7)
    called = liveness.was_called(unit) if unit.is_scope else None
    if called is False:
        is_named = any(key[0] not in WEAK_SCOPES and key in liveness.users for key in unit.keys)
        return Sort(part, "never called", 0.9 if is_named and is_sure else 0.04)
    if part is Part.PARAMETER:
        return Sort(part, "used", 0.97)
    if is_sure or called:
        return Sort(part, "used", 0.93 if is_sure else 0.87)
    # A variable that is set again elsewhere may do without this value.
    if any(isinstance(key[0], Unit) and liveness.definers[key][0] is not unit for key in unit.keys):
        return Sort("assignment", "again", 0.5)
    return Sort(part, "perhaps used", 0.6)


def plain(unit: Unit) -> Sort:
    """For a live unit that defines nothing."""
    part, body, outline = unit.part, unit.body, unit.outline
    if part is Part.PARAMETER:
        return Sort(part, "positional", 0.9)
    if part is Part.DECORATOR and _INERT.search(unit.text):
        return Sort(part, "of the language", 0.9)
    # Calls of one function share their odds. Many in a row are registrations or tests.
    if part in (Part.STATEMENT, Part.DECORATOR) and (callee := _callee(unit)):
        for place, risk in ((body, 0.25 if body else 0.5), (None, 0.5)):
            if place not in outline.callees:
                outline.callees[place] = Counter(map(_callee, (place or outline).units))
            if outline.callees[place][callee] >= _REPEATED_CALLS:
                return Sort(part, callee, risk)
    risk = _PLAIN_RISK.get(part, 0.5)
    return Sort(part, "", crowd_risk(risk, unit.siblings) if part in _CROWDED else risk)


def _callee(unit: Unit) -> str | None:
    call = _CALLEE.match(unit.outline.masked, unit.start)
    return call[1] if call else None
