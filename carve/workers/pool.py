"""Slots on any number of nodes. A job asks for a run, and the pool finds it a place."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from carve.errors import CarveError
from carve.oracle.observation import Ending, Observation
from carve.tree.tree import Candidate
from carve.workers.node import Host, HostLost, Node
from carve.workers.task import Task

# A candidate that has taken this many hosts with it is not tried on another.
_ATTEMPTS = 3


@dataclass(frozen=True)
class Placement:
    """Where probes run, and how many at once."""

    jobs: int | None = None  # None stands for the usable CPUs.
    no_ray: bool = False
    address: str | None = None
    cpus_per_run: float = 1
    resources: dict[str, float] = field(default_factory=dict)
    setup: str | None = None  # A shell command, run once on each node.


class Pool:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self.nodes: list[Node] = []
        self.limit: int | None = None  # A job may narrow the pool, if probes disturb each other.
        self.busy = 0
        self.runs = 0  # Every execution that was started, finished or not.
        # Called with every finished run and the loop's time at its start.
        self.on_run: Callable[[Observation, float], None] = lambda _seen, _started: None
        self._next_slot = 0
        self._waiting: list[asyncio.Future[None]] = []
        self._failure: CarveError | None = None

    @property
    def width(self) -> int:
        """How many runs can be under way at once, now."""
        slots = sum(len(node.slots) for node in self.nodes)
        return min(slots, self.limit or slots)

    def add(self, name: str, host: Host, slots: int, is_local: bool) -> Node:
        """Take in a worker that has been started."""
        node = Node(name, host, range(self._next_slot, self._next_slot + slots), is_local)
        self._next_slot += slots
        self.nodes.append(node)
        self._wake()
        return node

    def remove(self, node: Node) -> None:
        if node in self.nodes:
            self.nodes.remove(node)
            self._wake()

    def fail(self, error: CarveError) -> None:
        """No run can be made any more. Those that wait raise this."""
        self._failure = error
        self._wake()

    async def changed(self) -> None:
        """Wait until a slot is freed, or a node comes or goes."""
        if self._failure:
            raise self._failure
        waiter = asyncio.get_running_loop().create_future()
        self._waiting.append(waiter)
        try:
            await waiter
        finally:
            if waiter in self._waiting:
                self._waiting.remove(waiter)

    async def ready(self) -> None:
        """Wait until runs go where the placement says."""
        while not self.nodes:
            await self.changed()

    async def run(self, task: Task, candidate: Candidate | None = None) -> Observation:
        """Run a task on a tree, or in place. A run that is lost is made again elsewhere."""
        for _ in range(_ATTEMPTS):
            node, slot = await self._take_slot(candidate)
            started = asyncio.get_running_loop().time()
            self.runs += 1
            try:
                seen = await node.run(slot, task, candidate)
            except HostLost as lost:
                self.remove(node)
                seen = Observation(Ending.LOST, problem=f"lost {node.name}: {lost}")
            finally:
                node.free.append(slot)
                self.busy -= 1
                self._wake()
            if seen.ending is not Ending.LOST:
                self.on_run(seen, started)
                break
        return seen

    async def _take_slot(self, candidate: Candidate | None) -> tuple[Node, int]:
        while self._failure or self.busy >= self.width or not any(n.free for n in self.nodes):
            await self.changed()
        self.busy += 1
        # A slot that holds this very tree has nothing to patch or prepare.
        for node in self.nodes if candidate else ():
            for slot in node.free:
                if candidate and node.last_tree.get(slot) == candidate.key:
                    node.free.remove(slot)
                    return node, slot
        node = max(self.nodes, key=lambda node: len(node.free) / len(node.slots))
        return node, node.free.pop()

    def _wake(self) -> None:
        waiting, self._waiting = self._waiting, []
        for waiter in waiting:
            if not waiter.done():
                waiter.set_result(None)
