"""Asking git about a repository without changing it."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from carve.errors import CarveError


@dataclass(frozen=True)
class Git:
    """The git program, in one directory."""

    directory: Path
    env: Mapping[str, str] | None = None

    def start(self, *arguments: str, stdin: int | IO[bytes]) -> subprocess.Popen[bytes]:
        quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
        try:
            return subprocess.Popen(
                ["git", "-c", "core.fsmonitor=false", *arguments],
                cwd=self.directory,
                env={**(self.env or os.environ), **quiet},
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for carve, which still has results to save.
            )
        except OSError as error:
            raise CarveError(f"cannot run git: {error.strerror}") from error

    def __call__(self, *arguments: str, given: str = "", may_fail: bool = False) -> str:
        with self.start(*arguments, stdin=subprocess.PIPE) as process:
            output, complaint = process.communicate(os.fsencode(given))
        if process.returncode and not may_fail:
            raise CarveError(f"git {arguments[0]}: {os.fsdecode(complaint).strip()}")
        return "" if process.returncode else os.fsdecode(output).removesuffix("\n")

    def commit(self, revision: str) -> str:
        """The hash of the one commit that a user's word names, or an empty string."""
        name = revision if "\0" not in revision and not revision.startswith(("-", "^")) else ""
        # In two steps, since nothing can be appended to a revision such as `:/subject`.
        for suffix in ("", "^{commit}"):
            name = name and self("rev-parse", "--verify", "--quiet", name + suffix, may_fail=True)
        return name

    def path(self, name: str) -> Path:
        """Where a file of .git lies, which in a linked worktree is not obvious."""
        return (self.directory / self("rev-parse", "--git-path", name)).resolve()

    def staged(self) -> Iterator[tuple[str, str, str]]:
        """The path, mode and object of everything in the index."""
        for line in self("ls-files", "--stage", "-z").split("\0")[:-1]:
            facts, _, path = line.partition("\t")
            mode, name, _ = facts.split()
            yield path, mode, name
