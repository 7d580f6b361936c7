"""JUnit 4 and 5 on the console, and under Maven's Surefire."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections
from carve.oracle.readers import java
from carve.oracle.suite import Steering, TestChoice, TestId, TestRunner


def read_junit4(text: str, sources: Sources) -> Iterator[Failure]:
    for _, report in sections(r"^There (?:was 1 failure|were \d+ failures):$", text):
        for heading, body in sections(r"^\d+\) (.+)$", before(r"^FAILURES!!!", report)):
            yield failure("junit", _unnumbered(heading[1]), *java.explain(body, sources))


def read_junit5(text: str, sources: Sources) -> Iterator[Failure]:
    for _, report in sections(r"^Failures \(\d+\):$", text):
        for heading, body in sections(r"^  JUnit \w+:(.+)$", report):
            yield failure(
                "junit", _unnumbered(heading[1]), *java.explain(body.partition("=> ")[2], sources)
            )


def read_surefire(text: str, sources: Sources) -> Iterator[Failure]:
    for heading, body in sections(r"^(?:\[ERROR\] )?(.+) <<< (?:FAILURE|ERROR)!.*$", text):
        if not heading[1].startswith("Tests run:"):
            test = heading[1].partition(" Time elapsed")[0].rstrip(" -")
            yield failure(
                "junit",
                _unnumbered(test),
                *java.explain(before(r"^\[(?:INFO|ERROR)\]", body), sources),
            )


def _unnumbered(test: str) -> str:
    """The runs of a parameterised test are numbered by position."""
    return re.sub(r"\[\d+(?=[\]:])", "[<n>", test)


def _identify(failure: Failure, output: str) -> TestId | None:
    """Surefire 2 writes `method(Class)`, and Surefire 3 `Class.method`."""
    if failure.tool != "junit" or " <<< " not in output:
        return None
    if old := re.fullmatch(r"(\w+)(?:\[.*\])?\(([\w.$]+)\)", failure.test):
        return TestId("", f"{old[2]}#{old[1]}")
    owner, _, method = re.split(r"[^\w.$]", failure.test)[0].rpartition(".")
    return TestId("", f"{owner or '*'}#{method}")


def _arguments(choice: TestChoice) -> list[str]:
    # Of a project's modules, only one has the test.
    spare = ["-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false"]
    return [f"-Dtest={','.join(choice.names)}", *spare] if choice.names else []


RUNNER = TestRunner(
    name="maven",
    command=("mvn", "test"),
    files=r"(?:^|/)(?:Test\w*|\w*Tests?|\w*TestCase)\.java$",
    identify=_identify,
    arguments=_arguments,
    steer=lambda choice, _root: Steering({"MAVEN_OPTS": " ".join(_arguments(choice))}),
    passed=r"Tests run: (\d+), Failures: 0, Errors: 0, Skipped: 0$",
    counts_passes=False,
    separator="#",
    in_file="",
)
