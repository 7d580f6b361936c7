"""Deleting a node, lifting one of its descendants, or replacing it by the simplest of its kind.

The largest nodes come first. One that may yet go whole is not looked into until it has stayed.
"""

import itertools
import re
from collections.abc import Iterator

from carve.languages.language import TEXT, Part
from carve.search import kinds, tuning
from carve.search.assessment import Assessment
from carve.search.edit import Edit
from carve.search.kinds import EditKind
from carve.search.passes.nesting import jump, lifted
from carve.search.reading.outline import run_length
from carve.search.rewrites.bindings import declared_name
from carve.search.rewrites.source import (
    BRACKETS,
    WORD,
    Category,
    Change,
    ParsedFile,
    SyntaxNode,
    sources,
)

_BEFORE_A_WORD = re.compile(r"(?<!\s)\s++(?=\w)")
_PAIRS = BRACKETS | {quote: quote for quote in "'\"`"}


def node_edits(assessed: Assessment) -> Iterator[Edit]:
    survey = assessed.survey
    defined = {name for it in survey.outlines.values() for unit in it.units for name in unit.names}
    for source in sources(survey):
        yield from _NodeEdits(source, defined).all()


class _NodeEdits:
    def __init__(self, source: ParsedFile, defined: set[str]) -> None:
        self.source, self.syntax, self.survey = source, source.syntax, source.survey
        self.language = source.outline.language
        # The names whose definitions one cut or two could free.
        self.rare = {it for it in defined if self.syntax.count(it.encode()) <= tuning.RARE_NAME}
        self.lines_freed = {
            name: unit.lines
            for unit in source.outline.units[1:]
            for name in unit.names
            if self.syntax.count(name.encode()) == 2
        }
        self.seen: set[tuple[Change, ...]] = set()
        self.edits: list[Edit] = []

    def all(self) -> list[Edit]:
        pending = [(self.syntax.root, 1.0, tuple[bytes, ...]())]
        for parent, outer, shells in pending:
            if run_length(len(parent.named)) > 1 and not self.survey.is_last:
                self._delete_runs(parent, outer)
                continue
            for node in filter(self._matters, parent.children):
                # In nesting that repeats itself, a cut of one level stands for those of all.
                shell, reach = self._shell(node), outer
                if not shell or shell not in shells:
                    reach = self._offer(node, outer)
                if reach >= tuning.MIN_REACH:
                    pending.append((node, reach, (shell, *shells[: tuning.DEEP_NODES])))
        return self.edits

    def _delete_runs(self, parent: SyntaxNode, reach: float) -> None:
        """A very long list loses runs of members, until it is short enough to list them all."""
        starts = [member.start for member in parent.named[:: run_length(len(parent.named))]]
        for start, end in itertools.pairwise([*starts, parent.named[-1].start]):
            self._add(kinds.LIST_MEMBER.among(len(starts)), [(start, end, b"")], reach)

    def _offer(self, node: SyntaxNode, reach: float) -> float:
        """Return the chance that what it holds outlasts the edits that would remove it all."""
        stays = self._delete(node, reach)
        # A type that could go must not first become one that misleads.
        if stays == 1 or self.syntax.category(node) is Category.EXPRESSION:
            stays *= self._simplify(node, reach * stays)
        self._lift(node, reach * stays)
        return reach * stays

    def _shell(self, node: SyntaxNode) -> bytes:
        """The little text around a large part, if that is what the node is."""
        inner = max(node.named, key=len, default=None)
        if not inner or not len(node) - len(inner) < min(tuning.BYTES_PER_LINE, len(inner) / 4):
            return b""
        return node.kind.encode() + self.syntax.changed([(inner.start, inner.end, b"\0")], node)

    def _matters(self, node: SyntaxNode) -> bool:
        """Where the layout is kept, a line is changed only if that may free another."""
        if not node.is_named or self.survey.settings.cuts_characters:
            return node.is_named
        text = self.syntax.text[node.start : node.end]
        return "\n" in text or not self.rare.isdisjoint(WORD.findall(text))

    def _add(self, kind: EditKind, changes: list[Change], reach: float) -> float:
        """Return the chance that the edit leaves the node as it is."""
        if tuple(changes) in self.seen or not (edit := self.source.edit(kind, changes, reach)):
            return 1
        self.seen.add(tuple(changes))
        gone = {
            it for start, end, _ in changes for it in WORD.findall(self.syntax.text, start, end)
        }
        edit.gain += sum(self.lines_freed.get(name, 0) for name in gone)
        is_swept = self.survey.is_last and self.survey.settings.cuts_characters
        if is_swept and kind.what == kinds.LIST_MEMBER.what and edit.grammar not in (None, TEXT):
            # As with lines, a cut anywhere may have freed it.
            edit.id, edit.is_required = hash((self.survey.tree.key, edit.id)), True
            edit.kind = kinds.LIST_MEMBER_AGAIN
        self.edits.append(edit)
        return 1 if edit.id in self.survey.memory.rejected else self.survey.odds.risk(edit.kind)

    def _delete(self, node: SyntaxNode, reach: float) -> float:
        parent, syntax = node.parent, self.syntax
        assert parent
        is_fixed = self.survey.settings.structure_only and node.kind != "escape_sequence"
        is_fixed |= parent.kind.endswith("parameter") and node is declared_name(parent)
        is_fixed |= parent.kind == "typed_parameter" and node is parent.named[0]
        is_fixed |= _lists_bases(parent) and len(parent.named) == 1  # It goes with its brackets.
        # Without its callee, a lone argument would keep its brackets. It is lifted instead.
        arguments = parent.field("arguments")
        is_fixed |= bool(arguments and node is parent.named[0] and len(arguments.named) == 1)
        if is_fixed or self.source.unit(node):
            return 1
        marks = {child.kind for child in parent.children[:3]}
        if node.kind.endswith("comment"):
            kind = kinds.COMMENT_IN_A_LINE
        elif (
            "," in marks
            or node.kind == "member"
            or parent.kind in self.language.lists
            or syntax.is_list(parent)
        ):
            kind = kinds.LIST_MEMBER.among(len(parent.named))
        elif len(node) == len(parent):
            return 1
        else:
            kind = kinds.OPTIONAL_PART
        for change in syntax.deletions(node):
            stays, edit = self._add(kind, [change], reach), self.source.edit(kind, [change])
            if edit and edit.grammar:
                return stays
        return 1

    def _simplify(self, node: SyntaxNode, reach: float) -> float:
        """Each text is tried once the one before it has failed."""
        syntax, language, parent = self.syntax, self.language, node.parent
        assert parent
        if node is parent.field("name", "key") or parent.kind in ("expression_statement", "type"):
            return 1
        text, texts = syntax[node], list[bytes]()
        kind = kinds.SIMPLER_NAME if node.is_name else kinds.SIMPLER_VALUE
        match syntax.category(node):
            case _ if _lists_bases(parent):
                texts, kind = [language.simplest_type] * (len(parent.named) > 1), kinds.SIMPLER_TYPE
            case Category.EXPRESSION if language is not TEXT:
                texts = [b"0", b"1"] if text[:1].isdigit() else [b"0"]
            case Category.TYPE:
                texts, kind = [language.simplest_type], kinds.SIMPLER_TYPE
            case Category.STATEMENT if not syntax.is_list(parent) or len(parent.named) == 1:
                if self.survey.settings.cuts_characters:
                    texts = [language.simplest_statement]
        simpler = [[(node.start, node.end, it)] for it in texts if len(it) < len(text)]
        is_pair = chr(text[-1]) == _PAIRS.get(chr(text[0]))
        if is_pair and (len(node.named) != 1 or node.kind.endswith(("string", "literal"))):
            simpler.insert(1, [(node.start + 1, node.end - 1, b"")] * (len(text) > 2))
        for changes in simpler:
            if (stays := self._add(kind, changes, reach)) < 1:
                return stays
        return 1

    def _lift(self, node: SyntaxNode, reach: float) -> None:
        syntax, category = self.syntax, self.syntax.category(node)
        if node.kind == "member":
            self._cut_tail(node, reach)
        if not category or node.kind == "member":
            return

        def lift(kind: EditKind, start: int, end: int, ending: bytes = b"") -> float:
            ranges = lifted(syntax.text, node.start, node.end, start, end)
            changes = [syntax.gap(*it) for it in ranges]
            if ending and end < node.end:
                is_there = syntax[node].endswith(ending)
                changes[-1] = (end, node.end - 1, b"") if is_there else (end, node.end, ending)
            return self._add(kind, changes, reach)

        inner = self._nearest(node, category)
        chain = self._chain(node, category) if inner else []
        if len(chain) >= tuning.DEEP_NODES:
            jump(chain, lambda it: lift(kinds.DEEP_NODE, it.start, it.end) < 1)
        for other in sorted(inner, key=len, reverse=True)[: tuning.MAX_LIFTED]:
            is_most = 2 * len(other) > len(node)
            lift(kinds.MAIN_OPERAND if is_most else kinds.OPERAND, other.start, other.end)
        if self.language is TEXT:
            lift(kinds.BRACKETS, node.start + 1, node.end - 1)
        if category is Category.STATEMENT:
            for block in (node, *node.named):
                if syntax.is_list(block) and len(block.named) > 1:
                    lift(kinds.STATEMENTS, block.named[0].start, block.named[-1].end)
            if node.kind != "expression_statement" and syntax.part(node) is not Part.IMPORT:
                for other in self._nearest(node, Category.EXPRESSION)[: tuning.MAX_LIFTED]:
                    if other.children:
                        lift(kinds.CONDITION, other.start, other.end, self.language.terminator)

    def _cut_tail(self, member: SyntaxNode, reach: float) -> None:
        """With no grammar to tell where a clause starts, any word may start the last one."""
        gaps = _BEFORE_A_WORD.finditer(self.syntax.text, member.start, member.end)
        starts = [it.start() for it in gaps if self.syntax.leaf(it.start()) is member]
        for start in starts[:-1] if len(starts) <= tuning.MAX_TAIL_WORDS else ():
            self._add(kinds.TAIL, [(start, member.end, b"")], reach)

    def _nearest(self, node: SyntaxNode, category: Category) -> list[SyntaxNode]:
        """The outermost descendants of a category."""
        found, pending = [], list(node.named)
        for other in pending:
            assert other.parent
            is_target = "assignment" in other.parent.kind or other.parent.kind == "pair"
            is_key = is_target and other is other.parent.named[0]
            if self.syntax.category(other) is category and len(other) < len(node):
                found += [other] * (not is_key)
            elif self.syntax.category(other) is not Category.STATEMENT or len(other) == len(node):
                pending += other.named
        return found

    def _chain(self, node: SyntaxNode, category: Category) -> list[SyntaxNode]:
        """Its descendants of a category, each the largest in the one before."""
        chain = []
        while node.named:
            node = max(node.named, key=len)
            chain += [node] * (self.syntax.category(node) is category)
        return chain


def _lists_bases(node: SyntaxNode) -> bool:
    return node.parent is not None and node.parent.field("superclasses") is node
