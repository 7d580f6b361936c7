"""Vitest."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections

_HEADING = r"(?m)^ FAIL +(.+)$"
_FRAME = r"^ \u276f (?:(.+) )?(\S+):\d+:\d+$"


def read(text: str, sources: Sources) -> Iterator[Failure]:
    frame = _FRAME.replace(".+", r"\S+") if sources.as_stored else _FRAME
    for _, report in sections(r"^⎯+ Failed (?:Tests|Suites) \d+ ⎯+$", text):
        for block in re.split(r"(?m)^⎯+\[\d+/\d+\]⎯+$", report)[:-1]:
            # Tests that fail with one and the same error share a block.
            tests = re.findall(_HEADING, block)
            error = before(frame, re.sub(_HEADING, "", block))
            stack = [(path, name) for name, path in re.findall(frame, block, re.MULTILINE)]
            place = sources.place(
                [(path, re.split(r"[. ]", name.partition(" [as ")[0])[-1]) for path, name in stack],
                error,
            )
            yield from (failure("vitest", test, error, place) for test in tests)
