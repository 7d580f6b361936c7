"""Putting entries on disk and taking them off again, without ever following a link."""

import contextlib
import errno
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from carve.tree.snapshot import Entry, Kind, Snapshot, parent_of

# These go to any depth, and follow no link.
REMOVE_SCRIPT = 'rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }'


def create(full: str, entry: Entry, chunks: Iterable[bytes] = ()) -> os.stat_result | None:
    """Make a new path, and return a file's status.

    A directory stays writable until `close_directories`.
    """
    if entry.kind is Kind.FILE:
        return _create_file(full, entry, chunks)
    if entry.kind is Kind.DIRECTORY:
        os.mkdir(full)
        os.chmod(full, entry.mode | stat.S_IRWXU)
    elif entry.kind is not Kind.SPECIAL:
        os.symlink(entry.target, full)
        if entry.mtime_ns:
            os.utime(full, ns=(entry.mtime_ns, entry.mtime_ns), follow_symlinks=False)
    elif stat.S_ISFIFO(entry.mode):
        os.mkfifo(full, stat.S_IMODE(entry.mode))
    else:
        # Nobody listens on a copied socket, and macOS lets only root make one this way.
        with contextlib.suppress(PermissionError):
            os.mknod(full, entry.mode)
    return None


def _create_file(full: str, entry: Entry, chunks: Iterable[bytes]) -> os.stat_result:
    """With as few system calls as can be, since they are most of what filling a slot costs."""
    descriptor = os.open(full, os.O_WRONLY | os.O_CREAT | os.O_EXCL, entry.mode)
    try:
        for chunk in chunks:
            while chunk:
                chunk = chunk[os.write(descriptor, chunk) :]
        os.utime(descriptor, ns=(entry.mtime_ns, entry.mtime_ns))
        if stat.S_IMODE((status := os.fstat(descriptor)).st_mode) == entry.mode:
            return status
        os.fchmod(descriptor, entry.mode)
        return os.fstat(descriptor)
    finally:
        os.close(descriptor)


def is_read_only_directory(entry: Entry) -> bool:
    return entry.kind is Kind.DIRECTORY and entry.mode & stat.S_IRWXU != stat.S_IRWXU


def close_directories(root: str, entries: Iterable[tuple[str, Entry]]) -> None:
    """Give read-only directories their modes, once they are filled."""
    for path, entry in sorted(entries, reverse=True):
        os.chmod(f"{root}/{path}", entry.mode)


def link_target(snapshot: Snapshot, path: str, root: str) -> str:
    """What a link must say, in a copy at `root`, to mean what it meant in the source."""
    target = snapshot.entries[path].target
    directory = parent_of(path)
    meant = os.path.normpath(os.path.join(snapshot.origins[0], directory, target))
    if (os.path.realpath(meant) + "/").startswith(snapshot.origins[0] + "/"):
        is_spelled = (meant + "/").startswith(tuple(f"{it}/" for it in snapshot.origins))
        meant = meant if is_spelled else os.path.realpath(meant)  # Links outside lead back in.
    for origin in snapshot.origins:
        if (meant + "/").startswith(origin + "/"):
            leaves = os.path.normpath(os.path.join(directory, target)).startswith(("/", "../"))
            return os.path.relpath(meant, os.path.join(origin, directory)) if leaves else target
    same = os.path.normpath(os.path.join(root, directory, target)) == meant
    return target if same or not os.path.lexists(meant) else meant


def remove(full: str | os.PathLike[str]) -> None:
    """Remove a path whatever it is, and whatever a command did to its modes."""
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISDIR(os.lstat(full).st_mode):
            return os.unlink(full)
        with contextlib.suppress(OSError, RecursionError):
            return shutil.rmtree(full)
        remove_directory(full)
        if os.path.lexists(full):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(full))


def discard(directory: Path) -> None:
    """Remove a directory or, if a container left another user's files in it, move it aside."""
    try:
        remove(directory)
    except PermissionError:
        directory.rename(tempfile.mkdtemp(prefix="stuck-", dir=directory.parent))


def remove_directory(full: str | os.PathLike[str]) -> None:
    """As far as that can be done, and in another process, which holds no thread of this one up."""
    command = ["/bin/sh", "-c", REMOVE_SCRIPT, "sh", os.path.abspath(full)]
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd="/")
