"""What a statement can change, through its own text and through the functions that it calls."""

import re
from collections.abc import Iterator

from carve.languages.language import Part
from carve.search.reading.names import WORD
from carve.search.reading.outline import Unit
from carve.search.slice import wording
from carve.search.slice.program import SELF, VARIABLES, Program, scope_of
from carve.search.slice.wording import Call, header, is_statement

# Modules that need no import.
_BUILT_IN = re.compile(
    r"process|globalThis|window|document|System|Files?|File\w*|std|os|io|Dir|ENV"
)
_SHARES = re.compile(r"\s*(?:global|nonlocal|static|export)\b")
_DEEPEST_CALL = 25


class Effects:
    """Owns what it has found out about each function."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._changes_shared: dict[tuple[Unit, bool], bool] = {}

    def changes_shared_state(self, unit: Unit, text: str, deeply: bool = True) -> bool:
        """Whether the statement's calls can change more than their receivers and arguments."""
        depth = 0 if deeply else _DEEPEST_CALL - 1
        return any(self._call_acts(unit, call, depth) for call in wording.calls(unit, text))

    def _call_acts(self, unit: Unit, call: Call, depth: int) -> bool:
        if wording.PURE.fullmatch(call.name) or wording.CHECK_CALL.fullmatch(call.name):
            return False
        if not (callees := self.callees(unit, call)):
            return bool(wording.ACTS.fullmatch(call.name))
        return depth < _DEEPEST_CALL and any(self._function_acts(it, depth + 1) for it in callees)

    def callees(self, unit: Unit, call: Call) -> list[Unit]:
        """The functions of the tree that a call may have run."""
        found = []
        for it in self._program.callables.get(call.name, ()):
            found += [it, *wording.constructors_of(it)] if it.part is Part.TYPE else [it]
        return [
            it for it in found if it.part is Part.TYPE or self._program.was_called(it) is not False
        ]

    def _function_acts(self, function: Unit, depth: int) -> bool:
        key = (function, depth == _DEEPEST_CALL)
        if function.part is Part.TYPE or key in self._changes_shared:
            return self._changes_shared.get(key, False)
        self._changes_shared[key] = False  # For a call that comes back here.
        statements = [it for it in function.descendants() if is_statement(it)] or [function]
        acts = self._changes_shared[key] = any(
            self._writes_shared(it, text)
            or any(self._call_acts(it, call, depth) for call in wording.calls(it, text))
            for it, text in (
                (it, header(it)) for it in statements if self._program.ran(it) is not False
            )
        )
        return acts

    def _writes_shared(self, unit: Unit, text: str) -> bool:
        if _SHARES.match(text) or unit.part is Part.FUNCTION:
            # Nothing is known of a function that is all on one line.
            return not unit.arms
        changed = [
            call.receiver
            for call in wording.calls(unit, text)
            if call.receiver and not re.match(r"get|is|has|match|search|sub|find", call.name)
            if not (wording.PURE.fullmatch(call.name) or wording.OUTPUT.fullmatch(call.name))
        ]
        if wording.mutates(text):
            name = wording.subject(text)
            if (
                any(it.part is Part.IMPORT for it in self._program.named(unit, name))
                or name == "cls"
            ):
                return True
            changed.append(name)
        return any(
            not scope_of(it).parent and (it.part in VARIABLES or it.part is Part.TYPE)
            for name in changed
            for it in self._program.named(unit, name)
        )

    def is_foreign(self, unit: Unit, call: Call) -> bool:
        """Whether it calls a function outside the tree, of which nothing is known."""
        lists = (wording.PURE, wording.OUTPUT, wording.CHECK_CALL)
        if call.name in self._program.callables or any(it.fullmatch(call.name) for it in lists):
            return False
        if call.receiver is None or _BUILT_IN.fullmatch(call.receiver):
            return True
        return bool(call.receiver) and not any(
            it.part in VARIABLES for it in self._program.named(unit, call.receiver)
        )

    def touched(self, unit: Unit, text: str) -> set[Unit] | None:
        """The statements that made the objects which this one could change.

        None says that it could change what its function was given.
        """
        found: set[Unit] = set()
        pending = [(unit, text)]
        for user, words in ((it, self._nouns(it, text)) for it, text in pending):
            if not words.isdisjoint(self._given(user)):
                return None
            # What it was taken from may be the same object, or hold it.
            for source in set(self._sources(user, words)) - found - {unit}:
                found.add(source)
                if source.part is not Part.TYPE and scope_of(source) is scope_of(unit):
                    pending.append((source, header(source)))
        return found

    def _nouns(self, unit: Unit, text: str) -> set[str]:
        text = re.sub(
            r"\b(?:self|this|t)(?:\.|->)(?=assert|Error|Fatal|Log|[a-z]*[eE]qual)", "", text
        )
        return set(WORD.findall(wording.code_of(text)))

    def _given(self, unit: Unit) -> Iterator[str]:
        """The words that may be parameters of the functions around it."""
        yield from SELF
        scope = scope_of(unit)
        while scope.parent:
            text = wording.code_of(header(scope))
            parameters = text.partition("(")[2] if scope.part is Part.FUNCTION else text
            yield from (word for word in WORD.findall(parameters) if not _is_keyword(word))
            scope = scope_of(scope)

    def _sources(self, unit: Unit, words: set[str]) -> Iterator[Unit]:
        for word in words:
            for it in self._program.reaching(unit, self._program.named(unit, word)):
                is_local = bool(scope_of(it).parent)
                if is_local or (it.part in VARIABLES and not wording.is_function(it)):
                    yield it
        holder = unit.parent
        while holder and holder.part in wording.COMPOUND:  # It may bind a name, as a loop does.
            if not words.isdisjoint(WORD.findall(header(holder))):
                yield holder
            holder = holder.parent


def _is_keyword(word: str) -> bool:
    return word in ("void", "int", "char", "const", "function", "async", "test", "it", "do", "end")
