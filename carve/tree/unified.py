"""The difference between two trees, in the form that `patch -p1` and `git apply` take."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator

from carve.tree.patch import split_lines
from carve.tree.snapshot import Kind
from carve.tree.tree import Tree

_LINK = b"120000"


def unified_diff(old: Tree, new: Tree, paths: Iterable[str]) -> dict[str, bytes]:
    """Each path's part of the patch."""
    return {path: b"".join(_parts(path, _side(old, path), _side(new, path))) for path in paths}


def header_of(path: str) -> bytes:
    return b"diff --git %s %s\n" % (_quoted(f"a/{path}"), _quoted(f"b/{path}"))


def _side(tree: Tree, path: str) -> tuple[bytes, bytes] | None:
    """A file's mode, as git writes it, and its content."""
    entry = tree.snapshot.entries[path] if path in tree.layout else None
    if entry and entry.kind is Kind.LINK:
        return _LINK, os.fsencode(entry.target)
    if entry and entry.kind is Kind.FILE:
        return b"100755" if entry.mode & 0o100 else b"100644", tree.read(path)
    return None


def _parts(
    path: str, old: tuple[bytes, bytes] | None, new: tuple[bytes, bytes] | None
) -> Iterator[bytes]:
    if old and new and _LINK in (old[0], new[0]):
        yield from (*_parts(path, old, None), *_parts(path, None, new))
        return
    a, b = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield header_of(path)
    if old and new and old[0] != new[0]:
        yield b"old mode %s\nnew mode %s\n" % (old[0], new[0])
    elif only := None if old and new else old or new:
        yield b"%s file mode %s\n" % (b"deleted" if old else b"new", only[0])
        if not only[1]:
            # With no hunk, only git's name for an empty file tells patch what is meant.
            yield b"index %s..%s\n" % ((b"e69de29", b"0000000")[:: 1 if old else -1])
    before, after = (split_lines(side[1]) if side else [] for side in (old, new))
    names = (a if old else b"/dev/null", b if new else b"/dev/null")
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, *names):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(name: str) -> bytes:
    raw = os.fsencode(name)
    escaped = re.sub(rb'[\0-\x1f"\\\x7f]', lambda match: b"\\%03o" % match[0][0], raw)
    return b'"%s"' % escaped if escaped != raw or b" " in raw else raw
