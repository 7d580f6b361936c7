"""Perl's die with a backtrace (Carp). Without one, it is a single line for the fallback."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, failure

_AT = r" at (\S+) line \d+(?:, <[^<>\n]*> (?:line|chunk) \d+)?\.$"


def read(text: str, sources: Sources) -> Iterator[Failure]:
    found = []
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if index and line.startswith("\t") and (where := re.search(_AT, lines[index - 1])):
            message = lines[index - 1][: where.start()]
            if not message and index > 1:  # the message had a location already
                message = re.sub(_AT, "", lines[index - 2])
            # The innermost call, with its arguments: Perl's messages seldom show a value.
            call = line.strip().rpartition(" called at ")[0]
            found.append(failure("perl", "", [message, f"in {call}"], sources.own(where[1])))
    return reversed(found)
