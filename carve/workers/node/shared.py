"""A node's one copy of the prerequisites, which serves its slots until a run writes to it."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path

from carve.oracle.observation import Ending, Observation
from carve.tree import disk
from carve.tree.blobs import Blobs
from carve.tree.listing import list_entries
from carve.tree.snapshot import BYTECODE, Entry, Kind, Role, Snapshot, parent_of
from carve.workers.inotify import CHANGED, CLOSED_WRITABLE, Inotify
from carve.workers.node.places import is_inside
from carve.workers.node.redirect import redirect_bytes
from carve.workers.node.stamps import Stamps

# A worker's answer for a run that must be made again. The next has prerequisites of its own.
SPOILED = Observation(Ending.LOST, problem="a run wrote inside the shared prerequisites")
_MAX_SCRIPT_BYTES = 1 << 20


def as_own(path: str, entry: Entry, blobs: Blobs) -> Entry:
    """A part of an environment, for a slot that has its own copy of that."""
    return entry._replace(names_origin=True) if _script(path, entry, blobs) else entry


def _script(path: str, entry: Entry, blobs: Blobs) -> bytes | None:
    """An environment's scripts name it by absolute path."""
    is_small = entry.kind is Kind.FILE and entry.size < _MAX_SCRIPT_BYTES
    if is_small and parent_of(path).endswith(("/bin", "/.bin")):
        return None if b"\0" in (script := blobs.read(entry.digest)) else script
    return None


class SharedCopy:
    """Only prerequisites are guarded: runs may write to what stands in for a `--link`.

    Safe to use from several threads.
    """

    def __init__(self, snapshot: Snapshot, blobs: Blobs, home: Path) -> None:
        self.home, self.root = home, str(home / "tree")
        self.is_spoiled = False  # From then on each slot gets prerequisites of its own.
        self._blobs, self._entries = blobs, snapshot.shared
        self._stamps = Stamps(self.root, home / "mark")
        self._lock = threading.Lock()
        self._is_guarded = False
        self._inotify: Inotify | None = None
        disk.remove(home)  # An earlier attempt may have got half way.
        os.makedirs(self.root)
        self._fill(snapshot.origins)
        self._stamp_all()

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_lock": None, "_inotify": None, "_is_guarded": False}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
        self._inotify, self._is_guarded = None, False

    def guard(self) -> None:
        """Call this before a run."""
        with self._lock:
            if self._is_guarded or self.is_spoiled:
                return
            inotify = Inotify(self.root, CHANGED | CLOSED_WRITABLE)
            if all(map(inotify.watch, self._stamps.directories)):
                self._inotify = inotify
            else:
                inotify.close()
            self._is_guarded = True

    def check(self, is_known: bool, thoroughly: bool) -> None:
        """Call this after a run. It costs a look at every path only if inotify cannot be had."""
        with self._lock:
            inotify = self._inotify
            self.is_spoiled = (
                self.is_spoiled
                or is_known
                or any(self._is_write(*event) for event in (inotify.events() if inotify else ()))
                or ((thoroughly or not inotify) and self._differs())
            )
            if self.is_spoiled:
                self.close()

    def adopt(self) -> None:
        """Keep what `--setup` has installed. No run may be under way."""
        self.close()
        if not self._differs():
            return
        entries = {path: it for path, it in self._entries.items() if not _is_prerequisite(it)}
        for top in self._tops():
            if os.path.lexists(full := f"{self.root}/{top}"):
                entries.update(list_entries(full, top, Role.PREREQUISITE, self._blobs.add_file))
        self._entries = entries
        self._stamps = Stamps(self.root, self.home / "mark")
        self._stamp_all()

    def leads_into(self, snapshot: Snapshot) -> bool:
        """Whether a link deep inside leads to the tree, which is another for each slot."""
        for path, entry in self._entries.items():
            if entry.kind is Kind.LINK and _is_prerequisite(entry) and path not in snapshot.entries:
                meant = os.path.normpath(os.path.join(parent_of(path), entry.target))
                if os.path.isabs(meant):
                    if is_inside(os.path.realpath(meant), snapshot.origins):
                        return True
                elif meant not in self._entries and meant in snapshot.entries:
                    return True
        return False

    def unshared(self, snapshot: Snapshot) -> Snapshot:
        """The snapshot with the prerequisites themselves in place of the links to them."""
        entries = snapshot.entries.copy()
        tops = set(self._tops()).intersection(snapshot.prerequisites)
        inside = tuple(f"{top}/" for top in tops)
        for path, entry in self._entries.items():
            if path in tops or path.startswith(inside):
                entries[path] = as_own(path, entry, self._blobs)
        return Snapshot((*snapshot.origins, self.root), entries)

    def _tops(self) -> list[str]:
        entries = self._entries
        return [p for p in entries if _is_prerequisite(entries[p]) and parent_of(p) not in entries]

    def _fill(self, origins: tuple[str, ...]) -> None:
        top = ""
        for path, entry in self._entries.items():
            if parent_of(path) not in self._entries:
                top = path
                os.makedirs(f"{self.root}/{parent_of(top)}", exist_ok=True)
            chunks: Iterable[bytes] = ()
            if script := _script(path, entry, self._blobs):
                places = tuple(f"{origin}/{top}" for origin in origins)
                chunks = [redirect_bytes(script, places, f"{self.root}/{top}")]
            elif entry.kind is Kind.FILE:
                chunks = self._blobs.chunks(entry.digest)
            disk.create(f"{self.root}/{path}", entry, chunks)

    def _stamp_all(self) -> None:
        for name in os.listdir(self.root):
            self._stamps.take_all(name, self._matters)
        self._stamps.mark()

    def _matters(self, path: str) -> bool:
        """Merely using an environment adds bytecode, which Python checks against the source."""
        entry = self._entries.get(path)
        return (entry is None or _is_prerequisite(entry)) and not path.endswith(f"/{BYTECODE}")

    def _is_write(self, path: str, mask: int) -> bool:
        if not self._matters(path):
            return False
        # A lock file is opened for writing and left as it was. A mapped file tells of nothing else.
        return mask != CLOSED_WRITABLE or not self._stamps.holds(path)

    def _differs(self) -> bool:
        changed = (path for it in self._stamps.touched() for path in self._stamps.differences(it))
        try:
            return any(map(self._matters, changed))
        except OSError:
            return True


def _is_prerequisite(entry: Entry) -> bool:
    return entry.role is Role.PREREQUISITE
