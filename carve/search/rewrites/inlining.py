"""A variable, a type, a function or a base class gives way to its text, and its definition goes.

Names are matched by their spelling within a function or a file. A wrong match costs a run.
"""

import functools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from carve.languages.language import TEXT, Part, Shape
from carve.search import kinds, tuning
from carve.search.assessment import Assessment
from carve.search.edit import Edit
from carve.search.kinds import EditKind
from carve.search.rewrites.bindings import Bindings, declared_name, heritage_of, parameters_of
from carve.search.rewrites.source import Category, Change, Syntax, SyntaxNode, sources

_CONSTRUCTORS = (b"__init__", b"constructor")
_ENCLOSING = ("parenthesized", "assignment")
_RECEIVERS = (b"self", b"cls", b"&self")
# These need no brackets wherever they stand.
_ATOM = re.compile(
    r"""\w*(?:identifier|string|literal|name|call|comprehension)|attribute|subscript|number|integer
    |float|true|false|none|null|list|dictionary|set|tuple|array|\w*type\w*|preproc_arg
    |(?:call|member|field|subscript|parenthesized)_expression""",
    re.VERBOSE,
)
_OPERATION = re.compile(r"\w*(?:operator|_expression)|attribute|subscript|call|binary|unary")
# A copy of a string could carry a secret to where the report would not know it.
_LONG_STRING = re.compile(rb"""["'][^\s"']{8,}["']""")


class Inlining(NamedTuple):
    kind: EditKind
    name: bytes
    definition: SyntaxNode
    changes: list[Change]


def inlining_edits(assessed: Assessment) -> Iterator[Edit]:
    settings = assessed.survey.settings
    for source in sources(assessed.survey):
        syntax = source.syntax
        if syntax.language is TEXT or syntax.language.is_data:
            continue
        for kind, name, definition, changes in inlinings(syntax):
            unit = source.unit(definition)
            gone = (unit.start, unit.end, b"") if unit else syntax.deletions(definition)[0]
            after = syntax.changed([gone, *changes])
            if settings.cuts_characters:
                has_secret = any(_LONG_STRING.search(text) for *_, text in changes)
                is_better = len(after) < len(syntax.data) and not has_secret
            else:
                new_lines = set(after.splitlines()).difference(syntax.data.splitlines())
                is_better = all(len(line) <= tuning.LINE_WIDTH for line in new_lines)
            if is_better and (edit := source.edit(kind, [gone, *changes])):
                edit.bodies = (unit.body,) if unit and unit.body else ()
                edit.names = (name.decode("latin-1"),)
                # It also lays the text open to other cuts, and so comes before them.
                edit.gain += len(definition) / tuning.BYTES_PER_LINE + 1
                yield edit


@functools.lru_cache(maxsize=tuning.PARSED_FILES)
def inlinings(syntax: Syntax) -> list[Inlining]:
    inliner, found, pending = _Inliner(syntax), list[Inlining | None](), [syntax.root]
    for node in pending:
        if syntax.category(node) is not Category.EXPRESSION:
            pending += node.named
        if node.parent and syntax.is_list(node.parent):
            found += (inliner.value(node), inliner.function(node), inliner.base(node))
            found += inliner.parameters(node)
    return [it for it in found if it and not any(map(_overlap(it.definition), it.changes))]


def _overlap(node: SyntaxNode) -> Callable[[Change], bool]:
    return lambda change: change[0] < node.end and node.start < change[1]


class _Value(NamedTuple):
    node: SyntaxNode
    text: bytes


