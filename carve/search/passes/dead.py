"""Comments, what never ran, and what no live name leads to. These go in bulk."""

from collections import defaultdict
from collections.abc import Iterator

from carve.languages.language import Part
from carve.search import guesses, tuning
from carve.search.assessment import Action, Assessment
from carve.search.edit import Edit
from carve.search.passes.unwrap import idle_try_edit, is_only_handler
from carve.search.reading.names import KEYWORD, MEMBER, QUOTED
from carve.search.reading.outline import Key, Unit


def dead_edits(assessed: Assessment) -> Iterator[Edit]:
    liveness = assessed.liveness
    edits: dict[Unit, Edit] = {}
    for outline in assessed.survey.outlines.values():
        dead = outline.comments if outline.root in liveness.live else [outline.root]
        for unit in (*dead, *(u for u in outline.units if u.parent in liveness.live)):
            if unit.parent and unit.part is Part.CLAUSE and unit not in liveness.live:
                # A `try` needs a handler, so it is unwrapped rather than left without.
                parent = unit.parent
                if unwrapped := edits.get(parent) or idle_try_edit(parent, assessed):
                    edits[parent] = edits[unit] = unwrapped
                    yield unwrapped
                    continue
                if is_only_handler(unit):
                    continue
            if unit not in liveness.live and not unit.is_filler:
                edits[unit] = assessed.deletion(
                    unit, Action.DELETE_DEAD, guesses.dead(unit, liveness)
                )
                yield edits[unit]
    _link(
        assessed,
        {u: e for u, e in edits.items() if u.part is not Part.COMMENT and u not in liveness.live},
    )


def _link(assessed: Assessment, edits: dict[Unit, Edit]) -> None:
    """Dead code that is compiled, or runs on import, still fails without what it names."""
    liveness = assessed.liveness
    defined: dict[Key, list[Unit]] = defaultdict(list)
    for unit in edits.keys() - liveness.unexecuted:
        is_open = not unit.is_scope and unit.part not in (Part.TYPE, Part.FILE)
        for inner in (unit, *(unit.descendants() if is_open else ())):
            for key in inner.keys:
                defined[key].append(unit)
    for key, namesakes in defined.items():
        if key[0] in (MEMBER, QUOTED) and len(namesakes) > tuning.MAX_NAMESAKES:
            defined[key] = [unit for unit in namesakes if liveness.was_called(unit) is not False]
    for unit, edit in edits.items():
        if unit not in liveness.unexecuted or unit.part is Part.CLAUSE:
            named = {
                other for key in _active_uses(unit, assessed) for other in defined.get(key, ())
            }
            for other in named - {unit}:
                # An argument goes before its parameter, and with it if that has no default.
                if other.part is Part.ARGUMENT and unit.part is Part.PARAMETER:
                    edit.needs.append(edits[other])
                    if "=" in unit.text:
                        continue
                edits[other].needs.append(edit)


def _active_uses(unit: Unit, assessed: Assessment) -> set[Key]:
    uses = set(unit.uses)
    is_inert = assessed.liveness.was_called(unit) is False and unit.part is not Part.TYPE
    for child in unit.children:
        if not (is_inert and child.body and child.body.is_code):
            uses |= _active_uses(child, assessed)
    # A function that goes whole needs no argument to go with it.
    return uses if unit.part is Part.PARAMETER else {key for key in uses if key[0] != KEYWORD}
