"""The owner of a node's blobs and slots. It knows nothing of Ray."""

import asyncio
import functools
import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from carve.oracle.observation import Ending, Observation
from carve.oracle.suite import SuiteReport
from carve.tree.blobs import Blobs, Place
from carve.tree.delta import Layout, changed_layout, changes
from carve.tree.snapshot import Snapshot
from carve.workers.node.checkouts import Checkouts
from carve.workers.node.probe import SETUP, ProbeRunner
from carve.workers.node.slot import Slot
from carve.workers.node.view import SandboxView
from carve.workers.scratch import disk_full, is_full
from carve.workers.wire import Base, Host, Probe, WorkerSettings, pack, unpack

_SETUP = -1  # The runner that runs `--setup`, and keeps its services.
_MAX_SLOTS = 1 << 14  # Threads start only as they are needed.


@dataclass
class _Holdings:
    """What a worker knows of its directory."""

    checkouts: Checkouts
    snapshots: dict[int, Snapshot] = field(default_factory=dict)
    bases: dict[int, tuple[int, Layout]] = field(default_factory=dict)
    slots: dict[int, tuple[Slot, SandboxView]] = field(default_factory=dict)


class Worker:
    """Owns a node's scratch directory, and runs each probe in the slot that the pool names.

    Each public coroutine takes one packed message and returns one, so any transport will do.
    """

    def __init__(self, settings: WorkerSettings) -> None:
        self._home, self._env = Path(settings.scratch), settings.env
        self._home.mkdir(exist_ok=True)
        self._blobs = Blobs(self._home / "blobs")
        self._threads = ThreadPoolExecutor(_MAX_SLOTS, "slot")
        self._held = _Holdings(Checkouts(self._home, self._blobs))
        self._runners: dict[int, ProbeRunner] = {}
        self._running: dict[int, ProbeRunner] = {}

    async def call(self, method: str, message: bytes) -> bytes:
        try:
            answer: object = await getattr(self, method)(message)
        except OSError as error:
            if not is_full(error):
                raise
            raise disk_full(f"the disk that holds {self._home}") from error
        return pack(answer)

    async def ping(self, _message: bytes) -> None:
        pass

    async def lacks(self, message: bytes) -> list[str]:
        return [path for path in unpack(tuple[str, ...], message) if not os.path.exists(path)]

    async def receive(self, chunk: bytes) -> Place:
        return await asyncio.to_thread(self._blobs.append, chunk)

    async def locate(self, message: bytes) -> None:
        """Learn where blobs lie: in files that the node can read, or in the chunks it was sent."""
        # Large messages are read on a thread, so that heartbeats are still answered.
        places = await asyncio.to_thread(unpack, list[tuple[bytes, str, int, int]], message)
        for digest, file, offset, size in places:
            self._blobs.places[digest] = Place(file, offset, size)

    async def add_snapshot(self, message: bytes) -> None:
        number, packed = unpack(tuple[int, bytes], message)
        self._held.snapshots[number] = await asyncio.to_thread(unpack, Snapshot, packed)

    async def add_base(self, message: bytes) -> None:
        base, held = unpack(Base, message), self._held
        snapshot = held.snapshots[base.snapshot]
        layout: Layout = (
            dict.fromkeys(snapshot.paths, ()) if base.parent is None else held.bases[base.parent][1]
        )
        layout = changed_layout(layout, changes(snapshot, layout, base.delta))
        held.bases[base.number] = (base.snapshot, layout)
        for number in base.forget:
            del held.bases[number]
        if unused := held.snapshots.keys() - {number for number, _ in held.bases.values()}:
            await asyncio.to_thread(
                held.checkouts.forget, [held.snapshots.pop(it) for it in unused]
            )

    async def probe(self, message: bytes) -> Observation:
        probe, held = unpack(Probe, message), self._held
        place = _SETUP if probe.is_setup else probe.slot
        try:
            if place not in self._runners:
                name = SETUP if probe.is_setup else str(place)
                runner = self._runners[place] = ProbeRunner(
                    self._home, name, probe.slot, self._blobs, self._env
                )
                runner.slot, runner.view = held.slots.setdefault(place, (runner.slot, runner.view))
        except OSError as error:
            return _unusable(error)
        runner = self._running[probe.number] = self._runners[place]
        runner.supervisor.resume()
        base = None if probe.base is None else held.bases[probe.base]
        in_thread = functools.partial(asyncio.get_running_loop().run_in_executor, self._threads)
        try:
            if base:
                return await in_thread(
                    self._run_in_copy, runner, probe, held.snapshots[base[0]], base[1]
                )
            return await in_thread(runner.run, probe.task, None, probe.is_setup)
        except OSError as error:
            await asyncio.to_thread(runner.slot.empty)
            return _unusable(error)
        finally:
            del self._running[probe.number]

    async def failed_so_far(self, _message: bytes) -> SuiteReport:
        """Of the probe that has been running longest."""
        runner = next(iter(self._running.values()), None)
        return await asyncio.to_thread(runner.failed_so_far) if runner else SuiteReport()

    async def cancel(self, message: bytes) -> None:
        if runner := self._running.get(unpack(int, message)):
            runner.supervisor.cancel()

    async def hand_over(self, successor: Host) -> None:
        """Pass the directory on to another worker on this machine. No probe may be running.

        The services that `--setup` started stay with this one, until it closes.
        """
        state, blobs = io.BytesIO(), self._blobs

        class WithoutBlobs(pickle.Pickler):
            def persistent_id(self, item: object) -> str | None:
                return "blobs" if item is blobs else None

        await asyncio.to_thread(WithoutBlobs(state).dump, (self._held, blobs.places))
        await successor.call("take_over", state.getvalue())
        self._held.checkouts.close()
        self._held, self._blobs.places = _Holdings(Checkouts(self._home, blobs)), {}
        await self._close_runners(self._runners.keys() - {_SETUP})

    async def take_over(self, message: bytes) -> None:
        blobs = self._blobs

        class WithOwnBlobs(pickle.Unpickler):
            def persistent_load(self, _name: str) -> Blobs:
                return blobs

        self._held, blobs.places = await asyncio.to_thread(WithOwnBlobs(io.BytesIO(message)).load)

    async def close(self, _message: bytes = b"") -> None:
        for runner in self._running.values():
            runner.supervisor.cancel()
        await asyncio.to_thread(self._threads.shutdown)
        await self._close_runners(set(self._runners))
        self._held.checkouts.close()
        self._blobs.close()

    async def _close_runners(self, numbers: set[int]) -> None:
        closing = [self._runners.pop(number).supervisor.close for number in numbers]
        await asyncio.gather(*map(asyncio.to_thread, closing))

    def _run_in_copy(
        self, runner: ProbeRunner, probe: Probe, snapshot: Snapshot, base: Layout
    ) -> Observation:
        layout = changed_layout(base, changes(snapshot, base, probe.delta))
        return self._held.checkouts.run(runner, probe.task, snapshot, layout, probe.is_setup)


def _unusable(error: OSError) -> Observation:
    if is_full(error):
        raise error
    return Observation(Ending.LOST, problem=f"cannot use the slot: {error}")
