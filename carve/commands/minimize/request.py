"""The budgets that follow from what a minimization is asked."""

from carve.coordinator.plan import Plan
from carve.coordinator.repeats import Repeats
from carve.errors import CarveError
from carve.options.requests import MinimizeRequest
from carve.search.rules import Threshold
from carve.search.settings import Settings

_FEWEST_RUNS = 4  # The baseline is one evaluation of up to three runs. Then comes the final check.


def most_evaluations(request: MinimizeRequest) -> int | None:
    return min(filter(None, (request.max_evaluations, request.max_runs)), default=None)


def plan_for(request: MinimizeRequest, settings: Settings) -> Plan:
    rule = Threshold(request.repeat, request.min_failures)
    if request.allow_flaky and rule.repeat > 1:
        raise CarveError("--allow-flaky chooses the number of runs itself: drop it, or --repeat")
    # This also counts the runs that check the baseline and the best input along the way.
    max_runs = (most := most_evaluations(request)) and max(most, _FEWEST_RUNS) * rule.repeat
    return Plan(
        search=settings,
        refuse_empty=False,
        must_pass=request.must_pass,
        repeats=Repeats(request.allow_flaky, fixed=rule if rule.repeat > 1 else None),
        max_runs=None if request.allow_flaky else max_runs,
        time_budget=request.time_budget,
    )
