"""Linters, and type checkers that are told to print prettily. Each finding is a Failure."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, failure, sections

LINTER, TYPE_CHECKER = "linter", "type checker"

_CODE = r"(?:[A-Z]{1,5}\d{3,4}\b|[CWEF]: )"
_ONE_LINE = rf"^(?P<path>[^\s:]+):\d+:\d+: (?P<error>{_CODE}.+)$"  # flake8, pylint, RuboCop
_POINTED = rf"^(?P<error>{_CODE}.+)\n +--> (?P<path>[^\s:]+):\d+:\d+$"  # Ruff
_SHELLCHECK = r"^In (?P<path>.+) line \d+:\n.*\n[ \t]*+\^[-^]* (?P<error>SC\d+.+)$"
_FINDINGS = (_ONE_LINE, _POINTED, _SHELLCHECK)
_GROUPED = r"^ +\d+:\d+ +(error|warning|✖) +(.+)$"  # ESLint, under the name of the file
_TSC = r"^(?P<path>[^\s:]+):\d+:\d+ - (?P<error>error TS\d+: .+(?:\n  +\S.*)*)$"
_WRAPPED = (  # mypy --pretty, over the source and a pointer
    r"^(?P<path>[^\s:]+\.pyi?):\d+(?::\d+)?: (?P<error>error:.*(?:\n(?!\S+:\d+:)\S.*){0,20})"
    r"\n    .*\n +\^~*$"
)
_QUOTED = r"(?:\n(?:[\d ]++\||help: ).*|\n.*\n *\^+$)*"  # the source under a finding


def read_types(text: str, sources: Sources) -> Iterator[Failure]:
    for pattern in (_TSC, _WRAPPED):
        yield from _findings(TYPE_CHECKER, pattern, text, sources)


def read(text: str, sources: Sources) -> tuple[list[Failure], str]:
    """The findings, and the rest of the text."""
    found = [f for pattern in _FINDINGS for f in _findings(LINTER, pattern, text, sources)]
    grouped = [
        (level, message, path[0])
        for path, body in sections(r"^\S+\.\w+(?=\n +\d+:\d+ )", text)
        for level, message in re.findall(_GROUPED, body, re.MULTILINE)
    ]
    for _, message, file in sorted(grouped, key=lambda finding: finding[0] == "warning"):
        found.append(failure(LINTER, "", " ".join(message.split()), sources.own(file)))
    for pattern in (*_FINDINGS, _GROUPED) if found else ():
        text = re.sub(pattern + _QUOTED, "", text, flags=re.MULTILINE)
    return found, text


def _findings(tool: str, pattern: str, text: str, sources: Sources) -> Iterator[Failure]:
    # Where a message wraps depends on the width of its line number.
    for found in re.finditer(pattern, text, re.MULTILINE):
        yield failure(tool, "", " ".join(found["error"].split()), sources.own(found["path"]))
