"""What a bisection is asked to do, checked and turned into a recipe and a scheduler."""

import copy
from dataclasses import replace

from carve.commands.command import as_argv, criteria_of
from carve.commands.trials.recipe import recipe_for
from carve.errors import CarveError
from carve.evidence.records import Recipe, Where
from carve.options.requests import BisectRequest
from carve.search.bisection.bayesian import Bayesian
from carve.search.bisection.fixed import Fixed
from carve.search.bisection.scheduler import Scheduler
from carve.search.rules import Threshold

_REPEAT = 5  # Of the fixed rule, where only --min-failures chose it.


def rule_of(request: BisectRequest) -> Threshold | None:
    if request.repeat is None and request.min_failures is None:
        return None
    if vars(request).keys() & {"confidence", "min_rate"} or request.skip_exit_codes:
        raise CarveError(
            "--repeat and --min-failures choose the fixed rule, which has no --confidence, "
            "--min-rate or --skip-exit-code"
        )
    return Threshold(request.repeat or _REPEAT, request.min_failures or 1)


def recipe_of(request: BisectRequest) -> Recipe:
    if request.setup_timeout and not request.setup:
        raise CarveError("--setup-timeout needs --setup")
    healthy = request.healthy_exit_codes or (0,)
    listed: dict[int, str] = {}
    for option, codes in (
        ("--healthy-exit-code", healthy),
        ("--inconclusive-exit-code", request.inconclusive_exit_codes),
        ("--skip-exit-code", request.skip_exit_codes),
    ):
        for code in codes:
            if listed.setdefault(code, option) != option:
                raise CarveError(f"{code} cannot be given to both {listed[code]} and {option}")
    criteria = replace(criteria_of(request), healthy_exit_codes=healthy)
    repeat = _REPEAT if request.min_failures else 1
    defaults = Recipe(
        (), "", criteria, repeat, where=Where.COPIES, concurrency=None, with_git=request.with_git
    )
    argv = as_argv(request.command, request.cwd)
    if "/" not in argv[0] or argv[0].startswith("/"):
        return recipe_for(request, defaults)
    # A program inside the repository need only exist in the commits, not in the checkout.
    return replace(recipe_for(copy.replace(request, command="true"), defaults), argv=argv)


def scheduler_for(
    request: BisectRequest, rule: Threshold | None, recipe: Recipe, last: int
) -> Scheduler:
    # It takes two failures to tell a fingerprint from the noise in it.
    sightings = 1 if recipe.criteria.explicit else 2
    if rule:
        return Fixed(last, rule, sightings)
    return Bayesian(last, request.confidence, request.min_rate, sightings)
