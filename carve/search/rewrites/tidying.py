"""What comes last: single tokens, shorter names and less space. Statements keep their own lines."""

import functools
import re
import string
import zlib
from collections.abc import Iterator

from carve.languages.json import JSON
from carve.languages.language import TEXT, Part
from carve.search import kinds, tuning
from carve.search.assessment import Assessment
from carve.search.edit import Edit
from carve.search.rewrites.source import BRACKETS, Change, ParsedFile, Syntax, SyntaxNode, sources

_INDENT = re.compile(r"(?m)^[ \t]+(?=\S)")
_SPACE = re.compile(r"\s+")


def _parsed(assessed: Assessment) -> list[ParsedFile]:
    return [it for it in sources(assessed.survey) if it.syntax.language is not TEXT]


def fold_edits(assessed: Assessment) -> Iterator[Edit]:
    """A list in brackets goes on one line, if it fits."""
    for source in _parsed(assessed):
        syntax, text = source.syntax, source.syntax.text
        for node in syntax.nodes:
            is_list = node.kind in syntax.language.lists or (
                node.children[-1:] and node.children[-1].kind == ")"
            )
            if (
                is_list
                and "\n" in text[node.start : node.end]
                and len(node) < tuning.LINE_WIDTH * 4
            ):
                changes = list(_folded(syntax, node))
                first, last = text.rfind("\n", 0, node.start), text.find("\n", node.end)
                saved = sum(end - start - len(new) for start, end, new in changes)
                fits = last - first - saved <= tuning.LINE_WIDTH
                if fits and (edit := source.edit(kinds.FOLD, changes)):
                    edit.gain = text.count("\n", node.start, node.end)
                    yield edit


def _folded(syntax: Syntax, node: SyntaxNode) -> Iterator[Change]:
    """A comment that would hide the rest of the line moves to its end."""
    text, comments = syntax.text, b""
    for gap in _SPACE.finditer(text, node.start, node.end):
        start, end = gap.span()
        if "\n" in gap[0]:
            holder = syntax.leaf(end - 1)
            if syntax.is_list(holder) or "string" in holder.kind:
                return
            if (before := syntax.leaf(start - 1)).kind.endswith("comment"):
                start, comments = (
                    len(text[: before.start].rstrip()),
                    comments + b"  " + syntax[before],
                )
            is_closed = text[end] in ")]}"
            start -= is_closed and text[start - 1] == "," and not holder.kind.startswith("tuple")
            yield start, end, b"" if is_closed or text[start - 1] in "([{" else b" "
    if comments:
        last = node.end + len(text[node.end :].partition("\n")[0].rstrip()) - 1
        yield last, last + 1, syntax.data[last : last + 1] + comments.rstrip()


def token_edits(assessed: Assessment) -> Iterator[Edit]:
    """A keyword, a mark, or a pair of brackets."""
    for source in [] if assessed.survey.settings.structure_only else _parsed(assessed):
        for node in source.syntax.nodes:
            marks = [it for it in node.children if not it.is_named]
            cuts = [[mark] for mark in marks if mark.kind not in "()[]{}"]
            cuts += ([it, marks[-1]] for it in marks if BRACKETS.get(it.kind) == marks[-1].kind)
            for cut in cuts:
                if edit := source.edit(
                    kinds.CODE_TOKEN, [source.syntax.gap(it.start, it.end) for it in cut]
                ):
                    yield edit


