"""Masks the parts of a text that differ between samples, and matches other texts against that.

A template is a string in which control characters, which plain output never holds, stand for
the parts that vary.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

_NUMBER, _WORD, _RUN, ANY = "\x01", "\x02", "\x03", "\x04"
# A number may be a hexadecimal id whose samples happened to hold only digits.
_GAPS = {_NUMBER: r"[-+.0-9a-fA-F]+?", _WORD: r"[-+.\w]+?", _RUN: r"\S*?", ANY: r"[\s\S]*?"}
_MASK = "([\x01-\x04])"
_NUMERIC = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_WHEN = r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d(?:\.\d+)?"
_TOKEN = rf"(?<![\w])(?:{_WHEN}|{_NUMERIC})(?!\w)|\w+|[\s\S]"
# A date or a time is one word: its samples share the hour only because they were taken together.
_STAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?"
_CHUNK = rf"(?:{_STAMP}|\S)+|\s+"


def generalise(samples: Sequence[str]) -> str | None:
    """A template that all samples fit, or None if they have little in common."""
    if len(set(samples)) == 1:
        return samples[0]
    rows = [re.findall(_CHUNK, sample) for sample in samples]
    if len({len(row) for row in rows}) == 1:
        template = "".join(_mask_chunk(column) for column in zip(*rows, strict=True))
    else:
        template = _align(rows)
    kept = len(re.findall(r"[^\W\d]{2,}", template))
    # Ids and numbers are expected to vary. Words of prose are not.
    prose = min(len(re.findall(r"\b[A-Za-z][a-z]+\b", sample)) for sample in samples)
    only_numbers = not re.search("[\x02-\x04]", template)
    if not only_numbers and (not kept or kept * 2 < prose):
        return None
    return template if all(fits(template, sample) for sample in samples) else None


def fits(template: str, text: str) -> bool:
    if template == text:
        return True
    first, *rest = re.split(_MASK, template)
    if not rest or not text.startswith(first):
        return False
    # Atomic groups take the first fit for each gap, so that the search never backtracks.
    steps = [
        _GAPS[gap] + re.escape(after) for gap, after in zip(rest[::2], rest[1::2], strict=True)
    ]
    pattern = "".join(f"(?>{step})" for step in steps[:-1]) + steps[-1]
    return re.fullmatch(pattern, text[len(first) :]) is not None


def show(template: str, mask: str) -> str:
    return re.sub(_MASK, mask, template)


def _mask_chunk(column: Sequence[str]) -> str:
    """Mask one blank-separated word, keeping as much of it as is stable."""
    if len(set(column)) == 1:
        return column[0]
    if column[0].isspace():
        return ANY
    stamped = [re.sub(_STAMP, ANY, chunk) for chunk in column]
    rows = [re.findall(_TOKEN, chunk) for chunk in stamped]
    if len({len(row) for row in rows}) == 1:
        tokens = [_mask_token(tokens) for tokens in zip(*rows, strict=True)]
        # The dashes in a random id may fall elsewhere next time.
        if _RUN not in tokens:
            return re.sub(r"[\x01\x02](?:[-+/][\x01\x02])+", _RUN, "".join(tokens))
    head = _shared(rows)
    tail = _shared([row[head:][::-1] for row in rows])
    return "".join(rows[0][:head]) + _RUN + "".join(rows[0][len(rows[0]) - tail :])


def _shared(rows: list[list[str]]) -> int:
    """How many tokens all rows start with."""
    columns = zip(*rows, strict=False)
    return len(list(takewhile(lambda column: len(set(column)) == 1, columns)))


def _mask_token(column: Sequence[str]) -> str:
    if len(set(column)) == 1:
        return column[0]
    if all(re.fullmatch(_NUMERIC, token) for token in column):
        return _NUMBER
    return _WORD if all(re.fullmatch(r"[-+.\w]*\w", token) for token in column) else _RUN


def _align(rows: list[list[str]]) -> str:
    """Keep the words that samples of different lengths share, in order."""
    from difflib import SequenceMatcher  # slow to import, and needed only here

    common = rows[0]
    for row in rows[1:]:
        merged: list[str] = []
        matcher = SequenceMatcher(str.isspace, common, row, autojunk=False)
        for tag, start, end, _, _ in matcher.get_opcodes():
            merged += common[start:end] if tag == "equal" else [ANY]
        common = merged
    return re.sub(r"\s*\x04[\s\x04]*", ANY, "".join(common))
