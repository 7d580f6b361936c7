"""Which source, inputs and set-up files a run had, so that a later run can be held against it."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from carve.errors import CarveError
from carve.tree.git import Git
from carve.tree.snapshot import NOT_SOURCE
from carve.units import show_bytes

MAX_FILES = 50_000
MAX_BYTES = 1 << 30
ABSENT = "absent"
_NAMES_SHOWN = 10

Digests = dict[str, str]  # By path, relative to the working directory.


@dataclass(frozen=True)
class Declared:
    """Files that the user named. With no `source`, git or the whole directory gives it."""

    inputs: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    source: tuple[str, ...] = ()


@dataclass(frozen=True)
class State:
    """The files at one moment."""

    commit: str | None = None
    source: Digests = field(default_factory=dict)  # With a commit, what differs from it.
    # Files that git does not track, or all files outside git: the command may write these.
    untracked: Digests = field(default_factory=dict)
    inputs: Digests = field(default_factory=dict)
    setup: Digests = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    """The content of context.json."""

    declared: Declared
    repository: str | None  # None if the source is the declared files or the whole directory.
    state: State  # Before the first trial.
    written: tuple[str, ...] = ()  # Untracked files that changed during the run: its output.
    # What else changed during the run. None if that was never checked.
    unstable: tuple[str, ...] | None = None


def repository_of(directory: Path) -> str | None:
    """The top of the work tree, if git knows anything about this directory's files."""
    git = Git(directory)
    try:
        top = git("rev-parse", "--show-toplevel")
        if Path(top) != directory and git("check-ignore", ".", may_fail=True):
            return None
    except CarveError:
        return None
    return top


def begin(directory: Path, declared: Declared, repository: str | None, store: Path) -> Context:
    return Context(declared, repository, _FileHasher(directory, store).state(declared, repository))


def end(context: Context, directory: Path, store: Path) -> Context:
    """Add what changed since `begin`."""
    try:
        after = _FileHasher(directory, store).state(context.declared, context.repository)
    except CarveError as error:
        return replace(context, unstable=(str(error),))
    written = _changed(context.state.untracked, after.untracked)
    found = differences(context.state, after, written)
    unstable = tuple(f"{part}: {detail}" for part, detail in found.items())
    return replace(context, written=tuple(written), unstable=unstable)


def held_to(context: Context, baseline: Context) -> Context:
    """A file that the baseline had and did not write is source, and no later run's output."""
    source = baseline.state.untracked.keys() - baseline.written
    edited = [path for path in context.written if path in source]
    if not edited:
        return context
    return replace(context, unstable=(*(context.unstable or ()), f"source: {name_some(edited)}"))


def differences(old: State, new: State, written: Iterable[str]) -> dict[str, str]:
    """What differs, for each of `source`, `inputs` and `setup` that does."""
    untracked = set(_changed(old.untracked, new.untracked)).difference(written)
    source = sorted(untracked.union(_changed(old.source, new.source)))
    if old.commit != new.commit:
        source.insert(0, f"commit {(old.commit or 'none')[:12]} → {(new.commit or 'none')[:12]}")
    parts = {
        "source": source,
        "inputs": _changed(old.inputs, new.inputs),
        "setup": _changed(old.setup, new.setup),
    }
    return {part: name_some(names) for part, names in parts.items() if names}


def name_some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _changed(old: Digests, new: Digests) -> list[str]:
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


class _FileHasher:
    def __init__(self, directory: Path, store: Path) -> None:
        self._directory, self._store = directory, f"{store}/"
        self._files = self._bytes = 0

    def state(self, declared: Declared, repository: str | None) -> State:
        commit = None
        tracked = [str(self._directory / path) for path in declared.source]
        untracked: Iterable[str] = ()
        if repository:
            commit, tracked, untracked = _status(repository)
        elif not declared.source:
            untracked = _walk(str(self._directory))
        inputs, setup = (
            self._digests(str(self._directory / path) for path in paths)
            for paths in (declared.inputs, declared.setup)
        )
        # A change to a declared input is not a change to the source as well.
        apart = {os.path.normpath(self._directory / path) for path in (*inputs, *setup)}
        source, loose = (
            self._digests(path for path in paths if path not in apart)
            for paths in (tracked, untracked)
        )
        return State(commit, source, loose, inputs, setup)

    def _digests(self, paths: Iterable[str]) -> Digests:
        # Counting comes first, so that a tree past the limits is refused before anything is read.
        found = []
        for path in paths:
            if not path.startswith(self._store):
                found.append(path)
                self._files += 1
                self._bytes += os.path.getsize(path) if os.path.isfile(path) else 0
            if self._files > MAX_FILES or self._bytes > MAX_BYTES:
                raise CarveError(
                    f"the source has more than {MAX_FILES:,} files or {show_bytes(MAX_BYTES)} "
                    "outside git's commits. Name the files that matter with --context-source"
                )
        return {os.path.relpath(path, self._directory): self._digest(path) for path in found}

    def _digest(self, path: str) -> str:
        try:
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                return digest + ("+x" if os.stat(path).st_mode & stat.S_IXUSR else "")
            if os.path.islink(path):
                return f"link to {os.readlink(path)}"
            if os.path.exists(f"{path}/.git"):  # A submodule. What it does not track is left out.
                commit, tracked, _ = _status(path)
                inside = repr((commit, self._digests(tracked)))
                return hashlib.sha256(inside.encode()).hexdigest()
        except FileNotFoundError:
            return ABSENT
        except OSError as error:
            raise CarveError(f"cannot read {path}: {error.strerror}") from error
        return "not a file" if os.path.exists(path) else ABSENT


def _walk(top: str) -> Iterator[str]:
    for parent, directories, files in os.walk(top):
        directories[:] = [
            name
            for name in directories
            if name not in NOT_SOURCE
            and name != "node_modules"
            and not os.path.exists(f"{parent}/{name}/pyvenv.cfg")
        ]
        yield from (os.path.join(parent, name) for name in files)


def _status(repository: str) -> tuple[str | None, list[str], list[str]]:
    """The commit, the tracked paths that differ from it, and the untracked ones."""
    commit, tracked, untracked = None, [], []
    arguments = ("--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "-uall", "--no-renames")
    fields_before_path = {"1": 8, "u": 10}
    listing = Git(Path(repository))("status", *arguments, "--ignore-submodules=untracked")
    for line in listing.split("\0"):
        if line.startswith("# branch.oid ") and not line.endswith("(initial)"):
            commit = line.split()[-1]
        elif line.startswith("? ") and NOT_SOURCE.isdisjoint(line[2:].split("/")):
            untracked.append(os.path.join(repository, line[2:].rstrip("/")))
        elif fields := fields_before_path.get(line[:1]):
            tracked.append(os.path.join(repository, line.split(" ", fields)[-1]))
    return commit, tracked, untracked
