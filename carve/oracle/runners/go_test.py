"""`go test`."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections
from carve.oracle.readers import go
from carve.oracle.suite import Steering, TestChoice, TestId, TestRunner, escaped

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


def _arguments(choice: TestChoice) -> list[str]:
    """Go matches each level of a name by itself, so of several tests only the top is given."""
    if len(names := choice.names) == 1:
        return ["-run=" + "/".join(f"^{escaped(part)}$" for part in names[0].split("/"))]
    tops = dict.fromkeys(name.partition("/")[0] for name in names)
    return [f"-run=^({'|'.join(tops)})$"] if tops else []


def _identify(failure: Failure, output: str) -> TestId | None:
    is_go = failure.tool == "go test" or '"Action":"output"' in output
    return TestId("", failure.test) if is_go and failure.test else None


def _steer(choice: TestChoice, _root: str) -> Steering:
    # Only with -v does it tell a test that passed from one that was skipped.
    flags = [*_arguments(choice), "-test.v"] if choice.names else []
    return Steering({"GOFLAGS": " ".join(flags)}, choice.order, program=("go", "test"))


RUNNER = TestRunner(
    name="go",
    command=("go", "test", "./..."),
    files=r"_test\.go$",
    identify=_identify,
    arguments=_arguments,
    steer=_steer,
    passed=r"--- PASS: ",
    counts_passes=False,
    notice=r"^--- FAIL: (?P<name>\S+)",
    seed=(r"^-test\.shuffle (\d+)", "-shuffle"),
    in_file="",
)
