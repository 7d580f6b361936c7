"""Workers on an existing cluster: one actor on each node, with a reservation for each slot."""

import asyncio
import io
import itertools
import math
import zipfile
from collections import Counter
from dataclasses import dataclass, field

from carve.errors import CarveError
from carve.options.groups import Placement
from carve.units import show_duration
from carve.workers.pool.node import Node
from carve.workers.pool.pool import Pool
from carve.workers.ray.frames import ADDRESS_FORMS, last_line
from carve.workers.ray.link import PACKAGE_ROOT, ActorHost, GatewayLost, Link
from carve.workers.wire import HostLost

# Through ray://, the cluster first starts a process for this driver.
_JOIN_SECONDS, _CLIENT_JOIN_SECONDS = 30, 150
_START_SECONDS = 120
_SILENT_SECONDS = 15
# Ray lists a node that is cut off for about a minute more.
_AVOIDED_SECONDS = 60
# A node whose actor dies this often before finishing any run is at fault itself.
_RESTARTS = 10
_CLOSING_SECONDS = 3
# Each takes a round trip to the head, and the first slots should not wait for the last.
_RESERVED_AT_ONCE = 64
_SHIPPED = ("*.py", "oracle/**/*.py", "tree/**/*.py", "workers/**/*.py")


@dataclass
class _ReservedNode:
    """A node on which carve holds reservations."""

    name: str
    reservations: list[int] = field(default_factory=list)
    slots: list[dict[str, str]] = field(default_factory=list)
    actor: ActorHost | None = None
    node: Node | None = None


