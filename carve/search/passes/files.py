"""Whole files and directories."""

import re
from collections import defaultdict
from collections.abc import Iterator

from carve.search import kinds, tuning
from carve.search.assessment import Assessment
from carve.search.edit import Edit
from carve.search.reading.names import WORD, stem_of
from carve.search.reading.outline import path_seed, unit_id
from carve.tree.snapshot import Entry, Kind, Role, parent_of

_PRODUCT_FILE = re.compile(r"\.(o|obj|a|lo|class|pyc|rlib|gch|tsbuildinfo)$")
_PRODUCT_DIRECTORIES = ("build", "_build", "dist", "target", "out", "obj", "CMakeFiles")


def drop_id(path: str) -> int:
    return unit_id(path_seed(path), -1)


def product_edits(assessed: Assessment) -> Iterator[Edit]:
    """A current object file hides its source from every hint, and makes a poor result."""
    tree, inside = assessed.survey.tree, None
    for path in tree.layout:
        entry = tree.snapshot.entries[path]
        is_listed = inside is not None and path.startswith(inside)
        if entry.role is Role.CUT and not is_listed and is_product(path, entry):
            inside = path + "/"
            yield Edit(
                hash((path_seed(path), -2)), kinds.PRODUCT, path, None, 1, names=(stem_of(path),)
            )


def is_product(path: str, entry: Entry) -> bool:
    name = path.rpartition("/")[2]
    if entry.kind is Kind.DIRECTORY:
        return name in _PRODUCT_DIRECTORIES
    is_binary = entry.kind is Kind.FILE and entry.size > 0 and not entry.lines
    return is_binary and bool(_PRODUCT_FILE.search(name) or entry.mode & 0o100)


def file_edits(assessed: Assessment) -> Iterator[Edit]:
    """For directories, and for the files that have no outline."""
    survey, tree, clues = assessed.survey, assessed.survey.tree, assessed.clues
    entries = tree.snapshot.entries
    children: dict[str, list[str]] = defaultdict(list)
    lines: dict[str, int] = defaultdict(int)
    opened = set(clues.opened or ())
    needed: set[str] = set()
    for path in reversed(tree.layout):
        parent = parent_of(path)
        children[parent].append(path)
        lines[path] += tree.lines(path)
        lines[parent] += lines[path]
        if path in opened:
            opened.add(parent)
        if (
            path in needed
            or drop_id(path) in survey.memory.rejected
            or clues.shows(path, 0, 1 << 62)
        ):
            needed.add(parent)

    pending = [("", 1.0)]
    for directory, reach in pending:
        inside = children[directory]
        for path in reversed(inside):
            entry, name = entries[path], path.rpartition("/")[2]
            is_directory = entry.kind is Kind.DIRECTORY
            what = "directory" if is_directory else "file"
            if is_directory and not children.get(path):
                kind = kinds.EMPTY_DIRECTORY
            elif path in needed:
                pending.append((path, reach))
                continue
            elif clues.opened is not None and path not in opened and entry.kind is not Kind.LINK:
                kind = kinds.NOT_OPENED.of(what)
            elif clues.command.issuperset(WORD.findall(name)[:1] or "?"):
                kind = kinds.IN_THE_COMMAND.of(what)
            elif path in opened:
                kind = kinds.OPENED_DIRECTORY if is_directory else kinds.OPENED_FILE
            else:
                kind = kinds.ANY_PATH.of(what).among(len(inside))
            stays = 1.0
            if entry.role is Role.CUT and drop_id(path) not in survey.memory.rejected:
                stays = survey.odds.risk(kind)
            if (
                is_directory
                and entry.role in (Role.CUT, Role.KEEP)
                and reach * stays >= tuning.MIN_REACH
            ):
                pending.append((path, reach * stays))
            if path not in survey.outlines:
                names = (stem_of(path),)
                yield Edit(drop_id(path), kind, path, None, lines[path] + 1, reach, names=names)