class _Inliner(Bindings):
    def value(self, statement: SyntaxNode) -> Inlining | None:
        """A constant, a variable, an attribute or another name for a type."""
        syntax = self.syntax
        if not (binding := self.binding(statement)):
            return None
        target, value = binding
        name, holder = target.named[-1] if target.named else target, self.holder(statement)
        is_member = target is not name or syntax.part(holder) is Part.TYPE
        uses, end = [], len(syntax.text)
        for leaf in syntax.names(syntax[name], None if is_member else holder):
            use = self.member_access(leaf)
            if leaf is name or bool(use) != is_member or self.is_keyword(leaf):
                continue
            use, around = use or leaf, self.statement(leaf)
            is_later = is_member or use.start > statement.start
            if (again := self.binding(around)) and again[0].holds(use):
                end = min(end, around.end) if is_later else end
            elif use.end <= end and (is_later or self.holder(around) is not holder):
                uses.append(use)
        is_short = len(uses) == 1 or (uses and not value.named[1:] and b"\n" not in syntax[value])
        if not is_short or len(uses) > tuning.MAX_INLINED_USES:
            return None
        if self._is_function(value) and any(map(self.call_of, uses)):
            return None  # Its body takes the call's place instead, which reads better.
        changes = [(use.start, use.end, self._placed(value, syntax[value], use)) for use in uses]
        return Inlining(kinds.INLINED_VALUE, syntax[name], statement, changes)

    def function(self, statement: SyntaxNode) -> Inlining | None:
        """One that is called once, or that only returns a value."""
        syntax, function = self.syntax, self.unwrapped(statement)
        name = declared_name(function)
        if (binding := self.binding(statement)) and self._is_function(binding[1]):
            name, function = binding
        body = function.field("body")
        if not (self._is_function(function) and name and body and self._steps(body)):
            return None
        uses = [leaf for leaf in syntax.names(syntax[name]) if leaf is not name]
        calls = [self.call_of(leaf) for leaf in uses if not self.is_prototype(leaf)]
        is_short = len(calls) == 1 or (len(self._steps(body)) == 1 and calls)
        if not is_short or len(calls) > tuning.MAX_INLINED_USES:
            return None
        changes = [syntax.deletions(self.statement(it))[0] for it in uses if self.is_prototype(it)]
        for call in calls:
            if not call or not (change := self._expanded(function, body, call)):
                return None
            changes.append(change)
        return Inlining(kinds.INLINED_FUNCTION, syntax[name], statement, changes)

    def parameters(self, statement: SyntaxNode) -> Iterator[Inlining]:
        """One that is never read has nothing to give way to, and goes with its arguments."""
        syntax, function = self.syntax, self.unwrapped(statement)
        name, body = declared_name(function), function.field("body")
        if name and syntax[name] in _CONSTRUCTORS:
            name = self.holder(function).field("name")
        if syntax.part(function) is not Part.FUNCTION or not (name and body):
            return
        uses = [leaf for leaf in syntax.names(syntax[name]) if leaf is not name]
        callers = [it.parent if self.is_prototype(it) else self.call_of(it) for it in uses]
        lists = [found for it in callers if it and (found := it.field("arguments", "parameters"))]
        parameters = [it for it in self._parameters(function) if it[0] not in _RECEIVERS]
        for at, (word, parameter) in enumerate(parameters):
            given = [
                argument
                for listed in lists
                for place, argument in enumerate(listed.named)
                if (syntax[argument.named[0]] == word if self.is_named(argument) else place == at)
            ]
            if given and not self.variables(word, body):
                changes = [syntax.deletions(argument)[0] for argument in given]
                yield Inlining(kinds.UNREAD_PARAMETER, word, parameter, changes)

    def base(self, statement: SyntaxNode) -> Inlining | None:
        """A class that one other class inherits from, and nothing else names."""
        syntax, base = self.syntax, self.unwrapped(statement)
        name, body = base.field("name"), base.field("body")
        if syntax.part(base) is not Part.TYPE or not (name and body):
            return None
        uses = [leaf for leaf in syntax.names(syntax[name]) if leaf is not name]
        heir = self.holder(uses[0]) if len(uses) == 1 else syntax.root
        own, heritage = heir.field("body"), heritage_of(heir)
        if syntax.part(heir) is not Part.TYPE or not (own and heritage and heritage.holds(uses[0])):
            return None
        header = (heritage.start, heritage.end, b"")
        if inherited := heritage_of(base):
            header = (heritage.start, heritage.end, syntax[inherited])
        elif syntax.text[heritage.start - 1] == " ":
            header = (heritage.start - 1, heritage.end, b"")
        defined = set(map(self.member_name, own.named))
        moved = [it for it in body.named if self.member_name(it) not in defined | {None}]
        changes = [header]
        if moved and own.named:
            first, indent = own.named[0], syntax.indent(own.named[0].start)
            texts = [self._indented(syntax[it], it, indent) for it in moved]
            # Only the first byte is replaced, so that the rest still leads to its own lines.
            end = first.end if syntax[first] == self.language.filler else first.start + 1
            texts += [syntax[first][:1]] * (end < first.end)
            changes.append((first.start, end, (self._newline + indent).join(texts)))
        elif moved:
            changes.append((own.start, own.end, syntax[body]))
        return Inlining(kinds.INLINED_BASE, syntax[name], statement, changes)

    def _is_function(self, node: SyntaxNode) -> bool:
        is_value = node.kind in self.language.kinds[Shape.FUNCTION_VALUE]
        return is_value or self.syntax.part(node) is Part.FUNCTION

    def _steps(self, body: SyntaxNode) -> list[SyntaxNode]:
        return [body] if self.syntax.category(body) is Category.EXPRESSION else body.named

    def _expanded(self, function: SyntaxNode, body: SyntaxNode, call: SyntaxNode) -> Change | None:
        """The body's statements go before the one that calls it, and its result takes the call."""
        syntax, statement = self.syntax, self.statement(call)
        if (arguments := self._arguments(function, call)) is None:
            return None
        indent, lines, changes = syntax.indent(statement.start), [], list[Change]()
        for name, (value, text) in arguments.items():
            uses = self.variables(name, body)
            is_assigned = any((it := self.binding(self.statement(u))) and it[0] is u for u in uses)
            if self.language.assigning_declares and (is_assigned or (uses[1:] and b"(" in text)):
                # Outside its class, `self` would mislead.
                variable = b"instance" if name in _RECEIVERS else name
                lines += [variable + b" = " + self._indented(text, value, indent)] * (
                    variable != text
                )
                changes += [(use.start, use.end, variable) for use in uses]
            else:
                changes += [(use.start, use.end, self._placed(value, text, use)) for use in uses]

        def text_of(node: SyntaxNode) -> bytes:
            return syntax.changed(changes, node)

        *steps, last = self._steps(body)
        is_alone = syntax[statement].rstrip(b";") == syntax[call]
        result = last.named[0] if last.kind.startswith("return") and last.named else None
        if self.syntax.category(last) is Category.EXPRESSION:  # The value of the whole block.
            result = last
        steps += [last] * (not result and syntax[last] != self.language.filler)
        lines += [self._indented(text_of(it), it, indent) for it in steps]
        before = syntax.data[statement.start : call.start]
        if result:
            lines.append(before + self._placed(result, text_of(result), call))
        elif not is_alone:
            return None
        if len(lines) == 1 and result:
            return call.start, call.end, lines[0][len(before) :]
        end = call.end if result else statement.end
        return statement.start, end, (self._newline + indent).join(lines) or self.language.filler

    def _arguments(self, function: SyntaxNode, call: SyntaxNode) -> dict[bytes, _Value] | None:
        """The value of each parameter. None if the call does not seem to fit."""
        syntax, given = self.syntax, call.field("arguments")
        if not given or given.kind not in self.language.kinds[Shape.ARGUMENTS]:
            return None
        named = {syntax[it.named[0]]: it for it in given.named if self.is_named(it)}
        values = [it for it in given.named if not self.is_named(it)]
        parameters, callee, bound = self._parameters(function), call.named[0], {}
        if parameters and parameters[0][0] in _RECEIVERS and callee.named:
            values.insert(0, callee.named[0])
        for at, (name, parameter) in enumerate(parameters):
            value = parameter.field("value", "right")
            if syntax[parameter].startswith(b"**"):
                bound[name] = _Value(
                    call, b"dict(%s)" % b", ".join(syntax[it] for it in named.values())
                )
                continue
            if at < len(values) or name in named:
                value = values[at] if at < len(values) else named.pop(name).named[-1]
            if not value or "splat" in value.kind + parameter.kind:
                return None
            bound[name] = _Value(value, syntax[value])
        return bound

    def _parameters(self, function: SyntaxNode) -> list[tuple[bytes, SyntaxNode]]:
        listed, found = parameters_of(function), []
        for parameter in listed.named if listed else ():
            name = declared_name(parameter) or (parameter.named or [parameter])[0]
            found.append((self.syntax[name].lstrip(b"*"), parameter))
        return [it for it in found if it[0] != b"void"]

    def _placed(self, value: SyntaxNode, text: bytes, place: SyntaxNode) -> bytes:
        """The text of a value where it is used, in brackets if it binds less tightly there."""
        assert place.parent
        text = self._indented(text, value, self.syntax.indent(place.start)).strip()
        is_bare = _ATOM.fullmatch(value.kind) or not _OPERATION.fullmatch(place.parent.kind)
        return text if is_bare or place.parent.kind.startswith(_ENCLOSING) else b"(" + text + b")"

    def _indented(self, text: bytes, node: SyntaxNode, indent: bytes) -> bytes:
        return text.replace(b"\n" + self.syntax.indent(node.start), b"\n" + indent)

    @functools.cached_property
    def _newline(self) -> bytes:
        return b"\r\n" if b"\r\n" in self.syntax.data else b"\n"
