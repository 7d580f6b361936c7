"""A file as a tree of nodes, and the edits that changes to its text make."""

import bisect
import enum
import functools
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ast_grep_py import SgNode

from carve.languages.language import TEXT, Language, Part, Shape
from carve.search import kinds, tuning
from carve.search.edit import Edit
from carve.search.kinds import EditKind
from carve.search.reading.names import STRING
from carve.search.reading.outline import Outline, Unit
from carve.search.reading.syntax import extent, is_slow_to_parse, parse
from carve.search.survey import Survey

# Offsets into the text as it is now, and what takes the place of all between them.
Change = tuple[int, int, bytes]

BRACKETS = {"(": ")", "[": "]", "{": "}", "<": ">"}
WORD = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]*")

_MARK = re.compile(STRING.pattern + r"|[()\[\]{},;]")
_FUSED = re.compile(r"[\w$]{2}|([-+&|</])\1")

# Grammars name their nodes much alike.
_TYPE = re.compile(r"(?:\w+_)?type(?:_identifier|_specifier|_descriptor)?")
_EXPRESSION = re.compile(
    r"""\w*(?:expression|operator|literal|comprehension|identifier|_value|string|assignment)
    |(?:function_|method_)?(?:call|invocation)|attribute|subscript|(?:variable_)?name|lambda|await
    |number|integer|float|true|false|none|null|nil|binary|unary|arrow_function|field_access
    |(?:initializer_)?list|dictionary|set|tuple|array|object|hash|table_constructor""",
    re.VERBOSE,
)


class Category(enum.Enum):
    """A node can stand in the place of another of its category."""

    EXPRESSION = enum.auto()
    TYPE = enum.auto()
    STATEMENT = enum.auto()


class SyntaxNode:
    """A node of the syntax tree. Its children are made only when they are asked for."""

    def __init__(self, kind: str, start: int, end: int, is_named: bool = True) -> None:
        self.kind, self.start, self.end, self.is_named = kind, start, end, is_named
        self.parent: SyntaxNode | None = None
        self.parsed: SgNode | None = None

    @staticmethod
    def of(parsed: SgNode, parent: SyntaxNode | None = None) -> SyntaxNode:
        node = SyntaxNode(parsed.kind(), *extent(parsed), parsed.is_named())
        node.parsed, node.parent = parsed, parent
        return node

    def __len__(self) -> int:
        return self.end - self.start

    def __bool__(self) -> bool:
        return True

    @functools.cached_property
    def children(self) -> list[SyntaxNode]:
        made = (
            (SyntaxNode.of(child, self) for child in self.parsed.children()) if self.parsed else ()
        )
        return [child for child in made if child.start < child.end]

    @functools.cached_property
    def named(self) -> list[SyntaxNode]:
        return [it for it in self.children if it.is_named and not it.kind.endswith("comment")]

    @property
    def is_name(self) -> bool:
        return not self.children and self.kind.endswith(("identifier", "name", "constant"))

    def field(self, *names: str) -> SyntaxNode | None:
        """The child in the first of these fields that it has."""
        for name in names:
            if self.parsed and (found := self.parsed.field(name)):
                place = extent(found)
                return next((it for it in self.children if (it.start, it.end) == place), None)
        return None

    def index_at(self, offset: int) -> int:
        """That of the last child which starts at or before an offset."""
        return bisect.bisect(self.children, offset, key=lambda child: child.start) - 1

    def holds(self, other: SyntaxNode) -> bool:
        return self.start <= other.start and other.end <= self.end

    def ancestors(self) -> Iterator[SyntaxNode]:
        node = self.parent
        while node:
            yield node
            node = node.parent


