"""Rust's panics."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections

_PANIC = r"^thread '(.*)'(?: \(\d+\))? panicked at (?:(.+):\d+:\d+:$)?"
_END = (
    r"^(?:note: |stack backtrace:|failures:$|---- |error: test failed|test .* \.\.\. |FAILED$"
    r"|g?make(?:\[\d+\])?: )|\n\n"
)


def read_panics(text: str, sources: Sources) -> Iterator[Failure]:
    return (panic for _, panic in panics(text, sources))


def panics(text: str, sources: Sources) -> Iterator[tuple[str, Failure]]:
    for heading, body in sections(_PANIC, text):
        calls = re.findall(r"(?m)^ +\d+: +(?:0x\w+ - )?(.+)\n +at (.+):\d+:\d+$", body)
        frames = [(path, _function(name)) for name, path in calls]
        place = sources.place([*frames, (heading[2] or "", "")])
        yield heading[1], failure("rust", "", before(_END, body), place)


def _function(symbol: str) -> str:
    name = re.sub(r"::(?:\{\{closure\}\}|\{closure#\d+\}|h[0-9a-f]{16})", "", symbol)
    return name.rpartition("::")[2]
