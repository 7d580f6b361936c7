"""Whole files and directories."""

import re
from collections import defaultdict
from collections.abc import Iterator

from carve.search.edit import Edit
from carve.search.odds import Sort, crowd_risk
from carve.search.reading.names import WORD, stem_of
from carve.search.reading.outline import path_seed, unit_id
from carve.search.survey import Survey
from carve.tree.snapshot import Entry, Kind, Role, parent_of
from carve.tree.tree import Tree

PRODUCT = "build products"
_PRODUCT_FILE = re.compile(r"\.(o|obj|a|lo|class|pyc|rlib|gch|tsbuildinfo)$")
_PRODUCT_DIRECTORIES = ("build", "_build", "dist", "target", "out", "obj", "CMakeFiles")
# What lies in a directory this likely to go is not listed until the directory has stayed.
_MIN_REACH = 0.1


def drop_id(path: str) -> int:
    return unit_id(path_seed(path), -1)


def product_edits(tree: Tree) -> Iterator[Edit]:
    """A current object file hides its source from every hint, and makes a poor result."""
    inside = None
    for path in tree.layout:
        entry = tree.snapshot.entries[path]
        is_listed = inside is not None and path.startswith(inside)
        if entry.role is Role.CUT and not is_listed and _is_product(path, entry):
            inside = path + "/"
            sort = Sort(PRODUCT, "", 0.01)
            yield Edit(hash((path_seed(path), -2)), sort, path, None, 1, names=(stem_of(path),))


def _is_product(path: str, entry: Entry) -> bool:
    name = path.rpartition("/")[2]
    if entry.kind is Kind.DIRECTORY:
        return name in _PRODUCT_DIRECTORIES
    is_binary = entry.kind is Kind.FILE and entry.size > 0 and not entry.lines
    return is_binary and bool(_PRODUCT_FILE.search(name) or entry.mode & 0o100)


def file_edits(survey: Survey) -> Iterator[Edit]:
    """For directories, and for the files that have no outline."""
    tree, clues = survey.tree, survey.clues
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
                sort = Sort(what, "empty", 0.01)
            elif path in needed:
                sort = Sort(what, "holds what is needed", 0.99)
            elif clues.opened is not None and path not in opened and entry.kind is not Kind.LINK:
                sort = Sort(what, "not opened", 0.001)
            elif clues.command.issuperset(WORD.findall(name)[:1] or "?"):
                sort = Sort(what, "in the command", 0.9)
            elif path in opened:
                sort = Sort(what, "opened", 0.93 if is_directory else 0.6)
            else:
                sort = Sort(what, "", crowd_risk(0.3, len(inside)))
            stays = 1.0
            if entry.role is Role.CUT and drop_id(path) not in survey.memory.rejected:
                stays = survey.odds.risk(sort)
            if is_directory and entry.role in (Role.CUT, Role.KEEP) and reach * stays >= _MIN_REACH:
                pending.append((path, reach * stays))
            if entry.role is Role.CUT and path not in survey.outlines and sort.risk < 0.99:
                names = (stem_of(path),)
                yield Edit(drop_id(path), sort, path, None, lines[path] + 1, reach, names=names)
