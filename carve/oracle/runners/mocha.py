"""Mocha."""

from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, failure, sections
from carve.oracle.readers import node


def read(text: str, sources: Sources) -> Iterator[Failure]:
    for _, report in sections(r"^  \d+ failing$", text):
        for _, body in sections(r"^  \d+\) ", report):
            title, _, thrown = body.partition(":\n")
            yield failure("mocha", " ".join(title.split()), *node.explain(thrown, sources))
