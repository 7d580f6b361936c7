"""Checking a fix: the baseline's experiment again, with only the changes that were declared."""

import asyncio
import enum
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from carve.commands.command import directory_of
from carve.commands.progress import Listener, noting, silent
from carve.commands.trials.recipe import recipe_for
from carve.commands.trials.runner import record_trials
from carve.errors import CarveError
from carve.evidence import context as contexts
from carve.evidence import rates
from carve.evidence.changes import FIELDS, RunChange, context_changes, load_context, recipe_changes
from carve.evidence.context import Context
from carve.evidence.folders import new_folder, write_record
from carve.evidence.location import store_for
from carve.evidence.records import OWN_RUN, Run, RunStatus, Trial, TrialVerdict
from carve.evidence.runs import open_run
from carve.evidence.summary import RunSummary, describe_trial, shape_of, summarise
from carve.options.groups import MAX_TRIALS
from carve.options.requests import VerifyRequest
from carve.oracle.criteria import Outcome
from carve.units import plural


class VerifyStatus(enum.StrEnum):
    TARGET_NOT_OBSERVED = "target_not_observed"
    TARGET_OBSERVED = "target_observed"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Intervention(RunChange):
    reason: str | None  # None if the change was not allowed.


@dataclass(frozen=True)
class Eligibility:
    eligible: bool
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class TrialPlan:
    repeat: int
    needed: int | None  # Clean trials that a fix which does nothing passes under 5% of the time.
    timeout: float | None
    concurrency: int | None
    healthy_exit_codes: tuple[int, ...]


@dataclass(frozen=True)
class VerifyResult:
    id: str
    path: Path
    status: VerifyStatus
    reasons: tuple[str, ...]  # Why it is inconclusive.
    baseline_eligibility: Eligibility
    changes: tuple[Intervention, ...]
    plan: TrialPlan
    baseline: RunSummary
    candidate: RunSummary | None = None  # None if nothing was run.
    rate_ruled_out: float | None = None  # At 95% confidence, the rate is now below this.
    chance_of_luck: float | None = None  # That a fix which does nothing would have got this far.
    warnings: tuple[str, ...] = ()

    @property
    def exit_status(self) -> int:
        return list(VerifyStatus).index(self.status)


async def verify(request: VerifyRequest, listener: Listener = silent) -> VerifyResult:
    directory, allowed = directory_of(request.cwd), _allowances(request.allow_change)
    store = store_for(directory, request.store)
    baseline = await asyncio.to_thread(open_run, request.baseline, directory, request.store)
    baseline = _with_healthy_codes(baseline, request.healthy_exit_codes)
    before, summary = load_context(baseline.path), summarise(baseline)
    unfit = _unfit_baseline(baseline, before, directory)
    needed = None if unfit else rates.trials_needed(summary.matched, summary.trials)
    repeat = min(max(baseline.recipe.repeat, needed or 1), MAX_TRIALS)
    recipe = recipe_for(request, replace(baseline.recipe, repeat=repeat), request.concurrency)
    changes, context = recipe_changes(baseline.recipe, recipe), None
    if before and not unfit:
        repository = before.repository and contexts.repository_of(directory)
        context = await asyncio.to_thread(
            contexts.begin, directory, before.declared, repository, store
        )
        changes += context_changes(before, context)
    undeclared = [
        f"{change.field} changed ({change.detail}). If that is intended, add "
        f"--allow-change {change.field}:REASON"
        for change in changes
        if change.field not in allowed
    ]
    healthy = recipe.criteria.healthy_exit_codes
    with new_folder(store, "verifications") as folder:
        result = VerifyResult(
            folder.name,
            folder,
            VerifyStatus.INCONCLUSIVE,
            (*unfit, *undeclared),
            Eligibility(not unfit, tuple(unfit)),
            tuple(Intervention(c.field, c.detail, allowed.get(c.field)) for c in changes),
            TrialPlan(recipe.repeat, needed, recipe.timeout, recipe.concurrency, healthy),
            summary,
        )
        # From here on the baseline is referred to, so it cannot be pruned.
        unfinished = replace(result, reasons=result.reasons or ("the trials have not ended",))
        write_record(folder / "verification.json", unfinished)
        if result.reasons:
            return result
        if request.repeat is None and recipe.repeat > summary.trials:
            noting(listener)(_why_more_trials(summary, recipe.repeat))
        settled = False

        def enough(trial: Trial) -> bool:
            """The trials beyond the baseline's number only serve to back up a clean result."""
            nonlocal settled
            settled |= trial.verdict is not TrialVerdict.PASSED
            return settled and request.repeat is None and trial.index >= summary.trials

        passes = [trial for trial in baseline.trials if trial.verdict is TrialVerdict.PASSED]
        candidate, context = await record_trials(
            folder / OWN_RUN, recipe, request, context, listener, passes, enough
        )
        if before and context:
            context = contexts.held_to(context, before)
        result = _conclude(result, baseline, candidate, context)
        write_record(folder / "verification.json", result)
    return result


