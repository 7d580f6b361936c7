"""What a bisection is asked to do, checked and turned into a recipe and a scheduler."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from carve.commands.bounds import require_range
from carve.commands.command import Expectation, as_argv
from carve.commands.trials.recipe import MAX_TRIALS, TrialOptions, recipe_for
from carve.errors import CarveError
from carve.evidence.records import Recipe, Where
from carve.search.bisection.bayesian import Bayesian
from carve.search.bisection.fixed import Fixed
from carve.search.bisection.scheduler import Scheduler
from carve.search.rules import Threshold

_CONFIDENCE, _MIN_RATE, _REPEAT = 0.95, 0.05, 5


@dataclass(frozen=True, kw_only=True)
class BisectRequest(TrialOptions):
    """`repeat` or `min_failures` chooses the fixed rule. `placement.setup` runs for each commit."""

    good: str
    bad: str = "HEAD"
    expectation: Expectation = field(default_factory=Expectation)
    confidence: float | None = None
    min_rate: float | None = None
    min_failures: int | None = None
    max_runs: int | None = None
    setup_timeout: float | None = None
    healthy_exit_codes: Sequence[int] = ()
    inconclusive_exit_codes: Sequence[int] = ()
    skip_exit_codes: Sequence[int] = ()
    carry: Sequence[str] = ()
    with_git: bool = True


def rule_of(request: BisectRequest) -> Threshold | None:
    require_range("--confidence", request.confidence, 0.5, 0.999999)
    require_range("--min-rate", request.min_rate, 0.001, 0.999)
    require_range("--max-runs", request.max_runs, 1, MAX_TRIALS)
    if request.repeat is None and request.min_failures is None:
        return None
    if request.confidence or request.min_rate or request.skip_exit_codes:
        raise CarveError(
            "--repeat and --min-failures choose the fixed rule, which has no --confidence, "
            "--min-rate or --skip-exit-code"
        )
    require_range("--min-failures", request.min_failures, 1, MAX_TRIALS)
    return Threshold(request.repeat or _REPEAT, request.min_failures or 1)


def recipe_of(request: BisectRequest) -> Recipe:
    if request.concurrency is not None:
        raise CarveError("bisect runs in copies, so it has no --concurrency: use -j")
    if request.setup_timeout and not request.placement.setup:
        raise CarveError("--setup-timeout needs --setup")
    healthy = tuple(request.healthy_exit_codes) or (0,)
    listed: dict[int, str] = {}
    for option, codes in (
        ("--healthy-exit-code", healthy),
        ("--inconclusive-exit-code", request.inconclusive_exit_codes),
        ("--skip-exit-code", request.skip_exit_codes),
    ):
        for code in codes:
            require_range(option, code, 0, 255)
            if listed.setdefault(code, option) != option:
                raise CarveError(f"{code} cannot be given to both {listed[code]} and {option}")
    criteria = replace(request.expectation.criteria(), healthy_exit_codes=healthy)
    repeat = _REPEAT if request.min_failures else 1
    defaults = Recipe(
        (), "", criteria, repeat, where=Where.COPIES, concurrency=None, with_git=request.with_git
    )
    argv = as_argv(request.command, request.cwd)
    if "/" not in argv[0] or argv[0].startswith("/"):
        return recipe_for(request, defaults)
    # A program inside the repository need only exist in the commits, not in the checkout.
    return replace(recipe_for(replace(request, command="true"), defaults), argv=argv)


def scheduler_for(
    request: BisectRequest, rule: Threshold | None, recipe: Recipe, last: int
) -> Scheduler:
    # It takes two failures to tell a fingerprint from the noise in it.
    sightings = 1 if recipe.criteria.explicit else 2
    if rule:
        return Fixed(last, rule, sightings)
    return Bayesian(
        last, request.confidence or _CONFIDENCE, request.min_rate or _MIN_RATE, sightings
    )
