"""Which nodes a reduction may use: those on which the baseline reproduces."""

import asyncio
import contextlib
import re
from collections.abc import Sequence

from carve.coordinator.checks import Check
from carve.coordinator.refusals import tail
from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.fingerprint import lock
from carve.oracle.observation import Ending, Observation
from carve.tree.tree import Candidate
from carve.workers.background import detached, stop
from carve.workers.pool.node import Node
from carve.workers.pool.pool import Pool
from carve.workers.task import Task

# Nodes vote on what the failure is, one after another, until one answer has enough weight.
_MOST_VOTERS, _ENOUGH, _ENOUGH_PASSES = 5, 2.0, 3
_ARRIVAL_SECONDS = 30
_LACKS_SOMETHING = re.compile(
    r"No module named|Cannot find module|: (command )?not found|error while loading shared lib"
)
_SHELL_CANNOT_RUN = (126, 127)


async def first_run(pool: Pool, task: Task, whole: Candidate) -> Observation:
    """Run the untouched tree, alone. Until `admit_others`, the pool stays on that node.

    On a cluster, the answer is the one that the nodes agree on, since the first may be broken.
    """
    if any(node.is_local for node in pool.nodes):
        # The next two runs must overlap, which they would not if one first waited for its copy.
        filling = detached(pool.fill(whole, task.sandbox))
        try:
            seen = await pool.run(task, whole)
            await filling
        finally:
            await stop([filling])
        return seen
    doubted: set[str] = set()

    async def hold(_node: Node) -> None:
        pass

    async def stand_in(node: Node) -> None:
        while pool.nodes or node.name in doubted:
            await pool.changed()
        pool.admit(node)

    pool.screen(hold, trusted=())
    votes = await _vote(pool, task, whole)
    winners = _commonest(task.criteria, votes)
    doubted.update(seen.node for seen in votes if seen not in winners)
    pool.screen(stand_in, [node for node in pool.standby if node.name == winners[0].node])
    return winners[0]


def admit_others(
    pool: Pool, task: Task, whole: Candidate, tries: int, checks: Sequence[tuple[Check, Task]] = ()
) -> None:
    """From now on another node counts once it shows the locked failure within so many runs."""

    async def gate(node: Node) -> None:
        # While runs disturb each other, one more would spoil the others' verdicts.
        while (pool.limit and pool.width >= pool.limit) or not pool.can_spare_run():
            await pool.changed()
        misses = doubts = 0
        while misses < tries:
            seen = await pool.run_on(node, task, whole)
            if node.gone.is_set():
                return
            if task.criteria.judge(seen) is Outcome.TARGET:
                return await pass_checks(node)
            # A node's first run finds every cache cold.
            is_doubtful = seen.ending in (Ending.LOST, Ending.TIMEOUT) and not doubts
            misses, doubts = misses + (not is_doubtful), doubts + is_doubtful
        reason = f"the failure does not reproduce ({seen.describe_ending()})"
        pool.set_aside(node, reason + tail(seen))

    async def pass_checks(node: Node) -> None:
        for check, checking in checks:
            seen = await pool.run_on(node, checking, whole, check.counted)
            if not check.accepts(seen):
                reason = f"{check.name} fails ({seen.describe_ending()})"
                return pool.set_aside(node, reason + tail(seen))
        pool.admit(node)

    pool.screen(gate, trusted=pool.nodes)
    pool.races_stragglers = True


async def _vote(pool: Pool, task: Task, whole: Candidate) -> list[Observation]:
    votes: list[Observation] = []
    losses = moves = 0
    while len(votes) < _MOST_VOTERS and (node := await _next_voter(pool, votes)):
        seen = await pool.run_on(node, task, whole)
        if seen.ending is Ending.LOST:
            losses += not node.fault
            if losses >= _MOST_VOTERS:
                return votes or [seen]
            continue
        votes.append(seen)
        leading = _commonest(task.criteria, votes)
        passes = sum(task.criteria.judge(seen) is Outcome.HEALTHY for seen in leading)
        if _weight(task.criteria, leading) >= _ENOUGH or passes >= _ENOUGH_PASSES:
            break
        has_others = _unheard(pool, votes) or pool.arriving
        if _cannot_run(seen) and pool.spare and not has_others and moves < _MOST_VOTERS:
            # With a small -j, this is how the slots move to a node that has none.
            pool.set_aside(node, f"the command cannot run ({seen.describe_ending()})")
            votes.pop()
            moves += 1
    return votes


async def _next_voter(pool: Pool, votes: list[Observation]) -> Node | None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_ARRIVAL_SECONDS if votes else None):
            while not _unheard(pool, votes) and (pool.arriving or not votes):
                await pool.changed()
    return _unheard(pool, votes)


def _unheard(pool: Pool, votes: list[Observation]) -> Node | None:
    heard = {seen.node for seen in votes}
    return next((node for node in pool.standby if node.name not in heard), None)


def _commonest(criteria: Criteria, votes: list[Observation]) -> list[Observation]:
    def alike(one: Observation, other: Observation) -> bool:
        if (one.status, criteria.judge(one)) != (other.status, criteria.judge(other)):
            return False
        return criteria.explicit or not one.status or bool(lock([one.failures, other.failures]))

    groups = ([one] + [v for v in votes if v is not one and alike(one, v)] for one in votes)
    return max(groups, key=lambda group: _weight(criteria, group))


def _weight(criteria: Criteria, group: list[Observation]) -> float:
    """A failure outweighs passes, unless it looks like a fault of the node."""
    seen = group[0]
    outcome = criteria.judge(seen)
    if outcome is Outcome.TARGET and (criteria.patterns or criteria.test or criteria.hang):
        each = _ENOUGH
    elif _cannot_run(seen):
        each = 0.01
    elif outcome is Outcome.TARGET:
        each = 0.3 if _LACKS_SOMETHING.search(seen.excerpt) else 1.0
    else:
        each = 0.2 if outcome is Outcome.HEALTHY else 0.1
    return each * len(group)


def _cannot_run(seen: Observation) -> bool:
    return seen.ending is Ending.NOT_STARTED or seen.status in _SHELL_CANNOT_RUN
