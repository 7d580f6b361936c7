"""A parameter that its function never reads, with the arguments that fill it."""

import re
from collections.abc import Iterator

from carve.languages.language import Part
from carve.search import kinds, tuning
from carve.search.assessment import Action, Assessment
from carve.search.edit import Edit
from carve.search.reading.names import KEYWORD, STRING, WORD
from carve.search.reading.outline import Outline, Unit

_PUNCTUATION = re.compile(STRING.pattern + r"|[,()\[\]{}]")
_NAMED = re.compile(r"(\w+)=(?!=)")

_Range = tuple[int, int]


def parameter_edits(unit: Unit, assessed: Assessment) -> Iterator[Edit]:
    function = unit.parent
    if not (
        unit.part is Part.PARAMETER and unit.lines and unit.body and function and function.names
    ):
        return
    words = WORD.findall(unit.text)
    name = words[0 if unit.outline.language.is_name_first else -1] if words else "self"
    rest = function.outline.masked[unit.end : function.end]
    if name in ("self", "cls") or unit.text.lstrip()[0] in "*." or name in WORD.findall(rest):
        return
    position = sum(member.text[0] < unit.anchor for member in unit.body.members)
    position -= bool(re.search(r"\(\s*&?(?:mut )?(self|cls)\b", function.text))
    cuts = {
        cut
        for caller, callee in _callers(function, assessed)
        for cut in _cuts(caller, callee, name, position)
    }
    along = [_cut(outline, where) for outline, where in cuts]
    if not along:  # It may be called under another name.
        arguments = assessed.liveness.definers.get((KEYWORD, name), [])[:3]
        along = [
            assessed.deletion(argument, Action.DELETE, kinds.UNREAD_PARAMETER)
            for argument in arguments
        ]
    if along:
        edit = assessed.deletion(unit, Action.WITH_USERS, kinds.UNREAD_PARAMETER)
        edit.along, edit.gain = tuple(along), unit.lines + len(along)
        # What it is passed to changes as callers go, and then it deserves another try.
        edit.id += 16 * len(along)
        yield edit


def _callers(function: Unit, assessed: Assessment) -> list[tuple[Unit, str]]:
    """The units that may call it or declare it again, each with the name that it would use."""
    liveness, name, owner = assessed.liveness, function.names[0], function.parent
    if name in ("__init__", "constructor") and owner and owner.names:
        users = liveness.users_of(owner)[: tuning.MAX_CALLERS_CUT]
        heirs = [(user, "__init__|super") for user in users if user.part is Part.TYPE]
        return heirs + [(user, owner.names[0]) for user in users if user.part is not Part.TYPE]
    prototypes = [u for key in function.keys for u in liveness.definers[key] if not u.is_scope]
    return [
        (user, name)
        for user in (liveness.users_of(function) + prototypes)[: tuning.MAX_CALLERS_CUT]
    ]


def _cuts(caller: Unit, callee: str, name: str, position: int) -> Iterator[tuple[Outline, _Range]]:
    masked = caller.outline.masked
    for call in re.compile(rf"(?<!def )\b(?:{callee}) ?\(").finditer(
        masked, caller.start, caller.end
    ):
        arguments = _arguments(masked, call.end(), caller.end)
        names = [(found := _NAMED.match(masked, start)) and found[1] for start, _ in arguments]
        at = names.index(name) if name in names else position
        if at >= len(arguments) or names[at] not in (name, None) or masked[arguments[at][0]] == "*":
            continue
        start, end = arguments[at]
        if at + 1 < len(arguments):
            # A cut that ran into the next line would take that one's indentation.
            start, end = caller.outline.whole_lines(start, end) or (start, arguments[at + 1][0])
        elif at:
            start = arguments[at - 1][1]
        else:
            start, end = call.end(), end + masked.startswith(",", end)
        yield caller.outline, (start, end)


def _arguments(masked: str, start: int, stop: int) -> list[_Range]:
    """The arguments of the call whose bracket ends at `start`."""
    found, depth = [], 0
    for mark in _PUNCTUATION.finditer(masked, start, stop):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth < 0 or (depth == 0 and mark[0] == ","):
            text = masked[start : mark.start()]
            if text.strip():
                found.append((mark.start() - len(text.lstrip()), start + len(text.rstrip())))
            if depth < 0:
                return found
            start = mark.end()
    return []


def _cut(outline: Outline, where: _Range) -> Edit:
    return Edit(0, kinds.UNREAD_PARAMETER, outline.path, (outline.view.cut(*where),), 0)
