"""Listing stored evidence, checking it against a budget, and pruning it."""

import asyncio
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from carve.commands.command import directory_of
from carve.commands.progress import Listener, silent
from carve.display import show_command
from carve.evidence.inventory import Item, prunable, remove, take_stock
from carve.evidence.location import all_stores, store_for
from carve.options.requests import ArtifactsRequest, PruneRequest, Stores

_REFERENCES_LISTED, _COMMAND_LENGTH = 20, 200


@dataclass(frozen=True)
class StoredItem:
    kind: str
    id: str
    path: Path
    status: str
    command: str
    bytes: int
    files: int
    modified_at: str
    in_use: bool
    refers_to: tuple[str, ...]
    referenced_by: tuple[str, ...]


@dataclass(frozen=True)
class ArtifactsResult:
    status: str  # ok, over_budget or incomplete
    stores: tuple[Path, ...]
    count: int
    bytes: int
    max_bytes: int | None
    entries: tuple[StoredItem, ...]  # The newest first.
    problems: tuple[str, ...]

    @property
    def exit_status(self) -> int:
        return ("ok", "over_budget", "incomplete").index(self.status)


@dataclass(frozen=True)
class PruneResult:
    status: str  # completed, dry_run or interrupted
    removed: int
    freed_bytes: int
    kept: int
    kept_bytes: int
    entries: tuple[StoredItem, ...]  # Those removed, the newest first.
    problems: tuple[str, ...]

    @property
    def exit_status(self) -> int:
        return 2 if self.problems else 0


async def artifacts(request: ArtifactsRequest, listener: Listener = silent) -> ArtifactsResult:
    stores = _stores(request)
    items = [item for store in stores for item in await asyncio.to_thread(take_stock, store)]
    total, problems = sum(item.bytes for item in items), _problems(items)
    over = request.max_bytes is not None and total > request.max_bytes
    status = "incomplete" if problems else "over_budget" if over else "ok"
    entries = _entries(items, items, request.limit)
    return ArtifactsResult(status, stores, len(items), total, request.max_bytes, entries, problems)


async def prune(request: PruneRequest, listener: Listener = silent) -> PruneResult:
    before = time.time() - request.older_than
    items, doomed, removed = [], [], []
    for store in _stores(request):
        stock = await asyncio.to_thread(take_stock, store)
        items += stock
        # What could not be read may refer to anything.
        doomed += [] if _problems(stock) else prunable(stock, before, request.keep)
    status = "dry_run" if request.dry_run else "completed"
    try:
        # The newest first, so that an interrupt leaves no record without what it refers to.
        for item in reversed(doomed):
            await asyncio.sleep(0)
            if request.dry_run or remove(item):
                removed.append(item)
    except asyncio.CancelledError:
        status = "interrupted"
    freed = sum(item.bytes for item in removed)
    return PruneResult(
        status,
        len(removed),
        freed,
        len(items) - len(removed),
        sum(item.bytes for item in items) - freed,
        _entries(removed, items, request.limit),
        _problems(items),
    )


def _stores(scope: Stores) -> tuple[Path, ...]:
    own = store_for(directory_of(scope.cwd), scope.store)
    if own.exists():
        directory_of(own)
    return tuple(dict.fromkeys([own, *(all_stores() if scope.all_projects else ())]))


def _problems(items: list[Item]) -> tuple[str, ...]:
    return tuple(problem for item in items for problem in item.problems)[:_REFERENCES_LISTED]


def _entries(chosen: list[Item], everything: list[Item], limit: int) -> tuple[StoredItem, ...]:
    referrers: dict[Path, list[str]] = {}
    for item in everything:
        for path in item.refers_to:
            referrers.setdefault(path, []).append(item.path.name)
    return tuple(
        StoredItem(
            item.kind,
            item.path.name,
            item.path,
            item.status,
            show_command(item.command)[:_COMMAND_LENGTH],
            item.bytes,
            item.files,
            datetime.fromtimestamp(item.modified, UTC).isoformat(timespec="seconds"),
            item.in_use,
            tuple(path.name for path in item.refers_to[:_REFERENCES_LISTED]),
            tuple(referrers.get(item.path, ())[:_REFERENCES_LISTED]),
        )
        for item in sorted(chosen, key=lambda item: item.modified, reverse=True)[:limit]
    )
