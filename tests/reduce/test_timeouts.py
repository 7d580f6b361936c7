"""The timeout that carve derives in a pool that is wider than the machine."""

import asyncio
from types import SimpleNamespace

import pytest

from carve.coordinator.judge import Judge
from carve.coordinator.repeats import Repeats
from carve.oracle.criteria import Criteria
from carve.oracle.observation import Ending, Observation
from carve.workers.pool.hosting import usable_cpus
from carve.workers.task import Task


def lasting(seconds):
    return Observation(Ending.EXITED, status=1, seconds=seconds, cpu_seconds=0.0)


@pytest.mark.parametrize(("probe_seconds", "timeout"), [(5, 22), (20, 82), (90, 176)])
def test_it_follows_what_runs_really_take(probe_seconds, timeout):
    async def run(task, candidate, counted):
        return lasting(probe_seconds)

    width = 8 * usable_cpus()
    pool = SimpleNamespace(width=width, nodes=[], runs=0, busy=0, run=run)
    judge = Judge(pool, Task(("true",), criteria=Criteria()), None, Repeats())
    judge.pace.expect(lasting(5))
    assert judge.pace.limited(judge.task).limits.seconds == 176
    asyncio.run(judge.measure(object(), width))
    assert judge.pace.limited(judge.task).limits.seconds == timeout
