"""The input of a minimization: its place in a copy of the working directory, and back out of it."""

import os
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from carve.errors import CarveError
from carve.options.groups import Selection
from carve.tree.blobs import Blobs
from carve.tree.delta import Delta
from carve.tree.scan import file_entry, scan
from carve.tree.snapshot import Entry, Kind, Role, Snapshot, parent_of
from carve.tree.tree import Tree
from carve.units import show_bytes
from carve.workers.node.redirect import redirect

PLACEHOLDER = "{input}"
# Where the copies hold an input that lies outside the working directory.
_GUEST = ".carve-input"
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_SHELL_PIECE = re.compile(r"""\{input\}|\\[\\"]|\\?'|\"""")


@dataclass(frozen=True)
class Input:
    given: Path
    path: Path  # Absolute, with no links.
    cwd: Path  # The same.
    place: str  # In a copy of `cwd`. Empty if the input is all of it.
    data: bytes | None  # None for a directory.
    max_bytes: int

    @staticmethod
    def find(given: Path, cwd: Path, max_bytes: int) -> Input:
        named = cwd / given
        if not named.exists():
            raise CarveError(f"--input {given} does not exist")
        path, data = named.resolve(), None
        if path != cwd and cwd.is_relative_to(path):
            raise CarveError(f"--input {given} holds the working directory. Run from inside it")
        if path.is_file():
            _require_size(given, path.stat().st_size, max_bytes)
            data = path.read_bytes()
        elif not path.is_dir():
            raise CarveError(f"--input {given} is not a regular file or a directory")
        # A link to something outside is replaced by what it leads to.
        spellings = (path, Path(os.path.normpath(named.parent.resolve() / named.name)))
        inside = next((it for it in spellings if it.is_relative_to(cwd)), cwd / _GUEST / path.name)
        return Input(given, path, cwd, "/".join(inside.relative_to(cwd).parts), data, max_bytes)

    @property
    def variable(self) -> str:
        return "CARVE_INPUT_DIR" if self.data is None else "CARVE_INPUT"

    @property
    def seen_as(self) -> str:
        """A path under `cwd`, which every slot turns into the path of its own copy."""
        return str(self.cwd / self.place)

    @property
    def is_outside(self) -> bool:
        return not self.path.is_relative_to(self.cwd)

    @property
    def _prefix(self) -> str:
        """Turns a path of the input's own snapshot into one of the whole."""
        directory = self.place if self.data is None else parent_of(self.place)
        return directory and directory + "/"

    def point(self, argv: Sequence[str]) -> tuple[str, ...]:
        """The command, with every mention of the input leading to the candidate."""
        is_shell = os.path.basename(argv[0]) in _SHELLS and len(argv) > 2
        script = 2 if is_shell and re.fullmatch(r"-\w*c", argv[1]) else None
        if self.is_outside:
            names = [self.path, os.path.abspath(self.cwd / self.given)]
            names += [self.given, os.path.relpath(self.path, self.cwd)]
            outside = tuple(str(name) for name in names if str(name).startswith(("/", "../")))
            argv = [redirect(word, outside, PLACEHOLDER) for word in argv]
        return tuple(
            _for_shell(word, self.variable)
            if at == script
            else word.replace(PLACEHOLDER, self.seen_as)
            for at, word in enumerate(argv)
        )

    def snapshot(self, blobs: Blobs, selection: Selection, skip: Sequence[Path]) -> Snapshot:
        """Of the input alone."""
        if self.data is None:
            own = scan(self.path, blobs, Selection() if self.place else selection, skip)
            sizes = (entry.size for entry in own.entries.values() if entry.role is Role.CUT)
            _require_size(self.given, sum(sizes), self.max_bytes)
            return own
        status = self.path.stat()
        entry = Entry(Kind.FILE, Role.CUT, stat.S_IMODE(status.st_mode), status.st_mtime_ns)
        name = os.path.basename(self.place)
        return Snapshot((str(self.path.parent),), {name: file_entry(self.data, blobs, entry)})

    def surroundings(self, blobs: Blobs, selection: Selection, skip: Sequence[Path]) -> Snapshot:
        """The rest of the working directory, which is never cut and does not count."""
        if not self.place:
            return Snapshot((str(self.cwd),), {})
        rest = scan(self.cwd, blobs, selection, [*skip, self.path])
        entries = {
            path: entry if entry.role is Role.PREREQUISITE else entry._replace(role=Role.CARRIED)
            for path, entry in rest.entries.items()
            if path != self.place
        }
        directory = self._prefix.rstrip("/")
        while directory:
            if directory in entries and entries[directory].role is Role.PREREQUISITE:
                raise CarveError(
                    f"--input {self.given} lies in {directory}, which all runs share. "
                    "Minimize a copy of it"
                )
            entries[directory] = Entry(Kind.DIRECTORY, Role.KEEP, 0o755)
            directory = parent_of(directory)
        return Snapshot(rest.origins, entries, rest.shared)

    def graft(self, own: Snapshot, surroundings: Snapshot) -> Snapshot:
        entries = {self._prefix + path: entry for path, entry in own.entries.items()}
        shared = {self._prefix + path: entry for path, entry in own.shared.items()}
        return Snapshot(
            surroundings.origins, surroundings.entries | entries, surroundings.shared | shared
        )

    def part_of(self, tree: Tree, own: Snapshot) -> Tree:
        """What a tree has left of the input."""
        spans = {path: tree.layout.get(self._prefix + path) for path in own.entries}
        drop = tuple(path for path, cuts in spans.items() if cuts is None)
        cut = {path: cuts for path, cuts in spans.items() if cuts}
        return Tree.of(own, tree.blobs).candidate(Delta(drop, cut)).tree


def _require_size(given: Path, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise CarveError(
            f"--input {given} holds {show_bytes(size)}, more than the limit of "
            f"{show_bytes(max_bytes)}. Raise --max-input-bytes"
        )


def _for_shell(script: str, variable: str) -> str:
    """The shell reads the path from the variable, as one word in whatever quotes it stands."""
    quote = ""

    def piece(found: re.Match[str]) -> str:
        nonlocal quote
        if found[0] == PLACEHOLDER:
            return f"${{{variable}}}" if quote == '"' else f'{quote}"${variable}"{quote}'
        if quote == "'" and found[0].endswith("'"):  # A backslash escapes nothing there.
            quote = ""
        elif found[0] in ("'", '"') and quote in ("", found[0]):
            quote = "" if quote else found[0]
        return found[0]

    return _SHELL_PIECE.sub(piece, script)
