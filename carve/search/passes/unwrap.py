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


def keep_only(unit: Unit, arm: Body) -> Spans:
    outline, view = unit.outline, unit.outline.view
    start, end = arm.units[0].start, arm.units[-1].end
    spans: list[Span] = [view.cut(unit.start, start)] if unit.start < start else []
    # These columns differ at each depth, so unwrapping nested blocks combines rightly.
    outer, inner = _indent(view.text, unit.start), _indent(view.text, start)
    while start < end and outer < inner:
        in_string = any(first < start < last for first, last in outline.strings)
        if not in_string and _indent(view.text, start) >= inner:
            spans.append(view.cut(start + outer, start + inner))
        start = view.text.find("\n", start) + 1 or end
    if end < unit.end:
        spans.append(view.cut(end, unit.end))
    return tuple(spans)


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
