"""A warm scratch copy, patched from the tree that it holds to the next."""

import contextlib
import os
import re
import stat
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from carve.tree import disk
from carve.tree.blobs import Blobs
from carve.tree.delta import Layout, Spans, render
from carve.tree.snapshot import BYTECODE, Entry, Kind, Role, Snapshot, is_node_cache, parent_of
from carve.workers.node.places import real_path
from carve.workers.node.redirect import redirect_bytes
from carve.workers.node.stamps import Stamps

# Removing more paths than this takes long enough to be done beside the next run.
_SET_ASIDE_FROM = 2000
_Offer = Callable[[str], None] | None


class _Warmth(NamedTuple):
    """Only what a run made may stay: nothing of the next tree, nor of the last."""

    patterns: Sequence[str]  # Regexes. One after a `!` excepts the paths that it matches.
    layout: Layout
    outdated: set[str]

    def stays(self, path: str, parent_stays: bool) -> bool:
        """The last pattern that matches decides, as in a gitignore file."""
        matching = (it for it in reversed(self.patterns) if re.search(it.removeprefix("!"), path))
        return next((not it.startswith("!") for it in matching), parent_stays)


class Slot:
    """Owns one copy of the tree. After `hold`, nothing that an earlier run did shows in it."""

    def __init__(self, home: Path, blobs: Blobs) -> None:
        self.home, self._blobs = home, blobs
        self.root = ""  # Where the tree lies.
        self._mount_point = ""
        self._has_neighbours = False
        self._forget_all()

    def arrange(self, mount_point: str, with_neighbours: bool) -> bool:
        """Say where commands see the tree, if not at `root`, and whether `..` leads anywhere.

        Return whether that is new, and so has emptied the slot.
        """
        if is_new := (mount_point, with_neighbours) != (self._mount_point, self._has_neighbours):
            self._mount_point, self._has_neighbours = mount_point, with_neighbours
            self.empty()
        return is_new

    @property
    def seen_root(self) -> str:
        return self._mount_point or self.root

    def aliases(self, snapshot: Snapshot) -> tuple[str, ...]:
        """The spellings of the source that do not lead to this tree by themselves."""
        return tuple(it for it in snapshot.origins if real_path(it) != self._mount_point)

    def _forget_all(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._held: Layout = {}
        self._stamps = Stamps(self.root, self.home / "mark")
        self._closed: dict[str, Entry] = {}  # The read-only directories.
        self._adopted: list[str] = []
        self._used = False

    def hold(
        self,
        snapshot: Snapshot,
        layout: Layout,
        shared: str,
        warm: Sequence[str] = (),
        take: Callable[[str, str], None] | None = None,
    ) -> set[str]:
        """Make the slot equal a fresh copy of a tree, apart from the paths that stay warm.

        `take` is offered the root and each path that a run has made, before that is removed.
        Return the files and links that came, went or changed.
        """
        # Some projects take their name from their directory, and some look above it.
        root = f"{self.home}/tree{snapshot.origins[0].rstrip('/') or '/root'}"
        if root != self.root:
            self.root = root
            self.empty()
        entries = snapshot.entries
        outdated = [path for path, spans in self._held.items() if layout.get(path) != spans]
        if entries is not self._entries:
            outdated += [path for path in self._held if entries.get(path) != self._entries[path]]
        if not warm and len(outdated) > max(_SET_ASIDE_FROM, 0.9 * len(self._held)):
            self.start_over()
            outdated = []
        changed = {path for path in outdated if self._entries[path].kind is not Kind.DIRECTORY}
        outdated, self._adopted = outdated + self._adopted, []
        for path in outdated:
            self._forget(path)
        warmth = _Warmth(warm, layout, set(outdated)) if warm else None
        self._entries, gone = entries, set(outdated)

        def offer(path: str) -> None:
            if take and path not in layout and path not in gone:
                take(root, path)

        try:
            self._sweep(warmth, {"", *map(parent_of, outdated)}, offer)
        except PermissionError:
            self.empty()
            self._entries = entries
            self._sweep(None, set())

        # Every patched file gets the same fresh time, so that no build tool can tell in which
        # order this slot came by them. Warm build output instead needs to know what changed.
        now = time.time_ns()
        for path in [] if warmth else [path for path, spans in self._held.items() if spans]:
            os.utime(f"{root}/{path}", ns=(now, now))
            self._stamps.take(path)
        for path in sorted(layout.keys() - self._held.keys()):
            entry, spans = entries[path], layout[path]
            fresh = spans or (warmth and self._used and entry.role is not Role.PREREQUISITE)
            written = entry._replace(mtime_ns=now) if fresh else entry
            self._write(snapshot, path, written, spans, shared)
            self._held[path] = spans
            if entry.kind is not Kind.DIRECTORY:
                changed.add(path)
            if disk.is_read_only_directory(entry):
                self._closed[path] = entry
        self._close()
        self._used = True
        # What a run leaves beside warm output lies in directories that have no stamp.
        if not warmth:
            self._stamps.mark()
        return changed

    def adopt(self) -> None:
        """Take all that the slot now holds as its clean state, until the next `hold`."""
        for directory in self._stamps.touched():
            for path in self._stamps.differences(directory):
                self._forget(path)
                self._stamps.take_all(path)
                self._adopted.append(path)
        self._stamps.mark()

    def restore(self) -> bool:
        """Go back to the adopted state, and say whether removing new paths was enough for that."""
        was_enough = self._sweep(None, set())
        self._close()
        self._stamps.mark()
        return was_enough

    def empty(self) -> None:
        disk.discard(self.home / "tree")
        self._forget_all()

    def start_over(self) -> None:
        """Like `empty`, but a large tree's room is freed later. At most one waits for that."""
        trash = self.home / "trash"
        if len(self._stamps) <= _SET_ASIDE_FROM and self.root:
            with contextlib.suppress(OSError):  # The root stays, and so does what is mounted.
                self._forget_all()
                self._sweep(None, set())
                return
        elif not trash.exists():
            with contextlib.suppress(OSError):
                (self.home / "tree").rename(trash)
                threading.Thread(target=disk.remove_directory, args=[trash], daemon=True).start()
        self.empty()

    def files(self) -> list[str]:
        """The regular files that are no prerequisites."""
        entries = ((path, self._entries[path]) for path in self._held)
        return [p for p, it in entries if it.kind is Kind.FILE and it.role is not Role.PREREQUISITE]

    def restamp(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._stamps.take(path)

    def has_other_packages(self, snapshot: Snapshot) -> bool:
        """Whether a run added, removed or replaced a package beside links to shared ones.

        Those look for each other where they really lie, and so have not seen that.
        """
        stamps, directories, changed = self._stamps, snapshot.package_directories, list[str]()
        for directory in directories:
            with contextlib.suppress(OSError):
                changed += stamps.differences(directory) if stamps.may_list_anew(directory) else ()
        inside = (path for directory in directories for path in snapshot.under(directory))
        links = (path for path in inside if snapshot.entries[path].kind is Kind.SHARED)
        return not all(map(is_node_cache, changed)) and any(map(stamps.holds, links))

    def _forget(self, path: str) -> None:
        for inner in self._stamps.forget(path):
            self._held.pop(inner, None)
            self._closed.pop(inner, None)

    def _close(self) -> None:
        disk.close_directories(self.root, self._closed.items())
        self.restamp(self._closed)

    def _sweep(self, warmth: _Warmth | None, also: set[str], offer: _Offer = None) -> bool:
        """Remove and forget all that is not as it was stamped, and say whether all that was new.

        `also` names places to look.
        """
        copy, real = self.home / "tree", Path("/")
        for name in Path(self.root).relative_to(copy).parts:
            self._sweep_parent(copy, real, name)
            copy, real = copy / name, real / name
        copy.chmod(0o755)
        touched = self._stamps.touched([*also, *self._closed])
        were_new = [self._sweep_directory(path, warmth, offer=offer) for path in touched]
        self._stamps.unmark()
        return all(were_new)

    def _sweep_parent(self, copy: Path, real: Path, name: str) -> None:
        """Leave in a directory above the tree only the way down, and links to the neighbours."""
        if not _is_directory(copy):
            disk.remove(copy)
            copy.mkdir()
        if (status := copy.stat()).st_mtime_ns or status.st_mode & 0o777 != 0o755:
            copy.chmod(0o755)
            for other in set(os.listdir(copy)) - {name}:
                disk.remove(copy / other)
            with contextlib.suppress(PermissionError, FileNotFoundError):
                # With .git, git would take these links for changes to the user's work.
                for other in {*os.listdir(real)} - {name, ".git"} if self._has_neighbours else ():
                    (copy / other).symlink_to(real / other)
            if not _is_directory(copy / name):
                disk.remove(copy / name)
                (copy / name).mkdir()
            os.utime(copy, ns=(0, 0))  # Any other time says that a run has changed it.

    def _sweep_directory(
        self, directory: str, warmth: _Warmth | None, is_warm: bool = False, offer: _Offer = None
    ) -> bool:
        full, were_new = f"{self.root}/{directory}", True
        if not os.access(full, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(full, stat.S_IRWXU)
        for path, status in self._stamps.differences(directory).items():
            is_directory = status is not None and stat.S_ISDIR(status.st_mode)
            if status and self._is_sound_bytecode(path, is_directory):
                self._stamps.take(path, status)
                if is_directory:
                    self._sweep_directory(path, None)
                continue
            were_new &= path not in self._stamps
            self._forget(path)
            is_output = warmth and path not in warmth.layout and path not in warmth.outdated
            if warmth and is_output and warmth.stays(path + "/" * is_directory, is_warm):
                if is_directory and any(it.startswith("!") for it in warmth.patterns):
                    self._sweep_directory(path, warmth, is_warm=True)
            elif is_output and is_directory:
                self._sweep_directory(path, warmth)
                with contextlib.suppress(OSError):  # It holds something warm.
                    os.rmdir(f"{self.root}/{path}")
            else:
                if offer and status:
                    offer(path)
                disk.remove(f"{self.root}/{path}")
        return were_new

    def _is_sound_bytecode(self, path: str, is_directory: bool) -> bool:
        """That of an untouched prerequisite stays, or every run would compile it again."""
        directory, _, name = path.rpartition("/")
        if is_directory and name == BYTECODE and path not in self._stamps.directories:
            source = directory
        elif not is_directory and directory.endswith(f"/{BYTECODE}") and name.endswith(".pyc"):
            source = f"{parent_of(directory)}/{name.partition('.')[0]}.py"
        else:
            return False
        if path in self._entries and path not in self._held:  # It is about to be written.
            return False
        return source in self._held and self._entries[source].role is Role.PREREQUISITE

    def _write(
        self, snapshot: Snapshot, path: str, entry: Entry, spans: Spans, shared: str
    ) -> None:
        chunks: Iterable[bytes] = ()
        if entry.kind is Kind.LINK and self.aliases(snapshot):
            entry = entry._replace(target=disk.link_target(snapshot, path, self.seen_root))
        elif entry.kind is Kind.SHARED:
            entry = entry._replace(target=entry.target or f"{shared}/{path}")
        elif entry.kind is Kind.FILE and (spans or entry.names_origin):
            data = render(self._blobs.sliceable(entry.digest), spans)
            if entry.names_origin:
                data = redirect_bytes(data, self.aliases(snapshot), self.seen_root)
            chunks = [data]
        elif entry.kind is Kind.FILE:
            chunks = self._blobs.chunks(entry.digest)
        self._stamps.take(path, disk.create(f"{self.root}/{path}", entry, chunks))


def _is_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
