"""Undoing what a run wrote to an overlay."""

import contextlib
import os
import stat
import time
from pathlib import Path

from carve.tree import disk
from carve.tree.snapshot import BYTECODE, is_node_cache
from carve.workers.node.kernel import Mount
from carve.workers.node.supervisor import Supervisor

# File times are coarse, so only an older one is sure to change with the next write.
_SETTLED_NS = 50_000_000


class Layer:
    """Owns the upper directory of one overlay. After `undo`, that hides and adds nothing.

    Over a prerequisite, bytecode stays, since Python checks it against its source, and the caches
    of Node's tools are hidden.
    """

    def __init__(self, mount: Mount, is_temporary: bool) -> None:
        self.mount, self.is_temporary = mount, is_temporary
        self._upper, self._kept = f"{mount.source}/upper", ""
        self._clean: dict[str, int] = {}  # The times of its directories, when it had no changes.
        os.makedirs(self._upper, exist_ok=True)
        self._hide_caches()

    def keep(self, path: str) -> None:
        """Add a directory for good. Call this before the overlay is mounted."""
        os.makedirs(f"{self._upper}/{path}", exist_ok=True)
        self._kept = "/" + path.partition("/")[0]

    def undo(self, supervisor: Supervisor, keeps_bytecode: bool) -> None:
        keeps_bytecode &= not self.is_temporary
        self._clean = self._clean if keeps_bytecode else {}
        changes, root = self._changes(keeps_bytecode), supervisor.confined_root
        if changes and root and not any(map(self._covers_something, changes)):
            # Removing what is new through the overlay saves mounting everything again.
            with contextlib.suppress(OSError):
                for path in changes:
                    disk.remove(f"{root}{self.mount.target}{path}")
            changes = self._changes(keeps_bytecode)
        if changes:
            supervisor.confine(None)  # The upper directory must not change while it is mounted.
            for path in changes:
                disk.discard(Path(self._upper + path))
            self._hide_caches()

    def _hide_caches(self) -> None:
        for item in () if self.is_temporary else listing(self.mount.lowers[-1]):
            if is_node_cache(f"{self.mount.target}/{item.name}"):
                with contextlib.suppress(FileExistsError):  # This device hides what is below.
                    os.mknod(f"{self._upper}/{item.name}", stat.S_IFCHR, 0)

    def _covers_something(self, path: str) -> bool:
        exists = any(os.path.lexists(lower + path) for lower in self.mount.lowers)
        return exists and (self.is_temporary or not is_node_cache(self.mount.target + path))

    def _changes(self, keeps_bytecode: bool) -> list[str]:
        """Paths from the top, each with a slash in front."""
        with contextlib.suppress(OSError):
            if self._clean and all(os.lstat(p).st_ctime_ns == ns for p, ns in self._clean.items()):
                return []
        directories, changes = [self._upper], []
        for item in (item for directory in directories for item in listing(directory)):
            path = item.path.removeprefix(self._upper)
            if path == self._kept or (item.name == BYTECODE and keeps_bytecode):
                continue
            if not self._is_harmless(item, path):
                changes.append(path)
            elif item.is_dir():
                directories.append(item.path)
        times = {path: os.lstat(path).st_ctime_ns for path in directories}
        is_settled = time.time_ns() - max(times.values()) > _SETTLED_NS
        self._clean = times if is_settled and not changes else {}
        return changes

    def _is_harmless(self, item: os.DirEntry[str], path: str) -> bool:
        """The device that hides a cache, or a directory that shows all that is below it."""
        mode = item.stat(follow_symlinks=False).st_mode
        if not self.is_temporary and is_node_cache(self.mount.target + path):
            return stat.S_ISCHR(mode)
        below = (lower + path for lower in self.mount.lowers if os.path.lexists(lower + path))
        with contextlib.suppress(OSError, StopIteration):
            is_same = stat.S_ISDIR(mode) and mode == os.lstat(next(below)).st_mode
            return is_same and "user.overlay.opaque" not in os.listxattr(item.path)
        return False


def hides_directory(upper: str, lower: str, depth: int = 2) -> bool:
    """Whether a run has removed a whole directory near the top of an overlay, as no tool does."""
    for item in listing(upper):
        below = f"{lower}/{item.name}"
        if not item.is_dir(follow_symlinks=False):
            if not item.is_file() and os.path.isdir(below):
                return True
        elif depth > 1 and hides_directory(item.path, below, depth - 1):
            return True
    return False


def listing(directory: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as found:
            return sorted(found, key=lambda item: item.name)
    except OSError:
        return []
