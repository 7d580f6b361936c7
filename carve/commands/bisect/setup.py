"""bisect's --setup: the script that builds a commit, and how long it may take."""

import statistics
from dataclasses import dataclass, field, replace

from carve.commands.trials.limits import Patience
from carve.oracle.observation import Ending, Observation
from carve.units import show_duration
from carve.workers.task import Task

# One build may find everything cached, and the next have to download it all.
_SHORTEST_TIMEOUT = 600
# A quicker build is not worth a single extra trial to avoid.
_CHEAP_SECONDS = 1
# The limit comes in a variable, since a slot builds again whenever the script changes.
_LIMIT = "CARVE_SETUP_SECONDS"
_WATCHDOG = (
    f'[ -z "${_LIMIT}" ] || ( (trap "" TERM; sleep "${_LIMIT}" || exit; '
    "kill 0; sleep 1; kill -9 0) >/dev/null 2>&1 & )\n"
)
# A new index knows no file times. If the command's own git had to note them, every trial would
# change the slot, and be followed by another build.
_REFRESH_INDEX = "git update-index -q --refresh >/dev/null 2>&1\n"


def build_script(setup: str, with_git: bool) -> str:
    return _REFRESH_INDEX * with_git + _WATCHDOG + setup


@dataclass
class Builds:
    """The user's limit for a build, or else one that follows the longest build so far."""

    patience: Patience
    given: float | None
    seconds: list[float] = field(default_factory=list)  # Of those that succeeded.

    @property
    def timeout(self) -> float | None:
        if self.given or not self.seconds:
            return self.given
        return max(_SHORTEST_TIMEOUT, self.patience.allow(max(self.seconds)))

    @property
    def cost(self) -> float:
        """Of one build, in trials."""
        seconds, trial = statistics.median(self.seconds or [0]), self.patience.longest
        return seconds / trial if seconds > _CHEAP_SECONDS and trial else 0


def with_build_limit(task: Task, seconds: float | None) -> Task:
    return replace(task, env=task.env | {_LIMIT: f"{seconds:.3f}" if seconds else None})


def name_overrun(seen: Observation, limit: float | None) -> Observation:
    """To a slot, a build that the watchdog stopped is just one that failed."""
    if seen.ending is Ending.NOT_PREPARED and limit and seen.seconds >= limit:
        problem = f"--setup took over {show_duration(limit)} (allow more with --setup-timeout)"
        return replace(seen, problem=problem)
    return seen
