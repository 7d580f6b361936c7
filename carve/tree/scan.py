"""Reading a directory into a snapshot. The directory is never written to."""

import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from carve.errors import CarveError
from carve.options.groups import Selection
from carve.tree.blobs import CHUNK_BYTES, Blobs
from carve.tree.listing import entry_of, holds_dependencies, share
from carve.tree.snapshot import NOT_SOURCE, Entry, Kind, Role, Snapshot, is_node_cache, parent_of
from carve.tree.text import MAX_CUT_BYTES, MAX_TEXT_BYTES, count_lines
from carve.units import show_bytes

MAX_FILES = 500_000
MAX_BYTES = 16 << 30
MAX_DEPTH = 400  # Directories within directories. Several walks of a tree recurse.
_READ_AHEAD = 128  # Files.

# The file that marks a directory as carve's own result.
RESULT_MARKER = ".carve/result.json"


def globs(patterns: Sequence[str], option: str) -> GitIgnoreSpec:
    try:
        # Shells complete `./src/`, which as a gitignore pattern would match nothing.
        return GitIgnoreSpec.from_lines(p[1:] if p.startswith("./") else p for p in patterns)
    except ValueError as error:
        raise CarveError(f"{option}: {error}") from error


def require_shallow(path: str, advice: str) -> str:
    if path.count("/") > MAX_DEPTH:
        raise CarveError(f"{path[:60]}… lies over {MAX_DEPTH} directories deep. {advice}")
    return path


def scan(source: Path, blobs: Blobs, selection: Selection, skip: Sequence[Path] = ()) -> Snapshot:
    """Snapshot a directory. `skip` names paths of carve's own that may lie inside it."""
    if not source.is_dir():
        raise CarveError(f"{source} is not a directory")
    scanner = _Scanner(source, blobs, selection, skip)
    try:
        # Listing comes first, so that a tree past the limits is refused before anything is copied.
        found = list(scanner.walk("", Role.CUT, shared=False))
        return scanner.read(found)
    except (PermissionError, FileNotFoundError) as error:
        raise CarveError(
            f"cannot read {error.filename}: {error.strerror}. Leave it out with --exclude"
        ) from error


_Found = tuple[str, os.stat_result, Role, bool]


