"""JUnit 4 and 5 on the console, and under Maven's Surefire."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections
from carve.oracle.readers import java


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
