"""What counts as text, and where its lines are. Cuts never decode, so any encoding works."""

import bisect
import codecs
import functools
import itertools
import re

# A larger file is only kept or dropped whole.
MAX_CUT_BYTES = 1 << 30
# A larger file is not searched for the source's path, nor decoded.
MAX_TEXT_BYTES = 64 << 20
_BLOCK_BYTES = 1 << 18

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


class LineIndex:
    """Goes between line numbers and offsets, without a list of all the lines of a large text."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._mark = data[:2] if is_wide(data) else b""
        ending = {b"": rb"\n|\r(?!\n)", codecs.BOM_UTF16_LE: rb"\n\0"}.get(self._mark, rb"\0\n")
        # Each block of whole lines has its offset, and the number of lines before it.
        self._offsets, self._before, self.count = [0], list[int](), 0
        while self._offsets[-1] < len(data) or not self._before:
            ends = (
                it.end()
                for it in re.compile(ending).finditer(data, self._offsets[-1] + _BLOCK_BYTES)
            )
            self._offsets.append(
                next((it for it in ends if not (self._mark and it % 2)), len(data))
            )
            self._before.append(self.count)
            self.count += count_lines(self._block(len(self._before) - 1))
        self._starts = functools.lru_cache(maxsize=4)(self._starts_in)

    def start(self, number: int) -> int:
        """Of a line, counted from 1. The one after the last starts at the end."""
        block = max(0, bisect.bisect_left(self._before, number) - 1)
        return self._starts(block)[number - 1 - self._before[block]]

    def line_at(self, offset: int) -> int:
        block = min(bisect.bisect_right(self._offsets, offset), len(self._before)) - 1
        number = self._before[block] + bisect.bisect_right(self._starts(block), offset)
        return min(self.count, max(1, number))

    def _block(self, block: int) -> bytes:
        return (
            self._mark * bool(block) + self._data[self._offsets[block] : self._offsets[block + 1]]
        )

    def _starts_in(self, block: int) -> list[int]:
        shift = self._offsets[block] - len(self._mark) * bool(block)
        return [shift + start for start in line_starts(self._block(block))]


def count_lines(data: bytes) -> int:
    """Zero for what is not text."""
    if is_wide(data):
        return (text := decode(data)).count("\n") + (text[-1:] not in ("", "\n"))
    if not data or b"\0" in data:
        return 0
    breaks = data.count(b"\n")
    if b"\r" in data:
        breaks += data.count(b"\r") - data.count(b"\r\n")
    return breaks + (not data.endswith((b"\n", b"\r")))
