"""The user's command: its directory, its words, its variables and what counts as its failure."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from carve.display import SHELL
from carve.errors import CarveError
from carve.options.groups import Expectation, Writes
from carve.oracle.criteria import Criteria, Pattern, Stream, WantedTest
from carve.workers.sandbox import NO_SANDBOX, Sandbox, writable_paths

_SHELL_SYNTAX = re.compile(r"""[\s|&;<>()$`\\"'*?~=]""")


def directory_of(cwd: Path) -> Path:
    if not cwd.is_dir():
        raise CarveError(f"{cwd} {'is not a directory' if cwd.exists() else 'does not exist'}")
    return cwd.resolve()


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


def sandbox_of(options: Writes) -> Sandbox:
    """The tightest that the user allows."""
    return NO_SANDBOX if options.no_sandbox else Sandbox(writable_paths(options.writable))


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


def criteria_of(wanted: Expectation) -> Criteria:
    patterns = (
        *_patterns(wanted.expect, Stream.BOTH, regex=True),
        *_patterns(wanted.signature, Stream.BOTH),
        *_patterns(wanted.stdout_contains, Stream.STDOUT),
        *_patterns(wanted.stderr_contains, Stream.STDERR),
        *_patterns(wanted.stdout_regex, Stream.STDOUT, regex=True),
        *_patterns(wanted.stderr_regex, Stream.STDERR, regex=True),
    )
    if wanted.regex_flags and not any(pattern.regex for pattern in patterns):
        raise CarveError("--regex-flags needs --expect, --stdout-regex or --stderr-regex")
    return Criteria(
        patterns,
        wanted.regex_flags,
        wanted.expect_exit,
        wanted.ignore_exit,
        wanted.any_failure,
        wanted.expect_timeout,
        _test_of(wanted),
        markers=(
            *_patterns(wanted.require_stdout_contains, Stream.STDOUT),
            *_patterns(wanted.require_stderr_contains, Stream.STDERR),
        ),
    )


def _test_of(wanted: Expectation) -> WantedTest | None:
    tests = []
    for format, name, message in (
        ("junit", wanted.junit_test, wanted.junit_message),
        ("nunit", wanted.nunit_test, wanted.nunit_message),
    ):
        if name:
            tests.append(WantedTest(format, name, message))
        elif message:
            raise CarveError(f"--{format}-message needs --{format}-test")
    if len(tests) > 1:
        raise CarveError("give --junit-test or --nunit-test, not both")
    return tests[0] if tests else None


def _patterns(texts: Sequence[str], stream: Stream, regex: bool = False) -> list[Pattern]:
    return [Pattern(text, stream, regex) for text in texts]
