"""CTest, and the runners that pass on the output of other programs as it does."""

import re
import shlex
from collections.abc import Iterator

from carve.oracle.failure import Failure, before, sections
from carve.oracle.suite import Steering, TestChoice, TestId, TestRunner, escaped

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


def _identify(failure: Failure, output: str) -> TestId | None:
    """The failure's name goes on with that of the test inside the program."""
    failed = (heading[1] for heading, _ in sections(_CTEST, output)) if " Test " in output else ()
    return next((TestId("", it) for it in failed if f"{failure.test} ".startswith(f"{it} ")), None)


def _arguments(choice: TestChoice) -> list[str]:
    return ["-R", f"^({'|'.join(map(escaped, choice.names))})$"] if choice.names else []


def _steer(choice: TestChoice, _root: str) -> Steering:
    """CMake's `make test` runs ctest by its full path, with $(ARGS)."""
    arguments = _arguments(choice)
    env = {"ARGS": shlex.join(arguments).replace("$", "$$")}
    return Steering(env, tuple(arguments), program=("ctest",))


RUNNER = TestRunner(
    name="ctest",
    command=("ctest",),
    files=r"(?!)",  # Its tests are listed in the build, which a missing file would break.
    identify=_identify,
    arguments=_arguments,
    steer=_steer,
    passed=r"^ *\d+/\d+ Test +#\d+: .* Passed ",
    notice=r"^ *\d+/\d+ Test +#\d+: (?P<name>.+?) \.*+ *\*\*\*(?:Failed|Exception)",
    in_file="",
)
