"""`node --test` with its spec reporter. Its TAP is read like any other."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections
from carve.oracle.readers import node
from carve.oracle.runners import javascript
from carve.oracle.suite import Steering, TestChoice, TestId, TestRunner

_TIMED = r" \([\d.]+ ?m?s\)"


def read(text: str, sources: Sources) -> Iterator[Failure]:
    listed = text.rpartition("✖ failing tests:\n")[2]
    for heading, body in sections(rf"^( *)✖ (.+){_TIMED}(.*)$", listed):
        body = before(rf"^ {{0,{len(heading[1])}}}\S", body)
        # Without a message, it is a suite whose tests failed.
        if body.strip() and not heading[3] and not node.is_bystander(body):
            yield failure("node --test", heading[2], *node.explain(body, sources))


def _identify(failure: Failure, output: str) -> TestId | None:
    if failure.tool != "node --test" and not (failure.tool == "tap" and "failureType: " in output):
        return None
    file = re.search(rf"(?m)^test at (.+):\d+:\d+\n✖ {re.escape(failure.test)} \(", output)
    return TestId(file[1] if file else "", failure.test)


def _steer(choice: TestChoice, _root: str) -> Steering:
    """Node reads its own options before any hook runs. The hook only passes over other files."""
    options = [*choice.order, *javascript.name_filter("--test-name-pattern", choice)]
    quoted = " ".join('"' + re.sub(r'["\\]', r"\\\g<0>", option) + '"' for option in options)
    return Steering({"NODE_OPTIONS": quoted}, hook="node")


RUNNER = TestRunner(
    name="node",
    command=("node", "--test"),
    files=javascript.FILES,
    identify=_identify,
    arguments=lambda choice: [
        *javascript.name_filter("--test-name-pattern", choice),
        *choice.files,
    ],
    steer=_steer,
    # A file in which no test ran is said to have passed.
    passed=r"^ *+(?:✔|ok \d+ -) (?!\S+\.[cm]?[jt]s\b|.*# (?:SKIP|TODO))",
    notice=r"^ *+✖ (?P<name>.+) \([\d.]+ms\)$",
    seed=(r"Randomized test order seed: (\d+)", "--test-random-seed"),
    separator=None,
)
