"""Where a large text can be cut without reading it: between two of its outermost parts."""

import codecs
import functools
import re
import statistics

from carve.search import tuning
from carve.tree.blobs import Blobs, Stored
from carve.tree.text import is_wide

_SAMPLES = 9
_BREAK = rb"(?:\n|\r(?!\n))"
# Not a line that closes or continues something, nor one that follows a decorator.
_OPENS = rb"(?![\s)\]}]|</|(?:else|elif|except|finally|catch|end|fi|done)\b)"
_DECORATED = re.compile(rb"(?m)^[ \t]*@.*\n\Z")


class Seams:
    """Finds the starts of like lines: the functions of a module, or the records of a JSON array."""

    def __init__(self, data: Stored) -> None:
        self._data, start = data, data[:3]
        self._width = 2 if is_wide(start) else 1
        self._low_byte = int(start.startswith(codecs.BOM_UTF16_BE))
        self._first = 2 if is_wide(start) else 3 * start.startswith(codecs.BOM_UTF8)
        places = (len(data) * (n + 1) // (_SAMPLES + 1) for n in range(_SAMPLES))
        samples = [self._window(place) for place in places]
        indents = (map(len, re.findall(_BREAK + rb"([ \t]*+)" + _OPENS, it)) for it in samples)
        self._indent = statistics.median_low(min(found, default=0) for found in indents)
        line = rb"(?=[ \t]{%d}%s)" % (self._indent, _OPENS)
        spaced = re.compile(rb"\n[ \t\r]*+\n" + line)
        is_spaced = sum(bool(spaced.search(sample)) for sample in samples) > _SAMPLES // 2
        self._patterns = [spaced] * is_spaced + [re.compile(_BREAK + line), re.compile(_BREAK)]
        self.near = functools.cache(self._near)

    def _window(self, offset: int) -> bytes:
        """One byte for each character."""
        offset -= offset % self._width
        return self._data[offset : offset + tuning.SEAM_WINDOW][self._low_byte :: self._width]

    def _near(self, offset: int, inside_lines: bool) -> int | None:
        """The next seam. What wraps all the parts stays outside the first and the last."""
        size = len(self._data)
        if offset in (0, size) and not self._indent:
            return offset or self._first
        is_last = offset + tuning.SEAM_WINDOW >= size
        if is_last and self._indent:
            offset = max(0, size - tuning.SEAM_WINDOW)
        offset -= offset % self._width
        window = self._window(offset)
        for pattern in self._patterns:
            ends = (it.end() for it in pattern.finditer(window))
            seams = (at for at in ends if not _DECORATED.search(window, max(0, at - 200), at))
            seam = max(seams, default=None) if is_last and self._indent else next(seams, None)
            if seam is not None:
                return offset + seam * self._width
        return size if is_last else offset if inside_lines else None


@functools.lru_cache(maxsize=16)
def seams_of(blobs: Blobs, digest: bytes) -> Seams:
    return Seams(Stored(blobs, digest))
