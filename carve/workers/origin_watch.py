"""Noticing that a command opens files of the original directory, by a route that carve missed."""

import contextlib
import ctypes
import os
import re
import struct
import sys

from carve.tree.snapshot import Kind, Role, Snapshot, parent_of

_IN_OPEN = 0x20
_EVENT = struct.Struct("iIII")
# Watches are a small allowance that the user's editor needs too. Shallow directories come first.
_MAX_WATCHES = 4096
_BYTECODE = re.compile(r"__pycache__/([^./]+)\.[^/]*pyc$")


class OriginWatch:
    """It sees nothing where there is no inotify."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._entries = snapshot.entries
        self._directories: dict[int, str] = {}
        self._descriptor, self._root = -1, snapshot.origins[0]
        self._bytecode: list[str] = []
        if sys.platform == "linux":
            self._descriptor = ctypes.CDLL(None).inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
            cut = list(filter(self._is_cut, snapshot.entries))
            self._bytecode = [f"{parent_of(p) or '.'}/__pycache__" for p in cut if p[-3:] == ".py"]
            self._watch([*map(parent_of, cut), *self._bytecode])

    def _watch(self, directories: list[str]) -> None:
        for directory in sorted(set(directories), key=lambda path: path.count("/"))[:_MAX_WATCHES]:
            full = os.fsencode(os.path.join(self._root, directory))
            watch = ctypes.CDLL(None).inotify_add_watch(self._descriptor, full, _IN_OPEN)
            self._directories[watch] = directory

    def opened(self) -> set[str]:
        """The files that any process opened since the last call."""
        paths: set[str] = set()
        with contextlib.suppress(OSError):
            while events := os.read(self._descriptor, 1 << 16):
                at = 0
                while at < len(events):
                    watch, _, _, length = _EVENT.unpack_from(events, at)
                    at += _EVENT.size + length
                    name = os.fsdecode(events[at - length : at].rstrip(b"\0"))
                    paths.add(os.path.join(self._directories.get(watch, ""), name))
        self._watch(self._bytecode)  # The last run may have made some.
        # Python does not open a source whose bytecode is current.
        sources = (_BYTECODE.sub(r"\1.py", path).removeprefix("./") for path in paths)
        return set(filter(self._is_cut, sources))

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

    def _is_cut(self, path: str) -> bool:
        entry = self._entries.get(path)
        return entry is not None and entry.kind is Kind.FILE and entry.role is Role.CUT
