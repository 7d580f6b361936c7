"""The private local Ray. While it boots, a worker in this process gives the job a head start."""

import asyncio
import contextlib
import itertools
import resource
from dataclasses import replace

from carve.tree.disk import remove
from carve.workers.node.worker import Worker
from carve.workers.pool.node import Node
from carve.workers.pool.pool import Pool
from carve.workers.ray.frames import last_line
from carve.workers.ray.link import PACKAGE_ROOT, ActorHost, Link
from carve.workers.wire import Host, HostLost, Settings, pack

_BOOT_SECONDS = 90
_SILENT_SECONDS = 90  # No network is in the way, but a command may bring the machine to its knees.
_CLOSING_SECONDS = 10


class _Switch:
    """A host that is first one worker and then another."""

    def __init__(self, first: Worker) -> None:
        self._first = first
        self._host: Host = first
        self._calls = 0
        self._idle, self._open = asyncio.Event(), asyncio.Event()
        self._open.set()

    async def call(self, method: str, message: bytes) -> bytes:
        while method != "cancel" and not self._open.is_set():
            await self._open.wait()
        self._calls += 1
        try:
            return await self._host.call(method, message)
        finally:
            self._calls -= 1
            if not self._calls:
                self._idle.set()

    async def move_to(self, heir: Host) -> None:
        self._open.clear()
        try:
            while self._calls:
                self._idle.clear()
                await self._idle.wait()
            await self._first.hand_over(heir)
            self._host = heir
        finally:
            self._open.set()


class LocalRay:
    def __init__(
        self, pool: Pool, link: Link, first: Worker, settings: Settings, slots: int
    ) -> None:
        self._pool, self._link, self._settings, self._slots = pool, link, settings, slots
        self._switch = _Switch(first)
        self._node = Node("local", self._switch, is_local=True)
        self._actor: ActorHost | None = None
        self._stand_in: Worker | None = None
        self._wanted, self._settled = asyncio.Event(), asyncio.Event()
        pool.add(self._node, [{}] * slots)
        pool.settle = self._settle
        pool.start(self._tend(link.ask("connect", None)))

    async def close(self) -> None:
        if self._actor:
            await self._actor.close(_CLOSING_SECONDS)
        if self._stand_in:
            await self._stand_in.close()

    async def _settle(self) -> None:
        self._wanted.set()
        await self._settled.wait()

    async def _tend(self, connected: asyncio.Future[None]) -> None:
        try:
            await asyncio.wait_for(connected, _BOOT_SECONDS)
            actor = await self._spawn(self._settings)
            await self._wanted.wait()
            has_services = self._node.setup  # They stay in this process, whatever Ray does.
            await self._switch.move_to(actor)
        except (HostLost, TimeoutError, RuntimeError) as error:
            return self._do_without(error)
        finally:
            self._settled.set()
        for generation in itertools.count(1):
            await actor.watch(_SILENT_SECONDS)
            self._pool.remove(self._node)
            # The dead actor's commands may still be writing to its slots.
            settings = replace(self._settings, scratch=f"{self._settings.scratch}-{generation}")
            try:
                host: Host = (actor := await self._spawn(settings))
            except (HostLost, TimeoutError, RuntimeError) as error:
                self._do_without(error)
                host = self._stand_in = Worker(settings)
            self._node = Node("local", host, is_local=True)
            self._node.setup = has_services
            self._pool.add(self._node, [{}] * self._slots)
            if generation > 1:
                with contextlib.suppress(OSError):
                    await asyncio.to_thread(remove, f"{self._settings.scratch}-{generation - 1}")
            if self._stand_in:
                return

    async def _spawn(self, settings: Settings) -> ActorHost:
        self._actor = None
        actor, open_files = ActorHost(self._link), resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        starting = actor.start(None, "start_here", str(PACKAGE_ROOT), pack(settings), open_files)
        await asyncio.wait_for(starting, _BOOT_SECONDS)
        self._actor = actor
        return actor

    def _do_without(self, error: Exception) -> None:
        reason = last_line(error) or f"no answer in {_BOOT_SECONDS} s"
        self._pool.say(f"the local Ray failed ({reason}); going on as with --no-ray")
