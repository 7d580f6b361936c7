"""A job's result as a tool's, in bounded space."""

import json
from typing import Any

from mcp.types import CallToolResult, TextContent

from carve.units import show_bytes

MAX_RESULT_BYTES = 256 << 10
# The longest text and the longest list, tried in turn until the result fits.
_CLIPS = ((64_000, 200), (4000, 50), (1000, 10), (250, 3))
_MAX_ERROR_CHARACTERS = 8000


def answer(data: dict[str, Any], is_page: bool = False) -> CallToolResult:
    """A page is never clipped, since the next one would not start where it ends."""
    shown = _clip(data, None, None)
    for characters, items in _CLIPS:
        if len(_as_json(shown).encode()) <= MAX_RESULT_BYTES:
            break
        if is_page:
            most = show_bytes(MAX_RESULT_BYTES)
            return refusal(f"this page is larger than {most}: lower max_bytes or limit")
        shown = _clip(data, characters, items) | {"clipped": True}
    return CallToolResult(content=[TextContent(text=_as_json(shown))], structured_content=shown)


def refusal(message: str) -> CallToolResult:
    text = _clip(message, _MAX_ERROR_CHARACTERS, None)
    return CallToolResult(content=[TextContent(text=text)], is_error=True)


def sendable(text: str) -> str:
    """Names and output that are not UTF-8 hold surrogates, which cannot be sent."""
    return text.encode(errors="backslashreplace").decode()


def _as_json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def _clip(value: Any, characters: int | None, items: int | None) -> Any:
    if isinstance(value, str):
        is_long = characters and len(value) > characters
        return sendable(value[:characters] + "…" if is_long else value)
    if isinstance(value, list):
        return [_clip(item, characters, items) for item in value[:items]]
    if isinstance(value, dict):
        return {sendable(key): _clip(item, characters, items) for key, item in value.items()}
    return value
