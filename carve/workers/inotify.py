"""Linux's notices of what happens to the files in a directory."""

import contextlib
import ctypes
import os
import struct
import sys
from collections.abc import Iterator

OPENED = 0x20
CLOSED_WRITABLE = 0x08
# Written, given other attributes, moved out or in, made, or deleted; or the directory itself gone.
CHANGED = 0x02 | 0x04 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800

_EVENT = struct.Struct("iIII")


class Inotify:
    """On other systems, and past the user's allowance, `watch` fails."""

    def __init__(self, root: str, mask: int) -> None:
        self._root, self._mask = root, mask
        self._directories: dict[int, str] = {}
        self._libc, self._descriptor = ctypes.CDLL(None), -1
        if sys.platform == "linux":
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, directory: str) -> bool:
        if self._descriptor < 0:
            return False
        full = os.fsencode(f"{self._root}/{directory}")
        number: int = self._libc.inotify_add_watch(self._descriptor, full, self._mask)
        if number >= 0:
            self._directories[number] = directory
        return number >= 0

    def events(self) -> Iterator[tuple[str, int]]:
        """Each path with what happened to it. If some were dropped, the root stands for them."""
        with contextlib.suppress(OSError):
            while data := os.read(self._descriptor, 1 << 16):
                at = 0
                while at < len(data):
                    number, mask, _, length = _EVENT.unpack_from(data, at)
                    at += _EVENT.size + length
                    name = os.fsdecode(data[at - length : at].rstrip(b"\0"))
                    yield f"{self._directories.get(number, '')}/{name}".strip("/"), mask

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
