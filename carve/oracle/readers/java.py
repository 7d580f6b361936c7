"""Java's stack traces."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Frame, Sources, before, caused_by, failure, sections

_FRAME = r"^[ \t]+(?:at )?(?:[\w.@-]*/){0,2}([\w.$]+)\.([\w$<>]+)\(([^():\n]*)(?::\d+)?\)$"
_LIBRARIES = (
    "java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "scala.", "junit.", "org.junit.",
    "org.hamcrest.", "org.opentest4j.", "org.assertj.", "org.mockito.", "org.apache.maven.",
)  # fmt: skip
_SOURCES = ("", "src/", "test/", "src/main/java/", "src/test/java/")


def read_uncaught(text: str, sources: Sources) -> Iterator[Failure]:
    threads = list(sections(r'Exception in thread "([^"\n]*)" ', text))
    for _, body in sorted(threads, key=lambda thread: thread[0][1] != "main"):
        yield failure("java", "", *explain(body, sources))


def explain(trace: str, sources: Sources) -> tuple[str, str]:
    links = []
    for link in re.split(r"(?m)^ *Caused by: ", trace):
        # The JVM numbers unnamed locals in order of declaration.
        error = re.sub(r"<local\d+>", "<local>", before(_FRAME, link)).strip()
        links.append((error, sources.place(frames(link, sources), error)))
    (error, place), (cause, origin) = links[0], links[-1]
    if len(links) > 1:
        error = caused_by(error, cause, origin)
    return error, place


def frames(trace: str, sources: Sources) -> list[Frame]:
    """A frame names a class, not a path. Look for its source, or else rule out known libraries."""
    calls = [
        ("/".join([*owner.split(".")[:-1], file]), re.sub(r"\$\d+$", "", method))
        for owner, method, file in re.findall(_FRAME, trace, re.MULTILINE)[:200]
        if not owner.startswith(_LIBRARIES)
    ]
    found = {
        path: root + path for path in dict(calls) for root in _SOURCES if sources.has(root + path)
    }
    return [(found[path], method) for path, method in calls if path in found] or calls
