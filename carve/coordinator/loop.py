"""The loop that keeps every slot busy with the search's best ideas."""

import asyncio
import gc
import time
from collections.abc import Callable
from typing import NamedTuple

from carve.coordinator.cache import Verdict
from carve.coordinator.history import History
from carve.coordinator.journal import Journal
from carve.coordinator.judge import PORT_TAKEN, Judge
from carve.coordinator.sampler import OutOfRuns, end
from carve.oracle.observation import Trace
from carve.search.search import Proposal, Search

# After so many verdicts the best tree is run again, beside the probes. The gaps grow, since
# most trouble shows early.
_FIRST_CHECK, _CHECK_GROWTH, _LONGEST_GAP, _LONGEST_WARM_GAP = 12, 4, 500, 50
_FRAGILE_GAP = 5
_YOUNG_OBJECTS = 500_000


class Doubt(Exception):
    """The best tree did not reproduce, or probes seem to collide."""

    def __init__(self, collision: bool = False) -> None:
        self.collision = collision


class _Answer(NamedTuple):
    verdict: Verdict
    trace: Trace | None = None


class Loop:
    """Owns the probes in flight. The search hears of every one that it has not withdrawn."""

    def __init__(
        self,
        search: Search,
        judge: Judge,
        history: History,
        journal: Journal,
        on_change: Callable[[], None],
    ) -> None:
        self._search, self._judge, self._history, self._journal = search, judge, history, journal
        self._on_change = on_change
        # Proposals with the same content wait for one run.
        self._flying: dict[asyncio.Task[_Answer], list[Proposal]] = {}
        self._by_key: dict[int, asyncio.Task[_Answer]] = {}
        self._landed: list[asyncio.Task[_Answer]] = []
        self._wake = asyncio.Event()
        self._verdicts, self._next_check = 0, _FIRST_CHECK
        self._collisions = 0
        self._has_room = False
        if run := judge.pace.usual:
            # A busy machine makes every run slow, and has no time to spare for the search either.
            is_waiting = run.cpu_seconds < run.seconds / 10
            search.set_pace(run.seconds if is_waiting else min(run.seconds, run.cpu_seconds) / 2)

    async def run(self) -> None:
        """Return when the search is finished. Raises `OutOfRuns` or `Doubt`."""
        watcher = asyncio.create_task(self._watch_pool())
        # The search makes objects by the hundred thousand, and the collector would mostly find
        # them in use. At its usual pace it takes as long as the search itself.
        thresholds = gc.get_threshold()
        gc.set_threshold(max(thresholds[0], _YOUNG_OBJECTS))
        try:
            while True:
                started = time.monotonic()
                self._wake.clear()
                self._collect()
                self._fill()
                self._note_pause(started)
                await asyncio.sleep(0)  # The new probes take their slots.
                self._on_change()
                if self._search.finished:
                    return
                if not self._flying and self._judge.sampler.runs_left <= 0:
                    raise OutOfRuns
                if watcher.done():
                    watcher.result()
                if self._search.is_listing:
                    await asyncio.sleep(0.002)  # Long enough for new probes to be on their way.
                    if not self._landed:
                        started = time.monotonic()
                        self._search.continue_listing()
                        self._note_pause(started)
                elif not self._landed:
                    assert self._flying or not self._has_room, "the search has nothing to wait for"
                    await self._wake.wait()
        finally:
            gc.set_threshold(*thresholds)
            await end([watcher, *self._flying])

    def _note_pause(self, started: float) -> None:
        self._journal.longest_pause = max(self._journal.longest_pause, time.monotonic() - started)

    async def _watch_pool(self) -> None:
        width = self._judge.pool.width
        try:
            while True:
                await self._judge.pool.changed()
                if width != (width := self._judge.pool.width):
                    self._wake.set()
        finally:
            self._wake.set()

    def _fill(self) -> None:
        search, judge = self._search, self._judge
        width, room = judge.width, judge.sampler.runs_left
        self._has_room = width > len(self._flying) and room > 0
        while len(self._flying) < width and room > 0:
            if self._verdicts >= self._next_check:
                longest = _LONGEST_WARM_GAP if judge.task.warm else _LONGEST_GAP
                longest = _FRAGILE_GAP if judge.policy.fragile else longest
                self._next_check += min(self._next_check * (_CHECK_GROWTH - 1), longest)
                self._launch(asyncio.create_task(self._check_best()), [])
            elif (proposal := search.propose(width, room)) is None:
                return
            elif proposal.traced:
                self._launch(asyncio.create_task(self._trace(proposal)), [proposal])
            elif verdict := judge.known(proposal.candidate):
                search.tell(proposal, verdict.reproduced, verdict.excerpt)
                continue
            elif twin := self._by_key.get(proposal.candidate.key):
                self._flying[twin].append(proposal)
                judge.cached += 1
                continue
            else:
                task = asyncio.create_task(self._decide(proposal))
                self._by_key[proposal.candidate.key] = task
                self._launch(task, [proposal])
            room -= 1

    def _launch(self, task: asyncio.Task[_Answer], proposals: list[Proposal]) -> None:
        self._flying[task] = proposals
        task.add_done_callback(self._land)

    def _land(self, task: asyncio.Task[_Answer]) -> None:
        self._landed.append(task)
        self._wake.set()

    def _collect(self) -> None:
        landed, self._landed = self._landed, []
        for task in landed:
            proposals = self._flying.pop(task)
            if task.cancelled():
                continue
            if proposals and self._by_key.get(proposals[0].candidate.key) is task:
                del self._by_key[proposals[0].candidate.key]
            if isinstance(task.exception(), OutOfRuns):
                continue
            verdict, trace = task.result()
            self._verdicts += 1
            self._watch_for_collisions(verdict)
            for proposal in proposals[:1]:
                cut = proposal.candidate.base.size.lines - proposal.candidate.size.lines
                self._journal.count(proposal.kind, verdict.reproduced, cut)
            for proposal in proposals:
                self._search.tell(proposal, verdict.reproduced, verdict.excerpt, trace)
        if landed:
            self._cancel_useless()

    def _cancel_useless(self) -> None:
        for proposal in self._search.withdraw():
            task = self._by_key.get(proposal.candidate.key)
            if task and proposal in self._flying[task]:
                self._flying[task].remove(proposal)
                if not self._flying[task]:
                    del self._by_key[proposal.candidate.key]
                    task.cancel()

    def _watch_for_collisions(self, verdict: Verdict) -> None:
        usual = self._judge.pace.usual
        if usual and self._judge.pool.width > 1:
            said, before = verdict.excerpt.lower(), usual.excerpt.lower()
            self._collisions += any(text in said and text not in before for text in PORT_TAKEN)
            # One cut can make a command bind twice by itself.
            if self._collisions > 1 + self._verdicts // 50:
                raise Doubt(collision=True)

    async def _decide(self, proposal: Proposal) -> _Answer:
        return _Answer(await self._judge.decide(proposal.candidate, patient=proposal.patient))

    async def _trace(self, proposal: Proposal) -> _Answer:
        seen = await self._judge.trace(proposal.candidate)
        return _Answer(Verdict(self._judge.reproduces(seen), seen.excerpt), seen.trace)

    async def _check_best(self) -> _Answer:
        best, judge = self._search.best.candidate(), self._judge
        if not await judge.holds(best, judge.policy.recheck_rule, cold=judge.is_warm):
            raise Doubt
        self._history.confirm(best.tree)
        return _Answer(Verdict(True))
