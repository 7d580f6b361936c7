"""What was put in a directory, and how to find out what has changed in it since."""

import contextlib
import os
import stat
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from carve.tree.snapshot import parent_of

# From this many paths on, starting `find` costs less than looking at each one from here.
_FIND_FROM = 400


def _stamp(it: os.stat_result) -> int:
    """Any write to a file changes this, since the change time cannot be set back."""
    if stat.S_ISDIR(it.st_mode):
        return hash((it.st_mode, it.st_ino))
    return hash((it.st_mode, it.st_ino, it.st_size, it.st_mtime_ns, it.st_ctime_ns))


class Stamps:
    def __init__(self, root: str, mark: Path) -> None:
        """`mark` names a file outside `root`, for this object's own use."""
        self._root, self._mark = root, mark
        self._marked_ns: int | None = None
        self.directories: dict[str, dict[str, int]] = {"": {}}  # Each with its stamps, by name.

    def __len__(self) -> int:
        return sum(map(len, self.directories.values()))

    def __contains__(self, path: str) -> bool:
        directory, _, name = path.rpartition("/")
        return name in self.directories.get(directory, ())

    def take(self, path: str, status: os.stat_result | None = None) -> None:
        """Take a path to be as it should be."""
        try:
            status = status or os.lstat(f"{self._root}/{path}")
        except FileNotFoundError:  # Such as a socket that could not be copied.
            return
        directory, _, name = path.rpartition("/")
        self.directories[directory][name] = _stamp(status)
        if stat.S_ISDIR(status.st_mode):
            self.directories.setdefault(path, {})

    def take_all(self, top: str, is_wanted: Callable[[str], bool] = bool) -> None:
        """The same for all that lies inside it too."""
        paths = [top]
        for path in filter(is_wanted, paths):
            self.take(path)
            if path in self.directories:
                with contextlib.suppress(PermissionError):
                    paths += [f"{path}/{name}" for name in os.listdir(f"{self._root}/{path}")]

    def holds(self, path: str) -> bool:
        directory, _, name = path.rpartition("/")
        try:
            return self.directories[directory][name] == _stamp(os.lstat(f"{self._root}/{path}"))
        except (KeyError, OSError):
            return False

    def forget(self, path: str) -> list[str]:
        """Return the path and all that was stamped inside it."""
        directory, _, name = path.rpartition("/")
        self.directories.get(directory, {}).pop(name, None)
        paths = [path]
        for outer in paths:
            paths += [f"{outer}/{inner}" for inner in self.directories.pop(outer, ())]
        return paths

    def mark(self) -> None:
        """Note the file system's time. Only what changes from now on will be looked at."""
        self._mark.touch()
        self._marked_ns = self._mark.stat().st_mtime_ns - 1000
        os.utime(self._mark, ns=(self._marked_ns, self._marked_ns))

    def unmark(self) -> None:
        self._marked_ns = None

    def may_list_anew(self, directory: str) -> bool:
        """False if nothing can have been made, removed or renamed right inside a directory."""
        return os.lstat(f"{self._root}/{directory}").st_ctime_ns > (self._marked_ns or 0)

    def touched(self, also: Iterable[str] = ()) -> Iterator[str]:
        """The stamped directories in which something may have changed, and those named.

        From the top down, so that none is entered before it is known to be a directory.
        """
        paths = self._newer_than_mark()
        places = set(self.directories) if paths is None else {*paths, *map(parent_of, paths)}
        return (path for path in sorted(places.union(also)) if path in self.directories)

    def differences(self, directory: str) -> dict[str, os.stat_result | None]:
        """The paths right inside a directory that are new, changed or, with None, gone."""
        stamps, prefix = self.directories.get(directory, {}), directory and directory + "/"
        with os.scandir(f"{self._root}/{directory}") as listing:
            found = {item.name: item.stat(follow_symlinks=False) for item in listing}
        gone = {prefix + name: None for name in stamps.keys() - found.keys()}
        return gone | {prefix + n: it for n, it in found.items() if stamps.get(n) != _stamp(it)}

    def _newer_than_mark(self) -> list[str] | None:
        if self._marked_ns is not None and len(self) >= _FIND_FROM:
            with contextlib.suppress(OSError, subprocess.CalledProcessError):
                command = ["find", ".", "-cnewer", str(self._mark), "-print0"]
                found = subprocess.run(command, cwd=self._root, capture_output=True, check=True)
                return [path[2:] for path in os.fsdecode(found.stdout).split("\0")]
        return None
