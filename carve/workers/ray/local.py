"""The private local Ray. While it boots, a worker in this process gives the job a head start."""

import asyncio
import contextlib
import itertools
import resource
from dataclasses import replace

from carve.errors import CarveError
from carve.tree.disk import remove
from carve.workers.node.worker import Worker
from carve.workers.pool.node import Node
from carve.workers.pool.pool import Pool
from carve.workers.ray.frames import last_line
from carve.workers.ray.link import PACKAGE_ROOT, ActorHost, Link
from carve.workers.wire import Host, HostLost, WorkerSettings, pack

_BOOT_SECONDS = 90
_SILENT_SECONDS = 90  # No network is in the way, but a command may bring the machine to its knees.
_CLOSING_SECONDS = 10


class LocalRay:
    """Owns the one local node's actor. The pool keeps its slots, whatever becomes of Ray."""

    def __init__(
        self, pool: Pool, link: Link, first: Worker, settings: WorkerSettings, slots: int
    ) -> None:
        self._pool, self._link, self._settings, self._slots = pool, link, settings, slots
        self._node = Node("local", first, is_local=True)
        self._actor: ActorHost | None = None
        self._fallback: Worker | None = None
        self._wanted, self._settled = asyncio.Event(), asyncio.Event()
        pool.add(self._node, [{}] * slots)
        pool.settle = self._settle
        pool.start(self._supervise(first, link.ask("connect", None)))

    async def close(self) -> None:
        if self._actor:
            await self._actor.close(_CLOSING_SECONDS)
        if self._fallback:
            await self._fallback.close()

    async def _settle(self) -> None:
        self._wanted.set()
        await self._settled.wait()

    async def _supervise(self, first: Worker, connected: asyncio.Future[None]) -> None:
        try:
            await asyncio.wait_for(connected, _BOOT_SECONDS)
            actor = await self._spawn(self._settings)
            await self._wanted.wait()
            has_services = self._node.setup  # They stay in this process, whatever Ray does.
            uses_namespaces = self._node.uses_namespaces
            async with self._pool.paused(self._node), self._node.shipper.sending:
                await first.hand_over(actor)
                self._node.host = self._node.shipper.host = actor
        except (HostLost, TimeoutError, RuntimeError, CarveError) as error:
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
                host = self._fallback = Worker(settings)
            self._node = Node("local", host, is_local=True)
            self._node.setup, self._node.uses_namespaces = has_services, uses_namespaces
            self._pool.add(self._node, [{}] * self._slots)
            if generation > 1:
                with contextlib.suppress(OSError):
                    await asyncio.to_thread(remove, f"{self._settings.scratch}-{generation - 1}")
            if self._fallback:
                return

    async def _spawn(self, settings: WorkerSettings) -> ActorHost:
        self._actor = None
        actor, open_files = ActorHost(self._link), resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        starting = actor.start(None, "start_here", str(PACKAGE_ROOT), pack(settings), open_files)
        await asyncio.wait_for(starting, _BOOT_SECONDS)
        self._actor = actor
        return actor

    def _do_without(self, error: Exception) -> None:
        reason = last_line(error) or f"no answer in {_BOOT_SECONDS} s"
        self._pool.say(f"the local Ray failed ({reason}); going on as with --no-ray")
