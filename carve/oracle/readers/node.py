"""JavaScript errors: uncaught, and in the reports of node --test (spec), jest, vitest and mocha."""

import re
from collections.abc import Iterator

from carve.oracle.readers.common import Failure, Frame, Tree, before, caused_by, failure, sections

_STACK = r"^ +at .*(?::\d+\)?|\((?:<anonymous>|native|index \d+)\))(?: \{)?$"
_CODE_FRAME = r"^ ++(?:> ++)?(?:\d+ )?\|"
_VITEST_HEADING = r"(?m)^ FAIL +(.+)$"
_VITEST_FRAME = r"^ ❯ (?:(\S+) )?(\S+):\d+:\d+$"  # noqa: RUF001
_TIMED = r" \([\d.]+ ?m?s\)"


def read_uncaught(text: str, tree: Tree) -> Iterator[Failure]:
    """Node quotes the line that threw, prints the error, and signs off with its version."""
    if "\n# Node.js v" in text:  # a test file that did not load, relayed as TAP comments
        text = "\n".join(re.findall(r"(?m)^# (.*)", text))
    for report in reversed(re.split(r"(?m)^Node\.js v\d.*$", text)[:-1]):
        quotes = list(re.finditer(r"(?m)^(\S.*):\d+\n.*\n[ \t]*\^*\n", report))
        marked = [quote for quote in quotes if quote[0].endswith("^\n")] or quotes[-1:]
        if marked:
            thrown = before(r"^\(Use `node ", report[marked[-1].end() :])
            error, place = explain(thrown, tree)
            yield failure("node", "", error, place or tree.own(marked[-1][1]))


def read_spec(text: str, tree: Tree) -> Iterator[Failure]:
    listed = text.rpartition("✖ failing tests:\n")[2]
    for heading, body in sections(rf"^( *)✖ (.+){_TIMED}(.*)$", listed):
        body = before(rf"^ {{0,{len(heading[1])}}}\S", body)
        # Without a message, it is a suite whose tests failed.
        if body.strip() and not heading[3] and not is_bystander(body):
            yield failure("node --test", heading[2], *explain(body, tree))


def is_bystander(message: str) -> bool:
    """Whether the runner only reports that something else went wrong."""
    return bool(re.match(r"\s*'?(?:test failed'?\s*$|\d+ subtests? failed)", message))


def read_jest(text: str, tree: Tree) -> Iterator[Failure]:
    for suite, report in sections(r"^ ?(?:FAIL|PASS) +(\S+).*$", text):
        for heading, body in sections(r"^  ● (.+)$", before(r"^Test Suites: ", report)):
            if heading[1] == "Console":
                continue
            body = before(r"^ ?\S", body)
            error = before(f"{_CODE_FRAME}|{_STACK}", body)
            # The lines of a diff that only count its other lines.
            error = re.sub(r"(?m)^ +(?:[-+] (?:Expected|Received) +[-+] \d+|@@ .* @@)$", "", error)
            place = tree.place(_jest_frames(body), error)
            yield failure("jest", f"{suite[1].removeprefix('./')} › {heading[1]}", error, place)  # noqa: RUF001


def read_vitest(text: str, tree: Tree) -> Iterator[Failure]:
    for _, report in sections(r"^⎯+ Failed (?:Tests|Suites) \d+ ⎯+$", text):
        for block in re.split(r"(?m)^⎯+\[\d+/\d+\]⎯+$", report)[:-1]:
            # Tests that fail with one and the same error share a block.
            tests = re.findall(_VITEST_HEADING, block)
            error = before(_VITEST_FRAME, re.sub(_VITEST_HEADING, "", block))
            stack = [(path, name) for name, path in re.findall(_VITEST_FRAME, block, re.MULTILINE)]
            place = tree.place([(path, name.rpartition(".")[2]) for path, name in stack], error)
            yield from (failure("vitest", test, error, place) for test in tests)


def read_mocha(text: str, tree: Tree) -> Iterator[Failure]:
    for _, report in sections(r"^  \d+ failing$", text):
        for _, body in sections(r"^  \d+\) ", report):
            title, _, thrown = body.partition(":\n")
            yield failure("mocha", " ".join(title.split()), *explain(thrown, tree))


def explain(thrown: str, tree: Tree) -> tuple[str, str]:
    """The error and place of an error as Node prints it."""
    outer, *causes = re.split(r"(?m)^ *\[cause\]: ", thrown)
    error = tidy(before(_STACK, outer))
    place = tree.place(frames(outer), error)
    if causes:
        error = caused_by(error, before(_STACK, causes[-1]))
    return error, place


def tidy(message: str) -> str:
    """Drop the chain of importers, which is not what failed."""
    return before(r"^ *Require stack:$", message)


def frames(stack: str) -> list[Frame]:
    found = []
    for line in stack.split("\n"):
        line = line.strip().removesuffix(" {").removeprefix("at ").removeprefix("async ")
        name, _, location = line.removesuffix(")").rpartition(" (")
        if match := re.fullmatch(r"(.+):\d+:\d+", location):
            # The receiver's type and the alias depend on how the function was called.
            name = name.partition(" [as ")[0].removeprefix("new ").rpartition(".")[2]
            found.append((match[1], "" if name == "<anonymous>" else name))
    return found


def _jest_frames(body: str) -> list[Frame]:
    """Under source maps, jest names a frame after what it was calling, not after its function."""
    stack = frames("\n".join(re.findall(_STACK, body, re.MULTILINE)))
    pointer = re.search(r"(?m)^( ++> .*)\n( +\| *)\^$", body)
    if pointer and stack and stack[0][1] and pointer[1].startswith(stack[0][1], len(pointer[2])):
        callers = [name for _, name in stack[1:]]
        return [(path, name) for (path, _), name in zip(stack, [*callers, ""], strict=True)]
    return stack
