"""Putting a passing trial beside a failing one, or one run beside another."""

import asyncio
from dataclasses import dataclass

from carve.commands.command import directory_of
from carve.commands.progress import Listener, silent
from carve.errors import CarveError
from carve.evidence.changes import RunChange, context_changes, load_context, recipe_changes
from carve.evidence.diff import StreamDiff, diff_streams
from carve.evidence.records import Run, RunStatus, Trial, TrialVerdict, first_match
from carve.evidence.runs import find_trial, open_run, stream_path
from carve.evidence.summary import RunSummary, TrialSummary, summarise, summarise_trial
from carve.options.requests import CompareRequest
from carve.oracle.normalise import Site

_VALUE_LENGTH = 500
# The order in which a trial of one run is preferred for each side.
_AS_PASSING = (TrialVerdict.PASSED, TrialVerdict.UNRELATED)
_AS_FAILING = (
    TrialVerdict.MATCHED,
    TrialVerdict.BROKEN,
    TrialVerdict.INCONCLUSIVE,
    TrialVerdict.UNRELATED,
)


@dataclass(frozen=True)
class SelectedTrials:
    a: TrialSummary
    b: TrialSummary


@dataclass(frozen=True)
class CapturedVariable:
    """A captured variable that differs. None means that it was not set."""

    name: str
    a: str | None
    b: str | None


@dataclass(frozen=True)
class CompareResult:
    run_a: RunSummary
    run_b: RunSummary
    selected_trials: SelectedTrials
    failure_rate_change: float
    match_rate_change: float
    changes: tuple[RunChange, ...]
    environment: tuple[CapturedVariable, ...]
    stdout: StreamDiff
    stderr: StreamDiff
    warnings: tuple[str, ...]


async def compare(request: CompareRequest, listener: Listener = silent) -> CompareResult:
    return await asyncio.to_thread(_compare, request)


def _compare(request: CompareRequest) -> CompareResult:
    directory = directory_of(request.cwd)
    one = open_run(request.run_a, directory, request.store)
    other = one if request.run_b is None else open_run(request.run_b, directory, request.store)
    a, b = _select(request, one, other)
    sites = None if request.raw else (_site(a), _site(b))
    stdout, stderr = (
        diff_streams(
            (stream_path(one, a, stream), stream_path(other, b, stream)),
            sites,
            request.max_lines,
            request.max_bytes,
        )
        for stream in ("stdout", "stderr")
    )
    first, second = summarise(one), summarise(other)
    selected = SelectedTrials(summarise_trial(one, a), summarise_trial(other, b))
    warnings = [
        f"run {run.id} is incomplete ({run.status}): it has {run.trials} of {run.requested} trials"
        for run in {first.id: first, second.id: second}.values()
        if run.status is not RunStatus.COMPLETED
    ]
    for side, trial in (("a", selected.a), ("b", selected.b)):
        if trial.verdict not in (TrialVerdict.PASSED, TrialVerdict.MATCHED):
            warnings.append(f"trial {side} is neither a clean pass nor the target: {trial.ending}")
        if trial.output_clipped:
            warnings.append(f"trial {side} wrote more output than was kept")
    if TrialVerdict.MATCHED not in (a.verdict, b.verdict) and (index := first_match(other.trials)):
        warnings.append(f"neither trial shows the target. For one that does: --trial-b {index}")
    if one is other and not first.matched:
        warnings.append("no trial of this run matched the target")
    elif one is other and first.matched == first.trials:
        warnings.append("every trial of this run matched, so there is no pass to compare with")
    return CompareResult(
        first,
        second,
        selected,
        second.failure_rate - first.failure_rate,
        second.match_rate - first.match_rate,
        () if one is other else tuple(_changes(one, other)),
        tuple(_variables(one, other)),
        stdout,
        stderr,
        tuple(warnings),
    )


def _select(request: CompareRequest, one: Run, other: Run) -> tuple[Trial, Trial]:
    for run in (one, other):
        if not run.trials:
            raise CarveError(f"run {run.header.id} has no trials ({run.header.status})")
    a = None if request.trial_a is None else find_trial(one, request.trial_a)
    b = None if request.trial_b is None else find_trial(other, request.trial_b)
    if one is not other:
        return a or one.trials[0], b or other.trials[0]
    a = a or _preferred(one, _AS_PASSING, b)
    b = b or _preferred(one, _AS_FAILING, a)
    if a is None or b is None:
        lack = "failing" if b is None and not one.trials[0].failed else "passing"
        raise CarveError(
            f"run {one.header.id} has no {lack} trial to compare with. Name a second run, or "
            "choose two trials with --trial-a and --trial-b"
        )
    return a, b


def _preferred(run: Run, verdicts: tuple[TrialVerdict, ...], taken: Trial | None) -> Trial | None:
    fitting = (t for v in verdicts for t in run.trials if t.verdict is v and t is not taken)
    return next(fitting, None)


def _site(trial: Trial) -> Site:
    return Site(trial.seen.root, trial.seen.moving)


def _changes(one: Run, other: Run) -> list[RunChange]:
    changes = recipe_changes(one.recipe, other.recipe)
    for field, describe in (("target", _target), ("cwd", _cwd), ("source", _commit)):
        if describe(one) != describe(other):
            changes.append(RunChange(field, f"{describe(one)} → {describe(other)}"))
    old, new = load_context(one.path), load_context(other.path)
    if old and new and old.declared == new.declared:
        changes += context_changes(old, new)
    return changes


def _target(run: Run) -> str:
    criteria = run.recipe.criteria
    flags = [f"regex flags {criteria.regex_flags}"] if criteria.regex_flags else []
    markers = [f"counted only if {marker.describe()}" for marker in criteria.markers]
    return "; ".join([*criteria.describe(), *flags, *markers])


def _cwd(run: Run) -> str:
    return run.recipe.cwd


def _commit(run: Run) -> str:
    return f"commit {run.header.source.commit[:12]}" if run.header.source else "the working tree"


def _variables(one: Run, other: Run) -> list[CapturedVariable]:
    old, new = one.recipe.captured_env, other.recipe.captured_env
    return [
        CapturedVariable(
            name, *(value and value[:_VALUE_LENGTH] for value in (old[name], new[name]))
        )
        for name in sorted(old.keys() & new.keys())
        if old[name] != new[name]
    ]
