"""Which nodes a pool has, which of them count, and who gets the next free slot."""

import asyncio
import contextlib
import itertools
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from typing import Any, NamedTuple

from carve.errors import CarveError
from carve.workers.background import stop
from carve.workers.pool.node import Node

# Decides on a node that is on standby, by calling `admit` or `set_aside`.
Gate = Callable[[Node], Coroutine[Any, Any, None]]


class Lease(NamedTuple):
    node: Node
    slot: int
    is_counted: bool = True  # Towards `busy`. A trial of a node on standby is not.


class _Waiter(NamedTuple):
    lease: asyncio.Future[Lease]
    key: int | None
    avoid: Node | None


class SlotAllocator:
    """Owns the lists of nodes and of free slots. Slots are lent in turn, to one run at a time."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self.nodes: list[Node] = []  # Those that count.
        self.standby: list[Node] = []
        self.arriving = 0  # Nodes whose worker is being started.
        self.spare = 0  # Nodes that could have slots, but have none.
        self.stranded: set[int] = set()  # Slots whose commands may live on behind a partition.
        self.busy = 0
        self.runs = 0  # Every execution that was started, finished or not.
        self.has_run = False
        # What `ready` waits for besides a node.
        self.settle: Callable[[], Awaitable[object]] = lambda: asyncio.sleep(0)
        self._slots = 0
        self._limit: int | None = None
        self._gate: Gate | None = None
        self._screening: dict[Node, asyncio.Task[None]] = {}
        self._queue: deque[_Waiter] = deque()
        self._watchers: set[asyncio.Future[None]] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._failure: BaseException | None = None

    @property
    def width(self) -> int:
        """How many runs can be under way at once, now."""
        return min(self._slots, self._limit or self._slots)

    @property
    def limit(self) -> int | None:
        """A job may narrow the pool, if probes disturb each other."""
        return self._limit

    @limit.setter
    def limit(self, limit: int | None) -> None:
        self._limit = limit
        self._wake()

    async def changed(self) -> None:
        """Wait until a slot is freed, or a node comes or goes."""
        if self._failure:
            raise self._failure
        watcher = asyncio.get_running_loop().create_future()
        self._watchers.add(watcher)
        try:
            await watcher
        finally:
            self._watchers.discard(watcher)

    async def ready(self) -> None:
        """Wait until runs go where the placement says."""
        await self.settle()
        while not self.nodes:
            await self.changed()

    @contextlib.asynccontextmanager
    async def paused(self, node: Node) -> AsyncIterator[None]:
        """Wait until a node is idle, and keep it so."""
        node.is_paused = True
        try:
            while len(node.free) < len(node.slots):
                await self.changed()
            if node.setup:
                await asyncio.wait([node.setup])
            yield
        finally:
            node.is_paused = False
            self._wake()

    def add(self, node: Node, slots: Iterable[dict[str, str]]) -> None:
        """Take in a worker that has been started, or more slots on one."""
        if node not in self.nodes and node not in self.standby:
            self.nodes.append(node)
            self._screen(node)
        taken = self.stranded.union(*(other.slots for other in self.nodes + self.standby))
        unused = (number for number in itertools.count() if number not in taken)
        for variables, number in zip(slots, unused, strict=False):
            node.slots[number] = variables
            node.free.insert(0, number)
        self.recount()

    def screen(self, gate: Gate, trusted: Iterable[Node]) -> None:
        """From now on every other node must pass a gate, also those that join later."""
        self._gate = gate
        for task in self._screening.values():
            task.cancel()
        everyone, trusted = self.nodes + self.standby, list(trusted)
        self.nodes, self.standby, self._screening = everyone.copy(), [], {}
        for node in everyone:
            if node not in trusted:
                self._screen(node)
        self.recount()

    def _screen(self, node: Node) -> None:
        if self._gate and not node.is_local:
            self.nodes.remove(node)
            self.standby.append(node)
            self._screening[node] = self.start(self._gate(node))

    def admit(self, node: Node) -> None:
        if node in self.standby:
            self.standby.remove(node)
            self.nodes.append(node)
            self.recount()

    def remove(self, node: Node) -> None:
        if node.gone.is_set():
            return
        node.gone.set()
        (self.nodes if node in self.nodes else self.standby).remove(node)
        screening = self._screening.pop(node, None)
        if screening and screening is not asyncio.current_task():
            screening.cancel()
        self.recount()

    def set_aside(self, node: Node, reason: str) -> None:
        """Stop using a node that is at fault, for good."""
        if node.gone.is_set():
            return
        node.fault = reason
        self.remove(node)
        if node.is_local:
            self.fail(CarveError(reason))
        else:
            self.give_up_on(node.name, reason)

    def give_up_on(self, name: str, reason: str) -> None:
        # If none has ever worked, those that an autoscaler may add will not either.
        if self.has_run or self.nodes or self.standby or self.arriving or self.spare:
            self.say(f"Node {name} is set aside: {reason}")
        else:
            self.fail(CarveError(f"no node is left. On {name}, {reason}"))

    def fail(self, error: BaseException) -> None:
        """No run can be made any more. Those that wait raise this."""
        self._failure = self._failure or error
        self._wake()

    def start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run something until the pool closes. If it fails, so does the pool."""

        def ended(task: asyncio.Task[Any]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(ended)
        return task

    async def close(self) -> None:
        while any(not task.done() for task in self._tasks):
            await stop(list(self._tasks))

    def recount(self) -> None:
        self._slots = sum(len(node.slots) for node in self.nodes)
        self._wake()

    async def _take(self, key: int | None, avoid: Node | None) -> Lease:
        """Wait for a slot, in turn. A run that has just been lost on `avoid` goes first."""
        waiter = _Waiter(asyncio.get_running_loop().create_future(), key, avoid)
        (self._queue.appendleft if avoid else self._queue.append)(waiter)
        self._serve()
        try:
            return await waiter.lease
        except asyncio.CancelledError:
            if not waiter.lease.cancelled() and not waiter.lease.exception():
                self.runs -= 1
                self._release(waiter.lease.result())
            raise

    def _take_free(self, key: int | None, avoid: Node | None) -> Lease | None:
        nodes = [node for node in self.nodes if node.free and not node.is_paused]
        if self.busy >= self.width or not nodes:
            return None
        node = max(
            nodes,
            key=lambda node: (
                node is not avoid,
                not node.is_slow,
                len(node.free) / len(node.slots),
            ),
        )
        # A slot that holds this very tree has nothing to patch or prepare.
        warm = (slot for slot in reversed(node.free) if node.last_tree.get(slot) == key)
        slot = next(warm, node.free[-1])
        node.free.remove(slot)
        self.busy += 1
        self.runs += 1
        return Lease(node, slot)

    def _release(self, lease: Lease) -> None:
        lease.node.free.append(lease.slot)
        self.busy -= lease.is_counted
        self._wake()

    def _serve(self) -> None:
        while self._queue:
            waiter = self._queue[0]
            if waiter.lease.done():
                pass
            elif self._failure:
                waiter.lease.set_exception(self._failure)
            elif lease := self._take_free(waiter.key, waiter.avoid):
                waiter.lease.set_result(lease)
            else:
                break
            self._queue.popleft()

    def _wake(self) -> None:
        self._serve()
        watchers, self._watchers = self._watchers, set()
        for watcher in watchers:
            if not watcher.done():
                watcher.set_result(None)
