"""The code of a tree: which definitions a name leads to, and which of them ran."""

import difflib
import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from carve.languages.bash import BASH
from carve.languages.language import Part
from carve.search import tuning
from carve.search.reading.names import MEMBER, QUOTED, WEAK_SCOPES, WORD
from carve.search.reading.outline import Key, Outline, Unit
from carve.search.slice import wording
from carve.search.slice.execution import Execution
from carve.search.slice.wording import header, is_statement, parts_of, statement_of

VARIABLES = (Part.VALUE, Part.EFFECT)
# Scopes beyond those of the outline: a method that is called, and what is taken from a module.
CALLED, IMPORTED = "(", "<"
_ACCESS = re.compile(
    r"(?<!\w)(\w*+)\??\.(?=\s*(\w+)(\s*(?:<[^<>()]*>)?\(|\.(?:call|apply|bind)\b)?)"
)
_ENUM = re.compile(r"\s*(?:typedef\s+)?enum\b[^{;(]*(\{[^}]*)")
SELF = {"self", "this", "cls", "super"}
_NAME_OF_FUNCTION = re.compile(r"\b(\w++)\s*\(")
_INERT_BASE = re.compile(r"ABC|Generic|Protocol|NamedTuple|\w*(?:Enum|Error|Exception|TestCase)")
_LOOKS_UP = re.compile(r"""getattr\w*\(self, *(?!["']\w+["'])|\bthis\[\w|\bsend\(\w""")


def scope_of(unit: Unit) -> Unit:
    """The function that holds a unit, or else its file."""
    holder = unit.parent or unit
    while holder.parent and not (holder.is_scope and holder.part not in wording.COMPOUND):
        holder = holder.parent
    return holder


def holder_of(unit: Unit) -> Unit:
    """The function, type, list or file that it is directly in, whatever conditions lie between."""
    holder = unit.parent or unit
    while holder.parent and holder.part in wording.COMPOUND:
        holder = holder.parent
    return holder


def is_entry(unit: Unit) -> bool:
    """Whether it is one of many things, more than plain values, that a table files under names."""
    table = unit.parent
    return bool(
        unit.part is Part.ITEM
        and table
        and table.part in VARIABLES
        and not holder_of(table).parent
        and len(table.children) > tuning.SMALL_REGISTRY
        and unit.names
        and len(unit.names[0]) > 2
        and (unit.lines > 1 or "(" in unit.text)
    )


def keys_of(unit: Unit) -> tuple[Key, ...]:
    is_c = unit.outline.language.family == "c" and not unit.is_scope
    if is_c and unit.part not in wording.COMPOUND and (members := _ENUM.match(unit.text)):
        return (*unit.keys, *((MEMBER, name) for name in re.findall(r"[{,]\s*(\w+)", members[1])))
    if unit.part is Part.FUNCTION and len(unit.names) > 1:  # One grammar names the result too.
        return tuple(key for key in unit.keys if key[1] == unit.names[0])
    if unit.keys or not wording.is_function(unit):
        return unit.keys
    name = _NAME_OF_FUNCTION.search(header(unit))  # As in `Type::name(`.
    return ((MEMBER, name[1]),) if name else ()


