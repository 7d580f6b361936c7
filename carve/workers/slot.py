"""A warm scratch copy, patched from the tree that it holds to the next."""

import contextlib
import os
import re
import stat
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from carve.tree import disk
from carve.tree.blobs import Blobs
from carve.tree.delta import Layout, Spans, render
from carve.tree.snapshot import Entry, Kind, Snapshot, parent_of
from carve.workers.redirect import redirect_bytes

# Any write to a file changes one of these. The change time cannot be set back.
_Stamp = tuple[int, ...]
# From this many paths on, starting `find` costs less than looking at each one from here.
_FIND_FROM = 400
# Removing more paths than this takes long enough to be done beside the next run.
_SET_ASIDE_FROM = 2000


def _stamp(status: os.stat_result) -> _Stamp:
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode, status.st_ino)
    return (status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class _Warmth(NamedTuple):
    """Only what a run made may stay: nothing of the next tree, nor of the last."""

    stays: re.Pattern[str]
    layout: Layout
    outdated: set[str]


class Slot:
    def __init__(self, home: Path, blobs: Blobs) -> None:
        self.home, self._blobs = home, blobs
        self.root = ""
        self._forget_all()

    def _forget_all(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._held: Layout = {}
        self._stamps: dict[str, dict[str, _Stamp]] = {"": {}}  # By directory, then by name.
        self._closed: dict[str, Entry] = {}  # The read-only directories.
        self._used = self._is_marked = False

    def hold(
        self, snapshot: Snapshot, layout: Layout, shared: str, warm: Iterable[str] = ()
    ) -> None:
        """Make the slot equal a fresh copy of a tree, apart from the paths that stay warm."""
        # Some projects take their name from their directory.
        root = str(self.home / "tree" / (os.path.basename(snapshot.origins[0]) or "root"))
        if root != self.root:
            self.empty()
            self.root = root
        entries = snapshot.entries
        outdated = [path for path, spans in self._held.items() if layout.get(path) != spans]
        if entries is not self._entries:
            outdated += [path for path in self._held if entries.get(path) != self._entries[path]]
        if not warm and len(outdated) > max(_SET_ASIDE_FROM, 0.9 * len(self._held)):
            self.start_over()
            outdated = []
        for path in outdated if self._held else list(self._stamps[""]):  # What was adopted goes.
            self._forget(path)
        warmth = _Warmth(re.compile("|".join(warm)), layout, set(outdated)) if warm else None
        try:
            self._sweep(warmth, {"", *map(parent_of, outdated), *self._closed})
        except PermissionError:
            self.empty()
            self._sweep(None, set())
        self._entries = entries

        # Every patched file gets the same fresh time, so that no build tool can tell in which
        # order this slot came by them. Warm build output instead needs to know what changed.
        now = time.time_ns()
        for path in [] if warmth else [path for path, spans in self._held.items() if spans]:
            os.utime(f"{root}/{path}", ns=(now, now))
            self.restamp([path])
        for path in sorted(layout.keys() - self._held.keys()):
            entry, spans = entries[path], layout[path]
            fresh = spans or (warmth and self._used)
            written = entry._replace(mtime_ns=now) if fresh else entry
            self._write(snapshot, path, written, spans, shared)
            self._held[path] = spans
            if disk.is_read_only_directory(entry):
                self._closed[path] = entry
        disk.close_directories(root, self._closed.items())
        self.restamp(self._closed)
        self._used = True
        # What a run leaves beside warm output lies in directories that have no stamp.
        if not warmth:
            self._mark()

    def adopt(self) -> None:
        """Take all that the slot now holds as its clean state, for `restore`."""
        self._forget_all()
        self._used = True
        for directory, directories, files in os.walk(self.root):
            names = (os.path.join(directory, name) for name in directories + files)
            self.restamp(name[len(self.root) + 1 :] for name in names)

    def restore(self) -> bool:
        """Go back to the adopted state, and say whether removing new paths was enough for that."""
        before = self._count()
        self._sweep(None, set())
        self._mark()
        return self._count() == before

    def empty(self) -> None:
        discard(self.home / "tree")
        self._forget_all()

    def start_over(self) -> None:
        """Like `empty`, but the room is freed later. At most one old tree waits for that."""
        trash = self.home / "trash"
        if self._count() > _SET_ASIDE_FROM and not trash.exists():
            with contextlib.suppress(OSError):
                (self.home / "tree").rename(trash)
                threading.Thread(target=_remove_if_possible, args=[trash], daemon=True).start()
        self.empty()

    def files(self) -> list[str]:
        return [path for path in self._held if self._entries[path].kind is Kind.FILE]

    def restamp(self, paths: Iterable[str]) -> None:
        for path in paths:
            directory, _, name = path.rpartition("/")
            with contextlib.suppress(FileNotFoundError):  # A socket that could not be copied.
                status = os.lstat(f"{self.root}/{path}")
                self._stamps[directory][name] = _stamp(status)
                if stat.S_ISDIR(status.st_mode):
                    self._stamps.setdefault(path, {})

    def _count(self) -> int:
        return sum(map(len, self._stamps.values()))

    def _forget(self, path: str) -> None:
        directory, _, name = path.rpartition("/")
        self._stamps.get(directory, {}).pop(name, None)
        self._held.pop(path, None)
        self._closed.pop(path, None)
        for inner in self._stamps.pop(path, ()):
            self._forget(f"{path}/{inner}")

    def _mark(self) -> None:
        """Note the file system's time. Whatever changes from now on is newer than the mark."""
        if self._count() >= _FIND_FROM:
            (mark := self.home / "mark").touch()
            just_before = mark.stat().st_mtime_ns - 1000
            os.utime(mark, ns=(just_before, just_before))
            self._is_marked = True

    def _touched(self) -> set[str]:
        """The directories in which something may have changed."""
        is_marked, self._is_marked = self._is_marked, False
        if is_marked:
            with contextlib.suppress(OSError, subprocess.CalledProcessError):
                command = ["find", ".", "-cnewer", str(self.home / "mark"), "-print0"]
                found = subprocess.run(command, cwd=self.root, capture_output=True, check=True)
                paths = [path[2:] for path in os.fsdecode(found.stdout).split("\0")]
                return {*paths, *map(parent_of, paths)}
        return set(self._stamps)

    def _sweep(self, warmth: _Warmth | None, also: set[str]) -> None:
        """Remove and forget all that is not as it was stamped. `also` names places to look."""
        outer = self.home / "tree"
        for directory in (outer, Path(self.root)):
            if directory.is_symlink() or not directory.is_dir():
                disk.remove(directory)
                directory.mkdir()
            directory.chmod(0o755)
        for name in os.listdir(outer):
            if name != os.path.basename(self.root):
                disk.remove(outer / name)
        # From the top down, so that no directory is entered before it is known to be one.
        for path in sorted(self._touched() | also):
            if path in self._stamps:
                self._sweep_directory(path, warmth)

    def _sweep_directory(self, directory: str, warmth: _Warmth | None) -> None:
        full, prefix = f"{self.root}/{directory}", directory and directory + "/"
        if not os.access(full, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(full, stat.S_IRWXU)
        stamps = self._stamps.get(directory, {})
        with os.scandir(full) as listing:
            found = {item.name: item.stat(follow_symlinks=False) for item in listing}
        for name in stamps.keys() - found.keys():
            self._forget(prefix + name)
        for name, status in found.items():
            if stamps.get(name) == _stamp(status):
                continue
            path, is_directory = prefix + name, stat.S_ISDIR(status.st_mode)
            self._forget(path)
            is_output = warmth and path not in warmth.layout and path not in warmth.outdated
            if warmth and is_output and warmth.stays.search(path + "/" * is_directory):
                continue
            if is_output and is_directory:
                self._sweep_directory(path, warmth)
                with contextlib.suppress(OSError):  # It holds something warm.
                    os.rmdir(f"{self.root}/{path}")
            else:
                disk.remove(f"{self.root}/{path}")

    def _write(
        self, snapshot: Snapshot, path: str, entry: Entry, spans: Spans, shared: str
    ) -> None:
        chunks: Iterable[bytes] = ()
        if entry.kind is Kind.LINK:
            entry = entry._replace(target=disk.link_target(snapshot, path, self.root))
        elif entry.kind is Kind.SHARED:
            entry = entry._replace(target=entry.target or f"{shared}/{path}")
        elif entry.kind is Kind.FILE and (spans or entry.names_origin):
            data = render(self._blobs.read(entry.digest), spans)
            if entry.names_origin:
                data = redirect_bytes(data, snapshot.origins, self.root)
            chunks = [data]
        elif entry.kind is Kind.FILE:
            chunks = self._blobs.chunks(entry.digest)
        disk.create(f"{self.root}/{path}", entry, chunks)
        self.restamp([path])


def _remove_if_possible(directory: Path) -> None:
    with contextlib.suppress(OSError):
        disk.remove(directory)


def discard(directory: Path) -> None:
    """Remove a directory or, if a container left another user's files in it, move it aside."""
    try:
        disk.remove(directory)
    except PermissionError:
        directory.rename(tempfile.mkdtemp(prefix="stuck-", dir=directory.parent))
