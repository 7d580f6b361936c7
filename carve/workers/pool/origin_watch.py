"""Noticing that a command opens files of the original directory, by a route that carve missed."""

import asyncio
import math
import re

from carve.tree.snapshot import BYTECODE, Kind, Role, Snapshot, parent_of
from carve.workers.inotify import OPENED, Inotify

# Watches are a small allowance that the user's editor needs too. Shallow directories come first.
_MAX_WATCHES = 4096
_POLL_SECONDS, _LEAST_IDLE_SECONDS, _MOST_IDLE_SECONDS = 0.1, 0.5, 120
_COMPILED = re.compile(rf"{BYTECODE}/([^./]+)\.[^/]*pyc$")


class OriginWatch:
    """It sees nothing where there is no inotify."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._entries = snapshot.entries
        self._inotify = Inotify(snapshot.origins[0], OPENED)
        cut = list(filter(self._is_cut, snapshot.entries))
        self._bytecode = {f"{parent_of(p)}/{BYTECODE}".lstrip("/") for p in cut if p[-3:] == ".py"}
        self._watch({*map(parent_of, cut), *self._bytecode})

    def _watch(self, directories: set[str]) -> None:
        for directory in sorted(directories, key=lambda path: path.count("/"))[:_MAX_WATCHES]:
            self._inotify.watch(directory)

    def opened(self) -> set[str]:
        """The files that any process opened since the last call."""
        # Python does not open a source whose bytecode is current.
        sources = {_COMPILED.sub(r"\1.py", path) for path, _ in self._inotify.events()}
        self._watch(self._bytecode)  # The last run may have made some.
        return set(filter(self._is_cut, sources))

    async def not_by_others(self, paths: set[str], seconds: float) -> set[str]:
        """Those that nobody opens for about so long. Call this while no command runs."""
        polls = math.ceil(
            min(2 * seconds + _LEAST_IDLE_SECONDS, _MOST_IDLE_SECONDS) / _POLL_SECONDS
        )
        while paths and (polls := polls - 1):
            await asyncio.sleep(_POLL_SECONDS)
            paths = paths - self.opened()
        return paths

    def close(self) -> None:
        self._inotify.close()

    def _is_cut(self, path: str) -> bool:
        entry = self._entries.get(path)
        return entry is not None and entry.kind is Kind.FILE and entry.role is Role.CUT
