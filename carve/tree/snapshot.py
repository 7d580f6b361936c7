"""A directory at one moment: names, bytes, modes, times and links."""

import bisect
import enum
import functools
import hashlib
import re
from dataclasses import dataclass, field
from typing import NamedTuple

BYTECODE = "__pycache__"
# These could stand in for a source file, or reorder tests.
CACHES = (BYTECODE, ".pytest_cache", ".mypy_cache", ".ruff_cache")
NOT_SOURCE = frozenset({".git", ".hg", ".svn", *CACHES})
_NODE_CACHE = re.compile(r"(?:^|/)node_modules/\.(?:vite[\w-]*|[\w.-]*(?:cache|te?mp))$")


class Kind(enum.IntEnum):
    FILE = 0
    DIRECTORY = 1
    LINK = 2
    SPECIAL = 3  # A FIFO or a socket. Its mode tells which.
    SHARED = 4  # Stands for the node's one copy of the same path in `Snapshot.shared`.


class Role(enum.IntEnum):
    CUT = 0
    KEEP = 1  # In the result, unchanged.
    CARRIED = 2  # The same, but no part of the size or the report: .git.
    PREREQUISITE = 3  # In every slot, and only named in the result.


class Entry(NamedTuple):
    kind: Kind
    role: Role = Role.CUT
    mode: int = 0o644
    mtime_ns: int = 0
    size: int = 0
    lines: int = 0  # Zero for a file that is not text, which is only ever dropped whole.
    digest: bytes = b""
    target: str = ""  # What a link says.
    names_origin: bool = False  # The text spells out the source's absolute path.


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Paths are relative, with `/`, and every directory is an entry of its own.

    `origins` are the absolute spellings of the source directory, the real path first.
    """

    origins: tuple[str, ...]
    entries: dict[str, Entry]
    shared: dict[str, Entry] = field(default_factory=dict)

    @functools.cached_property
    def id(self) -> str:
        """Depends on content alone, so that a fresh checkout of the same source has the same."""
        hasher = hashlib.sha256()
        for path in self.paths:
            entry = self.entries[path]
            facts = (path, int(entry.kind), int(entry.role), entry.mode, entry.digest, entry.target)
            hasher.update(ascii(facts).encode())
        # Merely using an environment adds bytecode to it.
        sizes = ((path, e.size) for path, e in self.shared.items() if f"/{BYTECODE}" not in path)
        hasher.update(ascii(sorted(sizes)).encode())
        return hasher.hexdigest()[:32]

    @functools.cached_property
    def paths(self) -> list[str]:
        """Sorted, so a directory comes before what it holds."""
        return sorted(self.entries)

    def under(self, directory: str) -> list[str]:
        """Everything inside a directory, at any depth."""
        # "0" is the character after "/".
        first = bisect.bisect_left(self.paths, directory + "/")
        return self.paths[first : bisect.bisect_left(self.paths, directory + "0", first)]

    @functools.cached_property
    def prerequisites(self) -> list[str]:
        return [
            path
            for path in self.paths
            if self.entries[path].role is Role.PREREQUISITE
            and (
                (parent := parent_of(path)) == ""
                or self.entries[parent].role is not Role.PREREQUISITE
            )
        ]

    @functools.cached_property
    def package_directories(self) -> list[str]:
        """The node_modules, and the scopes in them, that hold links to shared packages."""
        paths = self.shared.keys() & self.entries.keys()
        entries = ((path, self.entries[path]) for path in sorted(paths))
        return [p for p, it in entries if (it.kind, it.role) == (Kind.DIRECTORY, Role.PREREQUISITE)]


def is_node_cache(path: str) -> bool:
    """Tools fill these as they run, so a slot starts without them."""
    return "node_modules/." in path and bool(_NODE_CACHE.search(path))


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]
