"""What a minimization is asked to do, and the budgets that follow from it."""

from dataclasses import dataclass, field
from pathlib import Path

from carve.commands.bounds import require_range
from carve.commands.minimize.formats import Format
from carve.commands.minimize.judge import FIXED_EVALUATIONS
from carve.commands.session import Experiment
from carve.commands.trials.recipe import MAX_TRIALS
from carve.coordinator.reduction import Plan
from carve.coordinator.repeats import Repeats
from carve.errors import CarveError
from carve.evidence.records import MAX_OUTPUT_BYTES, MAX_TOTAL_OUTPUT_BYTES
from carve.search.rules import Threshold
from carve.search.settings import Level, Settings
from carve.tree.scan import Selection
from carve.workers.pool.pool import Placement

_MAX_INPUT_BYTES = 16 << 20
_FEWEST_RUNS = 4  # The baseline is one evaluation of up to three runs. Then comes the final check.


@dataclass(frozen=True)
class MinimizeRequest:
    input: Path  # From `cwd`.
    experiment: Experiment
    format: Format | None = None  # None guesses it from the path.
    cwd: Path = Path()
    level: Level | None = None
    selection: Selection = field(default_factory=Selection)
    placement: Placement = field(default_factory=Placement)
    repeat: int = 1
    min_failures: int = 1
    allow_flaky: bool = False
    max_evaluations: int | None = None
    max_input_bytes: int = _MAX_INPUT_BYTES
    max_candidate_bytes: int | None = None
    max_output_bytes: int = MAX_OUTPUT_BYTES
    max_total_output_bytes: int = MAX_TOTAL_OUTPUT_BYTES
    time_budget: float | None = None
    resume: bool = False
    store: Path | None = None


def plan_for(request: MinimizeRequest, settings: Settings) -> Plan:
    require_range("--repeat", request.repeat, 1, MAX_TRIALS)
    require_range("--max-evaluations", request.max_evaluations, FIXED_EVALUATIONS)
    for option in ("max_candidate_bytes", "max_output_bytes", "max_total_output_bytes"):
        require_range("--" + option.replace("_", "-"), getattr(request, option), 1)
    rule = Threshold(request.repeat, request.min_failures)
    if request.allow_flaky and rule.repeat > 1:
        raise CarveError("--allow-flaky chooses the number of runs itself: drop it, or --repeat")
    # This also counts the runs that check the baseline and the best input along the way.
    max_runs = request.max_evaluations and max(request.max_evaluations, _FEWEST_RUNS) * rule.repeat
    return Plan(
        search=settings,
        refuse_empty=False,
        must_pass=request.experiment.must_pass,
        repeats=Repeats(request.allow_flaky, fixed=rule if rule.repeat > 1 else None),
        max_runs=None if request.allow_flaky else max_runs,
        time_budget=request.time_budget,
    )
