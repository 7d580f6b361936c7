"""The sandbox of run, verify and bisect, which have no baseline to fit it to."""

import asyncio
import re
from dataclasses import replace

from carve.coordinator import confinement
from carve.oracle.observation import Observation
from carve.tree.tree import Candidate
from carve.workers.pool.origin_watch import OriginWatch
from carve.workers.pool.pool import Pool
from carve.workers.sandbox import DENIED, Access, Mechanism, Sandbox
from carve.workers.task import Task

_UNREACHABLE = re.compile("connection refused|ECONNREFUSED|network is unreachable", re.IGNORECASE)


class TrialSandbox:
    """Owns the sandbox of a job's trials, and loosens it when one shows signs of being hindered.

    Such a trial is made again. One without such signs runs exactly once, so that rates are fair.
    """

    def __init__(
        self, pool: Pool, sandbox: Sandbox, has_services: bool = False, differs: bool = False
    ) -> None:
        """With `differs`, the trees are not the source, so a daemon must not read that instead."""
        shares_ports = has_services or pool.width == 1
        self.sandbox = replace(sandbox, access=max(sandbox.access, Access(shares_ports)))
        self._pool, self._differs = pool, differs
        self._watch: OriginWatch | None = None
        self._checking = asyncio.Lock()
        self._harmless: set[str] = set()  # The signs that the command shows anywhere.

    def close(self) -> None:
        if self._watch:
            self._watch.close()

    async def run(self, task: Task, tree: Candidate) -> Observation:
        if self._differs and not self._watch:
            self._watch = OriginWatch(tree.base.snapshot)
        while True:
            used = self.sandbox
            seen = await self._pool.run(replace(task, sandbox=used), tree)
            if seen.sandbox == Mechanism.NAMESPACES and self._watch and self._watch.opened():
                self.sandbox = replace(self.sandbox, own_path=False)
            elif seen.missed_network and self.sandbox.access is Access.PRIVATE:
                self.sandbox = replace(self.sandbox, access=Access.NETWORK)
            if used.own_path != self.sandbox.own_path or seen.missed_network:
                continue
            if not (signs := self._signs(used, seen)):
                return seen
            async with self._checking:
                if used == self.sandbox and not signs <= self._harmless:
                    await self._fit(task, tree, seen)
                    self._harmless |= signs if used == self.sandbox else set()
            if used == self.sandbox:
                return seen

    def _signs(self, used: Sandbox, seen: Observation) -> set[str]:
        signs = [sign for sign, _ in confinement.remedies(used, seen)]
        if seen.sandbox == Mechanism.NAMESPACES:
            signs += [DENIED] + [_UNREACHABLE] * (used.access is Access.PRIVATE)
        return {sign.pattern for sign in signs if sign.search(seen.excerpt)} - self._harmless

    async def _fit(self, task: Task, tree: Candidate, seen: Observation) -> None:
        async def run(sandbox: Sandbox) -> Observation:
            return await self._pool.run(replace(task, sandbox=sandbox), tree)

        async def miss(sandbox: Sandbox) -> Observation | None:
            other = await run(sandbox)
            return None if confinement.alike(task.criteria, reference, other) else other

        used, source = self.sandbox, tree.base.snapshot.origins[0]
        free = confinement.as_reference(used)
        free, reference = await confinement.true_reference(
            run, task.criteria, source, free, await run(free)
        )
        fitted = replace(free, access=used.access)
        missed = seen if fitted == used else await miss(fitted)
        if missed and not confinement.alike(task.criteria, reference, missed):
            tight, fitted = fitted, await confinement.loosened(miss, fitted, free, missed, source)
            if fitted != tight:
                self._pool.say(confinement.describe_step(fitted, missed.sandbox))
        self.sandbox = fitted
