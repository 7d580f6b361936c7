"""The output of diff, with which many scripts compare a result with the expected one."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections

_HUNK = r"^(?:@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@.*|\d+(?:,\d+)?[acd]\d+(?:,\d+)?(?=\n[<>] ))\n"


def read(text: str, sources: Sources) -> Iterator[Failure]:
    """One Failure for each run of changed lines. Context and positions are left out."""
    for _, hunk in sections(_HUNK, text):
        hunk = before(r"^(?:[^-+<> \\\n]|--- .*\n\+\+\+ )", hunk).replace("\n---\n", "\n")
        for change in re.findall(r"(?m)(?:^[-+<>].*\n)+", hunk):
            yield failure("diff", "", change)