class Syntax:
    """What follows from a file's bytes alone, and so is kept from one listing to the next."""

    def __init__(self, data: bytes, text: str, language: Language) -> None:
        self.data, self.text, self.language = data, text, language
        self.root = _bracketed(text) if language is TEXT else SyntaxNode.of(parse(text, language))

    @functools.cached_property
    def nodes(self) -> list[SyntaxNode]:
        nodes = [self.root]
        for node in nodes:
            nodes += node.children
        return nodes

    def category(self, node: SyntaxNode) -> Category | None:
        if not node.is_named or not node.parent:
            return None
        is_statement = self.is_list(node.parent) and not node.kind.endswith("comment")
        return _category(node.kind) or (Category.STATEMENT if is_statement else None)

    def is_list(self, node: SyntaxNode) -> bool:
        """Whether it holds statements."""
        return not node.parent or node.kind in self.language.kinds[Shape.STATEMENTS]

    def part(self, node: SyntaxNode) -> Part | None:
        return self.language.parts.get(node.kind)

    def __getitem__(self, node: SyntaxNode) -> bytes:
        return self.data[node.start : node.end]

    def changed(self, changes: Iterable[Change], node: SyntaxNode | None = None) -> bytes:
        """The text of a node, or of the file, with those of the changes that lie in it."""
        (start, end), parts = (node.start, node.end) if node else (0, len(self.data)), []
        for first, last, text in sorted(changes):
            if start <= first and last <= end:
                parts += [self.data[start:first], text]
                start = last
        return b"".join([*parts, self.data[start:end]])

    def leaf(self, offset: int) -> SyntaxNode:
        node = self.root
        while (at := node.index_at(offset)) >= 0 and offset < node.children[at].end:
            node = node.children[at]
        return node

    @functools.cached_property
    def _words(self) -> dict[bytes, list[int]]:
        words = defaultdict(list)
        for word in WORD.finditer(self.text):
            words[self.data[word.start() : word.end()]].append(word.start())
        return dict(words)

    @property
    def words(self) -> Iterable[bytes]:
        return self._words.keys()

    def count(self, word: bytes) -> int:
        return len(self._words.get(word, ()))

    def names(self, word: bytes, within: SyntaxNode | None = None) -> list[SyntaxNode]:
        """Each place where this word is a name, and not a keyword or part of a string."""
        start, end = (within.start, within.end) if within else (0, len(self.text))
        places = [at for at in self._words.get(word, ()) if start <= at < end]
        if self.language is TEXT:  # A word that occurs once is as well cut by characters.
            return [SyntaxNode("name", at, at + len(word)) for at in places if len(places) > 1]
        leaves = map(self.leaf, places)
        return [leaf for leaf in leaves if leaf.is_name and len(leaf) == len(word)]

    def indent(self, offset: int) -> bytes:
        """That of the line which holds an offset."""
        line = self.data[self.text.rfind("\n", 0, offset) + 1 : offset + 1]
        return line[: len(line) - len(line.lstrip(b" \t"))]

    def gap(self, start: int, end: int) -> Change:
        """Delete a range, but leave a space if its neighbours would become one token."""
        pair = self.text[start - 1 : start] + self.text[end : end + 1]
        return start, end, b" " if _FUSED.fullmatch(pair) else b""

    def deletions(self, node: SyntaxNode) -> list[Change]:
        """The ways for a node to go, likeliest first: with a mark on one side of it, or alone."""
        assert node.parent
        siblings = node.parent.children
        at = node.parent.index_at(node.start)
        before, after = siblings[max(0, at - 2) : at], siblings[at + 1 : at + 3]
        ranges = [(node.start, node.end)]
        if after and not after[0].is_named and after[0].kind not in "([{)]}":
            end = after[1].start if after[1:] and after[1].is_named else after[0].end
            ranges.insert(0, (node.start, end))
        if before and not before[-1].is_named and before[-1].kind not in "([{)]};":
            is_last = not after or after[0].kind != ","
            ranges.insert(not is_last, (before[0].end if at > 1 else before[0].start, node.end))
        return [
            self._with_space(*it) for it in ranges[-1 if node.kind.endswith("comment") else 0 :]
        ]

    def _with_space(self, start: int, end: int) -> Change:
        text = self.text
        line, rest = text.rfind("\n", 0, start) + 1, text.find("\n", end) + 1 or len(text)
        if not text[line:start].strip() and not text[end:rest].strip():
            return line, rest, b""
        if text[line:start].strip() and text[end : end + 1] in " \t\r\n),;:":
            return line + len(text[line:start].rstrip(" \t")), end, b""
        return self.gap(start, rest - len(text[end:rest].lstrip(" \t")))


@functools.cache
def _category(kind: str) -> Category | None:
    if _TYPE.fullmatch(kind):
        return Category.TYPE
    if _EXPRESSION.fullmatch(kind):
        return Category.EXPRESSION
    return Category.STATEMENT if kind.endswith(("_statement", "statement_block")) else None


