"""Java stack traces: uncaught, and in the reports of JUnit 4, JUnit 5 and Maven Surefire."""

import re
from collections.abc import Iterator

from carve.oracle.readers.common import Failure, Frame, Tree, before, caused_by, failure, sections

_FRAME = r"^[ \t]+(?:at )?(?:[\w.@-]*/){0,2}([\w.$]+)\.([\w$<>]+)\(([^():\n]*)(?::\d+)?\)$"
_LIBRARIES = (
    "java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "scala.", "junit.", "org.junit.",
    "org.hamcrest.", "org.opentest4j.", "org.assertj.", "org.mockito.", "org.apache.maven.",
)  # fmt: skip
_SOURCES = ("", "src/", "test/", "src/main/java/", "src/test/java/")


def read_junit4(text: str, tree: Tree) -> Iterator[Failure]:
    for _, report in sections(r"^There (?:was 1 failure|were \d+ failures):$", text):
        for heading, body in sections(r"^\d+\) (.+)$", before(r"^FAILURES!!!", report)):
            yield failure("junit", _unnumbered(heading[1]), *explain(body, tree))


def read_junit5(text: str, tree: Tree) -> Iterator[Failure]:
    for _, report in sections(r"^Failures \(\d+\):$", text):
        for heading, body in sections(r"^  JUnit \w+:(.+)$", report):
            yield failure(
                "junit", _unnumbered(heading[1]), *explain(body.partition("=> ")[2], tree)
            )


def read_surefire(text: str, tree: Tree) -> Iterator[Failure]:
    for heading, body in sections(r"^(?:\[ERROR\] )?(.+) <<< (?:FAILURE|ERROR)!.*$", text):
        if not heading[1].startswith("Tests run:"):
            test = heading[1].partition(" Time elapsed")[0].rstrip(" -")
            yield failure(
                "junit", _unnumbered(test), *explain(before(r"^\[(?:INFO|ERROR)\]", body), tree)
            )


def read_uncaught(text: str, tree: Tree) -> Iterator[Failure]:
    threads = list(sections(r'Exception in thread "([^"\n]*)" ', text))
    for _, body in sorted(threads, key=lambda thread: thread[0][1] != "main"):
        yield failure("java", "", *explain(body, tree))


def _unnumbered(test: str) -> str:
    """The runs of a parameterised test are numbered by position."""
    return re.sub(r"\[\d+(?=[\]:])", "[<n>", test)


def explain(trace: str, tree: Tree) -> tuple[str, str]:
    links = []
    for link in re.split(r"(?m)^ *Caused by: ", trace):
        # The JVM numbers unnamed locals in order of declaration.
        error = re.sub(r"<local\d+>", "<local>", before(_FRAME, link)).strip()
        links.append((error, tree.place(frames(link, tree), error)))
    (error, place), (cause, origin) = links[0], links[-1]
    if len(links) > 1:
        error = caused_by(error, cause, origin)
    return error, place


def frames(trace: str, tree: Tree) -> list[Frame]:
    """A frame names a class, not a path. Look for its source, or else rule out known libraries."""
    calls = [
        ("/".join([*owner.split(".")[:-1], file]), re.sub(r"\$\d+$", "", method))
        for owner, method, file in re.findall(_FRAME, trace, re.MULTILINE)[:200]
        if not owner.startswith(_LIBRARIES)
    ]
    sources = {
        path: root + path for path in dict(calls) for root in _SOURCES if tree.has(root + path)
    }
    return [(sources[path], method) for path, method in calls if path in sources] or calls
