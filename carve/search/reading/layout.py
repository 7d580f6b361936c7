"""Outlining a file in any language, by its indentation and brackets."""

import itertools
import re
from typing import NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.util import ClassNotFound

from carve.languages.language import Part
from carve.search import tuning
from carve.search.reading.names import STRING
from carve.search.reading.outline import Body, Member, Outline, Unit, run_length
from carve.tree.file_types import file_type

_CLOSES = re.compile(r"[)\]}]|</|(end\w*|fi|done|esac|until)\b", re.IGNORECASE)
_CONTINUES = re.compile(r"[})]?\s*(else|els?e?if|except|catch|finally|rescue|ensure)\b|\{\s*$")
_CONTROL = re.compile(r"(if|unless|try|with|eval|do|begin|switch|case)\b|\{")
_LOOP = re.compile(r"(for|foreach|while|until|loop)\b")
_FUNCTION = re.compile(
    r"(?:\w+\s+)?(?:sub|proc|function|func|fun|fn|def[a-z]*|method|macro|subroutine)\s+(?:\w*::)*(\w+)"
)
_QUOTED = re.compile(STRING.pattern + r"|\\.")
_COMMENT_TOKEN = re.compile(r"Token\.(Comment(?!\.Preproc)|Literal\.String\.Doc)")
_HASH_COMMENT = re.compile(r"^[ \t]*(?:#|//)(?:[ \t].*|#*)$", re.MULTILINE)


class _Line(NamedTuple):
    start: int
    end: int
    indent: int
    text: str
    opens: int  # Brackets opened, less those closed.


def read_layout(outline: Outline, plain: bool) -> None:
    """With `plain`, nothing is taken for a comment."""
    view = outline.view
    if view.is_wide:
        ends = zip(view.lines, view.lines[1:], strict=False)
        lines = [_Line(start, end, 0, "x", 0) for start, end in ends]
    else:
        if not plain:
            _mask_comments(outline)
        lines = []
        for match in re.finditer(r"(?m)^([ \t]*)(\S.*)\n?", outline.masked):
            text = match[2].rstrip()
            bare = _QUOTED.sub("", text)
            opens = sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))
            lines.append(_Line(*match.span(), len(match[1].expandtabs()), text, opens))
    _Blocks(outline, lines).add(0, len(lines), outline.root, Body(), 0)


def _mask_comments(outline: Outline) -> None:
    text = outline.view.text
    lexer = _lexer_for(outline.path) if len(text) < tuning.MAX_LEXED_BYTES else None
    if lexer is None:
        outline.mask([match.span() for match in _HASH_COMMENT.finditer(text)])
        return
    comments = []
    for start, token, value in lexer().get_tokens_unprocessed(text):
        if _COMMENT_TOKEN.match(str(token)) and value and text.startswith(value, start):
            comments.append((start, start + len(value)))
    outline.mask(comments)


def _lexer_for(path: str) -> type[Lexer] | None:
    try:
        return find_lexer_class_by_name(file_type(path))
    except ClassNotFound:
        return find_lexer_class_for_filename(path)


class _Blocks:
    def __init__(self, outline: Outline, lines: list[_Line]) -> None:
        self.outline, self.lines = outline, lines
        # For a line that opens a bracket, the line that closes it.
        self.closer: dict[int, int] = {}
        open_lines: list[int] = []
        for number, line in enumerate(lines):
            open_lines += [number] * line.opens
            for _ in range(min(-line.opens, len(open_lines))):
                self.closer[open_lines.pop()] = number

    def add(self, first: int, stop: int, parent: Unit, body: Body, depth: int) -> None:
        blocks = []
        while first < stop:
            blocks.append(self._block(first, stop))
            first = blocks[-1][-1]
        step = run_length(len(blocks))
        for at in range(0, len(blocks), step):
            marks = blocks[at]
            head, last = self.lines[marks[0]], self.lines[blocks[at : at + step][-1][-1] - 1]
            part = Part.BLOCK if last is not head else Part.LINE
            mark = (
                head.start
                if self.outline.view.is_wide
                else self.outline.masked.index(head.text, head.start)
            )
            unit = self.outline.add(part, parent, head.start, last.end, mark, body, is_run=step > 1)
            body.members.append(Member(unit.span))
            if step == 1 and part is Part.BLOCK and depth < tuning.MAX_DEPTH:
                self._add_arms(unit, head.text, marks, depth)

    def _add_arms(self, unit: Unit, header: str, marks: list[int], depth: int) -> None:
        if function := _FUNCTION.match(header):
            unit.part, unit.names, unit.is_scope = Part.FUNCTION, (function[1],), True
        elif _CONTROL.match(header):
            unit.part = Part.BRANCH
        elif _LOOP.match(header):
            unit.part = Part.LOOP
        for opener, following in itertools.pairwise(marks):
            if opener + 1 < following:
                owner = unit
                if unit.arms:
                    start, end = self.lines[opener].start, self.lines[following - 1].end
                    if self.lines[opener].opens and following < marks[-1]:
                        end = self.lines[following].end
                    owner = self.outline.add(Part.CLAUSE, unit, start, end, start)
                owner.arms.append(Body(is_code=True))
                self.add(opener + 1, following, owner, owner.arms[-1], depth + 1)

    def _block(self, first: int, stop: int) -> list[int]:
        """The lines that open, divide and close a block, and then the line after it."""
        lines, indent = self.lines, self.lines[first].indent
        marks, at = [first], first + 1
        while True:
            while at < stop and lines[at].indent > indent:
                at += 1
            if at == marks[-1] + 1 and at < self.closer.get(marks[-1], 0) < stop:
                at = self.closer[marks[-1]]  # Brackets, with no indentation inside.
            if at >= stop:
                break
            line, is_empty = lines[at], at == marks[-1] + 1
            if _CONTINUES.match(line.text) and (line.text != "{" or is_empty):
                marks.append(at)
            elif _CLOSES.match(line.text) and (
                self.closer.get(marks[-1]) == at
                or not is_empty
                or _CONTROL.match(lines[first].text)
            ):
                marks.append(at)
                if not line.text.endswith(("{", "(", "[")) and not (
                    at + 1 < stop
                    and lines[at + 1].text[0] != "{"
                    and _CONTINUES.match(lines[at + 1].text)
                ):
                    at += 1
                    break
            else:
                break
            at += 1
        return [*marks, at]
