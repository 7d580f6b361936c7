"""A path as entries, with no rule about what to leave out."""

import os
import stat
from collections.abc import Callable, Iterator

from carve.tree.snapshot import Entry, Kind, Role


def entry_of(full: str, status: os.stat_result, role: Role) -> Entry:
    """A file's entry lacks all that follows from its bytes."""
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISREG(status.st_mode):
        return Entry(Kind.FILE, role, mode, status.st_mtime_ns, status.st_size)
    if stat.S_ISDIR(status.st_mode):
        return Entry(Kind.DIRECTORY, role, mode)
    if stat.S_ISLNK(status.st_mode):
        return Entry(Kind.LINK, role, target=os.readlink(full))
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
            yield from list_entries(f"{full}/{name}", f"{path}/{name}", role, store)