def name_edits(assessed: Assessment) -> Iterator[Edit]:
    """All uses of a name, in every file, become its initial or else the first free letter."""
    survey = assessed.survey
    files = [it for it in sources(survey) if it.syntax.language is not JSON]
    words = dict.fromkeys(word for it in files for word in it.syntax.words)
    letters = (*string.ascii_lowercase, *string.ascii_uppercase)
    spare = [*letters, *(f"{letter}{digit}" for letter in letters for digit in range(10))]
    free = dict.fromkeys(name for name in map(str.encode, spare) if name not in words)
    defined = {name for it in survey.outlines.values() for unit in it.units for name in unit.names}
    for word in words:
        places = [(it, leaves) for it in files if (leaves := _names(it.syntax, word))]
        initial = word.strip(b"_$")[:1]
        short = initial if initial in free else next(iter(free), word)
        if not places or len(short) >= len(word):
            continue
        del free[short]
        name = word.decode("latin-1")
        is_own = name in defined or any(_is_declared(it.syntax, leaves[0]) for it, leaves in places)
        kind = kinds.OWN_NAME if is_own and not name.startswith("__") else kinds.OTHER_NAME
        edits = [
            source.edit(
                kinds.NAME_IN_THE_FAILURE if name in survey.clues.failure else kind,
                [(leaf.start, leaf.end, short) for leaf in leaves],
            )
            for source, leaves in places
        ]
        if (first := edits[0]) and all(edits):
            first.along, first.names = tuple(filter(None, edits[1:])), (name, short.decode())
            first.gain += sum(it.gain for it in first.along)
            # The same whichever letter is free, and whichever uses are left.
            first.id = zlib.crc32(word)
            yield first


@functools.lru_cache(maxsize=1 << 12)
def _names(syntax: Syntax, word: bytes) -> list[SyntaxNode]:
    return syntax.names(word)


def _is_declared(syntax: Syntax, leaf: SyntaxNode) -> bool:
    if not (parent := leaf.parent):
        return False
    is_target = leaf is parent.field("name", "declarator", "left", "pattern", "alias")
    return (is_target and syntax.part(parent) is not Part.IMPORT) or "parameter" in parent.kind


def space_edits(assessed: Assessment) -> Iterator[Edit]:
    """Only a tree that is read at a glance loses the spaces that set its tokens apart."""
    is_tiny = assessed.survey.tree.size.bytes <= tuning.TINY_BYTES
    for source in _parsed(assessed):
        for changes in _less_space(source.syntax, is_tiny):
            if edit := source.edit(kinds.SPACE, changes):
                yield edit


@functools.lru_cache(maxsize=tuning.PARSED_FILES)
def _less_space(syntax: Syntax, is_tiny: bool) -> list[list[Change]]:
    text = syntax.text
    indents = [it for it in _INDENT.finditer(text) if "string" not in syntax.leaf(it.start()).kind]
    levels = {width: level for level, width in enumerate(sorted({len(it[0]) for it in indents}), 1)}
    step = 1 if is_tiny else 4
    found = [
        [(min(it.start() + step * levels[len(it[0])], it.end()), it.end(), b"") for it in indents]
    ]
    for gap in _SPACE.finditer(text, len(text) - len(text.lstrip())):
        (start, end), holder = gap.span(), syntax.leaf(gap.start())
        if "string" in holder.kind:
            continue
        is_apart = not is_tiny or syntax.gap(start, end)[2]
        if "\n" in gap[0] and (not is_tiny or _is_line_break_kept(syntax, start, end)):
            found.append([(start, start + len(gap[0]) - len(gap[0].lstrip(" \t")), b"")])
        elif is_apart:
            found.append([(start + 1, end, b"") if text[start] == " " else (start, end, b" ")])
        else:
            found.append([(start, end, b"")])
    return found


def _is_line_break_kept(syntax: Syntax, start: int, end: int) -> bool:
    """It is after a comment, and around any statement but one that is alone in its block."""
    holder = syntax.leaf(start)
    opened = holder.children[holder.index_at(end)] if holder.children else holder
    blocks = [it.named for it in (holder, opened) if syntax.is_list(it) and it.named]
    is_several = any(members[1:] or b"\n" in syntax[members[0]] for members in blocks)
    return end < len(syntax.text) and (is_several or "comment" in syntax.leaf(start - 1).kind)
