"""`cargo test`."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections
from carve.oracle.readers import rust
from carve.oracle.suite import Steering, TestChoice, TestId, TestRunner


def read(text: str, sources: Sources) -> Iterator[Failure]:
    listed = re.findall(r"(?m)^failures:\n((?:    .+\n)+)", text)
    captured = {
        heading[1]: before(r"^failures:$", body)
        for heading, body in sections(r"^---- (.+) stdout ----$", text)
    }
    # With --nocapture, a panic is known by its thread, which is named after the test.
    uncaptured = dict(rust.panics(text, sources)) if listed and not captured else {}
    for test in (line.strip() for names in listed for line in names.splitlines()):
        output = captured.get(test, "")
        panics = [panic for _, panic in rust.panics(output, sources)]
        if panic := panics[0] if panics else uncaptured.get(test):
            error, place = panic.error, panic.place
        else:  # it returned an error, or did not panic when it should have
            error, place = "\n".join(re.findall(r"(?m)^(?:Error|note): .*", output)), ""
        # A doctest is named after its line.
        yield failure("cargo test", re.sub(r" \(line \d+\)", "", test), error, place)


def _identify(failure: Failure, _output: str) -> TestId | None:
    is_doctest = " - " in failure.test
    return TestId("", failure.test) if failure.tool == "cargo test" and not is_doctest else None


def _arguments(choice: TestChoice) -> list[str]:
    """The name of a test that was found in the source lacks the module of its file."""
    exact = ["--exact"] * (len(choice.names) == 1)
    return ["--", *exact, *choice.names] if choice.names else []


RUNNER = TestRunner(
    name="cargo",
    command=("cargo", "test"),
    files=r"(?:^|/)tests/[^/]+\.rs$",
    identify=_identify,
    arguments=_arguments,
    steer=lambda choice, _root: Steering({}, tuple(_arguments(choice)), program=("cargo", "test")),
    passed=r"^test result: \w+\. (\d+) passed",
    notice=r"^test (?P<name>\S+) (?:- should panic )?\.\.\. FAILED$",
    separator="::",
    in_file="",
)