def _bracketed(text: str) -> SyntaxNode:
    """For text with no grammar: its pairs of brackets, and the members between their separators."""
    opened = [root := SyntaxNode("text", 0, len(text))]
    for mark in _MARK.finditer(text):
        inner = opened[-1]
        if mark[0] in BRACKETS:
            opened.append(SyntaxNode("list", mark.start(), len(text)))
        elif mark[0] in ",;":
            inner.children.append(SyntaxNode(mark[0], *mark.span(), is_named=False))
        elif len(opened) > 1 and BRACKETS[text[inner.start]] == mark[0]:
            inner.end = mark.end()
            opened[-2].children.append(opened.pop())
            _split(inner, inner.start + 1, inner.end - 1, text, ";,")
    root.children += (child for unclosed in opened[1:] for child in unclosed.children)
    _split(root, 0, len(text), text, ";,")
    return root


def _split(node: SyntaxNode, start: int, end: int, text: str, separators: str) -> None:
    """Gather a node's children into members, at the first of the separators that it has."""
    found = {child.kind for child in node.children}
    if separator := next((it for it in separators if it in found), None):
        children, inside, node.children = node.children, list[SyntaxNode](), []
        for child in (*children, SyntaxNode(separator, end, end)):
            if child.kind != separator:
                inside.append(child)
                continue
            if words := (part := text[start : child.start]).strip():
                first = start + part.index(words[0])
                node.children.append(member := SyntaxNode("member", first, first + len(words)))
                member.children = inside
                _split(member, member.start, member.end, text, ",")
            node.children += [child] * bool(len(child))
            start, inside = child.end, []
    for child in node.children:
        child.parent = node


_syntax = functools.lru_cache(maxsize=tuning.PARSED_FILES)(Syntax)


class ParsedFile:
    """One file in one listing."""

    def __init__(self, survey: Survey, outline: Outline) -> None:
        self.survey, self.outline, self.view = survey, outline, outline.view
        self.syntax = _syntax(self.view.data, self.view.text, outline.language)

    @functools.cached_property
    def _units(self) -> dict[int, Unit]:
        masked = self.outline.masked
        return {
            unit.end - len(masked[unit.start : unit.end].lstrip()): unit
            for unit in self.outline.units[1:]
            if not unit.shares_line
        }

    def unit(self, node: SyntaxNode) -> Unit | None:
        """The part of the outline that is this node, which the coarser passes cut."""
        unit = self._units.get(node.start)
        is_same = unit and not self.outline.masked[node.end : unit.end].strip(" \t\r\n,;")
        return unit if is_same else None

    def edit(self, kind: EditKind, changes: Sequence[Change], reach: float = 1) -> Edit | None:
        """None if the changes do nothing, or cut into text that only a new generation can."""
        view, survey = self.view, self.survey
        changes = sorted(it for it in changes if view.data[it[0] : it[1]] != it[2])
        if not changes:
            return None
        if not all(view.can_replace(*change) for change in changes):
            return None
        spans = tuple(view.cut(*change) for change in changes)
        ends = map(self.outline.name, (spans[0][0], spans[0][1] - 1, spans[-1][1] - 1))
        name = hash((*ends, zlib.crc32(kind.what.encode() + spans[0][2])))
        saved = sum(end - start - len(text) for start, end, text in changes)
        edit = Edit(name, kind, view.path, spans, max(1, saved) / tuning.BYTES_PER_LINE, reach)
        if name not in survey.memory.unparsable:
            edit.grammar = self.outline.language
        elif survey.is_last and survey.settings.cuts_anything:
            # Many a tool fails before it would notice, or parses more than the grammar does.
            edit.id, edit.kind = name + 1, kinds.BREAKS_SYNTAX.of(kind.what)
        else:
            return None
        return edit


def sources(survey: Survey) -> Iterator[ParsedFile]:
    for path, outline in survey.outlines.items():
        view = outline.view
        is_small = len(view.data) < tuning.MAX_PARSED_BYTES and not view.is_wide
        if survey.may_cut(path) and is_small and not is_slow_to_parse(view.text):
            survey.wants_generation |= bool(view.mends)
            yield ParsedFile(survey, outline)
