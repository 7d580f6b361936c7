import json
import re
from collections.abc import Iterator

from carve.languages.language import Language

# Only extents matter, so numbers are not converted, however long they are.
DECODER = json.JSONDecoder(parse_int=len, parse_float=len, strict=False)
_START = re.compile(r"\S")
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*+|/\*.*?\*/)|/\*.*", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*+,|(,)(?=\s*+[\]}}])", re.DOTALL)


def documents(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. JSON Lines has several."""
    end = 0
    while start := _START.search(text, end):
        end = DECODER.raw_decode(text, start.start())[1]
        yield start.start(), end


def comments_in(text: str) -> list[tuple[int, int]]:
    """As in tsconfig.json."""
    return _ranges(_COMMENT, text) if "//" in text or "/*" in text else []


def as_strict(text: str) -> str:
    """With spaces for its comments and trailing commas, so that every offset and line stays."""
    text = _blanked(text, comments_in(text))
    return _blanked(text, _ranges(_LAST_COMMA, text)) if re.search(r",\s*+[\]}]", text) else text


def _ranges(pattern: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    return [found.span() for found in pattern.finditer(text) if found[1]]


def _blanked(text: str, ranges: list[tuple[int, int]]) -> str:
    parts, at = [], 0
    for start, end in ranges:
        parts += [text[at:start], re.sub(r"[^\n]", " ", text[start:end])]
        at = end
    return "".join([*parts, text[at:]])


def _compiles(text: str) -> bool:
    """The grammar refuses NaN and 1e+16, which Python writes."""
    try:
        list(documents(as_strict(text)))
    except ValueError, RecursionError:
        return False
    return True


JSON = Language("json", "json jsonc jsonl ndjson", compiles=_compiles, is_data=True)
