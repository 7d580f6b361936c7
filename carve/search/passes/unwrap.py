"""Replacing a block by the statements inside it."""

import re
from collections.abc import Iterator

from carve.languages.language import Part
from carve.search import kinds
from carve.search.assessment import Action, Assessment
from carve.search.edit import Edit
from carve.search.kinds import EditKind
from carve.search.reading.names import WORD
from carve.search.reading.outline import Body, Unit
from carve.tree.delta import Span, Spans

_INDENT = re.compile(r"[ \t]*")
_CHAINED = re.compile(r"\s*(?:#\s*)?(?:else\s+(?=if\b)|el(?=if\b))")
_TRY = re.compile(r"\s*(try|begin)\b")
_HANDLER = re.compile(r"[\s}]*(except|catch|rescue)\b")
_ELSE = re.compile(r"\s*else\b")
_BINDS = re.compile(r"\bfor(?:each)?\b(.*?)(?:\b(?:in|of)\b|=)|\bas\s+(\w+)")


def unwrap_edits(unit: Unit, assessed: Assessment) -> Iterator[Edit]:
    if not unit.arms or unit.keys or unit.part in (Part.CLAUSE, Part.IMPORT):
        return
    if idle := idle_try_edit(unit, assessed):
        yield idle
        return
    arms, gain = _live_arms(unit, assessed), assessed.gain
    for arm in arms:
        freed = gain[unit] - sum(gain.get(member, member.lines) for member in arm.units)
        action = Action.UNWRAP + 1 + arm.header - unit.anchor
        kind = _kind_of(unit, arm, len(arms), assessed)
        yield assessed.edit(unit, action, kind, _keep_only(unit, [arm]), max(1, freed))
    if len(arms) > 1 and (spans := _without_first_arm(unit)):
        kind = kinds.FIRST_ARM if arms[0] in unit.arms else kinds.IDLE_FIRST_ARM
        yield assessed.edit(unit, Action.DROP_FIRST_ARM, kind, spans, 2)


def idle_try_edit(unit: Unit, assessed: Assessment) -> Edit | None:
    """Unwrap a `try` whose handlers are all dead."""
    masked, live = unit.outline.masked, assessed.liveness.live
    if not _TRY.match(masked, unit.start) or unit.id + Action.UNWRAP in assessed.rejected:
        return None
    if any(child in live and _HANDLER.match(masked, child.start) for child in unit.children):
        return None
    if not (arms := _live_arms(unit, assessed)):
        return None
    edit = assessed.edit(unit, Action.UNWRAP, kinds.IDLE_TRY, _keep_only(unit, arms), 3)
    edit.reach = 1
    return edit


def is_only_handler(unit: Unit) -> bool:
    """Whether its `try` would be left with no clause, or with just an `else`."""
    parent, masked = unit.parent, unit.outline.masked
    if unit.part is not Part.CLAUSE or not parent or not _TRY.match(masked, parent.start):
        return False
    others = [child for child in parent.children if child.part is Part.CLAUSE and child is not unit]
    return all(_ELSE.match(masked, other.start) for other in others)


def _kind_of(unit: Unit, arm: Body, live_arms: int, assessed: Assessment) -> EditKind:
    masked = unit.outline.masked
    if bound := _BINDS.search(masked, unit.start, arm.units[0].start):
        inside = WORD.findall(masked, arm.units[0].start, arm.units[-1].end)
        if not set(WORD.findall(bound[1] or bound[2] or "")).isdisjoint(inside):
            return kinds.BINDS_A_NAME
    if unit.part is not Part.BRANCH:
        return kinds.LOOP_BODY if unit.part is Part.LOOP else kinds.OTHER_BLOCK
    if arm.units[-1].part is Part.RETURN and unit.body:
        following = unit.body.units[unit.body.units.index(unit) + 1 :]
        if any(member in assessed.liveness.live for member in following[:5]):
            return kinds.EARLY_EXIT
    if live_arms > 1:
        return kinds.ONE_OF_SEVERAL_ARMS
    has_run = assessed.clues.ran(unit.outline.path, *unit.span[:2])
    return kinds.ARM_THAT_RAN if has_run else kinds.ONLY_ARM


def _live_arms(unit: Unit, assessed: Assessment) -> list[Body]:
    live = assessed.liveness.live
    return [arm for arm in _arms_of(unit) if any(member in live for member in arm.units)]


def _arms_of(unit: Unit) -> Iterator[Body]:
    """Its own arms and those of its clauses, where every statement has its lines to itself."""
    yield from (arm for arm in unit.arms if arm.units and len(arm.units) == len(arm.members))
    for child in unit.children:
        if child.part is Part.CLAUSE:
            yield from _arms_of(child)


def _keep_only(unit: Unit, arms: list[Body]) -> Spans:
    outline, view = unit.outline, unit.outline.view
    spans: list[Span] = []
    at, outer = unit.start, _indent(view.text, unit.start)
    for arm in arms:
        line, end = arm.units[0].start, arm.units[-1].end
        spans += [view.cut(at, line)] if at < line else []
        # These columns differ at each depth, so unwrapping nested blocks combines rightly.
        at, inner = end, _indent(view.text, line)
        while line < end and outer < inner:
            in_string = any(first < line < last for first, last in outline.strings)
            if not in_string and _indent(view.text, line) >= inner:
                spans.append(view.cut(line + outer, line + inner))
            line = view.text.find("\n", line) + 1 or end
    return (*spans, view.cut(at, unit.end)) if at < unit.end else tuple(spans)


def _without_first_arm(unit: Unit) -> Spans | None:
    """Turn `if a ... else if b ...` into `if b ...`."""
    clause = next((child for child in unit.children if child.part is Part.CLAUSE), None)
    chained = clause and _CHAINED.match(unit.outline.masked, clause.start)
    if not chained:
        return None
    return (unit.outline.view.cut(unit.start + unit.text.index("if"), chained.end()),)


def _indent(text: str, line: int) -> int:
    match = _INDENT.match(text, line)
    return len(match[0]) if match else 0
