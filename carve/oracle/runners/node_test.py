"""`node --test` with its spec reporter. Its TAP is read like any other."""

from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections
from carve.oracle.readers import node

_TIMED = r" \([\d.]+ ?m?s\)"


def read(text: str, sources: Sources) -> Iterator[Failure]:
    listed = text.rpartition("✖ failing tests:\n")[2]
    for heading, body in sections(rf"^( *)✖ (.+){_TIMED}(.*)$", listed):
        body = before(rf"^ {{0,{len(heading[1])}}}\S", body)
        # Without a message, it is a suite whose tests failed.
        if body.strip() and not heading[3] and not node.is_bystander(body):
            yield failure("node --test", heading[2], *node.explain(body, sources))
