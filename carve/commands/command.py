"""The user's command, and the flat options that say what counts as its failure."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from carve.display import SHELL
from carve.errors import CarveError
from carve.oracle.criteria import Criteria, Pattern, Stream, WantedTest

_SHELL_SYNTAX = re.compile(r"""[\s|&;<>()$`\\"'*?~=]""")


def as_argv(command: str | Sequence[str], directory: Path) -> tuple[str, ...]:
    """A string is for the shell. So is a lone word with shell syntax that names no program."""
    words = (*SHELL, command) if isinstance(command, str) else tuple(command)
    if not words or not words[0] or (words[:2] == SHELL and not "".join(words[2:]).strip()):
        raise CarveError("no command: put it after `--`, as in `carve -- pytest -q`")
    if any("\0" in word for word in words):
        raise CarveError("the command holds a NUL character")
    if len(words) == 1 and _SHELL_SYNTAX.search(words[0]) and not _find(words[0], directory):
        return (*SHELL, words[0])
    return words


def require_program(argv: Sequence[str], directory: Path) -> None:
    """Refuse a program that this machine lacks, before any long work."""
    if not _find(argv[0], directory):
        if "/" in argv[0] and (directory / argv[0]).exists():
            raise CarveError(f"cannot run {argv[0]}: it is not an executable file")
        raise CarveError(f"cannot run {argv[0]}: no such command")


def _find(program: str, directory: Path) -> str | None:
    if "/" in program:
        return shutil.which(directory.absolute() / program)
    places = (str(directory.absolute() / place) for place in os.get_exec_path())
    return shutil.which(program, path=os.pathsep.join(places))


def parse_env(assignments: Sequence[str]) -> dict[str, str | None]:
    """`KEY=VALUE`, or `KEY` for this process's own value."""
    env: dict[str, str | None] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not key:
            raise CarveError(f"--env {assignment}: the name is missing")
        if not equals and key not in os.environ:
            raise CarveError(f"--env {key}: it is not set here. Write --env {key}=VALUE")
        env[key] = value if equals else os.environ[key]
    return env


@dataclass(frozen=True)
class Expectation:
    """What counts as the failure. All that is given must hold."""

    expect: Sequence[str] = ()
    signature: Sequence[str] = ()
    stdout_contains: Sequence[str] = ()
    stderr_contains: Sequence[str] = ()
    stdout_regex: Sequence[str] = ()
    stderr_regex: Sequence[str] = ()
    regex_flags: str = ""
    expect_exit: int | None = None
    ignore_exit: bool = False
    any_failure: bool = False
    expect_timeout: bool = False
    junit_test: str | None = None
    junit_message: str | None = None
    nunit_test: str | None = None
    nunit_message: str | None = None
    require_stdout_contains: Sequence[str] = ()
    require_stderr_contains: Sequence[str] = ()

    def criteria(self) -> Criteria:
        patterns = (
            *_patterns(self.expect, Stream.BOTH, regex=True),
            *_patterns(self.signature, Stream.BOTH),
            *_patterns(self.stdout_contains, Stream.STDOUT),
            *_patterns(self.stderr_contains, Stream.STDERR),
            *_patterns(self.stdout_regex, Stream.STDOUT, regex=True),
            *_patterns(self.stderr_regex, Stream.STDERR, regex=True),
        )
        if self.regex_flags and not any(pattern.regex for pattern in patterns):
            raise CarveError("--regex-flags needs --expect, --stdout-regex or --stderr-regex")
        return Criteria(
            patterns,
            self.regex_flags,
            self.expect_exit,
            self.ignore_exit,
            self.any_failure,
            self.expect_timeout,
            self._test(),
            markers=(
                *_patterns(self.require_stdout_contains, Stream.STDOUT),
                *_patterns(self.require_stderr_contains, Stream.STDERR),
            ),
        )

    def _test(self) -> WantedTest | None:
        wanted = []
        for format, name, message in (
            ("junit", self.junit_test, self.junit_message),
            ("nunit", self.nunit_test, self.nunit_message),
        ):
            if name:
                wanted.append(WantedTest(format, name, message))
            elif message:
                raise CarveError(f"--{format}-message needs --{format}-test")
        if len(wanted) > 1:
            raise CarveError("give --junit-test or --nunit-test, not both")
        return wanted[0] if wanted else None


def _patterns(texts: Sequence[str], stream: Stream, regex: bool = False) -> list[Pattern]:
    return [Pattern(text, stream, regex) for text in ([texts] if isinstance(texts, str) else texts)]
