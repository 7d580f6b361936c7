"""Tests by name: which ones a run is to be held to, and which ones it ran."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from carve.oracle.failure import Failure


class TestId(NamedTuple):
    file: str  # Empty if it is not known.
    name: str  # As its runner writes it. Empty for all of the file's tests.


@dataclass(frozen=True)
class TestChoice:
    """A filter on what the user's command runs. With no tests, all of them run and are watched."""

    runner: str = ""
    tests: tuple[TestId, ...] = ()
    loads_all: bool = False  # The other tests' files are still loaded.
    order: tuple[str, ...] = ()  # The runner's arguments that hold a shuffled order fixed.

    @property
    def files(self) -> list[str]:
        """The only test files to load. Empty for all of them."""
        files = list(dict.fromkeys(test.file for test in self.tests))
        return files if all(files) and not self.loads_all else []

    @property
    def names(self) -> list[str]:
        """The only tests to run in those. Empty for all of them."""
        names = list(dict.fromkeys(test.name for test in self.tests))
        return names if all(names) else []


@dataclass(frozen=True)
class SuiteReport:
    """What a run tells of its tests."""

    runner: str = ""
    failed: tuple[TestId | None, ...] = ()  # The test of each of the run's failures.
    passed: int = 0
    order: tuple[str, ...] = ()
    # Only from the hook: the tests of each process in order, and those of them that passed.
    started: tuple[tuple[TestId, ...], ...] = ()
    passing: tuple[TestId, ...] = ()
    serial: tuple[str, ...] = ()  # The arguments that would make one process of several.

    @property
    def count(self) -> int:
        return sum(map(len, self.started)) or self.passed + len(set(self.failed) - {None})


@dataclass(frozen=True)
class Steering:
    """How a choice reaches a runner that may be behind make, npm or a script."""

    env: dict[str, str] = field(default_factory=dict)  # Each is added to the variable's value.
    arguments: tuple[str, ...] = ()  # For the runner's own process.
    hook: str = ""  # "python" or "node", if carve's hook in that adds them.
    program: tuple[str, ...] = ()  # Otherwise the program and its subcommand, to wrap on PATH.


@dataclass(frozen=True, kw_only=True)
class TestRunner:
    """How to tell a runner's tests from its output, and how to run only some of them."""

    name: str
    command: tuple[str, ...]  # As a user would start it.
    files: str  # A regex for the paths that its tests usually have.
    identify: Callable[[Failure, str], TestId | None]  # Given the whole output.
    arguments: Callable[[TestChoice], list[str]]  # As a user would type them.
    steer: Callable[[TestChoice, str], Steering]  # Given the directory of the tree.
    passed: str  # A regex for a test that passed, or for a count of them as its group.
    counts_passes: bool = True  # Whether it tells of them without being asked.
    notice: str = ""  # A regex for the first word of a failure, with a `name` and maybe a `file`.
    seed: tuple[str, str] | None = None  # A regex for a shuffle's seed, and the option to set it.
    separator: str | None = " > "  # Between a group's name and its test's. None: only the test's.
    in_file: str = " > "  # Between a file and a name, in a test's id.

    def show(self, test: TestId) -> str:
        return self.in_file.join(filter(None, test)) if self.in_file else test.name or test.file


def escaped(text: str) -> str:
    """As a regex that Go, JavaScript and CMake all take."""
    return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", text)
