"""What a candidate must pass, besides showing the failure."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from carve.display import SHELL
from carve.oracle.criteria import Criteria
from carve.oracle.observation import Observation, Trace
from carve.tree.tree import Candidate, Tree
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
    # A further condition, for a run that can be read only beside its candidate.
    agrees: Callable[[Candidate, Observation], bool] = lambda candidate, seen: True
    runs: int = 1  # So many in a row must be accepted.
    # With this, its runs are traced too. It gives the trace in the lines of the unchanged tree.
    trace_back: Callable[[Tree, Trace], Trace] | None = None
    counted: bool = True  # Whether its runs are runs of the user's command.
    # Tells the verdicts made under this check from others in the same cache.
    key: int = 0


def must_pass(command: str) -> Check:
    return Check(
        "--must-pass",
        lambda quote: f"{quote(command)} still succeeds.",
        lambda task: replace(task, argv=(*SHELL, command), criteria=Criteria(), tests=None),
        counted=False,
    )


def with_check(trace: Trace | None, tree: Tree, check: Check, passed: Observation) -> Trace | None:
    """A tree's trace, with all that only the check opened and ran."""
    if not (trace and passed.trace and check.trace_back):
        return trace
    other = check.trace_back(tree, passed.trace)
    executed = {
        path: tuple(sorted({*trace.executed.get(path, ()), *other.executed.get(path, ())}))
        for path in trace.executed.keys() | other.executed.keys()
    }
    opened = None if trace.opened is None else tuple({*trace.opened, *(other.opened or ())})
    return replace(trace, opened=opened, executed=executed)
