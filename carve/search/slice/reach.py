"""What stays: all that ran for the failure, and what the code would soon need once it is fixed.

Units are marked as a garbage collector marks objects, but each with a distance: about how many
conditions would have to go another way for it to run. What ran is at 0. A name that is used
further out than `tuning.FARTHEST` keeps nothing, unless the slice is still small.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from carve.languages.language import TEXT, Part
from carve.search import tuning
from carve.search.reading.names import KEYWORD, MEMBER, QUOTED
from carve.search.reading.outline import Body, Key, Outline, Unit
from carve.search.slice import wording
from carve.search.slice.distances import Distances
from carve.search.slice.files import CodeFiles, code_language
from carve.search.slice.program import (
    CALLED,
    VARIABLES,
    Program,
    holder_of,
    keys_of,
    scope_of,
)
from carve.search.slice.registries import Registries, is_entry
from carve.search.slice.roles import Roles
from carve.search.slice.statements import Statements
from carve.search.slice.wording import COMPOUND, header, is_statement
from carve.search.survey import Survey

_INERT_GUARD = re.compile(
    r"\s*if\b.*(?:__name__|TYPE_CHECKING|require\.main|__FILE__|\.meta\.main)"
)
_SHAPES_ITS_FUNCTION = re.compile(r"(?m)\b(?:yield|global|nonlocal|await|var)\b|^\s*\w+:\s*$")
_PASSES_ON = re.compile(r"\s*(?:pub\b|mod\b|export\b|from .* import \*)")

# Ids of edits, as offsets from that of their unit.
DELETE, STUB = 1, 2


def deletion_id(unit: Unit) -> int:
    return unit.id + DELETE * bool(unit.parent)


class Slice:
    """Owns the rules of what keeps what. After `mark`, a unit without a distance may be cut."""

    def __init__(self, survey: Survey, files: CodeFiles, checks_types: bool, stubs: bool) -> None:
        self.survey, self.files, self.rejected = survey, files, survey.memory.rejected
        self.program = program = Program(files.execution)
        self.outlines: dict[str, Outline] = {}
        self._distances = Distances()
        self.distance = self._distances.of
        self.ties: dict[Unit, set[Unit]] = {}  # Each would stay if one of the others did.
        self.named_files: set[str] = set()  # Data that stays whether or not it was opened.
        self.stubs: dict[Body, None] = {}  # Code so far out that a trap may stand for it.
        self.erased: list[Unit] = []  # Types that nothing seems to check.
        self.roles = Roles(program, survey.clues)
        self.statements = Statements(program, self.roles)
        self._checks_types, self._makes_stubs = checks_types, stubs
        self._opened: dict[Unit, float] = {}  # With the distance of what they hold.
        self._inner: dict[Unit, float] = {}  # The distances inside functions follow from theirs.
        # For each name: how far its nearest use is, and how far the nearest that could call it.
        self._used: dict[Key, tuple[float, float]] = {}
        self._waiting: dict[Key, set[Unit]] = defaultdict(set)
        self._then: dict[Unit, list[Callable[[float], None]]] = defaultdict(list)
        self._stars: dict[object, list[str]] = defaultdict(list)
        self._importers: dict[str, list[Unit]] = defaultdict(list)
        self._must_load: list[str] = []
        self._registries = Registries(program)
        self._entries: dict[Key, list[Unit]] = defaultdict(list)  # By the name of their table.

    def mark(self) -> Iterator[None]:
        """Yields now and then, so that a large tree can be marked a slice at a time."""
        tree, clues = self.survey.tree, self.survey.clues
        for path in filter(tree.layout.__contains__, self.files.code):
            self._read(path)
            yield
        outlines = list(self.outlines.values())
        for outline in outlines:
            for unit in outline.units:
                for path in self.files.imported_by(unit):
                    if unit.parent and unit.outline.path != path:
                        self._importers[path].append(unit)
        commanded = set(self.files.named_in(clues.command_text))
        self.roles.assign(outlines, commanded, set(self._importers))
        yield
        for path in sorted(commanded):
            self._keep_file(path, 0)
        for outline in outlines:
            self._start(outline)
            yield
        distances = self._distances
        while True:
            for count, (unit, distance) in enumerate(distances.newly_kept(), 1):
                self._follow(unit, distance)
                if count % tuning.SLICE_UNITS == 0:
                    yield
            if not (self._keep_registered() or self._keep_an_importer() or distances.widen()):
                return distances.close()

    def is_compiled(self, unit: Unit) -> bool:
        """Whether every name in it must be defined, even if it never runs."""
        language = unit.outline.language
        return language.is_compiled or (language.erases_types and self._checks_types)

    def _read(self, path: str) -> Outline:
        outline = self.outlines[path] = self.files.outline(self.survey.tree, path)
        self.program.add(outline)
        for entry in filter(is_entry, outline.units):
            for key in entry.parent.keys if entry.parent else ():
                self._entries[key] += [entry] * (key[0] != QUOTED)
        for scope in (path, "module " + outline.root.names[0]) if outline.star_imports else ():
            self._stars[scope] += outline.star_imports
        return outline

    def _start(self, outline: Outline) -> None:
        root = outline.root
        is_fixed = not self.survey.may_cut(outline.path)
        self._open(root, 0)
        if root in self.roles.drivers and outline.path in self.files.execution.files:
            self._keep(root, 0)
        for unit in outline.units:
            if is_fixed or unit in self.roles.failing or self._ran_unnamed(unit):
                self._keep(unit, 0)
            elif deletion_id(unit) in self.rejected:
                is_idle = unit.is_scope and self.program.was_called(unit) is False
                self._keep(unit, tuning.FARTHEST if is_idle or unit.part is Part.TYPE else 0)

    def _ran_unnamed(self, unit: Unit) -> bool:
        """Whether it is a function that ran, and that something may have called unseen."""
        if not (unit.is_scope and wording.is_function(unit) and self.program.was_called(unit)):
            return False
        if self.roles.is_in_a_test(unit) or scope_of(unit).parent:
            return False
        is_free = not holder_of(unit).parent and not wording.owner(unit)[0]
        is_plain = not any(child.part is Part.DECORATOR for child in unit.children)
        return not (is_free and is_plain and self.roles.is_named(unit))

    # Marking

    def _keep(self, unit: Unit, distance: float) -> None:
        if unit in self._inner:
            distance = self._inner[unit]
        elif unit.is_scope and self.program.was_called(unit):
            distance = 0
        if (
            self._distances.lower(unit, distance)
            and unit.parent
            and unit.parent not in self.distance
        ):
            self._keep(unit.parent, distance)

    def _keep_if_near(self, unit: Unit, distance: float) -> None:
        """For a method that may not be needed at all. A compiler could insist on it."""
        if self.is_compiled(unit) or self._distances.is_near(
            distance, partial(self._keep, unit, distance)
        ):
            self._keep(unit, distance)

    def _tie(self, unit: Unit, others: Iterable[Unit]) -> None:
        self.ties[unit] = tied = set(others)
        self._distances.when_kept(sorted(tied, key=lambda it: it.id), partial(self._keep, unit))

    def _follow(self, unit: Unit, distance: float) -> None:
        program = self.program
        ran = self._statement_ran(unit)
        # What runs or is compiled breaks without what it names, however far out it is.
        need = min(distance, tuning.FARTHEST) if ran or self.is_compiled(unit) else distance
        # A line that ran and did not call a function is no likelier to do so than an idle arm is.
        call = distance + tuning.ARM * bool(ran and unit.part not in (Part.TYPE, Part.IMPORT))
        if self._distances.is_near(need, partial(self._follow, unit, distance)):
            for key in (*unit.uses, *program.hidden_uses(unit)):
                self._use_from(unit, key, need, call)
            for key in program.firm_uses(unit):
                self._use(key, need, call)
            for method in program.own_methods(unit) if ran else ():
                self._keep(method, call)
            for path in (*self.files.imported_by(unit), *self.files.named_by(unit)):
                self._keep_file(path, need)
        for key in unit.keys if not unit.outline.language.assigning_declares else ():
            if isinstance(key[0], Unit) or key[0] == unit.outline.path:
                self._keep(program.definers[key][0], distance)  # It declares the variable.
        if unit.part in COMPOUND or not unit.parent:
            for child in unit.children:
                if child.part is Part.CLAUSE or not is_statement(child):
                    self._keep(child, distance)
        if unit.parent:
            self._open(unit, distance)

    def _statement_ran(self, unit: Unit) -> bool:
        """A definition's own text runs with what holds it, whether or not it is called."""
        while unit.parent and not is_statement(unit):
            unit = unit.parent
        if scope_of(unit).parent is None and not self.files.execution.watches(unit.outline.path):
            return self.files.execution.was_opened(unit.outline.path)
        if unit.part in (Part.FUNCTION, Part.TYPE) and not scope_of(unit).parent:
            return True
        ran = self.program.ran(unit)
        return self.program.was_called(scope_of(unit)) is not False if ran is None else ran

    def _is_stub(self, holder: Unit, arm: Body, distance: float) -> bool:
        """Whether a trap may stand for these statements. It is decided anew if the slice widens."""
        language, units = holder.outline.language, arm.units
        if not (self._makes_stubs and units) or units[0].id + STUB in self.rejected:
            return False
        if any(map(self._statement_ran, units)) or units[0].part is Part.CLAUSE:
            return False
        lines = sum(unit.lines for unit in units)
        if holder.part is Part.FUNCTION:
            # Elsewhere a function that is this far out just loses what only it names.
            may_go = self.is_compiled(holder) and language.trap and lines > 1
        else:
            # The fault may be that the other arm should have run.
            condition = holder
            while condition.parent and condition.part is Part.CLAUSE:
                condition = condition.parent
            may_go = (
                holder.part in COMPOUND
                and language.stub
                and lines >= tuning.STUB_LINES
                and not self._statement_ran(condition)
                and not any(_SHAPES_ITS_FUNCTION.search(unit.text) for unit in units)
            )
            distance += self.statements.cost_of_reaching(units[0]) - tuning.STUB_MARGIN
        return bool(may_go) and not self._distances.is_near(distance, partial(self._reopen, holder))

    def _reopen(self, holder: Unit) -> None:
        self._open(holder, self._opened.pop(holder))

    def _is_only_declared(self, unit: Unit) -> bool:
        return wording.only_declares(unit) and not self.program.was_called(unit)

    def _keep_file(self, path: str, distance: float) -> None:
        tree = self.survey.tree
        if path not in tree.layout:
            return
        is_unread = path not in self.outlines and not self.files.execution.was_opened(path)
        if is_unread and code_language(tree, path):
            self._start(self._read(path))
        if outline := self.outlines.get(path):
            self._keep(outline.root, distance)
        else:
            self.named_files.add(path)

    # Names

    def _use_from(self, user: Unit, key: Key, need: float, call: float) -> None:
        definers = self.program.definers.get(key, [])
        if key in self._entries and not wording.only_looks_up(key[1], header(user)):
            for entry in self._entries[key]:
                self._keep(entry, call)
        if len(definers) > 1 and key[0] != QUOTED and scope_of(user) in self.roles.drivers:
            statement = user
            while statement.parent and not is_statement(statement):
                statement = statement.parent
            if (seen := self.program.reaching(statement, definers)) is not definers:
                for definer in seen:
                    self._keep(definer, need)
                return
        if key[0] != KEYWORD:
            self._use(key, need, call)

    def _use(self, key: Key, need: float, call: float) -> None:
        before = self._used.get(key, (math.inf, math.inf))
        now = (min(need, before[0]), min(call, before[1]))
        if now != before:
            self._used[key] = now
            for unit in sorted(self._waiting.get(key, ()), key=lambda it: it.id):
                self._answer(unit, key)
            for module in self._stars.get(key[0], ()):
                self._use((module, key[1]), need, call)

    def _await_name(self, unit: Unit, _distance: float = 0) -> None:
        for key in (*keys_of(unit), *self.program.firm_keys(unit)):
            self._waiting[key].add(unit)
            if key in self._used:
                self._answer(unit, key)

    def _answer(self, unit: Unit, key: Key) -> None:
        """Keep a definition whose name is in use, unless that use is too far out."""
        need, call = self._used[key]
        if key[0] in (MEMBER, QUOTED) and self.program.firm_keys(unit):
            far = max(call, tuning.ARM) + tuning.MENTION
            if not self.program.was_called(unit):
                return self._keep_if_near(unit, far)
        if not wording.is_function(unit):
            is_idle = unit.part is not Part.TYPE or not self.program.was_called(unit)
            return self._keep(unit, call if is_idle and unit.part is not Part.EFFECT else need)
        if self.program.was_called(unit) is not False:
            return self._keep(unit, need if unit.arms else call)
        holder = holder_of(unit)
        is_method = bool(holder.parent or wording.owner(unit)[0])
        if key[0] == QUOTED or (key[0] in (MEMBER, CALLED) and is_method):
            namesakes = len(self.program.callables[key[1]])
            call = max(call, self._opened.get(holder, 0)) + tuning.NAMESAKE * (namesakes > 1)
            return self._keep_if_near(unit, call)
        self._keep(unit, call)

    # What a file, a type or a function holds

    def _open(self, holder: Unit, distance: float) -> None:
        if distance >= self._opened.get(holder, math.inf):
            return
        self._opened[holder] = distance
        if holder.part is Part.FUNCTION and not self.program.was_called(holder):
            distance += tuning.CALL
        is_called = holder.is_scope and holder.part not in COMPOUND
        in_function = is_called or bool(scope_of(holder).parent)
        for arm in holder.arms if in_function and holder.part is not Part.TYPE else ():
            self.stubs.pop(arm, None)
            if self._is_stub(holder, arm, distance):
                self.stubs[arm] = None
        for unit in holder.children:
            if unit.body in self.stubs:
                continue
            if unit.part is Part.COMMENT and not self.roles.is_read(unit):
                continue
            if not is_statement(unit) or unit.part is Part.COMMENT:
                self._offer_part(unit, distance)
            elif unit in self.roles.tests or self._is_only_declared(unit):
                continue
            elif not self._checks_types and wording.is_only_a_type(unit):
                self.erased.append(unit)
            elif in_function and holder.part is not Part.TYPE:
                self._offer_step(unit, distance)
            elif holder_of(unit).part is Part.TYPE or wording.owner(holder)[1]:
                self._offer_member(unit, distance)
            else:
                self._offer_global(unit, distance)

    def _offer_part(self, unit: Unit, distance: float) -> None:
        holder = unit.parent
        assert holder
        if unit in self.roles.tests:
            return
        is_listed = wording.is_export(holder) or holder.names == ("__all__",)
        if (unit.keys and (is_listed or unit.part is Part.IMPORT)) or (
            unit.part is Part.ITEM and wording.is_function(unit) and self._is_unused_method(unit)
        ):
            self._await_name(unit)
        elif is_entry(unit):
            self._await_name(unit)
            self._registries.add_entry(unit)
        else:
            self._distances.when_kept([holder], lambda _: self._keep(unit, distance))

    def _is_unused_method(self, unit: Unit) -> bool:
        """A function among a call's options may be called by a name that no text has."""
        is_in_options = unit.parent and unit.parent.part is not Part.VALUE
        return not (is_in_options or self._is_called_unseen(unit) or self.program.was_called(unit))

    def _is_called_unseen(self, unit: Unit) -> bool:
        name = keys_of(unit)[0][1] if keys_of(unit) else ""
        return bool(not name or wording.CALLED_UNSEEN.fullmatch(name))

    def _offer_step(self, unit: Unit, distance: float) -> None:
        """A statement of a function."""
        if not self._statement_ran(unit):
            distance += self.statements.cost_of_reaching(unit)
        elif self.program.ran(unit):
            distance = 0
        self._inner[unit] = distance
        if unit.part is Part.CLAUSE:
            return self._open(unit, distance)
        is_lazy = wording.is_function(unit) and self.program.was_called(unit) is not True
        if is_lazy and unit.part is not Part.FUNCTION and self._is_method_value(unit):
            del self._inner[unit]
            return self._await_name(unit)
        self._offer_statement(unit, distance)

    def _is_method_value(self, unit: Unit) -> bool:
        """As in `thing.name = () => ...`, in a function that builds the thing."""
        is_member = all(scope == MEMBER for scope, _ in unit.keys)
        is_driver = scope_of(unit) in self.roles.drivers
        return is_member and not is_driver and not self._is_called_unseen(unit)

    def _offer_statement(self, unit: Unit, distance: float) -> None:
        ties = self.statements.ties(unit)
        if ties is None:
            self._keep(unit, distance)
            return
        self._tie(unit, ties)
        if not self.statements.is_past_the_check(unit):
            self._await_name(unit)
            if unit.part in (*COMPOUND, Part.IMPORT) and not self.statements.is_other_check(unit):
                self._open(unit, distance)

    def _offer_member(self, unit: Unit, distance: float) -> None:
        """Of a type that is kept. Its fields all stay, since many libraries go through them."""
        holder = holder_of(unit)
        is_required = bool(unit.parent and wording.owner(unit.parent)[1])
        if unit.part in COMPOUND:
            self._keep(unit, distance)
        elif not wording.is_function(unit) or not keys_of(unit) or is_required:
            self._distances.when_kept([unit.parent or holder], partial(self._keep_member, unit))
        else:
            self._await_name(unit)
            name = keys_of(unit)[0][1]
            called = self.program.was_called(unit)
            # What a test defines, it defines for something to call.
            is_fixture = bool(scope_of(holder).parent) or wording.is_test_file(unit.outline.path)
            is_fixture &= not any(it in self.roles.tests for it in holder.children)
            if called or is_fixture or (called is None and self._may_override(unit, holder)):
                self._keep(unit, distance)
            elif wording.CONSTRUCTOR.fullmatch(name) or name in holder.names:
                self._keep_if_near(unit, distance)
            elif self._is_called_unseen(unit) or wording.OVERRIDES.match(header(unit)):
                self._keep_if_near(unit, distance + tuning.CALLED_UNSEEN)
            else:
                self._registries.add_definition(unit, self.roles.named)

    def _keep_member(self, unit: Unit, distance: float) -> None:
        self._keep(unit, distance + tuning.CALLED_UNSEEN * wording.is_function(unit))

    def _may_override(self, unit: Unit, holder: Unit) -> bool:
        """With no trace, only a name says that a library does not call it."""
        has_base = re.search(r"[(:<]\s*\w|extends|implements", header(holder))
        return bool(has_base or self._is_called_unseen(unit) or wording.OVERRIDES.match(unit.text))

    def _offer_global(self, unit: Unit, distance: float) -> None:
        """A statement of a file, or of a namespace."""
        program, language = self.program, unit.outline.language
        assert unit.parent
        owner, trait = wording.owner(unit)
        owners = [it for it in program.named(unit, owner) if it.part is not Part.IMPORT]
        if language.is_compiled and _is_misread_function(unit):
            for inner in (unit, *unit.descendants()):
                self._distances.when_kept([unit.outline.root], partial(self._keep, inner))
        if unit.part in COMPOUND and (owners or trait):
            self._offer_methods(unit, owners, trait)
        elif owners and (wording.is_function(unit) or unit.keys):
            self._distances.when_kept(owners, partial(self._offer_member, unit))
            self.ties[unit] = set(owners)
        elif unit.part is Part.TYPE or wording.is_function(unit):
            self._offer_definition(unit)
        elif unit.part is Part.IMPORT or wording.is_export(unit) or _PASSES_ON.match(unit.text[:3]):
            self._offer_import(unit, distance)
        elif scope_of(unit) in self.roles.drivers and language is not TEXT:
            if self.program.ran(unit) is False:
                self._inner[unit] = distance = distance + self.statements.cost_of_reaching(unit)
            self._offer_statement(unit, distance)
        elif unit.part in COMPOUND and unit.children:
            self._open(unit, distance)  # It stays with what it holds.
        else:
            self._offer_setup(unit, distance)

    def _offer_methods(self, block: Unit, owners: list[Unit], trait: str) -> None:
        """A block of methods for a type. Those of a trait stay whole, once it and the type do."""
        when_kept, keep = self._distances.when_kept, partial(self._keep, block)
        traits = [it for it in self.program.callables.get(trait, ()) if it.part is Part.TYPE]
        self.ties[block] = {*owners, *traits}
        if not trait:
            when_kept(owners, partial(self._open, block))
        elif owners and traits:
            when_kept(owners, lambda _: when_kept(traits, keep))
        else:
            when_kept(owners or traits or [block.outline.root], keep)

    def _offer_definition(self, unit: Unit) -> None:
        self._await_name(unit)
        is_unknown = unit.is_scope and self.program.was_called(unit) is None
        if not keys_of(unit):
            self._with_its_holder(unit)
        elif is_unknown and self._is_called_unseen(unit):
            self._keep(unit, 0)
        elif not self.program.was_called(unit):
            self._registries.add_definition(unit, self.roles.named)

    def _offer_import(self, unit: Unit, distance: float) -> None:
        if unit.keys or (unit.part is Part.IMPORT and any(it.keys for it in unit.children)):
            self._await_name(unit)
            return self._open(unit, distance)
        if unit.part is Part.IMPORT and unit.children and is_statement(unit.children[0]):
            return self._open(unit, distance)
        # It binds no name that is known, so it stays as long as what it leads to in the tree.
        targets = [
            self.outlines[path].root
            for path in self.files.imported_by(unit)
            if path in self.outlines and path != unit.outline.path
        ]
        if unit.part is Part.IMPORT and "::" in unit.text:
            last = re.findall(r"(\w+)\s*(?:[,;}]|as\b)", unit.text)
            named = [it for word in last for it in self.program.named(unit, word)]
            targets = named or (targets if "*" in unit.text else [])
        is_header = unit.outline.path.endswith((".h", ".hh", ".hpp", ".hxx"))
        if not targets:
            self._with_its_holder(unit)
        elif is_header or _PASSES_ON.match(unit.text):
            self._tie(unit, targets)
        else:
            self.ties[unit] = set(targets)
            self._distances.when_kept(targets, lambda _: self._with_its_holder(unit))

    def _offer_setup(self, unit: Unit, distance: float) -> None:
        """A statement at the top of a file that others load."""
        program, text, language = self.program, header(unit), unit.outline.language
        if unit.arms and not (unit.is_scope or unit.keys):  # A namespace, or text that is misread.
            self._open(unit, distance)
        name = wording.subject(text)
        is_own = all(scope != MEMBER for scope, _ in unit.keys[:1]) or not language.is_file_scoped
        is_variable = unit.part in VARIABLES and (is_own or "exports" in text.partition("=")[0])
        if is_variable and language is not TEXT:
            self._await_name(unit)
            if self.roles.is_setting(unit):
                self._with_its_holder(unit)
                if language.is_compiled:  # Its header may hold nothing else.
                    self._keep(unit, 0)
            if program.ran(unit) is False or not program.changes_shared_state(unit, text, False):
                return
        made = [it for it in program.named(unit, name) if it.part in (*VARIABLES, Part.TYPE)]
        does_something = unit.is_scope or wording.calls(unit, text) or wording.mutates(text)
        if made and not is_variable and not wording.is_function(made[0]):
            self._tie(unit, made)
        elif language.is_compiled or "exports" in text or not (does_something or language is TEXT):
            self._with_its_holder(unit)
        elif program.ran(unit) is not False:
            if not self.statements.only_prints(unit):
                self._keep(unit, 0)
                self._must_load.append(unit.outline.path)
        elif not (unit.parent and _INERT_GUARD.match(unit.parent.text)):
            self._distances.when_kept(
                [unit.outline.root], lambda far: self._keep(unit, far + tuning.ARM)
            )

    def _with_its_holder(self, unit: Unit) -> None:
        holder = unit.parent
        # The arms of a condition may hold nothing but this, as around an `#include`.
        while holder and holder.parent and holder.part in COMPOUND and unit.part is Part.IMPORT:
            holder = holder.parent
        self._distances.when_kept(filter(None, [holder]), partial(self._keep, unit))

    # What no name leads to

    def _keep_registered(self) -> bool:
        for unit in self._registries.due(self.distance, self._wanted_words):
            self._keep(unit, tuning.FARTHEST)
            self._must_load.append(unit.outline.path)
        return not self._distances.is_settled

    def _wanted_words(self) -> set[str]:
        quoted = {
            name for (scope, name), far in self._used.items() if scope == QUOTED and not far[0]
        }
        return {word for word in quoted | self.survey.clues.failure if len(word) > 2}

    def _keep_an_importer(self) -> bool:
        """A file that acts as it is loaded must still be loaded, though no name leads to it."""
        while self._must_load and self._distances.is_settled:
            importers = self._importers.get(self._must_load.pop(), [])
            importers = [it for it in importers if self._statement_ran(it)]
            if importers and not any(it in self.distance for it in importers):
                unit = min(importers, key=lambda it: it.outline.root not in self.distance)
                self._keep(next((it for it in unit.children if it.keys), unit), 0)
                self._must_load.append(unit.outline.path)
        return not self._distances.is_settled


def _is_misread_function(unit: Unit) -> bool:
    """Whether it returns, although the grammar has seen no function around it."""
    is_callable = unit.is_scope and unit.part not in COMPOUND
    # A directive may hold a whole file, of which only a part is misread.
    inner = (it for it in unit.children if it.part in COMPOUND and not _is_directive(unit))
    returns = any(it.part is Part.RETURN for it in unit.children)
    return not is_callable and (returns or any(map(_is_misread_function, inner)))


def _is_directive(unit: Unit) -> bool:
    return unit.text.lstrip().startswith("#")
