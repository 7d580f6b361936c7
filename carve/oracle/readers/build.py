"""Errors of compilers (gcc, clang, javac, rustc, go, tsc) and of linkers."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections

COMPILER, LINKER = "compiler", "linker"

_DIAGNOSTIC = (
    r"^([^\s:]+): (?:In (?:\w+ ){0,2}(?:function|constructor|destructor) .(.+).|At .+):$"
    r"|^([^\s:(]+)(?::\d+(?::\d+)?:|\(\d+,\d+\):) (?:fatal )?(error(?: TS\d+)?: .+)$"
)
_LINK_ERROR = (
    r"in function [`'](.+)':$|((?:undefined reference to|multiple definition of) [`'][^'\n]+')"
    r"|error: ((?:undefined|duplicate) symbol: .+)|^  \"(.+)\", referenced from:$"
)


def read_compiler(text: str, sources: Sources) -> Iterator[Failure]:
    scope = ("", "")
    for line, body in sections(_DIAGNOSTIC, text):
        if line[1]:
            scope = (line[1], line[2] or "")
            continue
        # Suggestions depend on which other names are still there.
        message = re.sub(r"; did you mean .*| \(first use in this function\)", "", line[4])
        symbol = re.findall(r"(?m)^  (?:symbol|required|found): .*", body[:2000])  # javac's
        place = sources.place([(line[3], scope[1] if scope[0] == line[3] else "")])
        yield failure(COMPILER, "", [message, *symbol], place)


def read_rustc(text: str, sources: Sources) -> Iterator[Failure]:
    for heading, body in sections(r"^(error(?:\[E\d+\])?: .+)\n +--> (.+):\d+:\d+$", text):
        # The label under the carets has the types and names that the headline leaves out.
        label = re.search(r"\^ (\w.*)", before(r"\n\n", body))
        yield failure(
            COMPILER, "", [heading[1], label[1] if label else ""], sources.own(heading[2])
        )


def read_go(text: str, sources: Sources) -> Iterator[Failure]:
    for path, message in re.findall(r"(?m)^(?:vet: )?([^\s:]+\.go):\d+:\d+: (.+)$", text):
        yield failure(COMPILER, "", message, sources.own(path))


def read_linker(text: str, sources: Sources) -> Iterator[Failure]:
    function = ""
    for match in re.finditer(_LINK_ERROR, text, re.MULTILINE):
        if match[1]:
            function = match[1]
        else:
            error = match[2] or match[3] or f"undefined symbol: {match[4]}"
            yield failure(LINKER, "", error, function)
