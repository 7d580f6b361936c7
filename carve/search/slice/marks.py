"""Marking the statements of a tree, so that one run tells which of them execute.

Unlike a compiler's own coverage, this needs no change to the build, and it survives whatever
transforms, bundles or copies the code. A marked tree is only ever run for its trace.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from carve.languages import language_of
from carve.languages.language import Language, Part, Shape
from carve.languages.marks import Home, Marks
from carve.oracle.observation import MARKS_FILE, MOST_HITS
from carve.search.clues import view_of
from carve.search.reading.outline import path_seed
from carve.search.reading.read import has_grammar
from carve.search.reading.syntax import extent, find_kinds, parse
from carve.search.reading.view import View
from carve.tree.delta import Delta, Span, Spans
from carve.tree.tree import Candidate, Tree

_BLANK = re.compile(r"(?<!CARVE_)(?:MARK|FIRST|COUNT)|LOG|TEXT|HITS|FILE(?!_)")
# Nodes among statements that are none, or that nothing may precede.
_NO_STATEMENT = re.compile(
    r"comment|signature|ambient|import|export_st|preproc|attribute|label|empty|_item$|clause$|case"
    r"|hash_bang|shebang|tag$|^text|namespace|^declare|constructor_inv|heredoc_body|uninterp|ERROR"
)
_NOT_RUN = (Part.FUNCTION, Part.TYPE, Part.CLAUSE)
# A docstring or a directive such as "use strict", and the call that must open a constructor.
_PROLOGUE = re.compile(r"""[rRuU]?["'].*["'];?|super\(.*""", re.DOTALL)
_HEADER_ENDS = (":", "then", "else", ")")


@dataclass(frozen=True)
class MarkedTree:
    candidate: Candidate
    # For each mark, by its number: its file, and the original offset of its statement.
    places: list[tuple[str, int]]


class Marker:
    """Owns the marked form of each file, as it last saw it."""

    def __init__(self, paths: Iterable[str]) -> None:
        """Files in a language that has no marks are left as they are."""
        self.paths = list(paths)
        self._files: dict[str, tuple[Spans, _MarkedFile | None]] = {}

    def mark(self, tree: Tree) -> MarkedTree:
        cut: dict[str, Spans] = {}
        places: list[tuple[str, int]] = []
        for path in filter(tree.layout.__contains__, self.paths):
            if (file := self._file(tree, path)) and file.statements:
                cut[path] = file.spans(len(places))
                places += [(path, file.view.start(start)) for start, _ in file.statements]
        return MarkedTree(tree.candidate(Delta((), cut)), places)

    def _file(self, tree: Tree, path: str) -> _MarkedFile | None:
        if path not in self._files or self._files[path][0] != tree.layout[path]:
            view = view_of(tree, path)
            language = language_of(path, view.text)
            is_readable = language.marks and has_grammar(view, language)
            file = (
                _MarkedFile(view, language, language.marks)
                if language.marks and is_readable
                else None
            )
            self._files[path] = (tree.layout[path], file)
        return self._files[path][1]


class _MarkedFile:
    def __init__(self, view: View, language: Language, marks: Marks) -> None:
        self.view, self.language, self.marks, self.first = view, language, marks, 0
        self.statements: list[tuple[int, SgNode]] = []
        self.homes: list[int] = []  # The first statement of each outermost block.
        root, outer_end = parse(view.text, language), -1
        blocks = find_kinds(root, language, frozenset(marks.blocks.split()))
        for block in sorted(filter(self._runs, blocks), key=lambda it: extent(it)[0]):
            found = [it for it in self._statements(block) if view.start(it[0]) not in view.mends]
            if found and found[0][0] >= outer_end:
                self.homes.append(found[0][0])
                outer_end = extent(block)[1]
            self.statements += found
        self.statements.sort(key=lambda statement: statement[0])

    def spans(self, first: int) -> Spans:
        marks, view, self.first = self.marks, self.view, first
        before = {
            start: self._call(start, node, number)
            for number, (start, node) in enumerate(self.statements, self.first)
        }
        recorder = self._filled(marks.recorder)
        if marks.home is Home.START:
            before[view.first] = recorder + before.get(view.first, "")
        elif marks.home is Home.OUTERMOST_BLOCK:
            for start in self.homes:
                before[start] = " ".join([*recorder.split(), before[start]])
        elif marks.home is Home.FIRST_STATEMENT:
            start = self._top_of(self.statements[0][1])
            recorder = recorder if recorder.endswith("\n") else " ".join([*recorder.split(), ""])
            before[start] = recorder + before.get(start, "")
        if marks.imports and (found := re.search(marks.imports[0], view.text)):
            before[found.end()] = marks.imports[1]
        before[len(view.data)] = recorder * (marks.home is Home.END)
        return self._insertions(before)

    def _insertions(self, before: dict[int, str]) -> Spans:
        """A span stands for at least one byte, so each takes that byte along."""
        view, pieces = self.view, dict[tuple[int, int], bytes]()
        for at, text in sorted(before.items(), reverse=True):
            if text:
                start, end = min(at, len(view.data) - 1), min(at + 1, len(view.data))
                old = pieces.get((start, end), view.data[start:end])
                pieces[start, end] = old[: at - start] + text.encode() + old[at - start :]
        spans: list[Span] = [view.cut(*where, text) for where, text in pieces.items()]
        return tuple(sorted(spans))

    def _runs(self, block: SgNode) -> bool:
        if self.view.text.startswith("((", extent(block)[0]):
            return False  # Arithmetic in a shell.
        if not self.marks.unmarked:
            return True
        unmarked = re.compile(self.marks.unmarked)
        holders = block.ancestors()[:-1]
        return not any(unmarked.match(self.view.text, extent(it)[0]) for it in holders)

    def _statements(self, block: SgNode) -> Iterator[tuple[int, SgNode]]:
        language, text, children = self.language, self.view.text, block.children()
        words = [at for at, it in enumerate(children) if it.kind() in _HEADER_ENDS]
        if words and not children[words[0]].is_named():
            children = children[words[0] + 1 :]
        start, is_first = None, True
        for node in children:
            kind, (begin, end) = node.kind(), extent(node)
            if kind in language.kinds[Shape.ATTRIBUTE]:
                start = begin if start is None else start
            elif node.is_named() and kind not in language.kinds[Shape.COMMENT]:
                unmarked = self.marks.unmarked_statement
                is_skipped = (
                    _NO_STATEMENT.search(kind)
                    or language.parts.get(kind) in _NOT_RUN
                    or kind in language.wrappers
                    or kind == "statement_list"
                    or (is_first and _PROLOGUE.fullmatch(text, begin, end))
                    or (unmarked and re.match(unmarked, text[begin:end].partition("\n")[0]))
                )
                if not is_skipped:
                    yield (begin if start is None else start), node
                start, is_first = None, is_first and bool(is_skipped)

    def _call(self, start: int, node: SgNode, number: int) -> str:
        marks, text = self.marks, self.view.text
        call = (node.kind() == "declaration" and marks.declaration) or marks.call
        if call.endswith("\n"):
            indent = text[text.rfind("\n", 0, start) + 1 : start]
            call = call[:-1] + "; " if indent.strip() else call + indent
        return self._filled(call, number)

    def _top_of(self, node: SgNode) -> int:
        return extent([node, *node.ancestors()][-2])[0]

    def _filled(self, template: str, number: int = 0) -> str:
        values = {
            "LOG": MARKS_FILE,
            "MARK": number,
            "TEXT": f'"{number}\\n"',
            "HITS": MOST_HITS,
            "FILE": path_seed(self.view.path),
            "FIRST": self.first,
            "COUNT": len(self.statements),
        }
        return _BLANK.sub(lambda blank: str(values[blank[0]]), template)
