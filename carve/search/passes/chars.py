"""Cuts inside lines: syntax nodes, then tokens, then the characters of strings and plain text."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from carve.languages.json import JSON
from carve.languages.language import TEXT, Shape
from carve.search import kinds, tuning
from carve.search.assessment import Assessment
from carve.search.edit import Edit
from carve.search.kinds import EditKind
from carve.search.reading.outline import Outline, run_length
from carve.search.reading.syntax import extent, parse
from carve.search.survey import Survey

_TOKEN = re.compile(r"[ \t]*(?:\w+|\S)|[ \t\r]+|\n")
# One character of UTF-8, or else one byte.
_CHARACTER = re.compile(rb"[\xc2-\xf4][\x80-\xbf]{1,3}|.", re.DOTALL)
_STRING_TEXT = ("string_content", "string_fragment", "interpreted_string_literal_content")
_WRAPPING = re.compile(r"binary|boolean|unary|not_op|conditional|ternary|parenthesized|cast|await")
_OPTIONAL_FIELDS = ("type", "return_type", "value", "superclasses")


def char_edits(assessed: Assessment) -> Iterator[Edit]:
    survey = assessed.survey
    for path, outline in survey.outlines.items():
        if survey.may_cut(path) and not outline.view.is_wide:
            yield from _CharEdits(survey, outline).edits()


class _CharEdits:
    def __init__(self, survey: Survey, outline: Outline) -> None:
        self.survey, self.outline, self.view = survey, outline, outline.view

    def edits(self) -> Iterator[Edit]:
        text, language = self.view.text, self.outline.language
        if language is not TEXT and len(text) < tuning.MAX_PARSED_BYTES:
            nodes = [parse(text, language)]
            for node in nodes:
                nodes += node.children()
                yield from self._syntax(node)
            if not self.survey.settings.structure_only:
                for token in _TOKEN.finditer(text, self.view.first):
                    if token[0].strip():
                        start = token.end() - len(token[0].lstrip())
                        yield self._edit(kinds.CODE_TOKEN, [(start, token.end())], 0.2)
        else:
            tokens = [token.span() for token in _TOKEN.finditer(text, self.view.first)]
            yield from self._pieces("token", tokens, split=True)

    def _syntax(self, node: SgNode) -> Iterator[Edit]:
        kind, (start, end) = node.kind(), extent(node)
        if start == end:
            return
        if kind in self.outline.language.kinds[Shape.COMMENT]:
            start = len(self.view.text[:start].rstrip(" \t"))
            yield self._edit(kinds.COMMENT_IN_A_LINE, [(start, end)])
        elif kind in _STRING_TEXT:
            yield from self._pieces("string", [(start, end)], split=True)
        children = node.children()
        named = [extent(child) for child in children if child.is_named()]
        if self.outline.language is JSON:
            return
        # A member of a list goes with the comma on one side of it.
        for at, child in enumerate(children):
            if child.is_named():
                first, last = extent(child)
                after = children[at + 1 : at + 3]
                if after and after[0].kind() == ",":
                    last = extent(after[1])[0] if len(after) > 1 else extent(after[0])[1]
                elif at > 1 and children[at - 1].kind() == ",":
                    first = extent(children[at - 1])[0]
                elif not (len(named) == 1 and children[0].kind() in "([{" and at):
                    continue
                edit = self._edit(kinds.LIST_MEMBER, [(first, last)])
                if self.survey.is_last:  # As with lines, a cut anywhere may have freed it.
                    edit.id, edit.is_required = hash((self.survey.tree.key, edit.id)), True
                    edit.kind = kinds.LIST_MEMBER_AGAIN
                yield edit
        if _WRAPPING.search(kind) or kind in ("call", "call_expression"):
            arguments = node.field("arguments")
            for first, last in map(extent, arguments.named_children()) if arguments else named:
                yield self._edit(kinds.OPERAND, [(start, first), (last, end)])
        if (
            "parameter" in kind
            or "definition" in kind
            or kind in ("assignment", "keyword_argument")
        ):
            for name in _OPTIONAL_FIELDS:
                if (part := node.field(name)) and (first := extent(part)[0]) > start:
                    before = max((last for _, last in named if last <= first), default=first)
                    yield self._edit(
                        kinds.ANNOTATION._replace(why=name), [(before, extent(part)[1])]
                    )

    def _pieces(self, what: str, pieces: list[tuple[int, int]], split: bool) -> Iterator[Edit]:
        """Each piece, or each run of them, and the characters of the pieces that stayed."""
        step = run_length(len(pieces))
        kind = kinds.UNKNOWN.of(what).among(-(-len(pieces) // step))
        for at in range(0, len(pieces), step):
            start, end = pieces[at][0], pieces[at : at + step][-1][1]
            edit = self._edit(kind, [(start, end)])
            yield edit
            if split and edit.id in self.survey.memory.rejected:
                if step > 1:
                    yield from self._pieces(what, pieces[at : at + step], split)
                elif (
                    len(
                        chars := [c.span() for c in _CHARACTER.finditer(self.view.data, start, end)]
                    )
                    > 1
                ):
                    yield from self._pieces("character", chars, split=False)

    def _edit(self, kind: EditKind, ranges: list[tuple[int, int]], reach: float = 1) -> Edit:
        spans = tuple(self.view.cut(start, end) for start, end in ranges if start < end)
        size = sum(end - start for start, end in ranges)
        name = hash((self.outline.seed, *(offset for span in spans for offset in span[:2])))
        return Edit(name, kind, self.view.path, spans, size / 40, reach)
