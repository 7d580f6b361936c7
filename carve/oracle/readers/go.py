"""Go's panics."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure

_PANIC = r"^(?:panic|fatal error): "


def read_panic(text: str, sources: Sources) -> Iterator[Failure]:
    start = re.search(_PANIC, text, re.MULTILINE)
    running = start and re.compile(r"^goroutine \d+ .*:$", re.MULTILINE).search(text, start.end())
    if not start or not running:
        return
    message = before(
        r"^\[signal |^runtime stack:|^\tpanic: ", text[start.start() : running.start()]
    )
    message = re.sub(r" \[recovered.*\]", "", message)
    stack = text[running.end() :].partition("\n\n")[0]
    calls = re.findall(r"(?m)^(\S+)\([^()\n]*\)\n\t(.+):\d+", stack)
    frames = ((path, name.rpartition("/")[2].partition(".")[2]) for name, path in calls)
    # Closures are numbered in source order.
    unnumbered = ((path, re.sub(r"\.func[\d.]+", ".func", name)) for path, name in frames)
    yield failure("go", "", message, sources.place(unnumbered, message))
