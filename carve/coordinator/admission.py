"""Which nodes a reduction may use: those on which the baseline reproduces."""

from carve.oracle.observation import Observation
from carve.tree.tree import Candidate
from carve.workers.pool import Pool
from carve.workers.task import Task


async def first_run(pool: Pool, task: Task, whole: Candidate) -> Observation:
    """Run the untouched tree, alone. Until `admit_others`, the pool stays on that node."""
    return await pool.run(task, whole)


def admit_others(pool: Pool, task: Task, whole: Candidate, tries: int) -> None:
    """From now on another node counts once it shows the locked failure within so many runs."""
