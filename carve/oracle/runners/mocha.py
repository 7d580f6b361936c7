"""Mocha."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, failure, sections
from carve.oracle.readers import node
from carve.oracle.runners import javascript
from carve.oracle.suite import Steering, TestChoice, TestId, TestRunner


def read(text: str, sources: Sources) -> Iterator[Failure]:
    for _, report in sections(r"^  \d+ failing$", text):
        for _, body in sections(r"^  \d+\) ", report):
            title, _, thrown = body.partition(":\n")
            yield failure("mocha", " ".join(title.split()), *node.explain(thrown, sources))


def _identify(failure: Failure, _output: str) -> TestId | None:
    if failure.tool != "mocha":
        return None
    hook = re.fullmatch(r'.*"(?:before|after) \w+" hook.* for "(.*)"', failure.test)
    return TestId("", hook[1] if hook else failure.test)


def _arguments(choice: TestChoice) -> list[str]:
    return javascript.name_filter("--grep", choice)


RUNNER = TestRunner(
    name="mocha",
    command=("npx", "mocha"),
    files=javascript.FILES,
    identify=_identify,
    arguments=_arguments,
    steer=lambda choice, _root: Steering({}, tuple(_arguments(choice)), "node"),
    passed=r"^  (\d+) passing",
    notice=r"^(?:  ){2,}+1\) (?P<name>.+)$",
)
