"""Jest."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Frame, Sources, before, failure, sections
from carve.oracle.readers import node
from carve.oracle.runners import javascript
from carve.oracle.suite import Steering, TestChoice, TestId, TestRunner, escaped

_CODE_FRAME = r"^ ++(?:> ++)?(?:\d+ )?\|"


def read(text: str, sources: Sources) -> Iterator[Failure]:
    for suite, report in sections(r"^ ?(?:FAIL|PASS) +(\S+).*$", text):
        for heading, body in sections(r"^  ● (.+)$", before(r"^Test Suites: ", report)):
            if heading[1] == "Console":
                continue
            body = before(r"^ ?\S", body)
            error = before(f"{_CODE_FRAME}|{node.STACK}", body)
            # The lines of a diff that only count its other lines.
            error = re.sub(r"(?m)^ +(?:[-+] (?:Expected|Received) +[-+] \d+|@@ .* @@)$", "", error)
            place = sources.place(_frames(body), error)
            yield failure("jest", f"{suite[1].removeprefix('./')} › {heading[1]}", error, place)  # noqa: RUF001


def _frames(body: str) -> list[Frame]:
    """Under source maps, jest names a frame after what it was calling, not after its function."""
    stack = node.frames("\n".join(re.findall(node.STACK, body, re.MULTILINE)))
    pointer = re.search(r"(?m)^( ++> .*)\n( +\| *)\^$", body)
    if pointer and stack and stack[0][1] and pointer[1].startswith(stack[0][1], len(pointer[2])):
        callers = [name for _, name in stack[1:]]
        return [(path, name) for (path, _), name in zip(stack, [*callers, ""], strict=True)]
    return stack


def _identify(failure: Failure, _output: str) -> TestId | None:
    if failure.tool != "jest":
        return None
    file, *titles = failure.test.split(" \u203a ")
    return TestId(file, "" if titles == ["Test suite failed to run"] else " > ".join(titles))


def _arguments(choice: TestChoice) -> list[str]:
    return [*javascript.name_filter("--testNamePattern", choice), *choice.files]


def _steer(choice: TestChoice, root: str) -> Steering:
    names = javascript.name_filter("--testNamePattern", choice)
    files = (escaped(f"{root}/{file}") + "$" for file in choice.files)
    return Steering({}, (*choice.order, "--passWithNoTests=true", *names, *files), "node")


RUNNER = TestRunner(
    name="jest",
    command=("npx", "jest"),
    files=javascript.FILES,
    identify=_identify,
    arguments=_arguments,
    steer=_steer,
    passed=r"^Tests: .*?(\d+) passed",
    notice=r"^ ?FAIL +(?P<file>\S+).*\n(?:(?:  .*)?\n){0,500}?  ● (?!Console$)(?P<name>.+)$",
    seed=(r"^Seed: +(-?\d+)", "--seed"),
)
