"""CTest, and the runners that pass on the output of other programs as it does."""

import re
from collections.abc import Iterator

from carve.oracle.failure import before, sections

_CTEST = r"^ *\d+/\d+ Test +#\d+: (.+?) \.*+ *(?=\*\*\*|\w+ \w+\*\*\*)(.+?) +[\d.]+ sec$"
_CTEST_NEXT = r"^(?: +Start +\d+: | *\d+/\d+ Test +#|\d+% tests passed)"
_NEXTEST = r"^ ++(?:TRY \d+ )?(FAIL|SIG[A-Z]+) \[ *[\d.]+s\] (?:\(.*?\) )?(.+)\n(?=  \w+ ─)"
_MESON = r"^ *\d+/\d+ (.+?) +(FAIL|TIMEOUT) +[\d.]+s *(.*)\n>>> .*"


def children(text: str) -> Iterator[tuple[str, str, str]]:
    """For each failed test of CTest, Meson or cargo-nextest: its name, ending and output."""
    if " Test " in text:
        for heading, body in sections(_CTEST, text):
            yield heading[1], heading[2].replace("***", " "), before(_CTEST_NEXT, body)
    if "MESON_TEST_ITERATION" in text:
        for heading, body in sections(_MESON, text):
            output = before(r"^(?:―+$| *\d+/\d+ |Summary of Failures:|Ok: )", body)
            yield heading[1], heading[3] or heading[2], re.sub(r"(?m)^(?:―.*|std\w+:)$", "", output)
    if "Nextest run ID" in text:
        for heading, body in sections(_NEXTEST, text):
            body = before(r"^(?: +[A-Z]+ \[ *[\d.]+s\]|─{4})", body)
            yield heading[2], heading[1], re.sub(r"(?m)^(?:    |  \w+ ─+$)", "", body)
