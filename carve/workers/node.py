"""The pool's view of one worker: its free slots, and what it has been sent."""

import asyncio
import contextlib
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

from carve.oracle.observation import Observation
from carve.tree.blobs import CHUNK_BYTES, Blobs, Place
from carve.tree.delta import between
from carve.tree.snapshot import Kind, Snapshot
from carve.tree.tree import Candidate, Tree
from carve.workers.task import Task
from carve.workers.wire import Base, Probe, Stored, pack, unpack

# Enough for the best tree, the trees being merged onto it, and a bisection's commits.
_BASES_KEPT = 8


class HostLost(Exception):
    """The worker is gone or out of reach. The call may or may not have run."""


class Host(Protocol):
    """A way to reach a `Worker`. A `CarveError` that the worker raises is raised here too."""

    async def call(self, method: str, message: bytes) -> bytes: ...


class Node:
    def __init__(self, name: str, host: Host, slots: range, is_local: bool) -> None:
        """A local node reads the coordinator's blobs where they lie."""
        self.name, self.host, self.slots, self.is_local = name, host, slots, is_local
        self.free = list(reversed(slots))
        self.last_tree: dict[int, int] = {}  # The key of what each slot ran last.
        self.probes = self.probe_bytes = 0
        self._numbers = itertools.count()
        self._sending = asyncio.Lock()
        self._digests: set[bytes] = set()
        self._snapshots: dict[Snapshot, str] = {}
        self._bases: dict[Tree, int] = {}
        self._in_use: Counter[Tree] = Counter()

    async def run(
        self, slot: int, task: Task, candidate: Candidate | None, method: str = "probe"
    ) -> Observation:
        """If this is cancelled, it stops the command and waits until the slot is free again."""
        probe = Probe(next(self._numbers), slot, task)
        with contextlib.ExitStack() as stack:
            if candidate:
                stack.enter_context(self._using(candidate.base))
                base = self._bases.get(candidate.base)
                if base is None:
                    # Other probes wait for the same transfer, so it outlives this one.
                    base = await asyncio.shield(self._send_base(candidate.base))
                probe = replace(probe, base=base, delta=candidate.delta)
                self.last_tree[slot] = candidate.key
            message = pack(probe)
            self.probes += 1
            self.probe_bytes += len(message)
            call = asyncio.ensure_future(self.host.call(method, message))
            try:
                answer = await asyncio.shield(call)
            except asyncio.CancelledError:
                await self._stop(probe.number, call)
                raise
        return replace(unpack(Observation, answer), node=self.name, slot=slot)

    async def _stop(self, number: int, call: asyncio.Future[bytes]) -> None:
        # A cancellation can overtake its probe, so it is sent until the probe has ended.
        while not call.done():
            with contextlib.suppress(HostLost, asyncio.CancelledError):
                await self.host.call("cancel", pack(number))
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([call], timeout=0.5)
        if not call.cancelled():
            call.exception()

    @contextlib.contextmanager
    def _using(self, tree: Tree) -> Iterator[None]:
        self._in_use[tree] += 1
        try:
            yield
        finally:
            self._in_use[tree] -= 1
            if not self._in_use[tree]:
                del self._in_use[tree]

    async def _send_base(self, tree: Tree) -> int:
        async with self._sending:
            if tree in self._bases:
                return self._bases[tree]
            if tree.snapshot not in self._snapshots:
                await self._send_snapshot(tree.snapshot, tree.blobs)
            for known in reversed(self._bases):
                if known.snapshot is tree.snapshot and (
                    delta := between(known.layout, tree.layout)
                ):
                    parent: int | None = self._bases[known]
                    break
            else:
                parent, delta = None, tree.delta()
            unused = [old for old in list(self._bases)[:-_BASES_KEPT] if old not in self._in_use]
            forget = tuple(self._bases.pop(old) for old in unused)
            base = Base(next(self._numbers), self._snapshots[tree.snapshot], parent, delta, forget)
            await self.host.call("add_base", pack(base))
            self._bases[tree] = base.number
            return base.number

    async def _send_snapshot(self, snapshot: Snapshot, blobs: Blobs) -> None:
        entries = itertools.chain(snapshot.entries.values(), snapshot.shared.values())
        wanted = dict.fromkeys(entry.digest for entry in entries if entry.kind is Kind.FILE)
        missing = [digest for digest in wanted if digest not in self._digests]
        if self.is_local:
            places = [(digest, *blobs.places[digest]) for digest in missing]
        else:
            places = await self._send_blobs(missing, blobs)
        await self.host.call("locate", pack(Stored(tuple(places))))
        self._digests.update(missing)
        name = str(len(self._snapshots))
        await self.host.call("add_snapshot", pack((name, snapshot)))
        self._snapshots[snapshot] = name

    async def _send_blobs(
        self, digests: list[bytes], blobs: Blobs
    ) -> list[tuple[bytes, str, int, int]]:
        """Send the blobs end to end, in chunks, and work out where each one landed."""
        first: Place | None = None
        pending = bytearray()

        async def flush() -> Place:
            landed = unpack(Place, await self.host.call("receive", bytes(pending)))
            pending.clear()
            return first or landed

        sizes = []
        for digest in digests:
            sizes.append(0)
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
