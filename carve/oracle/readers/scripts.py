"""Uncaught errors in Ruby, PHP and Lua, and a Java stack trace that a program prints last."""

import re

from carve.oracle.failure import Failure, Sources, failure, sections
from carve.oracle.readers import block, java

UNCAUGHT = "uncaught"

_RUBY = (
    r"^([^\s:]++:\d+:in [`'][^'\n]*'): (.* \([A-Z][\w:]*\))\n((?:(?:.*\n){0,40}?(?:\tfrom .*\n)+)?)"
)
_PHP = r"^(?:PHP )?Fatal error: +Uncaught ((?:.*\n){1,200}?) +thrown in .*\n"
_JAVA = r"^(?:\w++\.)++\w*(?:Exception|Error)\b.*\n(?:\t.*\n|Caused by: .*\n){1,3000}+\Z"
_LUA = r"^\S*lua[\w.]*: ((?:.*\n){1,40}?stack traceback:\n(?:\t.*\n)*)"


def read(stream: str, sources: Sources) -> tuple[list[Failure], str]:
    """The failures, the last first, and the rest of the stream."""
    found = []
    for marker, pattern, reader in (
        (":in ", _RUBY, _ruby),
        ("Uncaught ", _PHP, _php),
        ("stack traceback:", _LUA, _lua),
        ("\n\tat ", _JAVA, _java),
    ):
        if marker in stream:
            found += [
                reader(match, sources) for match in re.finditer(pattern, stream, re.MULTILINE)
            ]
            stream = re.sub(pattern, "", stream, flags=re.MULTILINE)
    return found[::-1], stream


def _ruby(match: re.Match[str], sources: Sources) -> Failure:
    innermost, message, rest = match.groups()
    if not sources.as_stored:  # JSON's parser starts with a line number, which looks like a listing
        message = re.sub(r"^\d+: ", "", message)
    rest = re.sub(r"(?m)^.*\n *\^+\n|^\t \.\.\. \d+ levels.*", "", rest)  # quoted source
    return failure(UNCAUGHT, "", *block.explain(f"{innermost}\n{message}\n{rest}", sources))


def _java(match: re.Match[str], sources: Sources) -> Failure:
    return failure(UNCAUGHT, "", *java.explain(match[0], sources))


def _lua(match: re.Match[str], sources: Sources) -> Failure:
    return failure(UNCAUGHT, "", *block.explain(match[1], sources))


def _php(match: re.Match[str], sources: Sources) -> Failure:
    """A line of the stack names a function, and the file of its caller."""
    report = match[1]
    messages = re.sub(r"(?m)^(?:#\d+ .*|Stack trace:)$|, called in \S+ on line \d+", "", report)
    stack = next(sections(r"^Stack trace:$", report), ("", ""))[1].partition("\n\n")[0]
    calls = re.findall(r"(?m)^#\d+ (?:(\S+)\(\d+\)|\[.*?\]): ([^(\n]+)", stack)
    files = [*re.findall(r"(?m) in (\S+):\d+$", report)[:1], *(file for file, _ in calls)]
    names = [*(re.sub(r"\{closure.*", "{closure}", name) for _, name in calls), ""]
    return failure(UNCAUGHT, "", messages, sources.place(zip(files, names, strict=False), messages))
