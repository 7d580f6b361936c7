"""What a candidate must pass, besides showing the failure."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from carve.display import SHELL
from carve.oracle.criteria import Criteria
from carve.oracle.observation import Observation
from carve.tree.tree import Candidate
from carve.workers.task import Task


@dataclass(frozen=True, eq=False)
class Check:
    """A command, an optional change to the tree, and the verdict wanted."""

    name: str  # As an error calls it.
    # A sentence on what holds of a result that has passed it, given a way to quote code.
    promise: Callable[[Callable[[str], str]], str]
    # Made from the task that shows the failure.
    command: Callable[[Task], Task] = lambda task: task
    # None says that the candidate cannot pass, which saves the run.
    change: Callable[[Candidate], Candidate | None] = lambda candidate: candidate
    accepts: Callable[[Observation], bool] = lambda seen: seen.status == 0
    counted: bool = True  # Whether its runs are runs of the user's command.
    # Tells the verdicts made under this check from others in the same cache.
    key: int = 0


def must_pass(command: str) -> Check:
    return Check(
        "--must-pass",
        lambda quote: f"{quote(command)} still succeeds.",
        lambda task: replace(task, argv=(*SHELL, command), criteria=Criteria()),
        counted=False,
    )
