"""What a slot holds for a commit: its files, a .git, and what it needs from the user's checkout."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from carve.commands.bisect.history import CommitRange
from carve.commands.bisect.uncommitted import MAX_SCRIPT_BYTES, inside, require_committed, words_of
from carve.errors import CarveError
from carve.options.groups import Selection
from carve.tree.blobs import Blobs
from carve.tree.commits import DIRECTORY, Commits
from carve.tree.listing import holds_dependencies
from carve.tree.scan import scan
from carve.tree.snapshot import Entry, Kind, Role, Snapshot, parent_of
from carve.tree.tree import Candidate, Tree
from carve.workers.node.shared import as_own

_OBJECTS = ".git/borrowed"


@dataclass(frozen=True)
class Needs:
    commands: Sequence[str]  # The words of the user's commands, which may name untracked scripts.
    carry: Sequence[str]
    with_git: bool
    has_setup: bool


class CommitTrees:
    """Not for two threads at once."""

    def __init__(
        self,
        history: CommitRange,
        needs: Needs,
        blobs: Blobs,
        home: Path,
        say: Callable[[str], None],
    ) -> None:
        self._history, self._blobs, self._with_git = history, blobs, needs.with_git
        self._root = history.git.directory
        self._carried = _carried(history, needs.carry)
        require_committed(history, needs.commands, self._carried, say)
        untracked = _untracked(history, needs.commands)
        self._checkout = _scan_only(self._root, {*self._carried, *untracked}, blobs)
        if needs.has_setup:
            self._checkout = _private(self._checkout, blobs)
        # A built program is never taken, since it would stand in for that of the commit.
        self._spare = [
            path
            for path in untracked
            if (entry := self._checkout.entries.get(path))
            and (entry.kind is not Kind.FILE or entry.lines)
        ]
        if self._spare:
            say(f"taken from your checkout: {', '.join(self._spare)}")
        self.commits = Commits(history.git, self._checkout.origins, blobs, home, say)
        self._shared = self._checkout.shared.copy()
        if needs.with_git:
            # Borrowing from the user's own objects would let git touch their times.
            self._shared |= dict.fromkeys((_OBJECTS, f"{_OBJECTS}/pack"), DIRECTORY)
            for file in self.commits.packs():
                status = file.stat()
                self._shared[f"{_OBJECTS}/pack/{file.name}"] = Entry(
                    Kind.FILE,
                    mode=0o444,
                    size=status.st_size,
                    digest=blobs.refer(str(file), status),
                )

    def candidate(self, position: int) -> Candidate:
        commit = self._history.commits[position]
        entries = self.commits.read(commit, _OBJECTS if self._with_git else None)
        if self._with_git:
            entries[_OBJECTS] = Entry(Kind.SHARED, Role.PREREQUISITE)
        for path in self._carried:
            self._put(entries, path)
        for path in self._spare:
            if path not in entries:
                self._put(entries, path)
        snapshot = Snapshot(self._checkout.origins, entries, self._shared)
        return Tree.of(snapshot, self._blobs).candidate()

    def _put(self, entries: dict[str, Entry], path: str) -> None:
        if entries.get(path) == DIRECTORY:
            for inner in [inner for inner in entries if inner.startswith(path + "/")]:
                del entries[inner]
        checkout = self._checkout
        for inner in (path, *checkout.under(path)):
            if inner in checkout.entries:
                entries[inner] = checkout.entries[inner]
        entries.update(dict.fromkeys(filter(None, _ancestors(path)), DIRECTORY))


def _ancestors(path: str) -> Iterator[str]:
    while path:
        yield (path := parent_of(path))


def _carried(history: CommitRange, names: Sequence[str]) -> list[str]:
    paths = []
    for name in names:
        if "\0" in name or not (path := inside(history, name)):
            raise CarveError(f"--carry {name}: there is no such path inside the checkout")
        paths.append(path)
    return paths


def _untracked(history: CommitRange, commands: Sequence[str]) -> list[str]:
    """The checkout's environments, and the untracked files that the commands name."""
    if not history.has_checkout:
        return []
    git, root = history.git, history.git.directory
    others = git("ls-files", "--others", "--directory", "-z").split("\0")[:-1]
    found = {path.removesuffix("/") for path in others}
    environments: list[str] = []
    for parent in set(map(parent_of, found)):
        with os.scandir(root / parent) as listing:
            for item in listing:
                path = f"{parent}/{item.name}".removeprefix("/")
                if path in found and item.is_dir() and holds_dependencies(item):
                    environments.append(path)
    named = {it for word in words_of(commands) if (it := inside(history, word))}
    # An ignored file is likely to be build output.
    small = [
        f":(literal){path}"
        for path in named
        if os.path.isfile(root / path) and os.path.getsize(root / path) < MAX_SCRIPT_BYTES
    ]
    scripts = small and git("ls-files", "--others", "--exclude-standard", "-z", "--", *small)
    outside = (
        script
        for script in (scripts or "").split("\0")[:-1]
        if not any(script.startswith(f"{environment}/") for environment in environments)
    )
    return sorted([*environments, *outside])


def _scan_only(root: Path, paths: set[str], blobs: Blobs) -> Snapshot:
    ways = {ancestor for path in paths for ancestor in _ancestors(path)} | {""}
    ways = {way for way in ways if paths.isdisjoint((way, *_ancestors(way)))}
    beside = (
        root / path
        for way in ways
        for name in os.listdir(root / way)
        if (path := f"{way}/{name}".removeprefix("/")) not in paths and path not in ways
    )
    # `scan` follows the links among those that it skips, and reading a link costs nothing.
    return scan(root, blobs, Selection(), [path for path in beside if not path.is_symlink()])


def _private(checkout: Snapshot, blobs: Blobs) -> Snapshot:
    """Give each slot its own environments, since a set-up command may install a commit there."""
    own = {path: as_own(path, entry, blobs) for path, entry in checkout.shared.items()}
    return Snapshot(checkout.origins, checkout.entries | own)
