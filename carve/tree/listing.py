"""A path as entries, with no rule about what to leave out."""

import os
import stat
from collections.abc import Callable, Iterator

from carve.tree.snapshot import Entry, Kind, Role, parent_of


def entry_of(full: str, status: os.stat_result, role: Role) -> Entry:
    """A file's entry lacks all that follows from its bytes."""
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISREG(status.st_mode):
        return Entry(Kind.FILE, role, mode, status.st_mtime_ns, status.st_size)
    if stat.S_ISDIR(status.st_mode):
        return Entry(Kind.DIRECTORY, role, mode)
    if stat.S_ISLNK(status.st_mode):
        return Entry(Kind.LINK, role, mtime_ns=status.st_mtime_ns, target=os.readlink(full))
    return Entry(Kind.SPECIAL, role, status.st_mode)


def list_entries(
    full: str, path: str, role: Role, store: Callable[[str], bytes]
) -> Iterator[tuple[str, Entry]]:
    """What lies at `full`, named from `path`. `store` gives a file's digest."""
    entry = entry_of(full, os.lstat(full), role)
    if entry.kind is not Kind.SPECIAL:
        yield path, entry._replace(digest=store(full)) if entry.kind is Kind.FILE else entry
    if entry.kind is Kind.DIRECTORY:
        for name in sorted(os.listdir(full)):
            yield from list_entries(os.path.join(full, name), f"{path}/{name}", role, store)


def holds_dependencies(directory: os.PathLike[str]) -> bool:
    full = os.fspath(directory)
    return os.path.basename(full) == "node_modules" or any(
        os.path.exists(f"{full}/{marker}") for marker in ("pyvenv.cfg", "conda-meta")
    )


def share(path: str, entry: Entry, entries: dict[str, Entry], shared: dict[str, Entry]) -> None:
    """Add a part of a prerequisite to a snapshot's two tables, after its parent."""
    shared[path] = entry
    parent = entries.get(parent_of(path))
    if parent_of(path) not in shared or (parent and parent.kind is Kind.DIRECTORY):
        entries[path] = _stand_in(path, entry)


def _stand_in(path: str, entry: Entry) -> Entry:
    """What a slot holds in place of a prerequisite.

    node_modules is a real directory of links, one for each package. So caches that tools put in
    it stay in the slot, and a workspace's links back into the tree lead into the slot.
    """
    name = path.rpartition("/")[2]
    is_level = entry.kind is Kind.DIRECTORY and (name in ("node_modules", ".bin") or name[0] == "@")
    return entry if is_level or entry.kind is Kind.LINK else Entry(Kind.SHARED, Role.PREREQUISITE)
