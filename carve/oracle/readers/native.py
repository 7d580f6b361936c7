"""How C and C++ programs end: sanitizer reports, failed assertions, uncaught exceptions."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections

_GLIBC_ASSERTION = r"(?<![^\s:])([^\s:]++):\d+: (.{1,500}?): (Assertion [`'].*' failed)\.$"
_BSD_ASSERTION = r"(Assertion failed: .*), function (.+), file (.+), line \d+\.$"


def read_sanitizer(text: str, sources: Sources) -> Iterator[Failure]:
    for heading, body in sections(r"(?:ERROR|WARNING): (\w+Sanitizer): (.+)$", text):
        kind = before(r" on (?:unknown )?(?:address|0x)| \(p[ci]|:? [(\[]?0x", heading[2])
        error = f"{heading[1]}: {kind}"
        if heading[1] == "LeakSanitizer":  # how much leaks is a tally
            stacks = [stack for _, stack in sections(r"^Direct leak of .*$", body)]
        else:
            stacks = [body]
            if access := re.search(r"(?:READ|WRITE)(?: of size \d+| memory access)", body[:500]):
                error += f", {access[0]}"
        for stack in stacks or [body]:
            yield failure("sanitizer", "", error, _place(stack, error, sources))


def read_undefined(text: str, sources: Sources) -> Iterator[Failure]:
    """The last first: if one of them ended the program, that was it."""
    reports = re.findall(r"(?m)^([^\s:]+):\d+:\d+: (runtime error: .+)$", text)
    for path, error in reversed(reports):
        yield failure("ubsan", "", error, sources.own(path))


def read_assertion(text: str, sources: Sources) -> Iterator[Failure]:
    for line in re.findall(r"(?m)^.*Assertion .*", text):
        if match := re.search(_GLIBC_ASSERTION, line[:4000]):
            path, function, error = match.groups()
        elif match := re.match(_BSD_ASSERTION, line[:4000]):
            error, function, path = match.groups()
        else:
            continue
        yield failure("assert", "", error, f"{sources.own(path) or path} in {_name(function)}")


def read_terminate(text: str, sources: Sources) -> Iterator[Failure]:
    thrown = r"terminate called after throwing an instance of '(.+)'(?:\n  what\(\): +(.*))?"
    for kind, message in re.findall(thrown, text):
        yield failure("c++", "", f"{kind}: {message}" if message else kind)


def _place(report: str, error: str, sources: Sources) -> str:
    """From the first stack only: the others tell where the memory was allocated and freed."""
    stack = report[max(report.find("#0 "), 0) :].partition("\n\n")[0]
    frames = []
    for frame in re.findall(r"#\d+ (?:0x\w+ in )?(.+)", stack):
        frame = re.sub(r" \(BuildId: \w+\)$", "", frame)
        function, _, where = frame.rpartition(" ")
        if re.search(r"\S:\d+$", function):  # ThreadSanitizer names both source and binary
            function, _, where = function.rpartition(" ")
        path = re.sub(r"(?::\d+){1,2}$|\+0x\w+$", "", where.strip("()"))
        if not function.startswith(("0x", "__", "_start")):
            frames.append((path, _name(function)))
    return sources.place(frames, error)


def _name(signature: str) -> str:
    """A function's name without its parameters, which may be cut."""
    return signature.replace("(anonymous namespace)", "").partition("(")[0].split(" ")[-1]
