"""Fitting the sandbox to a reduction's command, on the untouched tree."""

from collections.abc import Sequence
from dataclasses import replace

from carve.coordinator import confinement
from carve.coordinator.checks import Check
from carve.coordinator.judge import Judge
from carve.oracle.observation import Observation
from carve.tree.tree import Candidate
from carve.workers.sandbox import Access, Mechanism, Sandbox

# A flaky failure that ends in some third way so often is not missing by chance.
_MOST_OTHER_ENDINGS = 3


class SandboxFit:
    """Owns the sandbox of the judge's task, and the freer one of the reference runs.

    The task's is never looser than `Access.CACHES`, unless the user asked for none.
    """

    def __init__(self, judge: Judge, whole: Candidate) -> None:
        self._judge, self._whole, self._asked = judge, whole, judge.task.criteria
        self._source = whole.base.snapshot.origins[0]
        # A file that carve has put together is as harmful as any other cut tree.
        self._is_untouched = not whole.base.lineage
        self.reference = judge.task.sandbox
        if self._is_untouched:
            self.reference = confinement.as_reference(judge.task.sandbox)

    async def vouch(self, first: Observation) -> Observation:
        """Return the first run or, if that failed for being a copy, one that did not."""
        if not self._is_untouched:
            return first
        self.reference, first = await confinement.true_reference(
            self._run, self._asked, self._source, self.reference, first
        )
        access = self._judge.task.sandbox.access
        if first.sandbox == Mechanism.LANDLOCK:  # No run here can show that it needs no network.
            access = max(access, Access.NETWORK)
        self._judge.change_task(sandbox=replace(self.reference, access=access))
        return first

    async def loosen(self, first: Observation, later: Sequence[Observation], tries: int) -> bool:
        """Call this after the first confined runs. Say whether they were confined too tightly."""

        async def miss(sandbox: Sandbox) -> Observation | None:
            others: list[Observation] = []
            for _ in range(max(1, tries)):
                if confinement.alike(self._asked, first, seen := await self._run(sandbox)):
                    return None
                others += [seen] * (seen.status != 0)
                if len(others) == _MOST_OTHER_ENDINGS:
                    break
            return (others or [seen])[-1]

        sandbox = self._judge.task.sandbox
        if sandbox == self.reference or not later:
            return False
        if any(confinement.alike(self._asked, first, seen) for seen in later):
            return False
        missed = await miss(sandbox) if tries > 1 else later[0]
        return missed is not None and await self._adopt(miss, missed)

    async def try_check(self, check: Check) -> Observation:
        """Run a check on the untouched tree, in as loose a sandbox as that takes."""
        runs = []

        async def miss(sandbox: Sandbox) -> Observation | None:
            runs.append(await self._judge.try_check(check, self._whole, sandbox=sandbox))
            return None if check.accepts(runs[-1]) else runs[-1]

        sandbox = self._judge.task.sandbox
        missed = await miss(sandbox)
        if missed and sandbox != self.reference and not await miss(self.reference):
            await self._adopt(miss, missed)
        return runs[-1]

    async def _adopt(self, miss: confinement.Miss, seen: Observation) -> bool:
        tight = self._judge.task.sandbox
        looser = await confinement.loosened(miss, tight, self.reference, seen, self._source)
        if looser != tight:
            self._judge.change_task(sandbox=looser)
            self._judge.pool.say(confinement.describe_step(looser, seen.sandbox))
        return looser != tight

    async def _run(self, sandbox: Sandbox) -> Observation:
        return await self._judge.sample(self._whole, sandbox=sandbox)
