"""The real search on a virtual clock, where every run takes one round on any number of slots."""

import asyncio
import heapq
import itertools
import random
import sys
from dataclasses import dataclass

from carve.search.search import Search


@dataclass
class Score:
    runs: int = 0
    rounds: float = 0


async def simulate(
    search: Search, run, slots, *, max_runs=sys.maxsize, until_lines=-1, jitter=0.0, on_verdict=None
):
    """`await run(proposal)` gives (reproduced, output, trace). Verdicts are cached as carve does.

    With `jitter`, runs differ in length by up to that part of a round, so they end one by one.
    """
    score, cache, running = Score(), {}, []
    order, chance = itertools.count(), random.Random(0)
    while not search.finished and search.best.size.lines > until_lines:
        while len(running) < slots and score.runs < max_runs:
            proposal = search.propose(slots, max_runs - score.runs)
            if proposal is None and search.is_listing:
                search.continue_listing()
            elif proposal is None:
                break
            elif not proposal.traced and proposal.candidate.key in cache:
                search.tell(proposal, *cache[proposal.candidate.key])
            else:
                score.runs += 1
                ends = score.rounds + 1 + jitter * chance.uniform(-1, 1)
                task = asyncio.ensure_future(run(proposal))
                heapq.heappush(running, (ends, next(order), proposal, task))
        while search.is_listing:
            search.continue_listing()
        if not running:
            assert search.finished or score.runs >= max_runs, "the search is stuck"
            break
        score.rounds = running[0][0]
        while running and running[0][0] == score.rounds:
            _, _, proposal, task = heapq.heappop(running)
            answer = await task
            if not proposal.traced:
                cache[proposal.candidate.key] = answer
            search.tell(proposal, *answer)
            if on_verdict:
                on_verdict(score, proposal, answer)
        withdrawn = search.withdraw()
        for _, _, proposal, task in running:
            if proposal in withdrawn:
                task.cancel()
        running = sorted(entry for entry in running if entry[2] not in withdrawn)
    for *_, task in running:
        task.cancel()
    return score
