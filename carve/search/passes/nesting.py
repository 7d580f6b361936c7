"""Deep nesting is halved rather than peeled, which would cost a run for each level."""

import re
from collections.abc import Callable, Iterator, Sequence

from carve.languages.language import Part
from carve.search import kinds, tuning
from carve.search.assessment import Assessment
from carve.search.edit import Edit
from carve.search.reading.outline import Unit

_LINE = re.compile(r"\n([ \t]*)")


def nesting_edits(assessed: Assessment) -> Iterator[Edit]:
    for outline in assessed.survey.outlines.values():
        largest: dict[Unit, Unit] = {}
        depth: dict[Unit, int] = {}
        for unit in reversed(outline.units):
            if unit.children:
                largest[unit] = max(unit.children, key=lambda it: it.end - it.start)
                depth[unit] = depth.get(largest[unit], 0) + 1
        level: dict[Unit | None, int] = {}
        for unit in outline.units[1:]:
            if depth.get(unit, 0) >= tuning.DEEP_UNITS:
                level[unit] = level.get(unit.parent, 0) + 1
                # The first levels may be needed, so the jumps also start ever further down.
                is_start = level[unit].bit_count() == 1
                if is_start and assessed.reach.get(unit, 0) >= tuning.MIN_REACH:
                    yield from _jump_from(unit, largest, assessed)


def _jump_from(unit: Unit, largest: dict[Unit, Unit], assessed: Assessment) -> list[Edit]:
    outline, chain, inner = unit.outline, [], unit
    closer = _closer(unit)
    while inner in largest:
        inner = largest[inner]
        chain += [inner] * (_closer(inner) == closer and inner.part is not Part.CLAUSE)
    edits = []

    def offer(inner: Unit) -> bool:
        ranges = lifted(outline.masked, *_extent(unit), *_extent(inner))
        spans = tuple(outline.view.cut(start, end) for start, end in ranges)
        gain = sum(end - start for start, end in ranges) / 200 + unit.lines - inner.lines
        edit = Edit(hash((unit.id, inner.id)), kinds.DEEP_UNIT, outline.path, spans, gain)
        edit.reach, edit.grammar = assessed.reach[unit], outline.language
        if edit.id in assessed.rejected or edit.id in assessed.survey.memory.unparsable:
            return False
        edits.append(edit)
        return True

    jump(chain, offer)
    return edits


def _extent(unit: Unit) -> tuple[int, int]:
    """Without its indentation, and without the comma that belongs to its place."""
    text = unit.text
    return unit.end - len(text.lstrip()), unit.start + len(text.rstrip().removesuffix(","))


def _closer(unit: Unit) -> str:
    """The bracket that ends its list. A member of an array cannot stand in an object."""
    assert unit.parent
    last = unit.outline.masked[_extent(unit.parent)[1] - 1]
    return last if last in ")]}" and unit.part is Part.ITEM else ""


def jump[T](chain: Sequence[T], offer: Callable[[T], bool]) -> None:
    """Offer the last of a chain, or else the one half as far down, until one is taken."""
    depth = len(chain)
    while depth > 1 and not offer(chain[depth - 1]):
        depth //= 2


def lifted(text: str, first: int, last: int, start: int, end: int) -> list[tuple[int, int]]:
    """What must go for the range from `start` to take the place of that from `first`, dedented."""

    def indent(offset: int) -> int:
        line = text[text.rfind("\n", 0, offset) + 1 : offset + 1]
        return len(line) - len(line.lstrip(" \t"))

    outer, inner = indent(first), indent(start)
    lines = (line for line in _LINE.finditer(text, start, end) if len(line[1]) >= inner > outer)
    dedents = [(line.start(1) + outer, line.start(1) + inner) for line in lines]
    return [(a, b) for a, b in ((first, start), *dedents, (end, last)) if a < b]
