"""Which definitions stay because kept code names them."""

import math
from collections import defaultdict

from carve.languages.language import Part
from carve.search import tuning
from carve.search.reading.names import KEYWORD, MEMBER, QUOTED
from carve.search.reading.outline import Key, Outline, Unit
from carve.search.slice import wording
from carve.search.slice.distances import Distances
from carve.search.slice.program import CALLED, Program, holder_of, is_entry, keys_of, scope_of
from carve.search.slice.roles import Roles
from carve.search.slice.wording import header, statement_of


class Uses:
    """Owns the names in use, and the definitions that wait for a use of theirs."""

    def __init__(self, program: Program, roles: Roles, distances: Distances) -> None:
        self.program, self.roles, self._distances = program, roles, distances
        # For each name: how far its nearest use is, and how far the nearest that could call it.
        self._used: dict[Key, tuple[float, float]] = {}
        self._required: set[Key] = set()  # The names without which something would break.
        self._waiting: dict[Key, set[Unit]] = defaultdict(set)
        self._stars: dict[object, list[str]] = defaultdict(list)
        self._entries: dict[Key, list[Unit]] = defaultdict(list)  # By the name of their table.

    def add(self, outline: Outline) -> None:
        for entry in filter(is_entry, outline.units):
            for key in entry.parent.keys if entry.parent else ():
                self._entries[key] += [entry] * (key[0] != QUOTED)
        scopes = (outline.path, "module " + outline.root.names[0])
        for scope in scopes if outline.star_imports else ():
            self._stars[scope] += outline.star_imports

    def words_that_ran(self) -> set[str]:
        """Those in the strings of the code that ran."""
        return {name for (scope, name), far in self._used.items() if scope == QUOTED and not far[0]}

    def note_from(self, user: Unit, key: Key, need: float, call: float, is_required: bool) -> None:
        definers = self.program.definers.get(key, [])
        if key in self._entries and not wording.only_looks_up(key[1], header(user)):
            for entry in self._entries[key]:
                self._distances.keep(entry, call)
        is_step = len(definers) > 1 and key[0] != QUOTED and scope_of(user) in self.roles.drivers
        seen = self.program.reaching(statement_of(user), definers) if is_step else definers
        if seen is not definers:
            for definer in seen:
                self._distances.keep(definer, need)
        elif key[0] != KEYWORD:
            self.note(key, need, call, is_required)

    def note(self, key: Key, need: float, call: float, is_required: bool) -> None:
        """`need` is how far out the name must be defined, and `call` where it could be called."""
        before = self._used.get(key, (math.inf, math.inf))
        now = (min(need, before[0]), min(call, before[1]))
        if now != before or (is_required and key not in self._required):
            self._used[key] = now
            self._required.update([key] * is_required)
            for unit in sorted(self._waiting.get(key, ()), key=lambda it: it.id):
                self._answer(unit, key)
            for module in self._stars.get(key[0], ()):
                self.note((module, key[1]), need, call, is_required)

    def await_name(self, unit: Unit, _distance: float = 0) -> None:
        names = unit.names if self.program.calls_by_name(holder_of(unit)) else ()
        for key in (*keys_of(unit), *self.program.firm_keys(unit), *((QUOTED, it) for it in names)):
            self._waiting[key].add(unit)
            if key in self._used:
                self._answer(unit, key)

    def _answer(self, unit: Unit, key: Key) -> None:
        """Keep a definition whose name is in use, unless that use is too far out."""
        need, call = self._used[key]
        is_sure = key in self._required and not (key[0] == QUOTED and unit.part is Part.TYPE)
        keep = self._distances.keep if is_sure else self._distances.keep_if_near
        holder = holder_of(unit)
        is_call = key[0] == QUOTED and self.program.calls_by_name(holder)
        if key[0] in (MEMBER, QUOTED) and self.program.firm_keys(unit) and not is_call:
            far = max(call, tuning.ARM) + tuning.MENTION
            if not self.program.was_called(unit):
                return self._distances.keep_if_near(unit, far)
        if not wording.is_function(unit):
            is_idle = unit.part is not Part.TYPE or not self.program.was_called(unit)
            return keep(unit, call if is_idle and unit.part is not Part.EFFECT else need)
        if self.program.was_called(unit) is not False:
            return self._distances.keep(unit, need if unit.arms else call)
        is_method = bool(holder.parent or wording.owner(unit)[0])
        if key[0] == QUOTED or (key[0] in (MEMBER, CALLED) and is_method):
            namesakes = math.log2(len(self.program.callables[key[1]]) or 1)
            call = max(call, self._distances.opened.get(holder, 0)) + tuning.NAMESAKES * namesakes
            return self._distances.keep_if_near(unit, call)
        keep(unit, call)
