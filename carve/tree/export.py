"""Writing a tree out for the user, and reading back what was written."""

import time
from pathlib import Path

from carve.options.groups import Selection
from carve.tree import disk
from carve.tree.scan import scan
from carve.tree.snapshot import Kind, Role, Snapshot
from carve.tree.tree import Tree


def export(tree: Tree, root: Path, final: Path) -> None:
    """Fill the new directory `root`, which will be moved to `final`. Prerequisites stay out."""
    snapshot, now = tree.snapshot, time.time_ns()
    root.mkdir()
    written = []
    for path, spans in tree.layout.items():
        entry = snapshot.entries[path]
        if entry.role is Role.PREREQUISITE:
            continue
        if entry.kind is Kind.LINK:
            entry = entry._replace(target=disk.link_target(snapshot, path, str(final)))
        if spans:
            disk.create(f"{root}/{path}", entry._replace(mtime_ns=now), [tree.read(path)])
        else:
            is_file = entry.kind is Kind.FILE
            disk.create(f"{root}/{path}", entry, tree.blobs.chunks(entry.digest) if is_file else ())
        written.append((path, entry))
    disk.close_directories(str(root), (it for it in written if disk.is_read_only_directory(it[1])))


def read_back(root: Path, like: Tree) -> Tree:
    """All that lies in `root`, with the prerequisites of the tree that was exported there."""
    old = like.snapshot
    new = scan(root, like.blobs, Selection(keep=["*"], with_git=True))
    entries = {
        path: entry._replace(names_origin=old.entries[path].names_origin)
        if path in old.entries
        else entry
        for path, entry in new.entries.items()
    }
    entries |= {path: e for path, e in old.entries.items() if e.role is Role.PREREQUISITE}
    return Tree.of(Snapshot(old.origins, entries, old.shared), like.blobs)
