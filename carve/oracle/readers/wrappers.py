"""Runners that pass on the output of other programs."""

import re
from collections.abc import Iterator

from carve.oracle.readers.common import before, sections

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


def without_go_json(text: str) -> str:
    """What `go test -v` would have printed in place of the events of `go test -json`."""
    import json  # slow to import, and needed only here

    string = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*+"'
    return "".join(map(json.loads, re.findall(rf'(?m)^\{{.*?"Output":({string})', text)))
