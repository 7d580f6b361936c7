"""Outlining a file along its syntax."""

import re
from collections.abc import Callable, Sequence

from ast_grep_py import SgNode

from carve.languages.language import Part, Shape
from carve.search import tuning
from carve.search.reading.outline import Body, Member, Outline, Unit, run_length
from carve.search.reading.syntax import extent, find_all, parse

_NAMED_MEMBER = re.compile(r"[(,]\s*\w+(?::[^=]+)?=[^=]")
_RETURNS_VALUE = re.compile(r"\s*return\s*[^\s;]")
_HEADER_FIELDS = ("condition", "name", "value")

# Whether anything between two original offsets ran, if that is known.
Ran = Callable[[int, int], bool | None]


def read_syntax(outline: Outline, ran: Ran | None) -> None:
    root = parse(outline.view.text, outline.language)
    outline.mask(sorted(map(extent, find_all(root, outline.language, Shape.COMMENT))))
    _Outliner(outline, ran).add_members(
        root.named_children(), outline.root, Body(is_code=True), None, 0
    )


class _Outliner:
    def __init__(self, outline: Outline, ran: Ran | None) -> None:
        self.ran = ran
        self.outline, self.masked, self.view = outline, outline.masked, outline.view
        self.language = language = outline.language
        self.kinds, self.parts = language.kinds, language.parts

    def add_members(
        self, nodes: Sequence[SgNode], parent: Unit, body: Body, part: Part | None, depth: int
    ) -> None:
        """`part` is that of a list's items. A statement's follows from its kind."""
        nodes, starts = self._members(nodes)
        step = run_length(len(nodes))
        if self.ran and nodes and parent.is_scope and body.is_code:
            whole = self.view.cut(starts[0], extent(nodes[-1])[1])
            step = len(nodes) + 1 if self.ran(*whole[:2]) is False else step
        for at in range(0, len(nodes), step):
            node, last = nodes[at], nodes[min(at + step, len(nodes)) - 1]
            start, end = starts[at], self._trimmed_end(last)
            if end <= start:
                continue
            lines = self.outline.whole_lines(start, end)
            comma = None
            if part and self.masked[end : end + 80].lstrip().startswith(","):
                after = self.masked.index(",", end) + 1
                if not lines and at + step < len(nodes):
                    after = starts[at + step]
                comma = (end, after)
            cut = self.view.cut
            room = cut(*lines) if lines and body.filler else None
            body.members.append(Member(cut(start, end, body.filler), comma and cut(*comma), room))
            if not lines and node.kind() in self.kinds[Shape.NAMED_MEMBER]:
                lines = (start, comma[1] if comma else end)
            if step > 1 and lines:
                self.outline.add(part or Part.BLOCK, parent, *lines, start, body, is_run=True)
            elif lines:
                self._add_unit(node, parent, lines, start, body, part, depth)
            elif step == 1:
                self._visit(node, parent, depth)

    def _members(self, nodes: Sequence[SgNode]) -> tuple[list[SgNode], list[int]]:
        """The members of a list, and where each starts with what stands before it."""
        members, starts, prefix = [], [], None
        for node in nodes:
            kind, (start, end) = node.kind(), extent(node)
            # A lone word that the grammar cannot place is most likely a keyword newer than it.
            is_keyword = kind == "ERROR" and self.masked[start:end].isalpha()
            if kind in self.kinds[Shape.ATTRIBUTE] or (
                is_keyword and self.masked.startswith(" ", end)
            ):
                prefix = start if prefix is None else prefix
            elif kind not in self.kinds[Shape.COMMENT]:
                members.append(node)
                starts.append(start if prefix is None else prefix)
                prefix = None
        return members, starts

    def _trimmed_end(self, node: SgNode) -> int:
        start, end = extent(node)
        while end > start and self.masked[end - 1].isspace():
            end -= 1
        return end

    def _add_unit(
        self,
        node: SgNode,
        parent: Unit,
        lines: tuple[int, int],
        mark: int,
        body: Body | None,
        part: Part | None,
        depth: int,
    ) -> None:
        inner, kind = node, node.kind()
        if kind in self.language.wrappers and (wrapped := node.field(self.language.wrappers[kind])):
            inner, kind, mark = wrapped, wrapped.kind(), extent(wrapped)[0]
        part = part or self.parts.get(kind, Part.STATEMENT)
        if part is Part.STATEMENT and self.language.has_docstrings and _is_docstring(node):
            part = Part.COMMENT
        if (group := self.language.declaration_group) and group.match(self.masked, mark):
            part = Part.BRANCH
        unit = self.outline.add(part, parent, *lines, mark, body)
        if part in (Part.FUNCTION, Part.TYPE, Part.VALUE):
            unit.names = _declared_names(inner)
            unit.is_scope = part is Part.FUNCTION
        if part is not Part.COMMENT and not (part is Part.IMPORT and self.language.module_import):
            self._visit(node, unit, depth + 1)

    def _visit(self, node: SgNode, unit: Unit, depth: int) -> None:
        """Find the lists inside a node, which belongs to `unit`."""
        start, end = extent(node)
        if depth > tuning.MAX_DEPTH or end - start < max(1, self.outline.smallest):
            return
        kind = node.kind()
        is_flat = self.masked.find("\n", start, end) < 0
        if (
            is_flat
            and self.kinds[Shape.NAMED_MEMBER]
            and _NAMED_MEMBER.search(self.masked, start, end)
        ):
            is_flat = "string" in kind
        # Where blocks have no brackets, one of a single line may still have that line to itself.
        if is_flat and not (
            kind in self.kinds[Shape.BARE_STATEMENTS] and self.outline.whole_lines(start, end)
        ):
            return
        if kind in self.kinds[Shape.STATEMENTS] or kind == "ERROR":
            members = node.named_children()
            if len(members) == 1 and members[0].kind() == "statement_list":
                members = members[0].named_children()
            self._add_arm(members, unit, depth)
        elif part := self.language.lists.get(kind):
            is_one_line = self.masked.find("\n", start, end) < 0
            body = Body(
                strict_commas=not self.language.allows_last_comma
                or (is_one_line and part is not Part.ITEM)
            )
            self.add_members(node.named_children(), unit, body, part, depth)
        elif kind in self.kinds[Shape.HEADED_STATEMENTS]:
            header = [extent(it) for name in _HEADER_FIELDS for it in node.field_children(name)]
            rest = [child for child in node.named_children() if extent(child) not in header]
            clauses = [child for child in rest if self.parts.get(child.kind()) is Part.CLAUSE]
            if kind.startswith("preproc"):
                clauses = [child for child in clauses if child.kind().startswith("preproc")]
            self._add_arm([child for child in rest if child not in clauses], unit, depth)
            for clause in clauses:
                self._add_clause(clause, extent(clause)[0], unit, depth)
        elif "string" in kind or "heredoc" in kind:
            self.outline.strings.append((start, end))
        else:
            unit.is_scope |= kind in self.kinds[Shape.FUNCTION_VALUE]
            self._look_into(node, unit, depth)

    def _look_into(self, node: SgNode, unit: Unit, depth: int) -> None:
        is_control = self.parts.get(node.kind()) in (Part.BRANCH, Part.LOOP, Part.CLAUSE)
        else_at = None
        for child in node.children():
            kind = child.kind()
            if kind == "else" and child.is_leaf():
                # Some grammars have no node for the clause that this word opens.
                if self.parts.get(node.kind()) is Part.BRANCH:
                    else_at = extent(child)[0]
            elif not child.is_named() or kind in self.kinds[Shape.COMMENT]:
                continue
            elif else_at is not None or self.parts.get(kind) is Part.CLAUSE:
                self._add_clause(child, else_at or extent(child)[0], unit, depth)
            elif kind == "decorator" and (lines := self.outline.whole_lines(*extent(child))):
                self._add_unit(child, unit, lines, extent(child)[0], None, None, depth)
            elif (
                is_control
                and kind.endswith("_statement")
                and kind not in self.kinds[Shape.STATEMENTS]
                and self.outline.whole_lines(*extent(child))
            ):
                self._add_arm([child], unit, depth, filler=b";")  # A body without braces.
            else:
                self._visit(child, unit, depth + 1)

    def _add_arm(
        self, nodes: Sequence[SgNode], unit: Unit, depth: int, filler: bytes = b""
    ) -> None:
        language = self.language
        if unit.is_scope and language.dead_end and nodes:
            header = self.masked[unit.start : extent(nodes[0])[0]]
            is_typed = language.result_mark and language.result_mark in header
            if is_typed or _RETURNS_VALUE.match(self.masked, extent(nodes[-1])[0]):
                filler = language.dead_end
        body = Body(language.filler or filler, is_code=True, header=unit.anchor)
        block: Unit | None = unit
        while block and block.part is Part.CLAUSE:
            block = block.parent
        body.outer = block.body if block else None
        unit.arms.append(body)
        self.add_members(nodes, unit, body, None, depth)

    def _add_clause(self, node: SgNode, start: int, parent: Unit, depth: int) -> None:
        end = self._trimmed_end(node)
        if end <= start:
            return
        # After a closing brace, the clause goes from there.
        lines = self.outline.whole_lines(start, end)
        if not lines:
            before = self.masked[max(0, start - 200) : start]
            lines = (start - (len(before) - len(before.rstrip())), end)
        unit = self.outline.add(Part.CLAUSE, parent, *lines, start)
        self._visit(node, unit, depth + 1)


def _is_docstring(node: SgNode) -> bool:
    first = node.child(0)
    return first is not None and first.kind() == "string" and node.child(1) is None


def _declared_names(node: SgNode) -> tuple[str, ...]:
    names = [name.text() for name in node.field_children("name")]
    for declarator in node.field_children("declarator"):
        while inner := (
            declarator.field("declarator")
            or declarator.field("name")
            or (declarator.kind() == "parenthesized_declarator" and declarator.child(1))
        ):
            declarator = inner
        names.append(declarator.text())
    if not names or node.kind() == "type_definition":
        # `typedef struct tag {...} name`, `struct tag {...};` and Go's `type name ...`.
        holders = [
            node.field("type"),
            *(c for c in node.named_children() if c.kind() == "type_spec"),
        ]
        names += [
            name.text()
            for holder in holders
            if holder and (holder.field("body") or holder.field("type"))
            for name in holder.field_children("name")
        ]
    return tuple(name for name in names if name.isidentifier())
