import json
import re
from collections.abc import Iterator

from carve.languages.language import Language

# Only extents matter, so numbers are not converted, however long they are.
DECODER = json.JSONDecoder(parse_int=len, parse_float=len, strict=False)
_START = re.compile(r"\S")


def documents(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. JSON Lines has several."""
    end = 0
    while start := _START.search(text, end):
        end = DECODER.raw_decode(text, start.start())[1]
        yield start.start(), end


def _compiles(text: str) -> bool:
    """The grammar refuses NaN and 1e+16, which Python writes."""
    try:
        list(documents(text))
    except ValueError, RecursionError:
        return False
    return True


JSON = Language("json", "json jsonl ndjson", compiles=_compiles, is_data=True)