class Program:
    """Answers questions about the outlines that it is given. It decides nothing."""

    def __init__(self, execution: Execution, checks_types: bool) -> None:
        self.execution, self.checks_types = execution, checks_types
        self.definers: dict[Key, list[Unit]] = defaultdict(list)
        self.callables: dict[str, list[Unit]] = defaultdict(list)  # Functions and types.
        self.ran = functools.cache(self._ran)
        self.was_called = functools.cache(self._was_called)
        self.has_foreign_base = functools.cache(self._has_foreign_base)
        self.calls_by_name = functools.cache(self._calls_by_name)
        self.size = functools.cache(self._size)

    def add(self, outline: Outline) -> None:
        for unit in outline.units[1:]:
            keys = keys_of(unit)
            for key in keys:
                self.definers[key].append(unit)
            if keys and (unit.part is Part.TYPE or wording.is_function(unit)):
                self.callables[keys[0][1]].append(unit)

    def _ran(self, unit: Unit) -> bool | None:
        path, (start, end, _) = unit.outline.path, unit.span
        ran = self.execution.ran(path, start, end)
        # Functions inside it may be watched although the statement itself is not.
        is_watched = unit.part is Part.CLAUSE or self.execution.ran(path, start, unit.anchor + 1)
        return None if ran is False and is_watched is None else ran

    def _was_called(self, unit: Unit) -> bool | None:
        """For a type: whether any of its methods was."""
        if unit.part is Part.TYPE or unit.part in wording.COMPOUND:
            inner = (it for it in unit.children if it.is_scope or it.part is Part.TYPE)
            calls = set(map(self.was_called, inner))
            return True in calls or (False if False in calls else None)
        arms = [arm.members for part in parts_of(unit) for arm in part.arms if arm.members]
        path = unit.outline.path
        if not arms or unit.anchor == arms[0][0].text[0]:
            return self.execution.ran(path, unit.anchor + 1, unit.span[1])
        first, last = min(arm[0].text[0] for arm in arms), max(arm[-1].text[1] for arm in arms)
        return self.execution.ran(path, first, last)

    def is_compiled(self, unit: Unit) -> bool:
        """Whether every name in it must be defined, even if it never runs."""
        language = unit.outline.language
        return language.is_compiled or (language.erases_types and self.checks_types)

    def statement_ran(self, unit: Unit) -> bool:
        """A definition's own text runs with what holds it, whether or not it is called."""
        unit = statement_of(unit)
        if scope_of(unit).parent is None and not self.execution.watches(unit.outline.path):
            return self.execution.was_opened(unit.outline.path)
        if unit.part in (Part.FUNCTION, Part.TYPE) and not scope_of(unit).parent:
            return True
        ran = self.ran(unit)
        return self.was_called(scope_of(unit)) is not False if ran is None else ran

    def builds_unseen(self, unit: Unit) -> Iterator[Unit]:
        """The types that it makes an object of, and that have no constructor to leave a trace."""
        for call in wording.calls(unit, header(unit)) if is_statement(unit) else ():
            for kind in (it for it in self.callables.get(call.name, ()) if it.part is Part.TYPE):
                if kind is not unit and not wording.constructors_of(kind):
                    yield kind

    def named(self, unit: Unit, name: str) -> list[Unit]:
        """The definitions that a bare name in this statement can mean."""
        language, holder = unit.outline.language, unit.parent
        while holder:
            if found := self.definers.get((holder, name)):
                return found
            holder = holder.parent
        found = self.definers.get((unit.outline.path, name), [])
        if found or language.is_file_scoped:
            return found
        return [
            it
            for it in self.definers.get((MEMBER, name), ())
            if not scope_of(it).parent or language is BASH
        ]

    def firm_keys(self, unit: Unit) -> list[Key]:
        """Where a name after any dot may mean many things, the uses that surely mean this one."""
        language = unit.outline.language
        names = [name for scope, name in keys_of(unit) if scope == MEMBER]
        if not language.is_file_scoped or not names:
            return []
        holder = holder_of(unit)
        if holder.part is Part.TYPE and wording.is_function(unit):
            is_property = re.match(r"\s*(?:[gs]et\s|@.*(?:property|setter))", unit.text)
            return [] if is_property else [(CALLED, names[0])]
        is_export = not holder.parent or (unit.part is Part.ITEM and wording.is_export(holder))
        is_export &= bool(language.names_import) and not wording.owner(unit)[0]
        return [(IMPORTED, name) for name in names] if is_export else []

    def firm_uses(self, unit: Unit) -> Iterator[Key]:
        if not (unit.outline.language.is_file_scoped and unit.uses):
            return
        members = [name for scope, name in unit.uses if scope == MEMBER]
        if unit.part is Part.IMPORT or (unit.parent and wording.is_export(unit.parent)):
            yield from ((IMPORTED, name) for name in members)
        elif members:
            text = header(unit)
            for owner, name, is_call in _ACCESS.findall(text):
                if is_call or owner in SELF:
                    yield CALLED, name
                if self._is_module(unit, owner) if owner else re.search(r"require|import", text):
                    yield IMPORTED, name
            if re.match(r"\s*(?:const|let|var)\s*\{", text):
                yield from ((IMPORTED, name) for name in members)
            if holder_of(unit).part is Part.TYPE:  # A field may name a method, as a string.
                yield from ((CALLED, name) for name in members)

    def _is_module(self, unit: Unit, name: str) -> bool:
        imports = [it for it in self.named(unit, name) if it.part is Part.IMPORT]
        if not imports or "require" in imports[0].text:
            return bool(imports)
        return not any(it.part in (*VARIABLES, Part.TYPE) for it in self.origins(unit, name))

    def own_methods(self, unit: Unit) -> list[Unit]:
        """Those of its own type that a statement takes from `self` or `this`."""
        owner = next((it for it in _holders(unit) if it.part is Part.TYPE), None)
        names = re.findall(r"\b(?:self|this)\.(\w+)", header(unit)) if owner else []
        return [it for name in names for it in self.callables.get(name, ()) if it.parent is owner]

    def origins(self, unit: Unit, name: str) -> list[Unit]:
        """The same, with what an import leads to in the place of that import."""
        found = self.named(unit, name)
        for it in found:
            keys = (key for key in it.uses if key[1] in it.names) if it.part is Part.IMPORT else ()
            found = found + [
                other for key in keys for other in self.definers.get(key, ()) if other not in found
            ]
        return [it for it in found if it.part is not Part.IMPORT]

    def bases(self, unit: Unit) -> list[Unit]:
        """The types of the tree that a type inherits from, however remotely."""
        found = [unit]
        for heir in found:
            for word in dict.fromkeys(WORD.findall(header(heir))):
                found += [
                    it
                    for it in self.callables.get(word, ())
                    if it.part is Part.TYPE and it not in found
                ]
        return found[1:]

    def _has_foreign_base(self, kind: Unit) -> bool:
        """Whether it inherits from a library, which may call methods that no code here names."""
        bases = (name for it in (kind, *self.bases(kind)) for name in wording.base_names(it))
        return any(name not in self.callables and not _INERT_BASE.fullmatch(name) for name in bases)

    def _calls_by_name(self, holder: Unit) -> bool:
        """Whether it is a type that looks up its own methods, so that a string can call one."""
        kinds = (holder, *self.bases(holder)) if holder.part is Part.TYPE else ()
        return any(_LOOKS_UP.search(it.text) for it in kinds)

    def reaching(self, user: Unit, definers: list[Unit]) -> list[Unit]:
        """Of the assignments to one variable, those whose value this statement can see."""
        scope = scope_of(user)
        if len(definers) < 2 or any(scope_of(it) is not scope for it in definers):
            return definers
        before = [it for it in definers if it.end <= user.start and it.parent is scope]
        if not before or before[-1].part not in VARIABLES:
            return definers
        top = user
        while top.parent and top.parent is not scope:
            top = top.parent
        end = user.start if top is user else top.end  # A loop comes back.
        return [it for it in definers if before[-1].start <= it.start < end]

    def price(self, units: Iterable[Unit]) -> float:
        """How much nearer than a single line these must be, to be worth their lines."""
        return tuning.SIZE * math.log2(min(sum(map(self.size, units)), tuning.LARGEST))

    def _size(self, unit: Unit) -> int:
        """About how many lines of code come with a definition. Methods and entries come singly."""
        if unit.part is Part.IMPORT:
            origins = (it for name in unit.names for it in self.origins(unit, name))
            return max(map(self.size, origins), default=1)
        inner = (it for it in unit.children if it.part is not Part.COMMENT and is_statement(it))
        fields = (it for it in inner if unit.part is not Part.TYPE or not wording.is_function(it))
        entries = sum(map(self.size, filter(is_entry, unit.children)))
        return max(1, wording.count_lines(header(unit)) - entries + sum(map(self.size, fields)))

    def seems_misnamed(self, unit: Unit) -> bool:
        """Whether an assignment that nothing reads may have been meant for another variable."""
        scope, name = scope_of(unit), unit.names[0]
        if scope.parent and (
            (unit.outline.path, name) in self.definers
            or re.search(rf"(?:\.|->){name}\b", unit.outline.masked)
            or any((holder, name) in self.definers for holder in _holders(scope))
        ):
            return True
        digitless = re.sub(r"\d", "", name)
        read = (
            word
            for it in scope.descendants()
            for place, word in it.uses
            if place not in WEAK_SCOPES and re.sub(r"\d", "", word) != digitless
        )
        return len(name) > 3 and is_like(name, set(read))

    def hidden_uses(self, unit: Unit) -> Iterator[Key]:
        """Variables that a string names, as in "no $name here", and names that a macro pastes."""
        if unit.outline.language.family == "c" and not unit.arms and "##" in unit.text:
            starts = tuple(re.findall(r"(\w{3,})\s*##", unit.text))
            yield from [
                key for key in self.definers if key[0] == MEMBER and key[1].startswith(starts)
            ]
        if unit.part is Part.ITEM and not scope_of(unit).parent:  # As in a list of exports.
            yield from ((unit.outline.path, name) for scope, name in unit.uses if scope == QUOTED)
        if "$" in unit.text and unit.outline.language is not BASH:
            for word in re.findall(r"\$\{?(\w+)", header(unit)):
                yield from (key for it in self.named(unit, word) for key in it.keys)


def is_like(word: str, others: Iterable[str]) -> bool:
    """Whether it could be a misspelling of one of them."""
    word = word.lower()
    # A misspelling seldom changes both ends of a word, and comparing is slow.
    near = (it for it in map(str.lower, others) if it[:1] == word[:1] or it[-2:] == word[-2:])
    return bool(difflib.get_close_matches(word, near, 1, 0.82))


def _holders(unit: Unit) -> Iterator[Unit]:
    while unit.parent:
        unit = unit.parent
        yield unit
