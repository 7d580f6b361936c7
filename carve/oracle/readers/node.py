"""JavaScript errors and stacks, as Node prints them."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Frame, Sources, before, caused_by, failure

STACK = r"^ +at .*(?::\d+\)?|\((?:<anonymous>|native|index \d+)\))(?: \{)?$"


def read_uncaught(text: str, sources: Sources) -> Iterator[Failure]:
    """Node quotes the line that threw, prints the error, and signs off with its version."""
    if "\n# Node.js v" in text:  # a test file that did not load, relayed as TAP comments
        text = "\n".join(re.findall(r"(?m)^# (.*)", text))
    for report in reversed(re.split(r"(?m)^Node\.js v\d.*$", text)[:-1]):
        quotes = list(re.finditer(r"(?m)^(\S.*):\d+\n.*\n[ \t]*\^*\n", report))
        marked = [quote for quote in quotes if quote[0].endswith("^\n")] or quotes[-1:]
        if marked:
            thrown = before(r"^\(Use `node ", report[marked[-1].end() :])
            error, place = explain(thrown, sources)
            yield failure("node", "", error, place or sources.own(marked[-1][1]))


def is_bystander(message: str) -> bool:
    """Whether the runner only reports that something else went wrong."""
    return bool(re.match(r"\s*'?(?:test failed'?\s*$|\d+ subtests? failed)", message))


def explain(thrown: str, sources: Sources) -> tuple[str, str]:
    """The error and place of an error as Node prints it."""
    outer, *causes = re.split(r"(?m)^ *\[cause\]: ", thrown)
    error = tidy(before(STACK, outer))
    place = sources.place(frames(outer), error)
    if causes:
        error = caused_by(error, before(STACK, causes[-1]))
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
