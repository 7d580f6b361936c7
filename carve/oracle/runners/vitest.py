"""Vitest."""

import os
import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections
from carve.oracle.runners import javascript
from carve.oracle.suite import Steering, TestChoice, TestId, TestRunner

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


def _identify(failure: Failure, _output: str) -> TestId | None:
    if failure.tool != "vitest":
        return None
    place, _, name = failure.test.partition(" > ")
    # In a workspace, the name of its project stands before the file.
    return TestId(re.sub(r"^\|.*?\| |^\S+  | \[ .* \]$", "", place), name)


def _arguments(choice: TestChoice, root: str = "") -> list[str]:
    files = (os.path.join(root, file) for file in choice.files)
    return [*javascript.name_filter("--testNamePattern", choice), *files]


def _steer(choice: TestChoice, root: str) -> Steering:
    # Vitest would take a file that follows this flag for its value.
    return Steering({}, (*choice.order, *_arguments(choice, root), "--passWithNoTests"), "node")


RUNNER = TestRunner(
    name="vitest",
    command=("npx", "vitest", "run"),
    files=javascript.FILES,
    identify=_identify,
    arguments=_arguments,
    steer=_steer,
    passed=r"^ +Tests  .*?(\d+) passed",
    notice=r"^ \u276f .*?(?P<file>\S+) \(\d+ tests? .*\n(?:  .*\n)*? +\u00d7 (?P<name>.+) \d+ms$",
    seed=(r'Running tests with seed "(\d+)"', "--sequence.seed"),
)
