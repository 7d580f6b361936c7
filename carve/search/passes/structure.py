"""Cuts along the outline: what is dead goes in bulk, and what is live one piece at a time."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterator

from carve.search.edit import Edit
from carve.search.liveness import Liveness, is_test
from carve.search.odds import Sort, crowd_risk
from carve.search.passes import unwrap
from carve.search.reading.languages import FILE_SCOPED
from carve.search.reading.names import MODULE, WEAK_SCOPES, WORD
from carve.search.reading.outline import Body, Key, Part, Unit
from carve.search.settings import Hint, Level
from carve.search.survey import Survey
from carve.tree.delta import Spans

# The chance that a unit is needed: if no live name leads to it, and if it defines no name.
_UNREFERENCED = {
    Part.FILE: 0.03,
    Part.FUNCTION: 0.002,
    Part.TYPE: 0.01,
    Part.VALUE: 0.01,
    Part.IMPORT: 0.01,
    Part.EFFECT: 0.1,
    Part.PARAMETER: 0.1,
    Part.ITEM: 0.3,
}
_PLAIN = {Part.RETURN: 0.65, Part.LINE: 0.4, Part.BLOCK: 0.4, Part.ITEM: 0.35, Part.IMPORT: 0.4}
_CROWDED = (Part.ITEM, Part.LINE, Part.BLOCK)
# A unit less likely than this to be needed keeps nothing else alive.
_DEAD = 0.15
_DELETE, _DELETE_DEAD, _HOLLOW, _BEHEAD, _WITH_USERS, _UNWRAP = range(6)
_MAX_USERS = 8
_SLICE = 3000


def edit_id(unit: Unit, action: int) -> int:
    is_name = unit.part is Part.IMPORT and unit.parent and unit.parent.part is Part.IMPORT
    return hash((unit.outline.seed, unit.anchor, action + 64 * bool(is_name)))


def structure_edits(survey: Survey) -> Generator[None, None, list[Edit]]:
    """Yields now and then, so that a large tree can be read a slice at a time."""
    lister = _Lister(survey)
    yield from lister.liveness.mark_all()
    yield from lister.weigh()
    edits = []
    for count, edit in enumerate(lister.edits()):
        if survey.may_cut(edit.path):
            edits.append(edit)
        if count % _SLICE == 0:
            yield
    return edits


class _Lister:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.clues, self.odds = survey, survey.clues, survey.odds
        outlines = list(survey.outlines.values())
        self.liveness = Liveness(outlines, self.clues, self._is_root)
        self.follows_names = survey.is_complete and Hint.NAMES in survey.settings.hints
        tests = {n for outline in outlines for u in outline.units if is_test(u) for n in u.names}
        self.failing_tests = tests & self.clues.failure or tests & (
            self.clues.output | self.clues.command
        )
        self.sorts: dict[Unit, Sort] = {}
        self.gain: dict[Unit, float] = {}
        self.reach: dict[Unit, float] = {}
        self.feeding: set[Unit] = set()  # They hold something that is surely needed outside them.
        self.deletions: dict[Unit, Edit] = {}

    def _stayed(self, unit: Unit) -> bool:
        return edit_id(unit, _DELETE_DEAD) in self.survey.rejected

    def _is_shown(self, unit: Unit) -> bool:
        return self.clues.shows(unit.outline.path, *unit.span[:2])

    def _is_root(self, unit: Unit) -> bool:
        """Whether it counts as live although no name leads to it."""
        survey, clues = self.survey, self.clues
        if self._stayed(unit) or self._is_shown(unit) or not survey.may_cut(unit.outline.path):
            return True
        if not unit.keys or clues.ran(unit.outline.path, *unit.span[:2]) is False:
            return False
        if not self.follows_names or self.odds.risk(self._unreferenced(unit)) > _DEAD:
            return True
        if is_test(unit):
            return not self.failing_tests or not self.failing_tests.isdisjoint(unit.names)
        if unit.part is Part.TYPE and any(map(self._is_root, filter(is_test, unit.children))):
            return True
        if unit.part is Part.FILE:
            if clues.command.issuperset(unit.names) or clues.opened is None:
                return True
            return self._is_dynamic(unit)
        if unit.part is Part.ITEM:
            return not clues.failure.isdisjoint(unit.names)
        if unit.part is Part.TYPE:
            return (
                self._is_dynamic(unit)
                and not any(map(is_test, unit.children))
                and any(
                    child.is_scope and self.liveness.was_called(child) for child in unit.children
                )
            )
        if not unit.is_scope:
            return False
        called = self.liveness.was_called(unit)
        name = unit.names[0]
        if called is None:
            return name in clues.output or bool(_CALLED_UNSEEN.fullmatch(name))
        return called and (self._is_dynamic(unit) or bool(_CALLED_UNSEEN.fullmatch(name)))

    def _is_dynamic(self, unit: Unit) -> bool:
        return self.survey.is_fresh_trace or edit_id(unit, _DELETE) in self.survey.dynamic

    def _unreferenced(self, unit: Unit) -> Sort:
        risk = _UNREFERENCED.get(unit.part, 0.1)
        if unit.part is Part.ITEM:
            risk = crowd_risk(risk, unit.siblings)
        elif is_test(unit):
            return Sort("test", "another", 0.002)
        elif unit.part is Part.FUNCTION and unit.outline.language is None:
            risk = 0.03
        elif unit.part is Part.VALUE and unit.parent and unit.parent.part is Part.TYPE:
            return Sort("attribute", "unreferenced", 0.03)
        elif unit.part is Part.PARAMETER and "=" not in unit.text:
            risk = 0.8
        return Sort(unit.part, "unreferenced", risk)

    def _sort_of_live(self, unit: Unit) -> Sort:
        part, liveness = unit.part, self.liveness
        if self._is_shown(unit):
            return Sort(part, "in the output", 0.97)
        if unit.keys:
            called = liveness.was_called(unit) if unit.is_scope else None
            if not liveness.users_of(unit):
                if self.survey.is_fresh_trace:
                    self.survey.dynamic.add(edit_id(unit, _DELETE))
                if not self.follows_names or (part is Part.FILE and self.clues.opened is None):
                    return Sort(
                        part,
                        "",
                        crowd_risk(
                            0.4, len(self.survey.outlines) if part is Part.FILE else unit.siblings
                        ),
                    )
                if self.odds.risk(self._unreferenced(unit)) > _DEAD:
                    return self._unreferenced(unit)
                return Sort(part, "used unseen", 0.7)
            is_sure = liveness.is_surely_used(unit)
            if called is False:
                is_named = any(k[0] not in WEAK_SCOPES and k in liveness.users for k in unit.keys)
                return Sort(part, "never called", 0.9 if is_named and is_sure else 0.05)
            if is_sure or called:
                return Sort(part, "used", 0.93 if is_sure else 0.8)
            return Sort(part, "perhaps used", 0.6)
        if unit in self.feeding:
            return Sort(part, "holds what is used", 0.9)
        risk = _PLAIN.get(part, 0.5)
        return Sort(part, "", crowd_risk(risk, unit.siblings) if part in _CROWDED else risk)

    def _stays(self, unit: Unit) -> float:
        """The chance that the unit outlasts its own deletion."""
        if self._stayed(unit) or edit_id(unit, _DELETE) in self.survey.rejected:
            return 1.0
        sort = self.sorts.get(unit)
        return self.odds.risk(sort) if sort and self.survey.may_cut(unit.outline.path) else 1.0

    def weigh(self) -> Iterator[None]:
        liveness, gain = self.liveness, self.gain
        users = {unit: liveness.users_of(unit) for unit in liveness.live if unit.keys}
        yield
        for unit in liveness.live:
            gain[unit] = unit.lines + (unit.end - unit.start) / 200
            outside = users.get(unit) if unit.keys and liveness.is_surely_used(unit) else None
            if outside or edit_id(unit, _DELETE) in self.survey.rejected:
                holder = unit.parent
                while (
                    holder
                    and not holder.is_scope
                    and not (outside and all(map(holder.holds, outside)))
                ):
                    self.feeding.add(holder)
                    holder = holder.parent
        yield
        for count, unit in enumerate(liveness.live):
            self.sorts[unit] = self._sort_of_live(unit)
            reach = self.reach[unit.parent] * self._holds_on(unit.parent) if unit.parent else 1.0
            if (
                earlier := [u for u in users.get(unit, ()) if u in self.reach]
            ) and not self._is_shown(unit):
                gone = 1.0
                for user in earlier:
                    gone *= 1 - self.reach[user] * self._stays(user)
                reach = min(reach, 1 - gone)
            self.reach[unit] = reach
            if count % _SLICE == 0:
                yield
        # A definition's weight goes to the units that keep it alive.
        freed: dict[Unit, float] = defaultdict(float)
        for unit in reversed(liveness.live):
            gain[unit] += freed[unit]
            if sharers := users.get(unit):
                for user in sharers:
                    freed[user] += gain[unit] / len(sharers) ** 2
            elif unit.parent:
                freed[unit.parent] += freed[unit]

    def _holds_on(self, unit: Unit) -> float:
        """The chance that what the unit holds outlasts the cuts of the unit as a whole."""
        stays = self._stays(unit)
        hollow = self._hollow_sort(unit)
        if hollow and edit_id(unit, _HOLLOW) not in self.survey.rejected:
            stays *= self.odds.risk(hollow)
        return stays

    def _hollow_sort(self, unit: Unit) -> Sort | None:
        if not unit.is_scope or len(unit.arms) != 1 or self._is_shown(unit):
            return None
        live = [member for member in unit.arms[0].units if member in self.liveness.live]
        if len(live) < 2:
            return None
        if self.liveness.was_called(unit) is None:
            return Sort("body", "", 0.5)
        returns = any(member.part is Part.RETURN for member in live)
        return Sort("body", "returns" if returns else "ran", 0.8 if returns else 0.6)

    def edits(self) -> Iterator[Edit]:
        liveness, level = self.liveness, self.survey.settings.level
        dead = [o.root for o in self.survey.outlines.values() if o.root not in liveness.live]
        for unit in sorted(liveness.live, key=lambda unit: (unit.outline.path, unit.start)):
            dead += [child for child in unit.children if child not in liveness.live]
            if unit.part is Part.FILE:
                dead += unit.outline.comments
            if (unit.lines > 1 or level is not Level.BLOCKS) and not _is_filler(unit):
                self.deletions[unit] = self._deletion(unit, self.sorts[unit], _DELETE)
                if not self._stayed(unit):
                    yield self.deletions[unit]
                yield from self._rewrites(unit)
        yield from self._cuts_with_users()
        yield from self._dead_edits(
            [u for u in dead if not (_is_filler(u) or self._is_last_handler(u))]
        )
        for unit in liveness.live:
            if self._stayed(unit):
                yield self._deletion(unit, self.sorts[unit], _DELETE_DEAD)

    def _is_idle_try(self, unit: Unit) -> bool:
        clauses = [child for child in unit.children if child.part is Part.CLAUSE]
        handlers = [
            clause for clause in clauses if _HANDLER.match(clause.outline.masked, clause.start)
        ]
        return bool(handlers) and not any(handler in self.liveness.live for handler in handlers)

    def _is_last_handler(self, unit: Unit) -> bool:
        """A `try` needs a handler, so it is unwrapped rather than left without."""
        parent = unit.parent
        return (
            unit.part is Part.CLAUSE
            and parent is not None
            and self._is_idle_try(parent)
            and edit_id(parent, _UNWRAP) not in self.survey.rejected
        )

    def _deletion(self, unit: Unit, sort: Sort, action: int) -> Edit:
        spans = None if unit.part is Part.FILE else (unit.span,)
        edit = self._edit(unit, action, sort, spans, self.gain.get(unit, unit.lines + 0.1))
        edit.bodies, edit.names = (unit.body,) if unit.body else (), unit.names
        if unit.part in (Part.IMPORT, Part.BRANCH, Part.TYPE):
            edit.names += tuple(name for child in unit.children for name in child.names)
        return edit

    def _edit(self, unit: Unit, action: int, sort: Sort, spans: Spans | None, gain: float) -> Edit:
        reach = self.reach.get(unit, 1.0)
        subject = edit_id(unit, _DELETE)
        return Edit(
            edit_id(unit, action), sort, unit.outline.path, spans, gain, reach, subject=subject
        )

    def _rewrites(self, unit: Unit) -> Iterator[Edit]:
        """Edits that keep part of a unit. They wait until its deletion has had its chance."""
        edits = []
        if hollow := self._hollow_sort(unit):
            (arm,) = unit.arms
            spans = tuple(member.span for member in arm.units)
            edits.append(self._edit(unit, _HOLLOW, hollow, spans, self.gain[unit] - 2))
            edits[-1].bodies = (arm,)
        elif unit.part in (Part.BRANCH, Part.LOOP, Part.BLOCK) or (
            unit.arms and not unit.keys and unit.part is not Part.CLAUSE
        ):
            arms = [
                arm
                for arm in unwrap.arms_of(unit)
                if any(u in self.liveness.live for u in arm.units)
            ]
            if arms and self._is_idle_try(unit):
                sort, spans = Sort("unwrap", "idle try", 0.02), unwrap.keep_only(unit, arms)
                yield self._edit(unit, _UNWRAP, sort, spans, 3)
                return
            for arm in arms:
                kept = sum(self.gain.get(member, member.lines) for member in arm.units)
                sort, gain = self._unwrap_sort(unit, arm, len(arms)), max(1, self.gain[unit] - kept)
                edits.append(self._edit(unit, _UNWRAP, sort, unwrap.keep_only(unit, [arm]), gain))
                edits[-1].id = hash((edits[-1].id, arm.header))
                edits[-1].bodies = (unit.body,) if unit.body else ()
            if len(arms) > 1 and (spans_left := unwrap.without_first_arm(unit)):
                is_idle = arms[0] not in unit.arms
                sort = Sort("first arm", "idle" * is_idle, 0.05 if is_idle else 0.6)
                edits.append(self._edit(unit, _BEHEAD, sort, spans_left, 2))
        for edit in edits:
            edit.reach *= self._stays(unit)
        yield from edits

    def _unwrap_sort(self, unit: Unit, arm: Body, live_arms: int) -> Sort:
        header = unit.outline.masked[unit.start : arm.units[0].start]
        bound = _BINDS.search(header)
        inside = unit.outline.masked[arm.units[0].start : arm.units[-1].end]
        if bound and not set(WORD.findall(bound[0])[1:]).isdisjoint(
            set(WORD.findall(inside)) - {"in", "of"}
        ):
            return Sort("unwrap", "binds a name", 0.97)
        if unit.part is not Part.BRANCH:
            return Sort("unwrap", unit.part, 0.6 if unit.part is Part.LOOP else 0.8)
        if live_arms > 1:
            return Sort("unwrap", "one of several", 0.6)
        has_run = self.clues.ran(unit.outline.path, *unit.span[:2])
        return Sort("unwrap", "ran" if has_run else "", 0.25 if has_run else 0.35)

    def _cuts_with_users(self) -> Iterator[Edit]:
        """A definition with all that names it, where neither could go alone."""
        for unit, deletion in self.deletions.items():
            if not unit.keys or self._is_shown(unit) or unit.part is Part.IMPORT:
                continue
            closed = [unit]
            for member in closed:
                if len(closed) > _MAX_USERS:
                    break
                for user in self.liveness.users_of(member):
                    if not any(other.holds(user) for other in closed):
                        closed.append(user)
            if 2 < len(closed) <= _MAX_USERS and all(
                u in self.deletions and not self._is_shown(u) for u in closed
            ):
                failed = any(self._stays(user) == 1 for user in closed[1:])
                sort = Sort(
                    unit.part,
                    "with users that stayed" if failed else "with its users",
                    0.95 if failed else 0.7,
                )
                gain = sum(member.lines for member in closed)
                edit = self._edit(unit, _WITH_USERS, sort, deletion.spans, gain)
                edit.bodies, edit.along = (
                    deletion.bodies,
                    tuple(self.deletions[u] for u in closed[1:]),
                )
                yield edit

    def _dead_edits(self, dead: list[Unit]) -> Iterator[Edit]:
        edits = {
            unit: self._deletion(unit, self._sort_of_dead(unit), _DELETE_DEAD) for unit in dead
        }
        # Dead code that is compiled, or runs on import, still fails without what it names.
        defined: dict[Key, list[Edit]] = defaultdict(list)
        inert = self.liveness.unexecuted
        for unit, edit in edits.items():
            if unit.part is not Part.COMMENT and unit not in inert:
                for inner in (
                    unit,
                    *(
                        unit.descendants()
                        if not unit.is_scope and unit.part is not Part.TYPE
                        else ()
                    ),
                ):
                    for key in inner.keys:
                        if (
                            key[0] not in WEAK_SCOPES
                            or unit.outline.language not in FILE_SCOPED
                            or unit.part is Part.FILE
                        ):
                            defined[key].append(edit)
        for unit, edit in edits.items():
            if unit.part is not Part.COMMENT and unit not in inert:
                for key in self._active_uses(unit):
                    for other in defined.get(key, ()):
                        if other is not edit and (key[0] != MODULE or other.spans is None):
                            other.needs.append(edit)
        return iter(edits.values())

    def _active_uses(self, unit: Unit) -> set[Key]:
        uses = set(unit.uses)
        is_inert = unit.is_scope and self.liveness.was_called(unit) is False
        for child in unit.children:
            if not (is_inert and child.body and child.body.is_code):
                uses |= self._active_uses(child)
        return uses

    def _sort_of_dead(self, unit: Unit) -> Sort:
        if unit.part is Part.COMMENT:
            is_known = unit.outline.language is not None
            return Sort(unit.part, "" if is_known else "guessed", 0.00005 if is_known else 0.003)
        if unit in self.liveness.unexecuted:
            return Sort("statement", "never ran", 0.0002)
        return (
            self._unreferenced(unit) if unit.keys else Sort(unit.part, "holds nothing live", 0.02)
        )


_HANDLER = re.compile(r"[\s}]*(except|catch|rescue)\b")
_BINDS = re.compile(r"\bfor(?:each)?\b.*?(?:\b(?:in|of)\b|=)|\bas\s+\w+")
# What a language or a test framework calls without naming it.
_CALLED_UNSEEN = re.compile(r"main|init|constructor|new|set[Uu]p\w*|__\w+__|pytest_\w+")


def _is_filler(unit: Unit) -> bool:
    body = unit.body
    return bool(body and len(body.members) == 1 and unit.text.strip().encode() == body.filler)
