"""Slots on any number of nodes. A job asks for a run, and the pool finds it a place."""

import asyncio
import contextlib
import statistics
from collections import deque
from collections.abc import Callable

from carve.errors import CarveError
from carve.oracle.criteria import Outcome
from carve.oracle.observation import Ending, Observation
from carve.tree.tree import Candidate
from carve.workers.background import detached, stop
from carve.workers.node.shared import SPOILED
from carve.workers.pool.allocator import Lease, SlotAllocator
from carve.workers.pool.node import Node
from carve.workers.sandbox import NEEDS_PRIVILEGES, Access, Mechanism, Sandbox
from carve.workers.task import Task
from carve.workers.wire import HostLost

# A candidate that has taken this many hosts with it is not tried on another.
_ATTEMPTS = 3
# A node that loses this many runs more than it has slots, and finishes none, is at fault itself.
_LOSSES_FORGIVEN = 10
# A run straggles once it has taken this many times as long as the slow ones of late, and then some.
_STRAGGLER_FACTOR, _STRAGGLER_SECONDS = 2, 2.0
_OWN_COPIES = (
    "A run wrote inside a virtual environment or node_modules. "
    "From now on each slot restores its own copy of them."
)
_UNCONFINED = (
    "Neither namespaces nor Landlock can be used on %s, so runs are not confined: a damaged "
    "script can change any file that you can. To be safe, use a container or a virtual machine."
)


