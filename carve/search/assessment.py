"""For each live unit: how likely it is to be needed, and what cutting it would be worth."""

import enum
import re
from collections import defaultdict
from collections.abc import Iterator

from carve.search import sorts
from carve.search.edit import Edit
from carve.search.liveness import Liveness, is_test
from carve.search.odds import Sort, crowd_risk
from carve.search.reading.outline import Part, Unit
from carve.search.settings import Hint
from carve.search.survey import Survey
from carve.tree.delta import Spans

SLICE = 3000
_LARGE = 50
# What a language or a test framework calls without naming it.
_CALLED_UNSEEN = re.compile(r"main|init|constructor|new|set[Uu]p\w*|__\w+__|pytest_\w+")
_WANTABLE = (Part.TYPE, Part.VALUE, Part.EFFECT)


class Action(enum.IntEnum):
    """Added to a unit's id, this gives an edit's."""

    DELETE = 0
    DELETE_DEAD = 1
    HOLLOW = 2
    BEHEAD = 3
    WITH_USERS = 4
    UNWRAP = 5  # And upwards, for each arm.


class Assessment:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.clues, self.odds = survey, survey.clues, survey.odds
        self.rejected = survey.memory.rejected
        outlines = list(survey.outlines.values())
        self.liveness = Liveness(outlines, self.clues)
        self.sorts: dict[Unit, Sort] = {}
        self.users: dict[Unit, list[Unit]] = {}
        self.gain: dict[Unit, float] = {}
        self.reach: dict[Unit, float] = {}
        self.stays: dict[Unit, float] = {}  # The chance that it outlasts its own deletion.
        self.hollow: dict[Unit, Sort] = {}  # For functions: the odds of emptying the body.
        self._follows_names = survey.is_complete and Hint.NAMES in survey.settings.hints
        functions = (u for outline in outlines for u in outline.units if u.part is Part.FUNCTION)
        tests = {name for unit in filter(is_test, functions) for name in unit.names}
        clues = self.clues
        self._failing_tests = tests & clues.failure or tests & (clues.output | clues.command)
        self._parameters = {name for outline in outlines for name in outline.parameters}

    def edit(self, unit: Unit, action: int, sort: Sort, spans: Spans | None, gain: float) -> Edit:
        reach = self.reach.get(unit, 1.0)
        bodies = (unit.body,) if unit.body else ()
        path = unit.outline.path
        edit = Edit(unit.id + action, sort, path, spans, gain, reach, bodies, subject=unit.id)
        edit.tethers = unit.outline.tethers
        return edit

    def deletion(self, unit: Unit, action: Action, sort: Sort) -> Edit:
        spans = None if unit.part is Part.FILE else (unit.span,)
        edit = self.edit(unit, action, sort, spans, self.gain.get(unit, unit.lines + 0.1))
        edit.names, edit.is_passenger = unit.names, unit.shares_line
        if unit.part in (Part.IMPORT, Part.BRANCH, Part.TYPE):
            edit.names += tuple(name for child in unit.children for name in child.names)
        return edit

    def for_size(self, sort: Sort, unit: Unit, lines: float) -> Sort:
        """Much code that ran is far less likely to go at once than a little."""
        if lines < _LARGE or not 0.5 <= sort.risk < 0.92:
            return sort
        has_run = self.clues.ran(unit.outline.path, unit.span[0], unit.span[1])
        return Sort("large", "unseen" * (sort.why == "used unseen"), 0.92) if has_run else sort

    def is_shown(self, unit: Unit) -> bool:
        return self.clues.shows(unit.outline.path, unit.span[0], unit.span[1])

    def seemed_dead(self, unit: Unit) -> bool:
        return unit.id + Action.DELETE_DEAD in self.rejected

    def mark(self) -> Iterator[None]:
        """Tell the live units from the dead. Like `assess`, it yields after each slice of work."""
        self._recall_crowds()
        return self.liveness.mark_all(self._is_root)

    def assess(self) -> Iterator[None]:
        liveness = self.liveness
        sure: set[Unit] = set()
        feeding: set[Unit] = set()  # They hold something that is needed outside them.
        for count, unit in enumerate(liveness.live):
            self.gain[unit] = unit.lines + (unit.end - unit.start) / 200
            if unit.keys:
                self.users[unit] = liveness.users_of(unit)
                if liveness.is_surely_used(unit):
                    sure.add(unit)
            outside = self.users[unit] if unit in sure else None
            if (outside and unit.part is not Part.ARGUMENT) or unit.id in self.rejected:
                holder = unit.parent
                while holder and not (
                    holder.is_scope or (outside and all(map(holder.holds, outside)))
                ):
                    feeding.add(holder)
                    holder = holder.parent
            if count % SLICE == 0:
                yield
        keeps: dict[Unit, float] = {}  # The chance that what it holds outlasts cuts of the whole.
        for count, unit in enumerate(liveness.live):
            sort = self._sort_of(unit, unit in sure, unit in feeding)
            sort = self.sorts[unit] = self.for_size(sort, unit, unit.lines)
            has_stayed = unit.id in self.rejected or self.seemed_dead(unit)
            is_fixed = has_stayed or not (unit.parent or self.survey.may_drop(unit.outline.path))
            keeps[unit] = self.stays[unit] = 1.0 if is_fixed else self.odds.risk(sort)
            if unit.is_scope and (hollow := self._hollow_sort(unit)):
                hollow = self.hollow[unit] = self.for_size(hollow, unit, unit.lines)
                if unit.id + Action.HOLLOW not in self.rejected:
                    keeps[unit] *= self.odds.risk(hollow)
            self.reach[unit] = self._reach_of(unit, keeps)
            if count % SLICE == 0:
                yield
        self._add_freed_lines()

    def _recall_crowds(self) -> None:
        """What is left of a long list keeps the odds that were learned on the whole of it."""
        crowds = self.survey.memory.crowds
        for outline in self.liveness.outlines:
            for unit in outline.units:
                if unit.body and unit.parent and unit is unit.body.units[0]:
                    key = hash((unit.parent.id, unit.part is Part.ITEM))
                    crowds[key] = unit.body.crowd = max(crowds.get(key, 0), len(unit.body.members))

    def _reach_of(self, unit: Unit, keeps: dict[Unit, float]) -> float:
        reach = self.reach[unit.parent] * keeps[unit.parent] if unit.parent else 1.0
        unused, is_used = 1.0, False
        for user in self.users.get(unit, ()):
            if user in self.reach:
                unused, is_used = unused * (1 - self.reach[user] * self.stays[user]), True
        return min(reach, 1 - unused) if is_used and not self.is_shown(unit) else reach

    def _add_freed_lines(self) -> None:
        """A definition's weight goes to the units that keep it alive."""
        freed: dict[Unit, float] = defaultdict(float)
        for unit in reversed(self.liveness.live):
            self.gain[unit] += freed[unit]
            if sharers := self.users.get(unit):
                share = self.gain[unit] / len(sharers) ** 2
                for user in sharers:
                    freed[user] += share
            elif unit.parent:
                freed[unit.parent] += freed[unit]

    def _is_root(self, unit: Unit) -> bool:
        """Whether it counts as live although no name leads to it."""
        clues, liveness, path = self.clues, self.liveness, unit.outline.path
        if self.seemed_dead(unit) or self.is_shown(unit) or not self.survey.may_cut(path):
            return True
        if unit.part is Part.ARGUMENT:
            # Its parameter may lie outside the tree, or among `**kwargs`.
            return not self._follows_names or self._parameters.isdisjoint(unit.names)
        if unit.part in _WANTABLE and not clues.wanted.isdisjoint(unit.names):
            return True
        if not unit.keys or clues.ran(path, unit.span[0], unit.span[1]) is False:
            return False
        if not self._follows_names or self._is_doubtful(unit):
            return True
        if is_test(unit):
            return not self._failing_tests or not self._failing_tests.isdisjoint(unit.names)
        if unit.part is Part.FILE:
            is_given = clues.command.issuperset(unit.names)
            return is_given or clues.opened is None or self._is_dynamic(unit)
        if unit.part is Part.ITEM:
            return not clues.failure.isdisjoint(unit.names)
        if unit.part is Part.TYPE:
            if tests := list(filter(is_test, unit.children)):
                return any(map(self._is_root, tests))
            methods = (child for child in unit.children if child.is_scope)
            return self._is_dynamic(unit) and any(map(liveness.was_called, methods))
        if not unit.is_scope:
            return False
        called, is_unseen = liveness.was_called(unit), bool(_CALLED_UNSEEN.fullmatch(unit.names[0]))
        if called is None:
            return is_unseen or unit.names[0] in clues.output
        return called and (is_unseen or self._is_dynamic(unit))

    def _is_doubtful(self, unit: Unit) -> bool:
        return self.odds.risk(sorts.unreferenced(unit, self.liveness)) > sorts.DEAD_RISK

    def _is_dynamic(self, unit: Unit) -> bool:
        return self.survey.is_fresh_trace or unit.id in self.survey.memory.dynamic

    def _sort_of(self, unit: Unit, is_sure: bool, is_feeding: bool) -> Sort:
        part, survey = unit.part, self.survey
        users = self.users.get(unit)
        is_seen = users and (part is not Part.FILE or any(u.part is Part.IMPORT for u in users))
        # It has just run, so only losing a use that was seen here can make it dead.
        if survey.is_fresh_trace and not is_seen:
            survey.memory.dynamic.add(unit.id)
        if self.is_shown(unit):
            return Sort(part, "in the output", 0.97)
        if part is Part.ARGUMENT:
            return Sort(part, "named" * bool(unit.keys), 0.4 if unit.keys else 0.7)
        if users:
            return sorts.referenced(unit, users, is_sure, self.liveness)
        if not unit.keys and part is not Part.FILE:
            return Sort(part, "holds what is used", 0.9) if is_feeding else sorts.plain(unit)
        if not self._follows_names or (part is Part.FILE and self.clues.opened is None):
            siblings = len(survey.outlines) if part is Part.FILE else unit.siblings
            return Sort(part, "", crowd_risk(0.4, siblings))
        if self._is_doubtful(unit):
            return sorts.unreferenced(unit, self.liveness)
        return Sort(part, "used unseen", 0.7)

    def _hollow_sort(self, unit: Unit) -> Sort | None:
        if len(unit.arms) != 1 or self.is_shown(unit):
            return None
        live = [member for member in unit.arms[0].units if member in self.liveness.live]
        if len(live) < 2 or any(member.id in self.rejected for member in live):
            return None
        if self.liveness.was_called(unit) is None:
            return Sort("body", "", 0.5)
        returns = any(member.part is Part.RETURN for member in live)
        return Sort("body", "returns", 0.8) if returns else Sort("body", "ran", 0.6)