class Cluster:
    """Owns carve's reservations and actors, and adds and removes the pool's nodes to match."""

    def __init__(self, pool: Pool, link: Link, placement: Placement, address: str) -> None:
        self._pool, self._link, self._placement, self._address = pool, link, placement, address
        asked = {"CPU": placement.cpus_per_run} | placement.resources
        self._needs = {name: amount for name, amount in asked.items() if amount}
        self._code = _archive()
        self._reserved: dict[str, _ReservedNode] = {}
        self._room: dict[str, int] = {}  # How many slots each living node could hold.
        self._pending: dict[int, str] = {}  # Each with the nodes that it may land on.
        self._avoided: dict[str, float] = {}  # Until when.
        self._names: dict[str, str] = {}
        self._trouble = ""
        pool.start(self._manage())

    async def close(self) -> None:
        actors = [place.actor for place in self._reserved.values() if place.actor]
        await asyncio.gather(*(actor.close(_CLOSING_SECONDS) for actor in actors))

    async def _manage(self) -> None:
        seconds = _CLIENT_JOIN_SECONDS if "://" in self._address else _JOIN_SECONDS
        try:
            await asyncio.wait_for(self._link.ask("connect", self._address), seconds)
        except (TimeoutError, HostLost) as error:
            cause = last_line(error) or f"no answer in {seconds} s"
            raise CarveError(
                f"cannot join a Ray cluster at {self._address}: {cause}. {ADDRESS_FORMS}"
            ) from None
        self._pool.start(self._await_nodes())
        pause = 0.0
        while True:
            try:
                nodes, landed = await self._link.ask("survey")
            except GatewayLost as lost:
                raise CarveError(f"lost the Ray cluster at {self._address}: {lost}") from None
            except (HostLost, RuntimeError) as error:  # The head may be restarting.
                self._trouble = last_line(error)
                nodes, landed = None, []
            if nodes is not None:
                self._note_nodes(nodes)
            for reservation, identity in landed:
                self._land(reservation, identity)
            pause = 0.05 if self._reserve() or landed else min(1.0, 2 * pause + 0.05)
            await asyncio.sleep(pause)

    def _note_nodes(self, nodes: list[tuple[str, str, dict[str, float]]]) -> None:
        now = asyncio.get_running_loop().time()
        self._avoided = {node: end for node, end in self._avoided.items() if end > now}
        self._room = {}
        for identity, name, has in nodes:
            fits = (has.get(need, 0) / amount for need, amount in self._needs.items())
            self._room[identity] = int(min(fits) + 1e-6)
            if identity not in self._names:
                is_taken = name in self._names.values()
                self._names[identity] = f"{name} ({identity[:6]})" if is_taken else name
        for identity, place in self._reserved.items():
            if identity not in self._room and place.actor:
                place.actor.end(HostLost("it left the cluster"))

    def _reserve(self) -> bool:
        """Ask for the slots that are lacking. What cannot be had is the autoscaler's demand."""
        usable = {node: n for node, n in self._room.items() if n and node not in self._avoided}
        self._pool.spare = len(usable.keys() - self._reserved.keys())
        held = Counter({node: len(place.reservations) for node, place in self._reserved.items()})
        anywhere = f"!in({','.join(sorted(self._avoided))})" if self._avoided else ""
        if self._placement.jobs or not usable:
            wanted = Counter({anywhere: (self._placement.jobs or 1) - held.total()})
        else:  # Tied to its node, a slot that another job holds does not make the cluster grow.
            wanted = Counter(usable) - held
        for reservation, where in list(self._pending.items()):
            wanted[where] -= 1
            if wanted[where] < 0:
                del self._pending[reservation]
                self._link.ask("release", reservation)
        for where in itertools.islice(wanted.elements(), _RESERVED_AT_ONCE):
            reservation = self._link.new_number()
            self._pending[reservation] = where
            self._pool.start(self._ask_for(reservation, where))
        return any(count > 0 for count in wanted.values())

    async def _ask_for(self, reservation: int, where: str) -> None:
        try:
            await self._link.ask("reserve", reservation, self._needs, where)
        except HostLost, RuntimeError:
            self._pending.pop(reservation, None)

    def _land(self, reservation: int, identity: str) -> None:
        del self._pending[reservation]
        if identity in self._avoided or identity not in self._room:
            self._link.ask("release", reservation)
            return
        if identity not in self._reserved:
            self._reserved[identity] = _ReservedNode(self._names[identity])
            self._pool.arriving += 1
            self._pool.start(self._supervise(identity, self._reserved[identity]))
        self._reserved[identity].reservations.append(reservation)
        self._pool.start(self._open_slot(self._reserved[identity], reservation))

    async def _open_slot(self, place: _ReservedNode, reservation: int) -> None:
        variables = {}
        if self._needs.keys() - {"CPU", "memory"}:
            try:
                variables = await self._link.ask("devices", reservation, self._needs)
            except HostLost, RuntimeError:
                return
        place.slots.append(variables)
        if place.node and not place.node.gone.is_set():
            self._pool.add(place.node, [variables])

    async def _supervise(self, identity: str, place: _ReservedNode) -> None:
        """Keep an actor on a node for as long as that works, and then give the node up."""
        seconds = await self._keep_actor(identity, place)
        self._avoided[identity] = asyncio.get_running_loop().time() + seconds
        del self._reserved[identity]
        for reservation in place.reservations:
            self._link.ask("release", reservation)

    async def _keep_actor(self, identity: str, place: _ReservedNode) -> float:
        """Return for how long to avoid the node."""
        pool, restarts = self._pool, 0
        while True:
            actor = place.actor = ActorHost(self._link)
            try:
                try:
                    starting = actor.start(identity, "start_shipped", self._code)
                    await asyncio.wait_for(starting, _START_SECONDS)
                finally:
                    pool.arriving -= 1
                    pool.recount()
            except (HostLost, TimeoutError, RuntimeError) as error:
                actor.end(HostLost("it did not start"))
                cause = last_line(error) or "no answer"
                self._trouble = f"on {place.name}, carve's worker did not start ({cause})"
                if not isinstance(error, RuntimeError):
                    return _AVOIDED_SECONDS
                pool.give_up_on(place.name, f"carve's worker did not start ({cause})")
                return math.inf
            node = place.node = Node(place.name, actor, is_local=False)
            pool.add(node, place.slots)
            watching = pool.start(actor.watch(_SILENT_SECONDS))
            watching.add_done_callback(lambda _, node=node: pool.remove(node))  # type: ignore[misc]
            await node.gone.wait()
            if node.fault:
                self._trouble = f"on {place.name}, {node.fault}"
                await actor.close(_CLOSING_SECONDS)
                return math.inf
            pool.stranded.update(node.slots if actor.fell_silent else ())
            why = await watching
            self._trouble = f"lost node {place.name}: {why}"
            pool.say(f"Lost node {place.name}: {why}. Its runs are made again.")
            restarts = 0 if node.finished else restarts + 1
            if restarts >= _RESTARTS:
                pool.give_up_on(place.name, "its worker keeps dying")
                return math.inf
            if actor.fell_silent or identity not in self._room:
                return _AVOIDED_SECONDS
            pool.arriving += 1

    async def _await_nodes(self) -> None:
        """Fail the pool once it has had no usable node for too long."""
        pool, waited, patience = self._pool, 0, self._placement.node_wait
        needs = ", ".join(f"{amount:g} {name}" for name, amount in self._needs.items())
        while True:
            await asyncio.sleep(1)
            is_trying = any(len(node.free) < len(node.slots) for node in pool.standby)
            waited = 0 if pool.width or is_trying else waited + (not pool.arriving)
            if waited >= patience:
                raise CarveError(
                    f"for {show_duration(patience)} the cluster has had no usable node with "
                    f"{needs} free{'; ' if self._trouble else ''}{self._trouble}"
                )
            if waited == _SILENT_SECONDS and not pool.arriving:
                pool.say(f"Waiting up to {show_duration(patience)} for a node with {needs} free.")


def _archive() -> bytes:
    """The part of carve that a worker imports."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for pattern in _SHIPPED:
            for file in (PACKAGE_ROOT / "carve").glob(pattern):
                archive.write(file, file.relative_to(PACKAGE_ROOT))
    return data.getvalue()