class Pool(SlotAllocator):
    """Runs tasks in slots. It counts every run, and makes a lost one again on another node."""

    def __init__(self, say: Callable[[str], None], setup: str | None = None) -> None:
        super().__init__(say)
        # Called with every finished run and the loop's time at its start.
        self.on_run: Callable[[Observation, float], None] = lambda _seen, _started: None
        # Off for jobs that count outcomes, since the quicker of two runs is no fair sample.
        self.races_stragglers = False
        # Whether the job's budget allows a run that it did not ask for: a race, or an admission.
        self.can_spare_run: Callable[[], bool] = lambda: True
        self.setup = setup
        self._durations: deque[float] = deque(maxlen=50)
        self._full_run = 0.0  # A run that reproduces may be far longer than most that do not.
        self._last_attempt = asyncio.Lock()
        self._said: set[str] = set()

    async def run(
        self, task: Task, candidate: Candidate | None = None, counted: bool = True
    ) -> Observation:
        """Run a task on a tree, or in place. A run that is lost is made again elsewhere."""
        key, node, losses = candidate.key if candidate else None, None, 0
        while losses < _ATTEMPTS - 1:
            lease = await self._take(key, avoid=node)
            node = lease.node
            self.runs -= not counted
            if self.races_stragglers and candidate and self.nodes[1:] and not task.criteria.hang:
                seen = await self._race(lease, task, candidate)
            else:
                seen = await self._run(lease, task, candidate)
            if seen.ending is not Ending.LOST or seen.problem == SPOILED.problem:
                return seen
            losses += not node.fault
        # One at a time, so that a run which kills its host takes no other's last chance with it.
        async with self._last_attempt:
            lease = await self._take(key, avoid=node)
            self.runs -= not counted
            return await self._run(lease, task, candidate)

    async def run_on(
        self, node: Node, task: Task, candidate: Candidate, counted: bool = True
    ) -> Observation:
        """Run a task on one node, even if it is on standby. A run that is lost stays lost."""
        while not node.free:
            if node.gone.is_set():
                return Observation(Ending.LOST, problem=f"lost node {node.name}")
            await self.changed()
        self.runs += counted
        return await self._run(Lease(node, node.free.pop(), is_counted=False), task, candidate)

    async def fill(self, candidate: Candidate, sandbox: Sandbox) -> None:
        """Have a free slot hold a tree, ahead of a run. A fault is left for that run to meet."""
        if lease := self._take_free(None, avoid=None):
            self.runs -= 1
            try:
                with contextlib.suppress(HostLost, CarveError):
                    await lease.node.run(lease.slot, Task((), sandbox=sandbox), candidate)
            finally:
                self._release(lease)

    async def _race(self, lease: Lease, task: Task, candidate: Candidate) -> Observation:
        """Run in a slot. If that drags on while another node has room, run there as well."""
        clock = asyncio.get_running_loop().time
        started, runners = clock(), [self._start(lease, task, candidate)]
        try:
            while not (await asyncio.wait(runners, timeout=_STRAGGLER_SECONDS / 2))[0]:
                has_room = len(runners) == 1 and self.busy < self.width and self.can_spare_run()
                if has_room and self._straggles(clock() - started):
                    elsewhere = any(node.free for node in self.nodes if node is not lease.node)
                    if elsewhere and (second := self._take_free(candidate.key, avoid=lease.node)):
                        runners.append(self._start(second, task, candidate))
            for runner in asyncio.as_completed(runners) if len(runners) > 1 else runners:
                seen = await runner
                # On a slow node a timeout says little.
                if seen.ending not in (Ending.LOST, Ending.TIMEOUT):
                    break
                if runners[0].done() and runners[0].result().ending is Ending.TIMEOUT:
                    seen = runners[0].result()
        except BaseException:
            await stop(runners)
            raise
        lease.node.is_slow = seen.node not in ("", lease.node.name)
        for runner in runners:
            runner.cancel()  # Its node may be slow to stop it, too, so nobody waits for that.
        return seen

    def _straggles(self, seconds: float) -> bool:
        if len(self._durations) < 2:
            return False
        slow = statistics.quantiles(self._durations, n=10, method="inclusive")[-1]
        return seconds > max(slow, self._full_run) * _STRAGGLER_FACTOR + _STRAGGLER_SECONDS

    def _start(self, lease: Lease, task: Task, tree: Candidate) -> asyncio.Task[Observation]:
        # Eagerly, since a task that is cancelled before it starts would not give its slot back.
        return detached(self._run(lease, task, tree), eager_start=True)

    async def _run(self, lease: Lease, task: Task, candidate: Candidate | None) -> Observation:
        """Run in a slot, and give that back."""
        node, slot = lease.node, lease.slot
        try:
            await self._set_up(node, slot, task, candidate)
            started = asyncio.get_running_loop().time()
            seen = await node.run(slot, task, candidate)
            if seen.problem == SPOILED.problem and self.can_spare_run():
                self._say_once(_OWN_COPIES)
                self.runs += 1
                started = asyncio.get_running_loop().time()
                seen = await node.run(slot, task, candidate)
        except HostLost as lost:
            self.remove(node)
            return Observation(Ending.LOST, problem=f"lost node {node.name}: {lost}")
        except CarveError as error:
            self.set_aside(node, str(error))
            if node.is_local:
                raise
            return Observation(Ending.LOST, problem=f"on node {node.name}, {error}")
        else:
            self._record(node, task, seen, started)
            return seen
        finally:
            self._release(lease)

    def _record(self, node: Node, task: Task, seen: Observation, started: float) -> None:
        if seen.ending is Ending.LOST:
            node.lost_in_a_row += 1
            if not node.is_local and node.lost_in_a_row > len(node.slots) + _LOSSES_FORGIVEN:
                self.set_aside(node, seen.problem)
            return
        if seen.sandbox == Mechanism.NONE and task.sandbox.access < Access.MACHINE:
            self._say_once(_UNCONFINED % ("this machine" if node.is_local else "some nodes"))
        node.finished, node.lost_in_a_row, self.has_run = node.finished + 1, 0, True
        if seen.ending is Ending.EXITED:
            self._durations.append(asyncio.get_running_loop().time() - started)
            if self.races_stragglers and task.criteria.judge(seen) is Outcome.TARGET:
                self._full_run = self._durations[-1]
        self.on_run(seen, started)

    def _say_once(self, note: str) -> None:
        if note not in self._said:
            self._said.add(note)
            self.say(note)

    async def _set_up(self, node: Node, slot: int, task: Task, tree: Candidate | None) -> None:
        if not (command := self.setup):
            return

        async def run(own_path: bool) -> Observation:
            sandbox = Sandbox(access=Access.ALL, own_path=own_path)
            setup = Task(("/bin/sh", "-c", command), cwd=task.cwd, env=task.env, sandbox=sandbox)
            seen = await node.run(slot, setup, tree, is_setup=True)
            if seen.sandbox != Mechanism.NAMESPACES:
                node.uses_namespaces = False
            elif seen.status and NEEDS_PRIVILEGES.search(seen.excerpt):
                node.uses_namespaces = False
                return await run(own_path=False)
            return seen

        # What it has installed into the prerequisites is there for only one of the two ways.
        if not node.setup or (node.uses_namespaces and not task.sandbox.own_path):
            node.uses_namespaces &= task.sandbox.own_path
            node.setup = detached(run(node.uses_namespaces))
        seen = await asyncio.shield(node.setup)
        if seen.status != 0:
            raise CarveError(f"--setup failed ({seen.describe_ending()})\n{seen.excerpt}".rstrip())
