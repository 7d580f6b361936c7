"""What lies in a store, whichever job put it there, and what refers to what."""

import contextlib
import json
import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path

from carve.errors import CarveError
from carve.evidence.folders import DRAFT, ID, KINDS, LOCK, MAX_RECORD_BYTES, in_use, new_id
from carve.evidence.records import RUN_FILE, RunStatus
from carve.evidence.runs import load_header
from carve.tree import disk

# A reduction's folder is named after a digest of what it reduces.
_NAME = rf"{ID.pattern}|(?<![0-9a-f])[0-9a-f]{{32}}(?![0-9a-f])"


@dataclass
class Item:
    """One folder of a store."""

    kind: str
    path: Path
    ours: bool  # --store can name any directory, and what carve did not make there is left alone.
    status: str = ""
    command: tuple[str, ...] = ()
    bytes: int = 0
    files: int = 0
    modified: float = 0.0
    in_use: bool = False
    names: set[str] = field(default_factory=set)  # Its own id and those of the runs inside it.
    mentions: set[str] = field(default_factory=set)
    refers_to: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # What could not be read.


def take_stock(store: Path) -> list[Item]:
    """Every item, the oldest first. Links are never followed."""
    items = []
    for kind in KINDS:
        parent = store / kind
        if parent.is_symlink():
            items.append(Item(kind, parent, ours=False, problems=[f"{parent} is a link"]))
        elif parent.is_dir():
            items += (_examine(kind, path) for path in parent.iterdir())
    owners = {name: item for item in items if item.ours for name in item.names}
    # A copy of a run yields to the original.
    owners |= {item.path.name: item for item in items if item.ours}
    for item in items:
        item.refers_to = sorted(
            {owners[n].path for n in item.mentions if n in owners} - {item.path}
        )
    return sorted(items, key=lambda item: (item.modified, item.path))


def prunable(items: list[Item], before: float, keep: int) -> list[Item]:
    """The items last written before a time, to which nothing that stays refers."""
    staying = [i for i in items if not i.ours or i.in_use or i.problems or i.modified >= before]
    for kind in KINDS if keep else ():
        staying += [item for item in items if item.kind == kind and item.ours][-keep:]
    by_path, kept = {item.path: item for item in items}, set()
    while staying:
        item = staying.pop()
        if item.path not in kept:
            kept.add(item.path)
            staying += (by_path[path] for path in item.refers_to)
    return [item for item in items if item.path not in kept]


def remove(item: Item) -> bool:
    """Take an item out of the store at one stroke, unless it has come into use."""
    if in_use(item.path):
        return False
    draft = item.path.with_name(DRAFT + new_id())
    with contextlib.suppress(FileNotFoundError):
        item.path.rename(draft)
    disk.remove(draft)
    return True


def _examine(kind: str, path: Path) -> Item:
    name = path.name.removeprefix(DRAFT)
    is_folder = os.path.isdir(path) and not os.path.islink(path)
    by_digest = kind in ("reductions", "minimizations") and os.path.exists(path / LOCK)
    named = ID.fullmatch(name) or (by_digest and re.fullmatch(_NAME, name))
    item = Item(kind, path, ours=is_folder and bool(named), names={path.name})
    pending = [str(path)]
    while pending:
        current = pending.pop()
        try:
            pending += _visit(item, current)
        except FileNotFoundError:
            continue  # A job that is running has replaced it.
        except OSError as error:
            item.problems.append(f"cannot read {current}: {error.strerror}")
    if not item.ours:
        item.status = "foreign"
    elif name != path.name:
        item.status = "leftover"
    elif kind == "runs":
        try:
            item.status = load_header(path).status
        except CarveError:
            item.status = "damaged"
    elif item.in_use:
        item.status = RunStatus.RUNNING
    return item


def _visit(item: Item, path: str) -> list[str]:
    status = os.lstat(path)
    item.modified = max(item.modified, status.st_mtime)
    if stat.S_ISDIR(status.st_mode):
        return [f"{path}/{name}" for name in os.listdir(path)]
    item.files += 1
    item.bytes += status.st_size
    parent, name = os.path.split(path)
    if not item.ours or not stat.S_ISREG(status.st_mode):
        return []
    if name == LOCK:
        item.in_use |= in_use(Path(parent))
    is_trial = os.path.basename(os.path.dirname(parent)) == "trials"
    if name.endswith(".json") and not is_trial and status.st_size <= MAX_RECORD_BYTES:
        _read(item, Path(path))
    return []


def _read(item: Item, path: Path) -> None:
    # Ids are looked for in the text, so a record of any shape protects what it names, even damaged.
    text = path.read_text(errors="replace")
    item.mentions.update(re.findall(_NAME, text))
    if path.name == RUN_FILE or path.parent == item.path:
        with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
            record = json.loads(text)
            if path.name == RUN_FILE:
                item.names.add(record["id"])
                item.command = tuple(map(str, record["recipe"]["argv"]))
            else:
                item.status = str(record["status"])[:40]
