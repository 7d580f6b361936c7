"""How long a trial may take and how much it may write, in run, verify and bisect."""

from dataclasses import dataclass, replace

from carve.coordinator.pace import derived_timeout, load_of
from carve.oracle.observation import Ending, Observation
from carve.workers.node.process import Limits
from carve.workers.pool.pool import Pool
from carve.workers.task import Task

# A flaky command's time varies, and a trial that is stopped too soon spoils the whole job.
_SHORTEST_TIMEOUT = 10


@dataclass
class Patience:
    """The user's timeout, or else one that follows the longest trial so far."""

    pool: Pool
    given: float | None
    # Until a trial has passed, the limit rests on failures, which often end early.
    shortest_before_a_pass: float
    longest: float | None = None
    one_passed: bool = False

    def learn(self, seconds: float, passed: bool) -> None:
        self.longest = max(self.longest or 0, seconds)
        self.one_passed |= passed

    @property
    def timeout(self) -> float | None:
        return self.given if self.given or self.longest is None else self.allow(self.longest)

    def allow(self, seconds: float) -> float:
        shortest = _SHORTEST_TIMEOUT if self.one_passed else self.shortest_before_a_pass
        return max(shortest, derived_timeout(seconds, load_of(self.pool)))


def as_trial(task: Task, index: int, limits: Limits, room: int) -> Task:
    # Twice the room, so that what is kept of a flood is its start, in one piece.
    limits = replace(limits, output_bytes=room, kept_bytes=2 * room)
    return replace(task, limits=limits, env=task.env | {"CARVE_TRIAL_INDEX": str(index)})


def lasting_problem(seen: Observation) -> str | None:
    """What would spoil every further trial too, such as a runaway regex."""
    is_lasting = seen.ending in (Ending.EXITED, Ending.TIMEOUT) and not seen.test
    return seen.problem if is_lasting else None
