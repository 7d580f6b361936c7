"""What a node defines, and what a name is used for, as far as the syntax tree alone tells."""

import re

from carve.languages.language import Part, Shape
from carve.search.rewrites.source import Syntax, SyntaxNode

_BINDS = re.compile(r"\s*(?::[^=]*)?:?=\s*|\s+")
_ALIASES = ("type_definition", "alias_declaration", "type_item")
_BLOCKS = (Part.FUNCTION, Part.BRANCH, Part.LOOP, Part.RETURN)


def declared_name(node: SyntaxNode) -> SyntaxNode | None:
    name = node.field("name", "declarator", "pattern", "left")
    while name and (inner := name.field("declarator")):
        name = inner
    return name if name and name.is_name else None


def parameters_of(function: SyntaxNode) -> SyntaxNode | None:
    """In C they are part of the declarator, after any stars."""
    node: SyntaxNode | None = function
    while node and not node.field("parameters"):
        node = node.field("declarator")
    return node.field("parameters") if node else None


def heritage_of(definition: SyntaxNode) -> SyntaxNode | None:
    """The part of a class's header that names its bases."""
    name, body = definition.field("name"), definition.field("body")
    between = (it for it in definition.named if name and body and name.end <= it.start < body.start)
    return next((it for it in between if "parameter" not in it.kind), None)


class Bindings:
    def __init__(self, syntax: Syntax) -> None:
        self.syntax, self.language = syntax, syntax.language

    def binding(self, statement: SyntaxNode) -> tuple[SyntaxNode, SyntaxNode] | None:
        """What a statement names, and its value, if that is all that it does."""
        node, syntax = statement, self.syntax
        if node.kind in _ALIASES:
            name, value = node.field("declarator", "name"), node.field("type")
            return (name, value) if name and value and name.is_name else None
        while syntax.part(node) not in _BLOCKS and not syntax.is_list(node):
            if value := node.field("right", "value"):
                return self._assigned(node, value)
            inner = [it for it in node.named if it.children and it is not node.field("type")]
            if len(inner) != 1:
                break
            node = inner[0]
        return None

    def _assigned(
        self, node: SyntaxNode, value: SyntaxNode
    ) -> tuple[SyntaxNode, SyntaxNode] | None:
        left = node.field("left", "name", "declarator", "pattern", "property")
        if not left or not _BINDS.fullmatch(self.syntax.text, left.end, value.start):
            return None
        if left.kind == value.kind == "expression_list" and len(left.named) == 1:
            return left.named[0], value.named[0]
        if left.named and self.member_access(left.named[-1]):
            return left, value
        name = left if left.is_name else declared_name(node)
        return (name, value) if name else None

    def unwrapped(self, statement: SyntaxNode) -> SyntaxNode:
        return statement.field(self.language.wrappers.get(statement.kind, "")) or statement

    def statement(self, node: SyntaxNode) -> SyntaxNode:
        while node.parent and not self.syntax.is_list(node.parent):
            node = node.parent
        return node

    def holder(self, node: SyntaxNode) -> SyntaxNode:
        """The function, the class or the file that it is in."""
        values, parts = self.language.kinds[Shape.FUNCTION_VALUE], (Part.FUNCTION, Part.TYPE)
        found = (
            it for it in node.ancestors() if it.kind in values or self.syntax.part(it) in parts
        )
        return next(found, self.syntax.root)

    def member_name(self, member: SyntaxNode) -> bytes | None:
        binding = self.binding(member)
        name = binding[0] if binding else declared_name(self.unwrapped(member))
        return self.syntax[name] if name else None

    def member_access(self, leaf: SyntaxNode) -> SyntaxNode | None:
        """All of `a.b`, for its `b`."""
        before = self.syntax.text[max(0, leaf.start - 3) : leaf.start]
        return leaf.parent if before.endswith((".", "->")) and before != "..." else None

    def is_named(self, argument: SyntaxNode) -> bool:
        return argument.kind in self.language.kinds[Shape.NAMED_MEMBER]

    def is_keyword(self, leaf: SyntaxNode) -> bool:
        """Whether it is the name of an argument, or a key."""
        assert leaf.parent
        is_first = leaf.parent.named[0] is leaf
        return is_first and (self.is_named(leaf.parent) or leaf.kind.startswith("property"))

    def variables(self, name: bytes, within: SyntaxNode) -> list[SyntaxNode]:
        leaves = self.syntax.names(name, within)
        return [it for it in leaves if not self.member_access(it) and not self.is_keyword(it)]

    def call_of(self, leaf: SyntaxNode) -> SyntaxNode | None:
        callee = self.member_access(leaf) or leaf
        call = callee.parent
        return call if call and call.field("arguments") and call.named[0] is callee else None

    def is_prototype(self, leaf: SyntaxNode) -> bool:
        return bool(leaf.parent and leaf.parent.kind == "function_declarator")
