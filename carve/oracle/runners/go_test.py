"""`go test`."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections
from carve.oracle.readers import go

_EVENT = r"^ *(?:=== (?:RUN|CONT|NAME|PAUSE) +(\S+)|--- (FAIL|PASS|SKIP): (\S+) \(.*\))$"


def read(text: str, sources: Sources) -> Iterator[Failure]:
    # With -v a test's lines come before its verdict, otherwise after it.
    logs: dict[str, list[str]] = {}
    failed: dict[str, None] = {}
    crash = None
    for event, body in sections(_EVENT, text):
        test = event[1] or event[3]
        if "\n    " in body:
            logs.setdefault(test, []).append(before(r"^(?:FAIL|ok|PASS|panic:|exit)\s", body))
        if event[2] == "FAIL":
            failed[test] = None
            if panic := next(go.read_panic(body, sources), None):
                crash = failure("go test", test, panic.error, panic.place)
    parents = {test.rpartition("/")[0] for test in failed}
    for test in failed:
        if crash and crash.test == test:
            yield crash
        elif test not in parents or test in logs:
            yield from _messages(test, "".join(logs.get(test, ())))
    if not crash:
        yield from go.read_panic(text, sources)


def _messages(test: str, log: str) -> Iterator[Failure]:
    """t.Log and t.Error print alike. Take those that sound like errors, or else the last."""
    entries = [
        (heading[1], before(r"^\S", " " + body))
        for heading, body in sections(r"^ {4,}([\w.-]+\.go):\d+:", log)
    ]
    alarm = r"(?i)want|expect|\bgot\b|error|fail|!=|mismatch|should"
    errors = [entry for entry in entries if re.search(alarm, entry[1])]
    for file, message in errors or entries[-1:] or [("", "")]:
        message = re.sub(r"(?m)^[ \t]*Error Trace:.*(?:\n[ \t]+\S+\.go:\d+$)*", "", message)
        yield failure("go test", re.sub(r"#\d+", "", test), message, file)


def without_json(text: str) -> str:
    """What `go test -v` would have printed in place of the events of `go test -json`."""
    import json  # slow to import, and needed only here

    string = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*+"'
    return "".join(map(json.loads, re.findall(rf'(?m)^\{{.*?"Output":({string})', text)))
