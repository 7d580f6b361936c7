"""The owner of a node's blobs and slots. It knows nothing of Ray."""

import asyncio
import contextlib
import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from carve.errors import CarveError
from carve.oracle.observation import Ending, Observation
from carve.tree.blobs import Blobs, Place
from carve.tree.delta import Layout, changed_layout, changes
from carve.tree.snapshot import Snapshot
from carve.workers.scratch import Scratch
from carve.workers.shared import copy_shared
from carve.workers.station import Checkout, Station
from carve.workers.wire import Base, Probe, Settings, Stored, pack, unpack


class Worker:
    """Each public coroutine takes one packed message and returns one, so any transport will do."""

    def __init__(self) -> None:
        self._cleanup = contextlib.ExitStack()
        self._snapshots: dict[str, Snapshot] = {}
        self._bases: dict[int, tuple[Snapshot, Layout]] = {}
        self._stations: dict[int, Station] = {}
        self._running: dict[int, Station] = {}
        self._shared: dict[int, str] = {}
        self._sharing = threading.Lock()

    async def call(self, method: str, message: bytes) -> bytes:
        answer: object = await getattr(self, method)(message)
        return pack(answer)

    async def start(self, message: bytes) -> None:
        settings = unpack(Settings, message)
        self._home = Path(settings.scratch or self._cleanup.enter_context(Scratch()))
        self._home.mkdir(exist_ok=True)
        self._blobs = Blobs(self._home / "blobs")
        self._cleanup.callback(self._blobs.close)
        self._threads = ThreadPoolExecutor(settings.slots + 1, "slot")
        self._env = dict(os.environ) if settings.env is None else settings.env

    async def receive(self, chunk: bytes) -> Place:
        return self._blobs.append(chunk)

    async def locate(self, message: bytes) -> None:
        for digest, file, offset, size in unpack(Stored, message).places:
            self._blobs.places[digest] = Place(file, offset, size)

    async def add_snapshot(self, message: bytes) -> None:
        name, snapshot = unpack(tuple[str, Snapshot], message)
        self._snapshots[name] = snapshot

    async def add_base(self, message: bytes) -> None:
        base = unpack(Base, message)
        snapshot = self._snapshots[base.snapshot]
        layout: Layout = (
            dict.fromkeys(snapshot.paths, ())
            if base.parent is None
            else self._bases[base.parent][1]
        )
        layout = changed_layout(layout, changes(snapshot, layout, base.delta))
        self._bases[base.number] = (snapshot, layout)
        for number in base.forget:
            del self._bases[number]

    async def set_up(self, message: bytes) -> Observation:
        """Run the node's `--setup` command, in a copy of a tree. What it starts stays running."""
        return await self._run(unpack(Probe, message), is_setup=True)

    async def probe(self, message: bytes) -> Observation:
        return await self._run(unpack(Probe, message), is_setup=False)

    async def cancel(self, message: bytes) -> None:
        if station := self._running.get(unpack(int, message)):
            station.supervisor.cancel()

    async def close(self, _message: bytes = b"") -> None:
        for station in self._running.values():
            station.supervisor.cancel()
        if self._stations:
            await asyncio.to_thread(self._threads.shutdown)
        for station in self._stations.values():
            station.supervisor.close()
        self._stations.clear()
        self._cleanup.close()

    async def _run(self, probe: Probe, is_setup: bool) -> Observation:
        number = -1 if is_setup else probe.slot
        if number not in self._stations:
            home = self._home / ("setup" if is_setup else f"slot-{number}")
            self._stations[number] = Station(home, probe.slot, self._blobs, self._env)
        station = self._running[probe.number] = self._stations[number]
        station.supervisor.resume()
        base = None if probe.base is None else self._bases[probe.base]

        def work() -> Observation:
            checkout = None
            try:
                if base:
                    snapshot, layout = base
                    layout = changed_layout(layout, changes(snapshot, layout, probe.delta))
                    checkout = Checkout(snapshot, layout, self._shared_copy(snapshot))
                return station.run(probe.task, checkout, keep_children=is_setup)
            except OSError as error:
                station.slot.empty()
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise CarveError(
                        f"the disk that holds {self._home} is full. "
                        "Free some space, lower -j, or set TMPDIR to a larger disk"
                    ) from error
                return Observation(Ending.LOST, problem=f"cannot use the slot: {error}")

        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        finally:
            del self._running[probe.number]

    def _shared_copy(self, snapshot: Snapshot) -> str:
        if not snapshot.shared:
            return ""
        with self._sharing:
            # A result that is being verified is another snapshot with the same prerequisites.
            if id(snapshot) not in self._shared:
                for other in self._snapshots.values():
                    if id(other) in self._shared and other.shared == snapshot.shared:
                        self._shared[id(snapshot)] = self._shared[id(other)]
                        break
                else:
                    root = self._home / f"shared-{len(self._shared)}"
                    copy_shared(snapshot, self._blobs, root)
                    self._shared[id(snapshot)] = str(root)
            return self._shared[id(snapshot)]
