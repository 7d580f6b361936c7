"""A warm scratch copy, patched from the tree that it holds to the next."""

import os
import re
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from carve.tree import disk
from carve.tree.blobs import Blobs
from carve.tree.delta import Layout, Spans, render
from carve.tree.snapshot import Entry, Kind, Snapshot
from carve.workers.redirect import redirect_bytes

# Any write to a file changes one of these. The change time cannot be set back.
_Stamp = tuple[int, ...]


def _stamp(status: os.stat_result) -> _Stamp:
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return (status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Slot:
    def __init__(self, home: Path, blobs: Blobs) -> None:
        self.home, self._blobs = home, blobs
        self.root = ""
        self._held: dict[str, tuple[Entry, Spans]] = {}
        self._stamps: dict[str, _Stamp] = {}
        self._used = False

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
        stays = re.compile("|".join(warm)) if warm else None
        for path, (entry, spans) in list(self._held.items()):
            if layout.get(path) != spans or entries[path] != entry:
                del self._held[path]
        self._stamps = {path: self._stamps[path] for path in self._held if path in self._stamps}
        intact = self._sweep(stays, entries)
        self._held = {path: self._held[path] for path in intact}

        # Every patched file gets the same fresh time, so that no build tool can tell in which
        # order this slot came by them. Warm build output instead needs to know what changed.
        now = time.time_ns()
        closed = []
        for path, spans in layout.items():
            entry = entries[path]
            if path not in self._held:
                fresh = spans or (stays and self._used)
                written = entry._replace(mtime_ns=now) if fresh else entry
                self._write(snapshot, path, written, spans, shared)
                self._held[path] = (entry, spans)
            elif spans and not stays:
                os.utime(f"{root}/{path}", ns=(now, now))
                self.restamp([path])
            if disk.is_read_only_directory(entry):
                closed.append((path, entry))
        disk.close_directories(root, closed)
        self.restamp(path for path, _ in closed)
        self._used = True

    def adopt(self) -> None:
        """Take all that the slot now holds as its clean state, for `restore`."""
        self._held = {}
        self._stamps = {}
        for directory, directories, files in os.walk(self.root):
            names = (os.path.join(directory, name) for name in directories + files)
            self.restamp(name[len(self.root) + 1 :] for name in names)

    def restore(self) -> bool:
        """Go back to the adopted state, and say whether removing new paths was enough for that."""
        return len(self._sweep(None, {})) == len(self._stamps)

    def empty(self) -> None:
        disk.remove(self.home / "tree")
        self._held, self._stamps, self._used = {}, {}, False

    def files(self) -> list[str]:
        return [path for path, (entry, _) in self._held.items() if entry.kind is Kind.FILE]

    def restamp(self, paths: Iterable[str]) -> None:
        for path in paths:
            try:
                self._stamps[path] = _stamp(os.lstat(f"{self.root}/{path}"))
            except FileNotFoundError:  # A socket that could not be copied.
                self._stamps.pop(path, None)

    def _sweep(self, stays: re.Pattern[str] | None, entries: dict[str, Entry]) -> list[str]:
        """Remove all that is not as it was stamped, and return what is."""
        outer = self.home / "tree"
        for directory in (outer, Path(self.root)):
            if directory.is_symlink() or not directory.is_dir():
                disk.remove(directory)
                directory.mkdir()
            directory.chmod(0o755)
        for name in os.listdir(outer):
            if name != os.path.basename(self.root):
                disk.remove(outer / name)

        intact: list[str] = []
        pending = [""]
        while pending:
            prefix = pending.pop()
            with os.scandir(f"{self.root}/{prefix}") as listing:
                items = list(listing)
            for item in items:
                path = prefix + item.name
                status = item.stat(follow_symlinks=False)
                is_directory = stat.S_ISDIR(status.st_mode)
                if self._stamps.get(path) == _stamp(status):
                    intact.append(path)
                elif not stays or path in entries:
                    disk.remove(item.path)
                    continue
                elif stays.search(path + "/" * is_directory):
                    continue
                elif not is_directory:
                    disk.remove(item.path)
                if is_directory:
                    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                        os.chmod(item.path, stat.S_IRWXU)
                    pending.append(path + "/")
        return intact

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
