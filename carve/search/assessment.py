"""For each live unit: how likely it is to be needed, and what cutting it would be worth."""

import enum
import re
from collections import defaultdict
from collections.abc import Iterator

from carve.languages.language import Part
from carve.search import guesses, kinds, tuning
from carve.search.edit import Edit
from carve.search.kinds import EditKind, Outlook
from carve.search.liveness import Liveness, is_test
from carve.search.reading.outline import Unit
from carve.search.settings import Hint
from carve.search.survey import Survey
from carve.tree.delta import Spans

# What a language or a test framework calls without naming it.
_CALLED_UNSEEN = re.compile(r"main|init|constructor|new|set[Uu]p\w*|__\w+__|pytest_\w+")
_WANTABLE = (Part.TYPE, Part.VALUE, Part.EFFECT)


class Action(enum.IntEnum):
    """Added to a unit's id, this gives an edit's."""

    DELETE = 0
    DELETE_DEAD = 1
    EMPTY = 2
    DROP_FIRST_ARM = 3
    WITH_USERS = 4
    UNWRAP = 5  # And upwards, for each arm.


class Assessment:
    """What the passes of one listing share: which units are live, their users, odds and worth."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self.clues, self.odds = survey, survey.clues, survey.odds
        self.rejected = survey.memory.rejected
        outlines = list(survey.outlines.values())
        self.liveness = Liveness(outlines, self.clues)
        self.kinds: dict[Unit, EditKind] = {}
        self.users: dict[Unit, list[Unit]] = {}
        self.gain: dict[Unit, float] = {}
        self.reach: dict[Unit, float] = {}
        self.stays: dict[Unit, float] = {}  # The chance that it outlasts its own deletion.
        self.body_kinds: dict[Unit, EditKind] = {}  # For functions: the odds of emptying the body.
        self._follows_names = survey.is_complete and Hint.NAMES in survey.settings.hints
        functions = (u for outline in outlines for u in outline.units if u.part is Part.FUNCTION)
        tests = {name for unit in filter(is_test, functions) for name in unit.names}
        clues = self.clues
        self._failing_tests = tests & clues.failure or tests & (clues.output | clues.command)
        self._parameters = {name for outline in outlines for name in outline.parameters}

    def edit(
        self, unit: Unit, action: int, kind: EditKind, spans: Spans | None, gain: float
    ) -> Edit:
        reach = self.reach.get(unit, 1.0)
        bodies = (unit.body,) if unit.body else ()
        path = unit.outline.path
        edit = Edit(unit.id + action, kind, path, spans, gain, reach, bodies, subject=unit.id)
        edit.must_be_used = unit.outline.must_be_used
        return edit

    def deletion(self, unit: Unit, action: Action, kind: EditKind) -> Edit:
        spans = None if unit.part is Part.FILE else (unit.span,)
        edit = self.edit(unit, action, kind, spans, self.gain.get(unit, unit.lines + 0.1))
        edit.names, edit.only_if_needed = unit.names, unit.shares_line
        if unit.part in (Part.IMPORT, Part.BRANCH, Part.TYPE):
            edit.names += tuple(name for child in unit.children for name in child.names)
        return edit

    def for_size(self, kind: EditKind, unit: Unit, lines: float) -> EditKind:
        """Much code that ran is far less likely to go at once than a little."""
        if lines < tuning.LARGE_LINES or kind.outlook in (Outlook.SPARE, Outlook.NEEDED):
            return kind
        has_run = self.clues.ran(unit.outline.path, unit.span[0], unit.span[1])
        return kinds.LARGE if has_run else kind

    def is_shown(self, unit: Unit) -> bool:
        return self.clues.shows(unit.outline.path, unit.span[0], unit.span[1])

    def seemed_dead(self, unit: Unit) -> bool:
        return unit.id + Action.DELETE_DEAD in self.rejected

    def mark(self) -> Iterator[None]:
        """Tell the live units from the dead. Like `assess`, it yields after each slice of work."""
        self._recall_lengths()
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
            if count % tuning.SLICE_UNITS == 0:
                yield
        keeps: dict[Unit, float] = {}  # The chance that what it holds outlasts cuts of the whole.
        for count, unit in enumerate(liveness.live):
            kind = self._kind_of(unit, unit in sure, unit in feeding)
            kind = self.kinds[unit] = self.for_size(kind, unit, unit.lines)
            has_stayed = unit.id in self.rejected or self.seemed_dead(unit)
            is_fixed = has_stayed or not (unit.parent or self.survey.may_drop(unit.outline.path))
            keeps[unit] = self.stays[unit] = 1.0 if is_fixed else self.odds.risk(kind)
            if unit.is_scope and (emptied := self._body_kind(unit)):
                emptied = self.body_kinds[unit] = self.for_size(emptied, unit, unit.lines)
                if unit.id + Action.EMPTY not in self.rejected:
                    keeps[unit] *= self.odds.risk(emptied)
            self.reach[unit] = self._reach_of(unit, keeps)
            if count % tuning.SLICE_UNITS == 0:
                yield
        self._add_freed_lines()

    def _recall_lengths(self) -> None:
        """What is left of a long list keeps the odds that were learned on the whole of it."""
        lengths = self.survey.memory.list_lengths
        for outline in self.liveness.outlines:
            for unit in outline.units:
                if unit.body and unit.parent and unit is unit.body.units[0]:
                    key = hash((unit.parent.id, unit.part is Part.ITEM))
                    lengths[key] = unit.body.longest = max(
                        lengths.get(key, 0), len(unit.body.members)
                    )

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
            # A program often prints the name of each record before it works on it.
            is_printed = unit.outline.language.is_data and not clues.output.isdisjoint(unit.names)
            return is_printed or not clues.failure.isdisjoint(unit.names)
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
        return self.odds.risk(guesses.unreferenced(unit, self.liveness)) > tuning.DEAD_RISK

    def _is_dynamic(self, unit: Unit) -> bool:
        return self.survey.is_fresh_trace or unit.id in self.survey.memory.dynamic

    def _kind_of(self, unit: Unit, is_sure: bool, is_feeding: bool) -> EditKind:
        part, survey = unit.part, self.survey
        users = self.users.get(unit)
        is_seen = users and (part is not Part.FILE or any(u.part is Part.IMPORT for u in users))
        # It has just run, so only losing a use that was seen here can make it dead.
        if survey.is_fresh_trace and not is_seen:
            survey.memory.dynamic.add(unit.id)
        if self.is_shown(unit):
            return kinds.IN_THE_OUTPUT.of(part)
        if part is Part.ARGUMENT:
            return kinds.NAMED_ARGUMENT if unit.keys else kinds.POSITIONAL_ARGUMENT
        if users:
            return guesses.referenced(unit, users, is_sure, self.liveness)
        if not unit.keys and part is not Part.FILE:
            return kinds.HOLDS_WHAT_IS_USED.of(part) if is_feeding else guesses.plain(unit)
        if not self._follows_names or (part is Part.FILE and self.clues.opened is None):
            siblings = len(survey.outlines) if part is Part.FILE else unit.siblings
            return kinds.UNKNOWN.of(part).among(siblings)
        if self._is_doubtful(unit):
            return guesses.unreferenced(unit, self.liveness)
        return kinds.USED_UNSEEN.of(part)

    def _body_kind(self, unit: Unit) -> EditKind | None:
        if len(unit.arms) != 1 or self.is_shown(unit):
            return None
        live = [member for member in unit.arms[0].units if member in self.liveness.live]
        if len(live) < 2 or any(member.id in self.rejected for member in live):
            return None
        if self.liveness.was_called(unit) is None:
            return kinds.BODY
        returns = any(member.part is Part.RETURN for member in live)
        return kinds.BODY_THAT_RETURNS if returns else kinds.BODY_THAT_RAN
