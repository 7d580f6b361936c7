"""Carrying compiled code from one run in a slot to the next, where its sources are the same.

A build tool goes by times, and by the dependencies that its user has declared, so it misses a
deleted source or a cut header. carve knows which bytes changed, and decides by those.
"""

import contextlib
import functools
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Set
from pathlib import Path

from carve.tree import disk
from carve.tree.blobs import Blobs
from carve.tree.snapshot import Kind, Snapshot, parent_of
from carve.workers.node.layer import listing

_SOURCES = (".c", ".cc", ".cpp", ".cxx")
_HEADERS = (".h", ".hh", ".hpp", ".hxx")
# Its group is empty if a macro gives the name.
_INCLUDE = re.compile(rb"""^[ \t]*#[ \t]*include\w*[ \t]*(?:["<]([^">\n]*))?""", re.MULTILINE)
_PACKAGE_NAME = re.compile(rb"""\[package\](?:(?!\n\[).)*?\bname\s*=\s*["']([\w-]+)""", re.DOTALL)
_CMAKE_STATE = re.compile(r"/(CMakeCache\.txt|\.ninja_(log|deps)|CMakeFiles/.*)$")
_CARGO_STATE = (".fingerprint", "build", "deps", "incremental")


class _BuildRules:
    """What a snapshot's text says about its builds. A cut tree can only say less."""

    def __init__(self, snapshot: Snapshot, blobs: Blobs) -> None:
        self._entries, self._blobs = snapshot.entries, blobs
        files = [path for path, it in snapshot.entries.items() if it.kind is Kind.FILE]
        self._c_files = [path for path in files if path.endswith(_SOURCES + _HEADERS)]
        self._manifests = [path for path in files if os.path.basename(path) == "Cargo.toml"]
        self.stems = {Path(path).stem for path in self._c_files if path.endswith(_SOURCES)}
        self.is_compiled = bool(self._manifests) or len(self.stems) > 1

    def _read(self, path: str) -> bytes:
        return self._blobs.read(self._entries[path].digest)

    @functools.cached_property
    def _includers(self) -> dict[str, set[str]]:
        """By file names alone, which can only make too much out of date."""
        found = defaultdict(set)
        for path in self._c_files:
            for name in _INCLUDE.findall(self._read(path)):
                found[os.path.basename(os.fsdecode(name))].add(os.path.basename(path))
        return found

    def sound_stems(self, changed: Set[str]) -> set[str]:
        """The C and C++ sources whose objects still hold."""
        names = list({os.path.basename(path) for path in changed})
        for name in names:
            # Any other file may set a flag, feed a generator, or be included by an option.
            if not name.endswith(_SOURCES) and not (
                name.endswith(_HEADERS) and name in self._includers
            ):
                return set()
        names += self._includers.get("", set()).difference(names)
        for name in names:
            names += self._includers.get(name, set()).difference(names)
        return self.stems.difference(Path(name).stem for name in names if name.endswith(_SOURCES))

    @functools.cached_property
    def _packages(self) -> dict[str, str]:
        """Cargo's, by directory."""
        names = ((path, _PACKAGE_NAME.search(self._read(path))) for path in self._manifests)
        return {f"{parent_of(path)}/".lstrip("/"): it[1].decode() for path, it in names if it}

    def stale_packages(self, changed: Set[str]) -> set[str]:
        """Cargo rebuilds those that depend on them by itself."""
        is_other = any(not path.endswith(".rs") for path in changed)  # A build script may read it.
        return {
            name
            for directory, name in self._packages.items()
            if (is_other and f"{directory}.cargo-checksum.json" not in self._entries)
            or any(path.startswith(directory) for path in changed)
        }


@functools.lru_cache(maxsize=4)
def _project(snapshot: Snapshot, blobs: Blobs) -> _BuildRules:
    return _BuildRules(snapshot, blobs)


class BuildOutput:
    """Owns what the last run in a slot has built, while the slot is patched.

    It puts back only object files and the inner state of CMake and cargo. So a run finds no program
    that it has not asked its build for, and nothing that a test has left.
    """

    def __init__(self, home: Path, blobs: Blobs) -> None:
        self._stash, self._blobs = home / "built", blobs
        self._taken: list[str] = []
        self._command: object = None
        self._given_ns = 0
        self.was_finished = False  # A run that was stopped may have left half a file.

    def applies(self, snapshot: Snapshot) -> bool:
        return _project(snapshot, self._blobs).is_compiled

    def take(self, root: str, path: str) -> None:
        """Move something that a run has made out of the tree, if it can be moved."""
        with contextlib.suppress(OSError):
            self._stash.mkdir(exist_ok=True)
            os.rename(f"{root}/{path}", self._stash / str(len(self._taken)))
            self._taken.append(path)

    def give_back(self, root: str, snapshot: Snapshot, changed: Set[str], command: object) -> bool:
        """Call this before every run. Say whether the run will find anything built."""
        taken, self._taken = self._taken, []
        is_same, self._command = command == self._command, command
        newest = time.time_ns() if self.was_finished else self._given_ns
        self._given_ns, self.was_finished, is_warm = time.time_ns(), False, False
        if not taken:
            return False
        project = _project(snapshot, self._blobs)
        stems = project.sound_stems(changed) if is_same else set()
        for number, path in enumerate(taken):
            source, target = f"{self._stash}/{number}", f"{root}/{path}"
            if os.path.lexists(target) or not os.path.isdir(os.path.dirname(target)):
                continue
            for inner, is_cargos in _products(source, f"/{path}", project, stems, changed):
                if is_cargos or os.lstat(source + inner).st_mtime_ns <= newest:
                    os.makedirs(os.path.dirname(target + inner), exist_ok=True)
                    os.rename(source + inner, target + inner)
                    if (path + inner).endswith(".o"):  # Newer than every cut file, as make wants.
                        os.utime(target + inner, ns=(self._given_ns, self._given_ns))
                    is_warm = True
        disk.discard(self._stash)
        return is_warm


def _products(
    top: str, path: str, project: _BuildRules, stems: Set[str], changed: Set[str]
) -> Iterator[tuple[str, bool]]:
    """What may stay of `top`, which lay at `path`, from there down, and whether cargo made it."""
    queue = [""]
    for inner in queue:
        full = top + inner
        if os.path.islink(full):
            continue
        if os.path.isdir(f"{full}/.fingerprint"):
            stale = project.stale_packages(changed)
            for item in listing(f"{full}/.fingerprint") + listing(f"{full}/build"):
                if item.name.rpartition("-")[0] in stale:
                    disk.remove(item.path)
            yield from (
                (f"{inner}/{it.name}", True) for it in listing(full) if it.name in _CARGO_STATE
            )
        elif os.path.isdir(full):
            queue += [f"{inner}/{item.name}" for item in listing(full)]
        elif (path + inner).endswith(".o"):
            # As make, CMake and automake name them: a.o, a.c.o and program-a.o.
            name = Path(path + inner).stem
            name = Path(name).stem if name.endswith(_SOURCES) else name
            sources = project.stems & {name, name.partition("-")[2], name.rpartition("-")[2]}
            if sources and sources <= stems:
                yield inner, False
        elif stems and _CMAKE_STATE.search(path + inner):
            yield inner, False
