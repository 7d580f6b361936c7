"""What is left of a file, as text whose offsets lead back to the original bytes."""

import bisect
import codecs
import functools

from carve.tree.blobs import Stored
from carve.tree.delta import Span, Spans, pieces
from carve.tree.generation import Lineage
from carve.tree.text import is_wide, line_starts

# One character for each byte, so that offsets agree whatever the encoding is.
_ASCII = bytes(range(128)) + b"_" * 128


class View:
    def __init__(
        self, path: str, original: bytes | Stored, spans: Spans, lineage: Lineage | None = None
    ) -> None:
        self.path, self.lineage = path, lineage
        parts = list(pieces(original, spans))
        self.data = b"".join([text for _, _, text in parts])
        self.mends = {start for start, _, text in spans if text}  # Their original offsets.
        self._ranges = [(start, end, start not in self.mends) for start, end, _ in parts]
        self._offsets, at = [], 0
        for _, _, text in parts:
            self._offsets.append(at)
            at += len(text)
        self.is_wide = is_wide(self.data)

    @functools.cached_property
    def lines(self) -> list[int]:
        """The offset of every line, and then the length."""
        return line_starts(self.data)

    @functools.cached_property
    def text(self) -> str:
        text = self.data.translate(_ASCII).decode("ascii")
        if self.data.startswith(codecs.BOM_UTF8):
            text = "\n\n\n" + text[3:]
        return text if "\n" in text[self.first :] else text.replace("\r", "\n")

    @property
    def first(self) -> int:
        """Where the text starts, after any byte order mark."""
        return len(codecs.BOM_UTF8) if self.data.startswith(codecs.BOM_UTF8) else 2 * self.is_wide

    def start(self, offset: int) -> int:
        """Where the byte at an offset stood in the original."""
        piece = bisect.bisect_right(self._offsets, offset) - 1
        start, _, is_verbatim = self._ranges[piece]
        return start + offset - self._offsets[piece] if is_verbatim else start

    def end(self, offset: int) -> int:
        """Where the byte before an offset ended in the original."""
        piece = bisect.bisect_right(self._offsets, offset - 1) - 1
        start, end, is_verbatim = self._ranges[piece]
        return start + offset - self._offsets[piece] if is_verbatim else end

    def cut(self, start: int, end: int, text: bytes = b"") -> Span:
        return (self.start(start), self.end(end), text)

    def can_replace(self, start: int, end: int, text: bytes) -> bool:
        """A span can only swallow text that an earlier one put in, and not change it."""
        first, last = (bisect.bisect_right(self._offsets, at) - 1 for at in (start, end - 1))
        ends = [*self._offsets[last + 1 : last + 2], len(self.data)]
        is_mend = [not self._ranges[piece][2] for piece in (first, last)]
        is_split = (is_mend[0] and start > self._offsets[first]) or (is_mend[1] and end < ends[0])
        return not is_split and not (text and first == last and is_mend[0])

    def anchor(self, line: int) -> int | None:
        """The original offset of the first mark on a line, which no dedent removes."""
        if not 1 <= line < len(self.lines):
            return None
        start, end = self.lines[line - 1], self.lines[line]
        rest = len(self.data[start:end].lstrip())
        return self.start(end - rest) if rest else None
