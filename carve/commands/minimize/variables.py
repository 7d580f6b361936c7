"""Environment variables in a file: a JSON object of strings, or a .env file."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from carve.errors import CarveError
from carve.tree.delta import Spans, combine, covers
from carve.tree.text import is_wide

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_STATEMENT = re.compile(
    rb"""[ \t]*+
    (?: (?:export[ \t]+)? (?P<name>[^\s=\#]+) [ \t]* =
        (?: [ \t]* '(?P<single>[^']*)'
          | [ \t]* "(?P<double>(?:\\.|[^"\\])*+)"
          | (?![ \t]*['"]) (?P<bare>[^\r\n]*) ) )?
    [ \t]*+ (?:\#[^\r\n]*)? (?:\r\n?|\n|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b'"': b'"', b"\\": b"\\", b"$": b"$"}
_REFERENCE = re.compile(rb"\\.|(\$\{[^}\s]{0,80}\}?|\$\(|\$[A-Z_][A-Z0-9_]+\b)")


class _Statement(NamedTuple):
    start: int
    end: int
    name: str  # Empty for a comment or an empty line.
    value: str


def is_json(data: bytes) -> bool:
    return data.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"["))


def read_variables(data: bytes) -> dict[str, str]:
    """Of two with one name, the later counts."""
    if is_wide(data):
        raise CarveError("it is UTF-16. Save it as UTF-8")
    if is_json(data):
        variables = json.loads(data)
    else:
        variables = {it.name: it.value for it in _statements(data) if it.name}
    if not isinstance(variables, dict):
        raise CarveError('it must be one object, such as {"TZ": "UTC"}')
    for name, value in variables.items():
        if not _NAME.fullmatch(name):
            raise CarveError(f"{name!r} is not a portable name for a variable")
        if not isinstance(value, str):
            raise CarveError(f"the value of {name} is not a string: put it in quotes")
        if re.search("[\0\ud800-\udc7f\udd00-\udfff]", value):
            raise CarveError(f"the value of {name} holds a character that no variable can")
    return variables


def whole_statements(original: bytes, spans: Spans) -> Spans:
    """Cuts of lines in a .env file, as cuts of variables: each goes with its first line."""
    return combine(
        (it.start, it.end, b"")
        for it in _statements(original)
        if covers(spans, it.start, it.start + 1)
    )


def _statements(data: bytes) -> Iterator[_Statement]:
    at = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    while at < len(data):
        try:
            # Values may be secrets, so no message quotes the line.
            if not (found := _STATEMENT.match(data, at)):
                raise CarveError("expected NAME=VALUE, with any quotes closed and nothing after")
            name = os.fsdecode(found["name"] or b"")
            yield _Statement(at, found.end(), name, os.fsdecode(_value(found)))
        except CarveError as error:
            raise CarveError(f"line {len(data[: at + 1].splitlines())}: {error}") from None
        at = found.end()


def _value(found: re.Match[bytes]) -> bytes:
    if found["single"] is not None:
        return found["single"].replace(b"\r\n", b"\n")
    text = found["double"] or re.split(rb"[ \t]#", found["bare"] or b"")[0].strip()
    if any(reference[1] for reference in _REFERENCE.finditer(text)):
        raise CarveError(
            f"some programs expand the $ in {os.fsdecode(found['name'])}, and some do not. "
            "Write the value out, or put it in single quotes"
        )
    if found["double"]:
        text = text.replace(b"\r\n", b"\n")
        return re.sub(rb"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), text)
    return text
