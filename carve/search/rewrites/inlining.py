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
from carve.search.rewrites.source import Category, Change, Node, Syntax, sources

_BINDS = re.compile(r"\s*(?::[^=]*)?:?=\s*|\s+")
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
    definition: Node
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
    return [it for it in found if it and not any(map(_overlap(it.definition), it.changes))]


def _overlap(node: Node) -> Callable[[Change], bool]:
    return lambda change: change[0] < node.end and node.start < change[1]


class _Inliner:
    def __init__(self, syntax: Syntax) -> None:
        self.syntax, self.language = syntax, syntax.language

    def value(self, statement: Node) -> Inlining | None:
        """A constant, a variable, an attribute or another name for a type."""
        syntax = self.syntax
        if not (binding := self._binding(statement)):
            return None
        target, value = binding
        name, holder = target.named[-1] if target.named else target, self._holder(statement)
        is_member = target is not name or syntax.part(holder) is Part.TYPE
        uses, end = [], len(syntax.text)
        for leaf in syntax.names(syntax[name], None if is_member else holder):
            use = self._member_access(leaf)
            if leaf is name or bool(use) != is_member or self._is_keyword(leaf):
                continue
            use, around = use or leaf, self._statement(leaf)
            is_later = is_member or use.start > statement.start
            if (again := self._binding(around)) and again[0].holds(use):
                end = min(end, around.end) if is_later else end
            elif use.end <= end and (is_later or self._holder(around) is not holder):
                uses.append(use)
        is_short = len(uses) == 1 or (
            uses and not value.named[1:] and "\n" not in self._text(value)
        )
        if not is_short or len(uses) > tuning.MAX_INLINED_USES:
            return None
        changes = [(use.start, use.end, self._placed(value, syntax[value], use)) for use in uses]
        return Inlining(kinds.INLINED_VALUE, syntax[name], statement, changes)

    def function(self, statement: Node) -> Inlining | None:
        """One that is called once, or that only returns a value."""
        syntax, function = self.syntax, self._unwrapped(statement)
        name, body = _innermost_declarator(function), function.field("body")
        if syntax.part(function) is not Part.FUNCTION or not (name and body and body.named):
            return None
        calls = [self._call_of(leaf) for leaf in syntax.names(syntax[name]) if leaf is not name]
        is_short = len(calls) == 1 or (len(body.named) == 1 and calls)
        if not is_short or len(calls) > tuning.MAX_INLINED_USES:
            return None
        changes = []
        for call in calls:
            if not call or not (change := self._expanded(function, body, call)):
                return None
            changes.append(change)
        return Inlining(kinds.INLINED_FUNCTION, syntax[name], statement, changes)

    def base(self, statement: Node) -> Inlining | None:
        """A class that one other class inherits from, and nothing else names."""
        syntax, base = self.syntax, self._unwrapped(statement)
        name, body = base.field("name"), base.field("body")
        if syntax.part(base) is not Part.TYPE or not (name and body):
            return None
        uses = [leaf for leaf in syntax.names(syntax[name]) if leaf is not name]
        heir = self._holder(uses[0]) if len(uses) == 1 else syntax.root
        own, heritage = heir.field("body"), _heritage(heir)
        if syntax.part(heir) is not Part.TYPE or not (own and heritage and heritage.holds(uses[0])):
            return None
        header = (heritage.start, heritage.end, b"")
        if inherited := _heritage(base):
            header = (heritage.start, heritage.end, syntax[inherited])
        elif syntax.text[heritage.start - 1] == " ":
            header = (heritage.start - 1, heritage.end, b"")
        defined = set(map(self._member_name, own.named))
        moved = [it for it in body.named if self._member_name(it) not in defined | {None}]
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

    def _expanded(self, function: Node, body: Node, call: Node) -> Change | None:
        """The body's statements go before the one that calls it, and its result takes the call."""
        syntax, statement = self.syntax, self._statement(call)
        if (arguments := self._arguments(function, call)) is None:
            return None
        indent, lines, changes = syntax.indent(statement.start), [], list[Change]()
        for name, value in arguments.items():
            uses = [
                leaf
                for leaf in syntax.names(name, body)
                if not self._member_access(leaf) and not self._is_keyword(leaf)
            ]
            is_assigned = any(
                (it := self._binding(self._statement(u))) and it[0] is u for u in uses
            )
            if self.language.assigning_declares and (
                is_assigned or (uses[1:] and "(" in self._text(value))
            ):
                lines += [name + b" = " + syntax[value]] * (name != syntax[value])
            else:
                changes += [(u.start, u.end, self._placed(value, syntax[value], u)) for u in uses]

        def text_of(node: Node) -> bytes:
            return syntax.changed(changes, node)

        *steps, last = body.named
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

    def _arguments(self, function: Node, call: Node) -> dict[bytes, Node] | None:
        """The value of each parameter. None if the call does not seem to fit."""
        syntax, declarator = self.syntax, function.field("declarator") or function
        listed, given = declarator.field("parameters"), call.field("arguments")
        if not listed or not given or given.kind not in self.language.kinds[Shape.ARGUMENTS]:
            return None
        named = {syntax[it.named[0]]: it.named[-1] for it in given.named if self._is_named(it)}
        values = [it for it in given.named if not self._is_named(it)]
        parameters = [it for it in listed.named if syntax[it] != b"void"]
        callee = call.named[0]
        if parameters and syntax[parameters[0]] in _RECEIVERS and callee.named:
            values.insert(0, callee.named[0])
        bound = {}
        for at, parameter in enumerate(parameters):
            name = _innermost_declarator(parameter) or (parameter.named or [parameter])[0]
            default = parameter.field("value", "right")
            value = values[at] if at < len(values) else named.get(syntax[name], default)
            if not value or "splat" in value.kind + parameter.kind:
                return None
            bound[syntax[name]] = value
        return bound

    def _binding(self, statement: Node) -> tuple[Node, Node] | None:
        """What a statement names, and its value, if that is all that it does."""
        node = statement
        if node.kind in ("type_definition", "alias_declaration", "type_item"):
            name, value = node.field("declarator", "name"), node.field("type")
            return (name, value) if name and value and name.is_name else None
        while not (value := node.field("right", "value")):
            inner = [it for it in node.named if it.children and it is not node.field("type")]
            if (
                len(inner) != 1
                or self.syntax.is_list(inner[0])
                or self.syntax.part(node) in _BLOCKS
            ):
                return None
            node = inner[0]
        outer = node.field("left", "name", "declarator", "pattern", "property")
        if not outer or not _BINDS.fullmatch(self.syntax.text, outer.end, value.start):
            return None
        target = _innermost_declarator(node) if node.field("declarator") else outer
        if outer.kind == value.kind == "expression_list" and len(outer.named) == 1:
            target, value = outer.named[0], value.named[0]
        is_plain = target and (
            target.is_name or (target.named and self._member_access(target.named[-1]))
        )
        return (
            (target, value)
            if target and is_plain and self.syntax.part(node) not in _BLOCKS
            else None
        )

    def _placed(self, value: Node, text: bytes, place: Node) -> bytes:
        """The text of a value where it is used, in brackets if it binds less tightly there."""
        assert place.parent
        text = self._indented(text, value, self.syntax.indent(place.start)).strip()
        is_bare = _ATOM.fullmatch(value.kind) or not _OPERATION.fullmatch(place.parent.kind)
        return text if is_bare or place.parent.kind.startswith(_ENCLOSING) else b"(" + text + b")"

    def _indented(self, text: bytes, node: Node, indent: bytes) -> bytes:
        return text.replace(b"\n" + self.syntax.indent(node.start), b"\n" + indent)

    @functools.cached_property
    def _newline(self) -> bytes:
        return b"\r\n" if b"\r\n" in self.syntax.data else b"\n"

    def _text(self, node: Node) -> str:
        return self.syntax.text[node.start : node.end]

    def _unwrapped(self, statement: Node) -> Node:
        return statement.field(self.language.wrappers.get(statement.kind, "")) or statement

    def _statement(self, node: Node) -> Node:
        while node.parent and not self.syntax.is_list(node.parent):
            node = node.parent
        return node

    def _holder(self, node: Node) -> Node:
        """The function, the class or the file that it is in."""
        values = self.language.kinds[Shape.FUNCTION_VALUE]
        scopes = (
            it
            for it in node.ancestors()
            if self.syntax.part(it) in (Part.FUNCTION, Part.TYPE) or it.kind in values
        )
        return next(scopes, self.syntax.root)

    def _member_name(self, member: Node) -> bytes | None:
        binding = self._binding(member)
        name = binding[0] if binding else _innermost_declarator(self._unwrapped(member))
        return self.syntax[name] if name else None

    def _member_access(self, leaf: Node) -> Node | None:
        """All of `a.b`, for its `b`."""
        is_member = self.syntax.text[: leaf.start].endswith((".", "->"))
        is_spread = self.syntax.text[: leaf.start].endswith("...")
        return leaf.parent if is_member and not is_spread else None

    def _is_named(self, argument: Node) -> bool:
        return argument.kind in self.language.kinds[Shape.NAMED_MEMBER]

    def _is_keyword(self, leaf: Node) -> bool:
        """Whether it is the name of an argument, or a key."""
        parent = leaf.parent
        is_first = parent is not None and parent.named[0] is leaf
        return bool(
            parent and is_first and (self._is_named(parent) or leaf.kind.startswith("prop"))
        )

    def _call_of(self, leaf: Node) -> Node | None:
        callee = self._member_access(leaf) or leaf
        call = callee.parent
        return call if call and call.field("arguments") and call.named[0] is callee else None


_BLOCKS = (Part.FUNCTION, Part.BRANCH, Part.LOOP, Part.RETURN)
_ENCLOSING = ("parenthesized", "assignment")


def _innermost_declarator(node: Node) -> Node | None:
    """The name that a node declares."""
    name = node.field("name", "declarator", "pattern", "left")
    while name and (inner := name.field("declarator")):
        name = inner
    return name if name and name.is_name else None


def _heritage(definition: Node) -> Node | None:
    """The part of a class's header that names its bases."""
    name, body = definition.field("name"), definition.field("body")
    between = (it for it in definition.named if name and body and name.end <= it.start < body.start)
    return next((it for it in between if "parameter" not in it.kind), None)