class _Scanner:
    def __init__(
        self, source: Path, blobs: Blobs, selection: Selection, skip: Sequence[Path]
    ) -> None:
        self.root = os.path.realpath(source)
        spellings = [self.root, os.path.abspath(source)]
        if os.path.realpath(logical := os.environ.get("PWD", "/")) == self.root:
            spellings.append(logical)
        self.origins = tuple(dict.fromkeys(spellings))
        self.blobs, self.selection = blobs, selection
        self.skip = {os.path.relpath(os.path.realpath(path), self.root) for path in skip}
        self.keep = self._globs(selection.keep, "--keep")
        self.only = self._globs(selection.only, "--only")
        self.only_patterns = [it for it in selection.only if not it.startswith("!")]
        self.exclude = self._globs(selection.exclude, "--exclude")
        self.link = self._globs(selection.link, "--link")
        self.linked: list[str] = []
        self.files = self.bytes = 0

    def _globs(self, patterns: Sequence[str], option: str) -> GitIgnoreSpec:
        """A pattern may also be an absolute path, or one from where carve was started."""

        def anchored(pattern: str) -> str:
            full = os.path.abspath(pattern)
            is_own = os.path.lexists(f"{self.root}/{pattern}") and ".." not in pattern.split("/")
            for origin in self.origins:
                inside = full.startswith(origin + "/") and "/" in pattern.rstrip("/")
                is_spelled = os.path.isabs(pattern) or not os.path.samefile(".", origin)
                if inside and is_spelled and not is_own:
                    return full[len(origin) :]
            return pattern

        return globs(list(map(anchored, patterns)), option)

    def walk(self, directory: str, inherited: Role, shared: bool) -> Iterator[_Found]:
        with os.scandir(f"{self.root}/{directory}") as listing:
            items = sorted(listing, key=lambda item: item.name)
        for item in items:
            path = f"{directory}/{item.name}" if directory else item.name
            status = item.stat(follow_symlinks=False)
            is_directory = stat.S_ISDIR(status.st_mode)
            role: Role | None = inherited
            if inherited is Role.CUT:
                role = self._role(path, item, is_directory)
            elif is_node_cache(path):
                continue
            if role is None or stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode):
                continue
            self._count(path, status)
            require_shallow(path, "Leave it out with --exclude, or use it in place with --link")
            inside_shared = shared or role is Role.PREREQUISITE
            yield path, status, role, inside_shared
            if is_directory:
                passed_down = role if role in (Role.CARRIED, Role.PREREQUISITE) else Role.CUT
                yield from self.walk(path, passed_down, inside_shared)

    def _role(self, path: str, item: os.DirEntry[str], is_directory: bool) -> Role | None:
        glob_path = path + "/" if is_directory else path
        if item.name == ".git" and self.selection.with_git:
            if not is_directory and "/" not in path:
                raise CarveError(
                    f"{item.path} points at a repository elsewhere, which every run could then "
                    "change. For --with-git, reduce a clone"
                )
            return Role.CARRIED
        if item.name in NOT_SOURCE or path in self.skip:
            return None
        if self.selection.exclude and self.exclude.match_file(glob_path):
            return None
        if self.selection.link and self.link.match_file(glob_path):
            self.linked.append(path)
            return None
        if self.selection.keep and self.keep.match_file(glob_path):
            return Role.KEEP
        chosen = bool(self.selection.only) and self.only.match_file(glob_path)
        if is_directory:
            if os.path.exists(f"{item.path}/{RESULT_MARKER}") or path == ".carve":
                return None
            is_named = any(item.name in pattern.split("/") for pattern in self.only_patterns)
            if not (chosen or is_named) and holds_dependencies(item):
                return Role.PREREQUISITE
        return Role.CUT if chosen or not self.selection.only else Role.KEEP

    def _count(self, path: str, status: os.stat_result) -> None:
        self.files += 1
        self.bytes += status.st_size if stat.S_ISREG(status.st_mode) else 0
        if self.files > MAX_FILES or self.bytes > MAX_BYTES:
            limit = f"{MAX_FILES:,} files" if self.files > MAX_FILES else show_bytes(MAX_BYTES)
            raise CarveError(
                f"{self.root} holds more than {limit} (reached at {path}). Leave out what the "
                "command does not need with --exclude, or use it in place with --link"
            )

    def read(self, found: list[_Found]) -> Snapshot:
        entries: dict[str, Entry] = {}
        shared: dict[str, Entry] = {}
        for at, (path, status, role, is_shared) in enumerate(found):
            if not at % _READ_AHEAD:
                self._read_ahead(found[at + _READ_AHEAD : at + 2 * _READ_AHEAD])
            entry = self._entry(path, status, role)
            if is_shared:
                share(path, entry, entries, shared)
            else:
                entries[path] = entry
        for path in self.linked:
            target = f"{self.root}/{path}"
            entries[path] = Entry(Kind.SHARED, Role.PREREQUISITE, target=target)
        for path, entry in list(entries.items()):
            # A directory cannot go while it holds something that must stay.
            while entry.role is not Role.CUT and (path := parent_of(path)):
                if entries[path].role is not Role.CUT:
                    break
                entries[path] = entries[path]._replace(role=Role.KEEP)
        if self.selection.only and all(e.role is not Role.CUT for e in entries.values()):
            raise CarveError(f"--only {' '.join(self.selection.only)} leaves nothing to reduce")
        return Snapshot(self.origins, entries, shared)

    def _read_ahead(self, found: list[_Found]) -> None:
        """A disk serves many small reads at once in little more time than one."""
        if sys.platform == "linux":
            for path, status, role, _ in found:
                if stat.S_ISREG(status.st_mode) and role is not Role.PREREQUISITE:
                    descriptor = os.open(f"{self.root}/{path}", os.O_RDONLY)
                    os.posix_fadvise(descriptor, 0, CHUNK_BYTES, os.POSIX_FADV_WILLNEED)
                    os.close(descriptor)

    def _entry(self, path: str, status: os.stat_result, role: Role) -> Entry:
        full = f"{self.root}/{path}"
        entry = entry_of(full, status, role)
        if entry.kind is not Kind.FILE:
            return entry
        if role is Role.PREREQUISITE:
            return entry._replace(digest=self.blobs.refer(full, status))
        with open(full, "rb", buffering=0) as file:
            if status.st_size > MAX_TEXT_BYTES:
                start = os.pread(file.fileno(), CHUNK_BYTES, 0)
                if status.st_size > MAX_CUT_BYTES or not count_lines(start):
                    return entry._replace(digest=self.blobs.add_file(full))
            return file_entry(file.readall(), self.blobs, entry, self.origins)


def file_entry(data: bytes, blobs: Blobs, entry: Entry, origins: Sequence[str] = ()) -> Entry:
    """Store a file's bytes, and complete its entry with what follows from them."""
    lines = count_lines(data)
    is_searched = lines > 0 and len(data) <= MAX_TEXT_BYTES
    names_origin = is_searched and any(_names(data, os.fsencode(origin)) for origin in origins)
    return entry._replace(
        size=len(data), lines=lines, digest=blobs.add(data), names_origin=names_origin
    )


def _names(data: bytes, origin: bytes) -> bool:
    if origin not in data or origin.count(b"/") > 1:
        return origin in data
    # In a container the source may be /app, which is also a route, and part of other paths.
    name = re.escape(origin)
    paths = re.findall(rb"(?<![\w.~+@*)}-])(%s/[\w.+-]+)" % name, data)
    return any(map(os.path.lexists, paths)) or bool(re.search(rb"(cd|-C) %s\b" % name, data))
