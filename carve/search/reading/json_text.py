"""Outlining JSON, with comments or without, and JSON Lines.

Python's own scanner finds where each value ends.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from carve.languages import json
from carve.languages.language import Part
from carve.search.reading.outline import Body, Member, Outline, Unit, run_length

_SPACE = re.compile(r"\s*")
_COLON = re.compile(r"\s*:\s*")
_COMMA = re.compile(r"(\s*,)\s*")


class _Item(NamedTuple):
    start: int
    value: int  # After the key, in an object.
    end: int
    comma_end: int | None
    following: int


def read_json(outline: Outline) -> bool:
    """Say whether the text is JSON. If it is not, nothing is added."""
    text = json.as_strict(outline.view.text)
    try:
        documents = [_Item(start, start, end, None, end) for start, end in json.documents(text)]
    except ValueError, RecursionError:
        return False
    _add_comments(outline)
    pending = [(outline.root, documents[0].start)] if len(documents) == 1 else []
    if len(documents) > 1:
        pending = _add(outline, outline.root, documents)
    for parent, start in pending:
        if text[start] in "[{":
            pending += _add(outline, parent, list(_items(text, outline.masked, start)))
    return True


def _add_comments(outline: Outline) -> None:
    """Only those that share a line. The others now count as blank lines."""
    view, comments = outline.view, json.comments_in(outline.view.text)
    outline.mask(comments)
    for start, end in comments:
        if not outline.whole_lines(start, end):
            while start and view.text[start - 1] in " \t":
                start -= 1
            span = view.cut(start, end)
            outline.comments.append(
                Unit(Part.COMMENT, outline, outline.root, start, end, span, span[0], 0)
            )


def _add(outline: Outline, parent: Unit, items: list[_Item]) -> list[tuple[Unit, int]]:
    """Return the values that are worth looking into, each with its unit."""
    body, cut, step = Body(strict_commas=True), outline.view.cut, run_length(len(items))
    inner = []
    for at in range(0, len(items), step):
        first, last = items[at], items[min(at + step, len(items)) - 1]
        lines = outline.whole_lines(first.start, last.end)
        comma = last.comma_end and cut(last.end, last.comma_end if lines else last.following)
        body.members.append(Member(cut(first.start, last.end), comma or None))
        extent = lines or (first.start, last.following if last.comma_end else last.end)
        unit = outline.add(Part.ITEM, parent, *extent, first.start, body, is_run=step > 1)
        if step == 1 and last.end - first.value >= outline.smallest:
            inner.append((unit, first.value))
    return inner


def _items(text: str, with_commas: str, opening: int) -> Iterator[_Item]:
    at = _after_space(text, opening + 1)
    while text[at] not in "]}":
        value, end = at, json.DECODER.raw_decode(text, at)[1]
        if text[opening] == "{" and (colon := _COLON.match(text, end)):
            value, end = colon.end(), json.DECODER.raw_decode(text, colon.end())[1]
        comma = _COMMA.match(with_commas, end)
        following = comma.end() if comma else _after_space(text, end)
        yield _Item(at, value, end, comma.end(1) if comma else None, following)
        at = following


def _after_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
