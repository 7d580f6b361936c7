"""unittest, and the runners that are built on it."""

from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections
from carve.oracle.readers import python


def read(text: str, sources: Sources) -> Iterator[Failure]:
    for heading, body in sections(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (.+)$", text):
        body = body.partition("-" * 70 + "\n")[2]
        body = before(r"^(?:-{70}\nRan \d|Std(?:out|err):$)", body)
        error, place = python.explain(body, sources)
        yield failure("unittest", heading[1], error, place)