def _allowances(texts: Sequence[str]) -> dict[str, str]:
    allowed = {}
    for text in texts:
        field, _, reason = (part.strip() for part in text.partition(":"))
        if field not in FIELDS:
            raise CarveError(f"--allow-change {text}: the field is one of {', '.join(FIELDS)}")
        if not reason:
            raise CarveError(f"--allow-change {text}: say why, as in '{field}:the fix'")
        allowed[field] = reason
    return allowed


def _with_healthy_codes(run: Run, codes: Sequence[int]) -> Run:
    """The run as it would have been judged with these codes."""
    if not codes:
        return run
    criteria = replace(run.recipe.criteria, healthy_exit_codes=tuple(sorted(set(codes))))
    trials = tuple(
        trial
        if trial.outcome is Outcome.TARGET
        else replace(trial, outcome=criteria.judge(trial.seen))
        for trial in run.trials
    )
    return Run(run.path, replace(run.header, recipe=replace(run.recipe, criteria=criteria)), trials)


def _unfit_baseline(run: Run, context: Context | None, directory: Path) -> list[str]:
    reasons = _flaws("the baseline", run, context)
    if run.header.status is RunStatus.COMPLETED and len(run.trials) < run.recipe.repeat:
        reasons.append(f"the baseline stopped at {len(run.trials)} of {run.recipe.repeat} trials")
    if not any(trial.verdict is TrialVerdict.MATCHED for trial in run.trials):
        reasons.append("the baseline never showed the failure, so its absence would mean nothing")
    if context is None:
        reasons.append(
            "the baseline does not record its source. Before the fix, make it with `carve run` "
            "in a git repository, or with --capture-context"
        )
    if run.recipe.cwd != str(directory):
        reasons.append(f"the baseline ran in {run.recipe.cwd}, and this is {directory}")
    return reasons


def _flaws(name: str, run: Run, context: Context | None) -> list[str]:
    header, reasons = run.header, []
    if header.status is not RunStatus.COMPLETED:
        reasons.append(f"{name} is incomplete: {header.reason or header.status}")
    elif context and context.unstable != ():
        changed = "; ".join(context.unstable or ("its files were not checked afterwards",))
        reasons.append(f"files changed while {name} ran ({changed})")
    unhealthy = [t for t in run.trials if t.unhealthy and t.verdict is not TrialVerdict.INTERRUPTED]
    if unhealthy:
        first = unhealthy[0]
        reason = (
            f"{name} has {plural(len(unhealthy), 'unhealthy trial')} "
            f"(trial {first.index}: {describe_trial(first, run.recipe.criteria)})"
        )
        if first.verdict is TrialVerdict.UNRELATED:
            reason += ". That is not the failure, nor an exit that --healthy-exit-code allows"
        reasons.append(reason)
    return reasons


def _why_more_trials(baseline: RunSummary, repeat: int) -> str:
    return (
        f"The baseline matched in {baseline.matched:,} of {plural(baseline.trials, 'trial')}, so "
        f"it takes {repeat:,} clean ones to tell a fix from luck. --repeat sets another number."
    )


def _conclude(
    result: VerifyResult, baseline: Run, candidate: Run, context: Context | None
) -> VerifyResult:
    summary, reasons = summarise(candidate), _flaws("the new run", candidate, context)
    result = replace(result, candidate=summary, reasons=tuple(reasons))
    if reasons:
        return result
    warnings = []
    if summary.matched:
        known, shown = (
            {(t.seen.status, shape_of(t)) for t in run.trials if t.verdict is TrialVerdict.MATCHED}
            for run in (baseline, candidate)
        )
        if known.isdisjoint(shown):
            warnings.append(
                "the new trials fit the target, but their exit status or errors differ "
                "from the baseline's, or carve now reads them differently"
            )
        return replace(result, status=VerifyStatus.TARGET_OBSERVED, warnings=tuple(warnings))
    luck = rates.chance_of_luck(result.baseline.matched, result.baseline.trials, summary.trials)
    if summary.trials < (result.plan.needed or 0):
        warnings.append(
            f"a fix that does nothing would pass {plural(summary.trials, 'trial')} "
            f"{rates.show_rate(luck)} of the time. It takes {result.plan.needed:,} to get under 5%"
        )
    if not result.changes:
        warnings.append("nothing that carve records has changed since the baseline")
    return replace(
        result,
        status=VerifyStatus.TARGET_NOT_OBSERVED,
        rate_ruled_out=rates.ruled_out(summary.trials),
        chance_of_luck=luck,
        warnings=tuple(warnings),
    )
