"""From a tree to what the joiners read, and from a joined file back to a tree."""

import contextlib
import importlib.util
import json
from collections.abc import Iterator

from carve.joining.joined import CannotJoin, Joined, Line
from carve.tree.generation import Excerpt, excerpts, next_generation
from carve.tree.snapshot import Kind, Role, parent_of
from carve.tree.text import decode, is_wide, line_starts
from carve.tree.tree import Tree

# Joining is for what a reduction has left. Its parsers would take minutes over a whole project.
MOST_BYTES = 4 << 20


def texts_of(tree: Tree) -> dict[str, str]:
    entries = tree.snapshot.entries
    paths = [
        path
        for path in tree.layout
        if entries[path].kind is Kind.FILE and entries[path].role in (Role.CUT, Role.KEEP)
        if entries[path].lines or not entries[path].size
    ]
    texts, room = {}, MOST_BYTES
    for path in paths:
        if (room := room - len(data := tree.read(path))) < 0:
            raise CannotJoin(f"more than {MOST_BYTES >> 20} MiB of text is left")
        texts[path] = decode(data).replace("\r\n", "\n").replace("\r", "\n")
        if path.endswith(".py"):  # It may declare another encoding.
            with contextlib.suppress(SyntaxError, UnicodeError):
                texts[path] = importlib.util.decode_source(data)
    return texts


def package_type(whole: Tree) -> str:
    try:
        return str(json.loads(whole.original("package.json"))["type"])
    except KeyError, ValueError, TypeError:
        return ""


def joined_tree(tree: Tree, joined: Joined, beside: frozenset[str]) -> Tree:
    """A generation with the joined file, the files `beside` it, and what carve may not remove."""
    entries = tree.snapshot.entries
    if kept := sorted(
        it for it in joined.replaces if it in entries and entries[it].role is Role.KEEP
    ):
        raise CannotJoin(f"--keep or --only says that {kept[0]} must stay as it is")
    staying = {path for path in tree.layout if entries[path].role is not Role.CUT} | beside
    for path in list(staying):
        while (path := parent_of(path)) and path not in staying:
            staying.add(path)
    files: dict[str, list[Excerpt] | None] = dict.fromkeys(tree.layout.keys() - staying)
    sources = {line.origin[0] for line in joined.lines if line.origin}
    originals = {path: _Source(tree, path) for path in sources}
    files[joined.path] = [
        part
        for line in joined.lines
        for part in (
            originals[line.origin[0]].parts(line) if line.origin else [Excerpt.new(_bytes(line))]
        )
    ]
    return next_generation(tree, files)


class _Source:
    def __init__(self, tree: Tree, path: str) -> None:
        self._tree, self._path, self._data = tree, path, tree.read(path)
        self._starts = line_starts(self._data)

    def parts(self, line: Line) -> Iterator[Excerpt]:
        """What the line has in common with its origin at either end stays an excerpt of that."""
        assert line.origin
        if is_wide(self._data) or line.origin[1] >= len(self._starts):
            yield Excerpt.new(_bytes(line))
            return
        start, end = self._starts[line.origin[1] - 1 : line.origin[1] + 1]
        old, new = self._data[start:end], _bytes(line)
        head = _in_common(old, new)
        tail = _in_common(old[head:][::-1], new[head:][::-1])
        yield from self._excerpts(start, start + head)
        if middle := new[head : len(new) - tail]:
            at = min(start + head, end - 1)
            yield self._excerpts(at, end)[0]._replace(text=middle)
        yield from self._excerpts(end - tail, end)

    def _excerpts(self, start: int, end: int) -> list[Excerpt]:
        return excerpts(self._tree, self._path, start, end) if start < end else []


def _bytes(line: Line) -> bytes:
    return line.text.encode(errors="surrogateescape") + b"\n"


def _in_common(one: bytes, other: bytes) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
