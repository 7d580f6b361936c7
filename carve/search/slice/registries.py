"""What is found through a registry or a table, and not by its name.

An entry that was never found may be filed under the wrong name, and so be the fault.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator

from carve.languages.language import Part
from carve.search import tuning
from carve.search.reading.names import MEMBER, QUOTED
from carve.search.reading.outline import Key, Unit
from carve.search.slice import wording
from carve.search.slice.effects import Effects
from carve.search.slice.program import VARIABLES, Program, holder_of, is_like
from carve.search.slice.roles import Roles

_REGISTERS_HEIRS = re.compile(r"__init_subclass__|metaclass\s*=|\binherited\b")
_PREFIX = re.compile(r"_*[a-z]+(?:_|(?=[A-Z]))")


class Registries:
    """Owns the entries of each registry, until that registry is kept."""

    def __init__(self, program: Program, effects: Effects) -> None:
        self._program, self._effects = program, effects
        self._entries: dict[Unit, list[Unit]] = defaultdict(list)
        self._handlers: dict[tuple[Unit, str], int] = {}

    def add_entry(self, unit: Unit) -> None:
        assert unit.parent
        self._entries[unit.parent].append(unit)

    def add_definition(self, unit: Unit, named: Container[Key]) -> None:
        """It is an entry if a decorator or a base class puts it somewhere."""
        program = self._program
        for decorator in (child for child in unit.children if child.part is Part.DECORATOR):
            callee = decorator.text.strip().lstrip("@").partition("(")[0]
            for it in program.origins(unit, wording.subject(callee)):
                if it.part in VARIABLES or ("." in callee and it.is_scope):
                    self._entries[it].append(unit)
                elif self._effects.changes_shared_state(unit, callee + "()"):
                    self._entries[it.outline.root].append(unit)  # Some variable beside it.
        for base in program.bases(unit) if unit.part is Part.TYPE else ():
            if (MEMBER, "__subclasses__") in named or _REGISTERS_HEIRS.search(base.text):
                self._entries[base].append(unit)

    def handlers_like(self, method: Unit, roles: Roles) -> int:
        """How many methods there are like `visit_Name`, if something puts such names together."""
        is_named = roles.is_named
        prefix = _PREFIX.match(method.names[0]) if method.names and not is_named(method) else None
        if not prefix:
            return 0
        key = (holder_of(method), prefix[0])
        if key not in self._handlers:
            family = [it for it in key[0].children if "".join(it.names).startswith(key[1])]
            is_found = any(self._program.was_called(it) and not is_named(it) for it in family)
            is_spelt = key[1].endswith("_") and (QUOTED, key[1]) in roles.named
            self._handlers[key] = len(family) * (is_found or is_spelt)
        return self._handlers[key]

    def due(self, kept: Container[Unit], wanted: Callable[[], set[str]]) -> Iterator[Unit]:
        """All of a small registry, and of a large one what is named like something wanted."""
        for registry in [it for it in self._entries if it in kept]:
            entries = self._entries.pop(registry)
            are_fixtures = registry.part is Part.TYPE and any(
                wording.is_test_file(it.outline.path) for it in entries
            )
            if are_fixtures or len(entries) > tuning.SMALL_REGISTRY:
                words = wanted()
                entries = [it for it in entries if any(is_like(w, words) for w in _labels(it))]
            yield from entries


def _labels(unit: Unit) -> set[str]:
    parts = [*wording.parts_of(unit), *(unit.children if unit.part is Part.TYPE else ())]
    return {*unit.names, *(name for it in parts for scope, name in it.uses if scope == QUOTED)}
