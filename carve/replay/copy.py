"""The tree that a replay runs in, made from the manifest's files and the prerequisites."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from carve.replay.manifest import ManifestItem, require_inside
from carve.replay.plan import ReplayPlan
from carve.tree.blobs import Blobs
from carve.tree.listing import holds_dependencies, list_entries, share
from carve.tree.snapshot import Entry, Kind, Role, Snapshot, is_node_cache, parent_of
from carve.tree.text import MAX_TEXT_BYTES, count_lines


def source_of(root: Path, plan: ReplayPlan) -> Path:
    return root / next(iter(plan.places))


def enclosing_project(root: Path, plan: ReplayPlan) -> Path | None:
    """The project in which a result still lies where carve put it."""
    return root.parent if source_of(root, plan) == root and root.parent.name == plan.name else None


def find_prerequisites(root: Path, plan: ReplayPlan, project: Path | None) -> dict[str, Path]:
    places = [*filter(None, [project]), source_of(root, plan)]  # The last that has it wins.
    return {
        path: place / path
        for path in plan.prerequisites
        for place in places
        if (place / path).exists()
    }


def snapshot_of(
    root: Path,
    plan: ReplayPlan,
    items: Sequence[ManifestItem],
    prerequisites: dict[str, Path],
    project: Path | None,
    blobs: Blobs,
) -> Snapshot:
    source = source_of(root, plan)
    # A slot takes its name from the first, and reads links that leave the tree from there.
    named = project if project and project.name == plan.name else source.with_name(plan.name)
    origins = (named, source, *plan.origins, *filter(None, [project]))
    entries: dict[str, Entry] = {}
    for stored, place in plan.places.items():
        # An input takes the place of whatever the source has there.
        entries = {path: it for path, it in entries.items() if not path.startswith(place + "/")}
        for item in items:
            path = f"{place}/{item.path[len(stored) :].lstrip('/')}".strip("/")
            if path and (item.path + "/").startswith(stored and stored + "/"):
                entries[path] = _entry(root, item, plan, blobs)
    shared: dict[str, Entry] = {}
    for path, found in prerequisites.items():
        if not holds_dependencies(found):  # It was given with --link.
            entries[path] = Entry(Kind.SHARED, Role.PREREQUISITE, target=str(found))
            continue
        # Through the link, if it is one, but by its own name.
        for inner, entry in list_entries(f"{found}/", path, Role.PREREQUISITE, blobs.refer):
            if not is_node_cache(inner) and (inner == path or parent_of(inner) in shared):
                share(inner, entry, entries, shared)
    for path in list(entries):
        require_inside(path)
        while (path := parent_of(path)) and (
            path not in entries or entries[path].kind is not Kind.DIRECTORY
        ):
            entries[path] = Entry(Kind.DIRECTORY, mode=0o755)
    return Snapshot(tuple(dict.fromkeys(map(str, origins))), entries, shared)


def _entry(root: Path, item: ManifestItem, plan: ReplayPlan, blobs: Blobs) -> Entry:
    mode = stat.S_IMODE(item.mode)
    if stat.S_ISDIR(item.mode):
        return Entry(Kind.DIRECTORY, mode=mode)
    if stat.S_ISLNK(item.mode):
        return Entry(Kind.LINK, target=item.target)
    if not stat.S_ISREG(item.mode):
        return Entry(Kind.SPECIAL, mode=item.mode)
    file = root / item.path
    digest = blobs.refer(str(file), status := file.stat())
    data = file.read_bytes() if plan.origins and status.st_size <= MAX_TEXT_BYTES else b""
    names_origin = count_lines(data) > 0 and any(os.fsencode(it) in data for it in plan.origins)
    return Entry(Kind.FILE, Role.CUT, mode, item.mtime_ns, digest=digest, names_origin=names_origin)
