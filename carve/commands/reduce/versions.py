"""The versions of the source on which the command might pass. The repository is only read."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from carve.errors import CarveError
from carve.options.groups import Selection
from carve.options.requests import ReduceRequest
from carve.search.cause.changes import Change
from carve.search.passes.files import is_product
from carve.tree.commits import Commits
from carve.tree.git import Git
from carve.tree.scan import globs, scan
from carve.tree.snapshot import NOT_SOURCE, Entry, Kind, Role
from carve.tree.tree import Tree

# With no --good, no older commit is tried.
FARTHEST = 256
_SOURCE = (Role.CUT, Role.KEEP)


@dataclass(frozen=True)
class OtherVersions:
    """Commits from HEAD backwards, or only the one that was given. It is then the last."""

    names: list[str]
    given: str | None = None  # As the user spelled it.
    git: Git | None = None  # None stands for a directory.
    from_head: bool = False

    def subject(self, position: int) -> str:
        assert self.git
        form = ("--no-walk", "--encoding=UTF-8", "--format=%s")
        return self.git("rev-list", *form, self.names[position]).partition("\n")[2]


def find_versions(request: ReduceRequest) -> OtherVersions:
    """A --good that names nothing is refused, before any run."""
    source, good = request.directory, request.good
    if good is not None and request.no_good:
        raise CarveError("--good and --no-good contradict each other")
    # To see a flaky failure gone takes too many runs to spend on a guess.
    if good is None and (request.no_good or request.smallest or request.allow_flaky):
        return OtherVersions([])
    git = Git(source)

    def ask(*arguments: str) -> str:
        try:
            return git(*arguments)
        except CarveError:
            return ""

    if good is None:
        line = ask("rev-list", "--first-parent", f"--max-count={FARTHEST + 1}", "HEAD", "--", ".")
        return OtherVersions(line.split(), None, git, from_head=True)
    commit = git.commit(good) if ask("rev-parse", "--git-dir") else ""
    if os.path.isdir(good):
        if commit:
            raise CarveError(
                f"--good {good} names a directory and a commit: write ./{good} or {commit[:12]}"
            )
        if os.path.samefile(good, source):
            raise CarveError(f"--good {good} is the directory that is being reduced")
        return OtherVersions([os.path.abspath(good)], good)
    if not commit:
        is_shallow = ask("rev-parse", "--is-shallow-repository") == "true"
        hint = ". This is a shallow clone: fetch that commit first" * is_shallow
        raise CarveError(f"--good {good!r} is neither a directory nor a commit of {source}{hint}")
    line = ask("rev-list", "--first-parent", "HEAD", f"^{commit}", "--")
    before = f"{line.split()[-1]}^" if line else "HEAD"
    if git.commit(before) == commit:
        return OtherVersions([*line.split(), commit], good, git, from_head=True)
    return OtherVersions([commit], good, git)


class VersionReader:
    """Tells which paths of a version differ from the failing tree. Not for two threads at once."""

    def __init__(
        self, versions: OtherVersions, failing: Tree, selection: Selection, home: Path
    ) -> None:
        self._versions, self._failing, self._selection = versions, failing, selection
        self._left_out = globs([*selection.exclude, *selection.link], "--exclude")
        # Newer than any build product, so that make builds again.
        self._now = time.time_ns()
        self._ignored: tuple[str, ...] = ()
        self.commits: Commits | None = None
        if git := versions.git:
            top = Git(Path(git("rev-parse", "--show-toplevel")))
            origins = failing.snapshot.origins
            self.commits = Commits(top, origins, failing.blobs, home, lambda _note: None)
            self._prefix = git("rev-parse", "--show-prefix")
            ignored = git(
                "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
            )
            self._ignored = tuple(path.removesuffix("/") + "/" for path in ignored.split("\0")[:-1])

    def changes(self, position: int) -> list[Change]:
        name, failing = self._versions.names[position], self._failing
        if self.commits:
            other = self.commits.read(f"{name}:{self._prefix}", None)
        else:
            other = scan(Path(name), failing.blobs, self._selection).entries
        own, changes = failing.snapshot.entries, []
        for path in sorted(own.keys() | other.keys()):
            old, new = (it if _content(it) else None for it in (own.get(path), other.get(path)))
            if _content(old) != _content(new) and self._is_source(path, old, new):
                changes.append(
                    Change(path, new and new._replace(role=Role.CUT, mtime_ns=self._now))
                )
        return changes

    def _is_source(self, path: str, old: Entry | None, new: Entry | None) -> bool:
        for entry in filter(None, (old, new)):
            if entry.role not in _SOURCE or is_product(path, entry):
                return False
        if old:
            return bool(new) or not f"{path}/".startswith(self._ignored)
        # What lies in the source and not in its snapshot was left out on purpose.
        snapshot = self._failing.snapshot
        return not (
            (path not in snapshot.entries and os.path.lexists(f"{snapshot.origins[0]}/{path}"))
            or (path in snapshot.entries and snapshot.entries[path].role not in _SOURCE)
            or self._left_out.match_file(path)
            or not NOT_SOURCE.isdisjoint(path.split("/"))
            or path.startswith(tuple(f"{it}/" for it in snapshot.prerequisites))
        )


def _content(entry: Entry | None) -> tuple[object, ...] | None:
    """As git sees it: a directory is nothing, and of the mode only one bit counts."""
    if entry and entry.kind is Kind.FILE:
        return entry.digest, entry.mode & 0o100
    return (entry.target,) if entry and entry.kind is Kind.LINK else None
