"""The pool's view of one worker: its slots, and how to run something in one."""

import asyncio
import contextlib
import itertools
from dataclasses import replace

from carve.oracle.observation import Ending, Observation
from carve.tree.tree import Candidate
from carve.workers.background import detached
from carve.workers.pool.shipping import Shipper
from carve.workers.task import Task
from carve.workers.wire import Host, HostLost, Probe, pack, unpack

_STOPPED = "stopped_run"


def stopped_run(error: asyncio.CancelledError | TimeoutError, seconds: float) -> Observation:
    """What a run with `keep_output` had shown when its caller was cancelled, or ran out of time."""
    is_timeout = isinstance(error, TimeoutError)
    ending = Ending.TIMEOUT if is_timeout else Ending.CANCELLED
    seen = getattr(error.__cause__ if is_timeout else error, _STOPPED, Observation(ending))
    return replace(seen, ending=ending, status=None, seconds=seconds)


class Node:
    """One worker and its slots. When `run` returns or raises, its slot is idle."""

    def __init__(self, name: str, host: Host, is_local: bool) -> None:
        self.name, self.host, self.is_local = name, host, is_local
        self.shipper = Shipper(host, is_local)
        self.slots: dict[int, dict[str, str]] = {}  # Each with its own variables, such as GPUs.
        self.free: list[int] = []
        self.last_tree: dict[int, int] = {}  # The key of what each slot ran last.
        self.setup: asyncio.Task[Observation] | None = None
        self.uses_namespaces = True  # Unless its `--setup` ran without them.
        self.gone = asyncio.Event()
        self.fault = ""  # Why it was set aside, if it was.
        self.is_slow = self.is_paused = False
        self.finished = self.lost_in_a_row = 0
        self.probe_bytes = 0
        self._numbers = itertools.count()

    async def run(
        self, slot: int, task: Task, candidate: Candidate | None, is_setup: bool = False
    ) -> Observation:
        """If this is cancelled, it stops the command and waits until the slot is free again."""
        if own := self.slots[slot]:
            task = replace(task, env=own | task.env)
        if not self.uses_namespaces:
            task = replace(task, sandbox=replace(task.sandbox, own_path=False))
        probe = Probe(next(self._numbers), slot, task, is_setup)
        with self.shipper.keeping(candidate.base) if candidate else contextlib.nullcontext():
            if candidate:
                base = await self.shipper.number_of(candidate.base)
                probe = Probe(probe.number, slot, task, is_setup, base, candidate.delta)
                self.last_tree[slot] = candidate.key
            message = pack(probe)
            self.probe_bytes += len(message)
            call = detached(self.host.call("probe", message))
            try:
                answer = await asyncio.shield(call)
            except asyncio.CancelledError as cancellation:
                await self._stop(probe.number, call)
                if task.keep_output and not call.cancelled() and not call.exception():
                    vars(cancellation)[_STOPPED] = self._observation(call.result(), slot)
                raise
        return self._observation(answer, slot)

    def _observation(self, answer: bytes, slot: int) -> Observation:
        return replace(unpack(Observation, answer), node=self.name, slot=slot)

    async def _stop(self, number: int, call: asyncio.Future[bytes]) -> None:
        # A cancellation can overtake its probe, so it is sent until the probe has ended.
        while not call.done():
            with contextlib.suppress(HostLost, asyncio.CancelledError):
                await self.host.call("cancel", pack(number))
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([call], timeout=0.5)
