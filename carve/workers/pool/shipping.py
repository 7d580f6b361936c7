"""Getting trees to a worker: each blob once, and each base as a change to one that it has."""

import asyncio
import contextlib
import functools
import itertools
import os
from collections import Counter
from collections.abc import Iterator

from carve.errors import CarveError
from carve.tree.blobs import CHUNK_BYTES, Blobs, Place
from carve.tree.delta import Delta, between
from carve.tree.listing import list_entries
from carve.tree.snapshot import Kind, Role, Snapshot
from carve.tree.tree import Tree
from carve.workers.background import detached
from carve.workers.wire import Base, Host, pack, unpack

# Of one snapshot: enough for the best tree and the trees being merged onto it.
_BASES_KEPT = 8
# A bisection goes back and forth among its commits. A path costs the worker about 500 bytes.
_SNAPSHOTS_KEPT, _PATHS_KEPT = 64, 500_000


class Shipper:
    """Knows which blobs, snapshots and bases one worker holds, and sends it what it lacks.

    A local worker reads the coordinator's blobs where they lie.
    """

    def __init__(self, host: Host, is_local: bool) -> None:
        self.host, self._is_local = host, is_local
        self.blob_bytes = 0
        self._numbers = itertools.count()
        self.sending = asyncio.Lock()
        self._digests: set[bytes] = set()
        self._snapshots: dict[Snapshot, int] = {}
        self._bases: dict[Tree, int] = {}  # The most recently used comes last.
        self._in_use: Counter[Tree] = Counter()

    @contextlib.contextmanager
    def keeping(self, tree: Tree) -> Iterator[None]:
        """The worker does not forget a base while it is kept."""
        self._in_use[tree] += 1
        try:
            yield
        finally:
            self._in_use[tree] -= 1
            if not self._in_use[tree]:
                del self._in_use[tree]

    async def number_of(self, tree: Tree) -> int:
        """What the worker calls a base, which is sent if need be."""
        if tree in self._bases:
            self._bases[tree] = self._bases.pop(tree)
        else:
            # Other probes wait for the same transfer, so it outlives this one.
            await asyncio.shield(detached(self._send_base(tree)))
        return self._bases[tree]

    async def _send_base(self, tree: Tree) -> None:
        async with self.sending:
            if tree in self._bases:
                return
            if tree.snapshot not in self._snapshots:
                await self._send_snapshot(tree.snapshot, tree.blobs)
            for known in reversed(self._bases):
                if known.snapshot is tree.snapshot and (delta := _between(known, tree)):
                    parent: int | None = self._bases[known]
                    break
            else:
                parent, delta = None, tree.delta()
            number, snapshot = next(self._numbers), self._snapshots[tree.snapshot]
            base = Base(number, snapshot, parent, delta, self._make_room(tree))
            await self.host.call("add_base", pack(base))
            self._bases[tree] = number

    def _make_room(self, new: Tree) -> tuple[int, ...]:
        kept = Counter([new.snapshot])
        paths, forget = 0, []
        for tree in list(reversed(self._bases)):
            count = kept[tree.snapshot]
            paths += 0 if count else len(tree.snapshot.entries) + len(tree.snapshot.shared)
            has_room = len(kept) < _SNAPSHOTS_KEPT and (paths <= _PATHS_KEPT or len(kept) < 2)
            if tree in self._in_use or (count < _BASES_KEPT if count else has_room):
                kept[tree.snapshot] += 1
            else:
                forget.append(self._bases.pop(tree))
        self._snapshots = {snapshot: self._snapshots[snapshot] for snapshot in kept}
        return tuple(forget)

    async def _send_snapshot(self, original: Snapshot, blobs: Blobs) -> None:
        snapshot = original if self._is_local else await self._with_links(original, blobs)
        entries = itertools.chain(snapshot.entries.values(), snapshot.shared.values())
        wanted = dict.fromkeys(entry.digest for entry in entries if entry.kind is Kind.FILE)
        missing = [digest for digest in wanted if digest not in self._digests]
        if self._is_local:
            places = [(digest, *blobs.places[digest]) for digest in missing]
        else:
            places = await self._send_blobs(missing, blobs)
        await self.host.call("locate", pack(places))
        self._digests.update(missing)
        number = next(self._numbers)
        await self.host.call("add_snapshot", pack((number, _packed(snapshot))))
        self._snapshots[original] = number

    async def _with_links(self, snapshot: Snapshot, blobs: Blobs) -> Snapshot:
        """Turn the `--link` paths that the node lacks into shared ones, which are sent."""
        links = {
            entry.target: path
            for path, entry in snapshot.entries.items()
            if entry.kind is Kind.SHARED and entry.target
        }
        if not links:
            return snapshot
        lacking = unpack(list[str], await self.host.call("lacks", pack(list(links))))
        if not lacking:
            return snapshot
        entries, shared = snapshot.entries.copy(), snapshot.shared.copy()
        for target in lacking:
            entries[links[target]] = entries[links[target]]._replace(target="")
            found = list_entries(os.path.realpath(target), links[target], Role.KEEP, blobs.refer)
            with _readable():
                shared.update(await asyncio.to_thread(list, found))
        return Snapshot(snapshot.origins, entries, shared)

    async def _send_blobs(
        self, digests: list[bytes], blobs: Blobs
    ) -> list[tuple[bytes, str, int, int]]:
        """Send the blobs end to end, in chunks, and work out where each one landed."""
        first: Place | None = None
        pending = bytearray()

        async def flush() -> Place:
            landed = unpack(Place, await self.host.call("receive", bytes(pending)))
            self.blob_bytes += len(pending)
            pending.clear()
            return first or landed

        sizes = []
        for digest in digests:
            sizes.append(0)
            with _readable():
                for chunk in blobs.chunks(digest):
                    pending += chunk
                    sizes[-1] += len(chunk)
                    if len(pending) >= CHUNK_BYTES:
                        first = await flush()
        first = await flush()
        offsets = itertools.accumulate(sizes, initial=first.offset)
        return [
            (digest, first.file, offset, size)
            for digest, offset, size in zip(digests, offsets, sizes, strict=False)
        ]


# Every node asks for the same ones in turn.
@functools.lru_cache(maxsize=_BASES_KEPT)
def _between(older: Tree, newer: Tree) -> Delta | None:
    return between(older.layout, newer.layout)


@functools.lru_cache(maxsize=1)
def _packed(snapshot: Snapshot) -> bytes:
    return pack(snapshot)


@contextlib.contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CarveError(
            f"cannot send {error.filename} to the cluster: {error.strerror}"
        ) from error
