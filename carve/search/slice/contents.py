"""What stays of all that a kept file, type or function holds."""

import math
import re
from collections.abc import Container, Mapping
from functools import partial

from carve.languages.language import TEXT, Part
from carve.search import tuning
from carve.search.reading.names import MEMBER
from carve.search.reading.outline import Body, Outline, Unit
from carve.search.slice import wording
from carve.search.slice.distances import Distances
from carve.search.slice.files import CodeFiles
from carve.search.slice.program import (
    VARIABLES,
    holder_of,
    is_entry,
    keys_of,
    scope_of,
)
from carve.search.slice.registries import Registries
from carve.search.slice.statements import Statements
from carve.search.slice.uses import Uses
from carve.search.slice.wording import COMPOUND, header, is_statement

_INERT_GUARD = re.compile(r"\s*if\b.*(?:__name__|require\.main|__FILE__|\.meta\.main)")
_SHAPES_ITS_FUNCTION = re.compile(r"(?m)\b(?:yield|global|nonlocal|await|var)\b|^\s*\w+:\s*$")
_PASSES_ON = re.compile(r"\s*(?:pub\b|mod\b|export\b|from .* import \*)")

# Ids of edits, as offsets from that of their unit.
DELETE, STUB = 1, 2


class Contents:
    """Owns the stubs. It keeps each unit that it is shown, or says what that unit waits for."""

    def __init__(
        self,
        statements: Statements,
        distances: Distances,
        uses: Uses,
        files: CodeFiles,
        outlines: Mapping[str, Outline],
        rejected: Container[int],
        makes_stubs: bool,
    ) -> None:
        self.statements, self.program, self.roles = statements, statements.program, statements.roles
        self._distances, self._uses, self._files, self._outlines = distances, uses, files, outlines
        self._rejected, self._makes_stubs = rejected, makes_stubs
        self.registries = Registries(self.program, statements.effects)
        self.stubs: dict[Body, None] = {}  # Code so far out that a trap may stand for it.
        self.erased: list[Unit] = []  # Types that nothing seems to check.
        self.must_load: list[str] = []  # Files that act as they are loaded.

    def open(self, holder: Unit, distance: float) -> None:
        if distance >= self._distances.opened.get(holder, math.inf):
            return
        self._distances.opened[holder] = distance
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
            elif not self.program.checks_types and wording.is_only_a_type(unit):
                self.erased.append(unit)
            elif in_function and holder.part is not Part.TYPE:
                self._offer_step(unit, distance)
            elif holder_of(unit).part is Part.TYPE or wording.owner(holder)[1]:
                self._offer_member(unit, distance)
            else:
                self._offer_global(unit, distance)

    def _is_stub(self, holder: Unit, arm: Body, distance: float) -> bool:
        """Whether a trap may stand for these statements. It is decided anew if the slice widens."""
        language, units = holder.outline.language, arm.units
        if not (self._makes_stubs and units) or units[0].id + STUB in self._rejected:
            return False
        if any(map(self.program.statement_ran, units)) or units[0].part is Part.CLAUSE:
            return False
        lines = sum(unit.lines for unit in units)
        if holder.part is Part.FUNCTION:
            # Elsewhere a function that is this far out just loses what only it names.
            may_go = self.program.is_compiled(holder) and language.trap and lines > 1
        else:
            # The fault may be that the other arm should have run.
            may_go = (
                holder.part in COMPOUND
                and language.stub
                and lines >= tuning.STUB_LINES
                and not self.program.statement_ran(wording.chain_of(holder))
                and not any(_SHAPES_ITS_FUNCTION.search(unit.text) for unit in units)
            )
            distance += self.statements.cost_of_reaching(units[0])
        if not may_go:
            return False
        distance += self.program.price(units)
        return not self._distances.is_near(distance, partial(self._reopen, holder))

    def _reopen(self, holder: Unit) -> None:
        self.open(holder, self._distances.opened.pop(holder))

    def _is_only_declared(self, unit: Unit) -> bool:
        return wording.only_declares(unit) and not self.program.was_called(unit)

    def _offer_part(self, unit: Unit, distance: float) -> None:
        holder = unit.parent
        assert holder
        if unit in self.roles.tests:
            return
        is_listed = wording.is_export(holder) or holder.names == ("__all__",)
        if (unit.keys and (is_listed or unit.part is Part.IMPORT)) or (
            unit.part is Part.ITEM and wording.is_function(unit) and self._is_unused_method(unit)
        ):
            self._uses.await_name(unit)
        elif is_entry(unit):
            self._uses.await_name(unit)
            self.registries.add_entry(unit)
        else:
            self._distances.when_kept([holder], lambda _: self._distances.keep(unit, distance))

    def _is_unused_method(self, unit: Unit) -> bool:
        """A function among a call's options may be called by a name that no text has."""
        is_in_options = unit.parent and unit.parent.part is not Part.VALUE
        return not (is_in_options or self._is_called_unseen(unit) or self.program.was_called(unit))

    def _is_called_unseen(self, unit: Unit) -> bool:
        name = keys_of(unit)[0][1] if keys_of(unit) else ""
        return bool(not name or wording.CALLED_UNSEEN.fullmatch(name))

    def _offer_step(self, unit: Unit, distance: float) -> None:
        """A statement of a function."""
        if not self.program.statement_ran(unit):
            distance += self.statements.cost_of_reaching(unit)
        elif self.program.ran(unit):
            distance = 0
        self._distances.inner[unit] = distance
        if unit.part is Part.CLAUSE:
            return self.open(unit, distance)
        is_lazy = wording.is_function(unit) and self.program.was_called(unit) is not True
        if is_lazy and unit.part is not Part.FUNCTION and self._is_method_value(unit):
            del self._distances.inner[unit]
            return self._uses.await_name(unit)
        self._offer_statement(unit, distance)

    def _is_method_value(self, unit: Unit) -> bool:
        """As in `thing.name = () => ...`, in a function that builds the thing."""
        is_member = all(scope == MEMBER for scope, _ in unit.keys)
        is_driver = scope_of(unit) in self.roles.drivers
        return is_member and not is_driver and not self._is_called_unseen(unit)

    def _offer_statement(self, unit: Unit, distance: float) -> None:
        ties = self.statements.ties(unit)
        if ties is None:
            self._distances.keep(unit, distance)
            return
        self._distances.tie(unit, ties)
        if not self.statements.is_past_the_check(unit):
            self._uses.await_name(unit)
            if unit.part in (*COMPOUND, Part.IMPORT) and not self.statements.is_other_check(unit):
                self.open(unit, distance)

    def _offer_member(self, unit: Unit, distance: float) -> None:
        """Of a type that is kept. Its fields all stay, since many libraries go through them."""
        holder = holder_of(unit)
        is_required = bool(unit.parent and wording.owner(unit.parent)[1])
        if unit.part in COMPOUND:
            self._distances.keep(unit, distance)
        elif not wording.is_function(unit) or not keys_of(unit) or is_required:
            self._distances.when_kept([unit.parent or holder], partial(self._keep_member, unit))
        else:
            self._uses.await_name(unit)
            name = keys_of(unit)[0][1]
            called = self.program.was_called(unit)
            # What a test defines, it defines for something to call.
            is_fixture = bool(scope_of(holder).parent) or wording.is_test_file(unit.outline.path)
            is_fixture &= not any(it in self.roles.tests for it in holder.children)
            is_unknown = called is None and not wording.is_alias(unit)
            if called or is_fixture or (is_unknown and self._may_override(unit, holder)):
                self._distances.keep(unit, distance)
            elif wording.CONSTRUCTOR.fullmatch(name) or name in (*holder.names, "__call__"):
                self._distances.keep_if_near(unit, distance)
            elif self._is_called_unseen(unit) or wording.OVERRIDES.match(header(unit)):
                self._distances.keep_if_near(unit, distance + tuning.CALLED_UNSEEN)
            elif self.program.has_foreign_base(holder) and not name.startswith("_"):
                self._distances.keep_if_near(unit, distance + tuning.MENTION)
            elif handlers := self.registries.handlers_like(unit, self.roles):
                self._distances.keep_if_near(
                    unit, distance + tuning.NAMESAKES * math.log2(handlers)
                )
            else:
                self.registries.add_definition(unit, self.roles.named)

    def _keep_member(self, unit: Unit, distance: float) -> None:
        self._distances.keep(unit, distance + tuning.CALLED_UNSEEN * wording.is_function(unit))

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
                self._distances.when_kept([unit.outline.root], partial(self._distances.keep, inner))
        if unit.part in COMPOUND and (owners or trait):
            self._offer_methods(unit, owners, trait)
        elif owners and (wording.is_function(unit) or unit.keys):
            self._distances.when_kept(owners, partial(self._offer_member, unit))
            self._distances.ties[unit] = set(owners)
        elif unit.part is Part.TYPE or wording.is_function(unit):
            self._offer_definition(unit)
        elif unit.part is Part.IMPORT or wording.is_export(unit) or _PASSES_ON.match(unit.text[:3]):
            self._offer_import(unit, distance)
        elif scope_of(unit) in self.roles.drivers and language is not TEXT:
            if self.program.ran(unit) is False:
                distance += self.statements.cost_of_reaching(unit)
                self._distances.inner[unit] = distance
            self._offer_statement(unit, distance)
        elif unit.part in COMPOUND and unit.children:
            self.open(unit, distance)  # It stays with what it holds.
        else:
            self._offer_setup(unit, distance)

    def _offer_methods(self, block: Unit, owners: list[Unit], trait: str) -> None:
        """A block of methods for a type. Those of a trait stay whole, once it and the type do."""
        when_kept, keep = self._distances.when_kept, partial(self._distances.keep, block)
        traits = [it for it in self.program.callables.get(trait, ()) if it.part is Part.TYPE]
        self._distances.ties[block] = {*owners, *traits}
        if not trait:
            when_kept(owners, partial(self.open, block))
        elif owners and traits:
            when_kept(owners, lambda _: when_kept(traits, keep))
        else:
            when_kept(owners or traits or [block.outline.root], keep)

    def _offer_definition(self, unit: Unit) -> None:
        self._uses.await_name(unit)
        is_unknown = unit.is_scope and self.program.was_called(unit) is None
        if not keys_of(unit):
            self._with_its_holder(unit)
        elif is_unknown and self._is_called_unseen(unit):
            self._distances.keep(unit, 0)
        elif not self.program.was_called(unit):
            self.registries.add_definition(unit, self.roles.named)

    def _offer_import(self, unit: Unit, distance: float) -> None:
        if unit.keys or (unit.part is Part.IMPORT and any(it.keys for it in unit.children)):
            self._uses.await_name(unit)
            return self.open(unit, distance)
        if unit.part is Part.IMPORT and unit.children and is_statement(unit.children[0]):
            return self.open(unit, distance)
        # It binds no name that is known, so it stays as long as what it leads to in the tree.
        targets = [
            self._outlines[path].root
            for path in self._files.imported_by(unit)
            if path in self._outlines and path != unit.outline.path
        ]
        if unit.part is Part.IMPORT and "::" in unit.text:
            last = re.findall(r"(\w+)\s*(?:[,;}]|as\b)", unit.text)
            named = [it for word in last for it in self.program.named(unit, word)]
            targets = named or (targets if "*" in unit.text else [])
        is_header = unit.outline.path.endswith((".h", ".hh", ".hpp", ".hxx"))
        if not targets:
            self._with_its_holder(unit)
        elif is_header or _PASSES_ON.match(unit.text):
            self._distances.tie(unit, targets)
        else:
            self._distances.ties[unit] = set(targets)
            self._distances.when_kept(targets, lambda _: self._with_its_holder(unit))

    def _offer_setup(self, unit: Unit, distance: float) -> None:
        """A statement at the top of a file that others load."""
        program, text, language = self.program, header(unit), unit.outline.language
        if unit.arms and not (unit.is_scope or unit.keys):  # A namespace, or text that is misread.
            self.open(unit, distance)
        name = wording.subject(text)
        is_own = all(scope != MEMBER for scope, _ in unit.keys[:1]) or not language.is_file_scoped
        is_variable = unit.part in VARIABLES and (is_own or "exports" in text.partition("=")[0])
        if is_variable and language is not TEXT:
            self._uses.await_name(unit)
            if self.roles.is_setting(unit):
                self._with_its_holder(unit)
                if language.is_compiled:  # Its header may hold nothing else.
                    self._distances.keep(unit, 0)
            if program.ran(unit) is False or not self.statements.effects.changes_shared_state(
                unit, text, False
            ):
                return
        made = [it for it in program.named(unit, name) if it.part in (*VARIABLES, Part.TYPE)]
        does_something = unit.is_scope or wording.calls(unit, text) or wording.mutates(text)
        if made and not is_variable and not wording.is_function(made[0]):
            self._distances.tie(unit, made)
        elif language.is_compiled or "exports" in text or not (does_something or language is TEXT):
            self._with_its_holder(unit)
        elif program.ran(unit) is not False:
            if not self.statements.only_prints(unit):
                self._distances.keep(unit, 0)
                self.must_load.append(unit.outline.path)
        elif not (unit.parent and _INERT_GUARD.match(unit.parent.text)):
            self._distances.when_kept(
                [unit.outline.root], lambda far: self._distances.keep(unit, far + tuning.ARM)
            )

    def _with_its_holder(self, unit: Unit) -> None:
        holder = unit.parent
        # The arms of a condition may hold nothing but this, as around an `#include`.
        while holder and holder.parent and holder.part in COMPOUND and unit.part is Part.IMPORT:
            holder = holder.parent
        self._distances.when_kept(filter(None, [holder]), partial(self._distances.keep, unit))


def _is_misread_function(unit: Unit) -> bool:
    """Whether it returns, although the grammar has seen no function around it."""
    is_callable = unit.is_scope and unit.part not in COMPOUND
    # A directive may hold a whole file, of which only a part is misread.
    inner = (it for it in unit.children if it.part in COMPOUND and not _is_directive(unit))
    returns = any(it.part is Part.RETURN for it in unit.children)
    return not is_callable and (returns or any(map(_is_misread_function, inner)))


def _is_directive(unit: Unit) -> bool:
    return unit.text.lstrip().startswith("#")
