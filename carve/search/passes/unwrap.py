"""Replacing a block by the statements inside it."""

import re
from collections.abc import Iterator

from carve.search.reading.outline import Body, Part, Unit
from carve.tree.delta import Span, Spans

_INDENT = re.compile(r"[ \t]*")
_CHAINED = re.compile(r"\s*(?:#\s*)?(?:else\s+(?=if\b)|el(?=if\b))")


def arms_of(unit: Unit) -> Iterator[Body]:
    """Its own arms and those of its clauses, where every statement has its lines to itself."""
    yield from (arm for arm in unit.arms if arm.units and len(arm.units) == len(arm.members))
    for child in unit.children:
        if child.part is Part.CLAUSE:
            yield from arms_of(child)


def keep_only(unit: Unit, arms: list[Body]) -> Spans:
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


def without_first_arm(unit: Unit) -> Spans | None:
    """Turn `if a ... else if b ...` into `if b ...`."""
    clause = next((child for child in unit.children if child.part is Part.CLAUSE), None)
    chained = clause and _CHAINED.match(unit.outline.masked, clause.start)
    if not chained:
        return None
    return (unit.outline.view.cut(unit.start + unit.text.index("if"), chained.end()),)


def _indent(text: str, line: int) -> int:
    match = _INDENT.match(text, line)
    return len(match[0]) if match else 0
