"""What counts as text, and where its lines are. Cuts never decode, so any encoding works."""

import codecs
import itertools
import re

# A larger file is only kept or dropped whole.
MAX_TEXT_BYTES = 64 << 20

_WIDE_LINE = {
    codecs.BOM_UTF16_LE: re.compile(rb"(?:..)*?\n\0|.+", re.DOTALL),
    codecs.BOM_UTF16_BE: re.compile(rb"(?:..)*?\0\n|.+", re.DOTALL),
}


def is_wide(data: bytes) -> bool:
    return data[:2] in _WIDE_LINE


def decode(data: bytes) -> str:
    """For showing or counting, without a byte order mark. Bytes that are not UTF-8 are kept."""
    if is_wide(data):
        return data.decode("utf-16", "replace")
    return data.decode("utf-8-sig", "surrogateescape")


def line_starts(data: bytes) -> list[int]:
    """The offset of every line, and then the length. A byte order mark is in no line."""
    if is_wide(data):
        return [2, *(line.end() for line in _WIDE_LINE[data[:2]].finditer(data, 2))]
    first = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    lines = data[first:].splitlines(keepends=True)
    return list(itertools.accumulate(map(len, lines), initial=first))


def count_lines(data: bytes) -> int:
    """Zero for what is not text."""
    if is_wide(data):
        return len(line_starts(data)) - 1
    if not data or b"\0" in data:
        return 0
    breaks = data.count(b"\n")
    if b"\r" in data:
        breaks += data.count(b"\r") - data.count(b"\r\n")
    return breaks + (not data.endswith((b"\n", b"\r")))
