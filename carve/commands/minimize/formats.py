"""The kinds of input: how each is recognised, checked, counted and cut."""

import enum
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from carve.commands.minimize.variables import is_json, read_variables
from carve.errors import CarveError
from carve.languages.json import as_strict
from carve.search.settings import Hint, Level, Settings
from carve.tree.text import decode, is_wide

# A single input is always opened and never executed, so tracing would only cost runs.
_HINTS = frozenset(Hint) - {Hint.OPENED, Hint.COVERAGE}
_SPACE = re.compile(r"[ \t\r\n]*")


class Format(enum.StrEnum):
    TEXT = "text"
    BINARY = "binary"
    JSON = "json"
    FILES = "files"
    ENV = "env"

    @property
    def unit(self) -> str:
        units = {"text": "character", "binary": "byte", "json": "node", "env": "variable"}
        return units.get(self, "file")


def guess_format(path: Path) -> Format:
    name = path.name.lower()
    if path.is_dir():
        return Format.FILES
    if name.endswith((".json", ".jsonc", ".jsonl", ".ndjson")):
        return Format.JSON
    return Format.ENV if name.endswith(".env") or name.startswith(".env.") else Format.TEXT


def format_for(asked: Format, data: bytes) -> Format:
    """What has a NUL is not text, unless it is UTF-16."""
    is_binary = asked is Format.TEXT and b"\0" in data and not is_wide(data)
    return Format.BINARY if is_binary else asked


def settings_for(format: Format, level: Level | None, data: bytes) -> Settings:
    if format is Format.FILES:
        return Settings(level or Level.FILES)
    if format is Format.TEXT:
        if level is Level.FILES:
            raise CarveError("--level files leaves nothing to cut in one file")
        return Settings(level or Level.CHARS, _HINTS, keep_files=True)
    if format is Format.JSON and level in (None, Level.LINES, Level.CHARS):
        return Settings(level or Level.CHARS, _HINTS, "json", structure_only=True, keep_files=True)
    if format is Format.BINARY and level in (None, Level.CHARS):
        return Settings(Level.CHARS, _HINTS, keep_files=True)
    if level:
        raise CarveError(f"--level {level} is not for {format}, which loses whole {format.unit}s")
    if is_json(data):
        return Settings(Level.LINES, _HINTS, "json", structure_only=True, keep_files=True)
    return Settings(Level.LINES, _HINTS, "text", keep_files=True)


def count_units(format: Format, data: bytes, path: Path) -> int:
    """The size of a file in its format's unit. What is not of that format is refused."""
    if format is Format.BINARY:
        return len(data)
    if is_wide(data):
        if format is Format.TEXT:
            return len(decode(data))
        raise CarveError(f"{path} is UTF-16. Save it as UTF-8, or use --format text")
    if b"\0" in data:
        raise CarveError(f"{path} is not text: byte {data.index(0):,} is NUL. Use --format binary")
    if format is Format.TEXT and data.isascii():  # This spares a copy of a large log.
        return len(data)
    text = decode(data)
    try:
        if format is Format.ENV:
            return len(read_variables(data))
        return _count_nodes(as_strict(text)) if format is Format.JSON else len(text)
    except (CarveError, ValueError, RecursionError) as error:
        hint = "To cut it as plain text, use --format text"
        raise CarveError(f"cannot read {path} as {format}: {_cause(error)}. {hint}") from error


def _cause(error: Exception) -> str:
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _count_nodes(text: str) -> int:
    nodes = list(_documents(text))
    for node in nodes:
        if isinstance(node, list):
            nodes += node
    return len(nodes)


def _documents(text: str) -> Iterator[Any]:
    """JSON Lines has several. Objects come as lists of values, so that repeated keys count."""
    decoder = json.JSONDecoder(
        parse_int=str, object_pairs_hook=lambda pairs: [value for _, value in pairs]
    )
    at = 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        document, at = decoder.raw_decode(text, space.end())
        yield document
