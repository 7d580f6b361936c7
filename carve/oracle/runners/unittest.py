"""unittest, and the runners that are built on it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from carve.oracle.failure import Failure, Sources, before, failure, sections
from carve.oracle.readers import python
from carve.oracle.suite import Steering, TestId, TestRunner

_DJANGO = "System check identified "


def read(text: str, sources: Sources) -> Iterator[Failure]:
    for heading, body in sections(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (.+)$", text):
        body = body.partition("-" * 70 + "\n")[2]
        body = before(r"^(?:-{70}\nRan \d|Std(?:out|err):$)", body)
        error, place = python.explain(body, sources)
        yield failure("unittest", heading[1], error, place)


def _identify(failure: Failure, _output: str) -> TestId | None:
    """Before Python 3.11, the brackets hold only the class."""
    heading = re.match(r"(\w+) \(([\w.]+)\)", failure.test)
    if failure.tool != "unittest" or not heading or heading[2].startswith("unittest.loader"):
        return None
    method, owner = heading[1], heading[2].removesuffix(f".{heading[1]}")
    is_fixture = re.fullmatch(r"(?:setUp|tearDown)(?:Class|Module)", method)
    return TestId("", owner if is_fixture else f"{owner}.{method}")


RUNNER = TestRunner(
    name="unittest",
    command=("python", "-m", "unittest"),
    files=python.TEST_FILES,
    identify=_identify,
    arguments=lambda choice: [word for name in choice.names for word in ("-k", name)],
    steer=lambda choice, _root: Steering({}, choice.order, "python"),
    passed=r"^Ran (\d+) tests? in .*\n\n(?!OK \(skipped)",
    separator=".",
    in_file="",
)
DJANGO = replace(
    RUNNER,
    name="django",
    command=("python", "manage.py", "test"),
    identify=lambda failure, output: _identify(failure, output) if _DJANGO in output else None,
    seed=(r"shuffle seed: (\d+) \(generated\)", "--shuffle"),
)
