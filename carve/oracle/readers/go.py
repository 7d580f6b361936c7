"""go test, and Go's panics."""

import re
from collections.abc import Iterator

from carve.oracle.readers.common import Failure, Tree, before, failure, sections

_EVENT = r"^ *(?:=== (?:RUN|CONT|NAME|PAUSE) +(\S+)|--- (FAIL|PASS|SKIP): (\S+) \(.*\))$"
_PANIC = r"^(?:panic|fatal error): "


def read_tests(text: str, tree: Tree) -> Iterator[Failure]:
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
            if panic := next(read_panic(body, tree), None):
                crash = failure("go test", test, panic.error, panic.place)
    parents = {test.rpartition("/")[0] for test in failed}
    for test in failed:
        if crash and crash.test == test:
            yield crash
        elif test not in parents or test in logs:
            yield from _messages(test, "".join(logs.get(test, ())))
    if not crash:
        yield from read_panic(text, tree)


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


def read_panic(text: str, tree: Tree) -> Iterator[Failure]:
    start = re.search(_PANIC, text, re.MULTILINE)
    running = start and re.compile(r"^goroutine \d+ .*:$", re.MULTILINE).search(text, start.end())
    if not start or not running:
        return
    message = before(
        r"^\[signal |^runtime stack:|^\tpanic: ", text[start.start() : running.start()]
    )
    message = re.sub(r" \[recovered.*\]", "", message)
    stack = text[running.end() :].partition("\n\n")[0]
    calls = re.findall(r"(?m)^(\S+)\([^()\n]*\)\n\t(.+):\d+", stack)
    frames = ((path, name.rpartition("/")[2].partition(".")[2]) for name, path in calls)
    # Closures are numbered in source order.
    unnumbered = ((path, re.sub(r"\.func[\d.]+", ".func", name)) for path, name in frames)
    yield failure("go", "", message, tree.place(unnumbered, message))
