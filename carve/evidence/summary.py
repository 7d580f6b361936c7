"""A run in a bounded number of words: counts, the rate, and the failures in groups."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from carve.evidence import rates
from carve.evidence.records import (
    Run,
    RunStatus,
    SourceCommit,
    Trial,
    TrialVerdict,
    Where,
    trial_folder,
)
from carve.oracle.criteria import Criteria
from carve.oracle.fingerprint import Failure
from carve.oracle.observation import Ending, TestState
from carve.units import show_duration

_GROUPS_SHOWN, _FAILURES_SHOWN, _TRIALS_SHOWN = 20, 3, 10
# Up to this many messages that differ only in numbers are different failures, such as HTTP 404
# and 500. More are one failure with a port, an id or a random value in it.
_MAX_VARIANTS = 3
_NUMBERED_WORD = r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|[^\W\d]*\d\w*(?:\.\d+)*)"


@dataclass(frozen=True)
class FailureGroup:
    """Trials that ended alike and showed the same failures."""

    count: int
    verdict: TrialVerdict
    ending: str
    failures: tuple[str, ...]
    trials: tuple[int, ...]  # The first few.


@dataclass(frozen=True)
class RunSummary:
    id: str
    path: Path
    status: RunStatus
    reason: str
    command: tuple[str, ...]
    cwd: str
    source: SourceCommit | None
    target: tuple[str, ...]  # What counts as the failure.
    where: Where
    concurrency: int | None
    timeout: float | None
    started_at: str
    requested: int
    trials: int
    matched: int
    failed: int  # Matches, and trials that were broken, inconclusive or interrupted.
    passed: int  # The rest, which includes the unrelated.
    unrelated: int
    inconclusive: int
    unhealthy: int  # Neither a match nor a healthy exit.
    failure_rate: float
    match_rate: float  # Among the trials that were not interrupted.
    match_interval: tuple[float, float]
    median_seconds: float
    longest_seconds: float
    groups: tuple[FailureGroup, ...]  # The largest first.
    groups_omitted: int


@dataclass(frozen=True)
class TrialSummary:
    index: int
    verdict: TrialVerdict
    ending: str  # In words.
    termination: Ending
    exit_code: int | None  # Negative for death by a signal.
    patterns_held: tuple[bool, ...]
    markers_seen: tuple[bool, ...]
    test: TestState | None
    failures: tuple[str, ...]
    seconds: float
    stdout_bytes: int
    stderr_bytes: int
    output_clipped: bool  # It wrote more than was kept.
    node: str
    path: Path


def summarise_trial(run: Run, trial: Trial) -> TrialSummary:
    seen = trial.seen
    return TrialSummary(
        trial.index,
        trial.verdict,
        describe_trial(trial, run.recipe.criteria),
        seen.ending,
        seen.status,
        seen.held,
        seen.marked,
        seen.test,
        tuple(failure.describe() for failure in failures_of(trial)[:_FAILURES_SHOWN]),
        seen.seconds,
        seen.stdout_bytes,
        seen.stderr_bytes,
        trial.clipped,
        seen.node,
        trial_folder(run.path, trial.index),
    )


def summarise(run: Run) -> RunSummary:
    header, recipe = run.header, run.recipe
    counts = Counter(trial.verdict for trial in run.trials)
    total, matched = len(run.trials), counts[TrialVerdict.MATCHED]
    failed = sum(trial.failed for trial in run.trials)
    seconds = sorted(
        t.seen.seconds for t in run.trials if t.verdict is not TrialVerdict.INTERRUPTED
    )
    groups = group(run.trials, recipe.criteria)
    return RunSummary(
        id=header.id,
        path=run.path,
        status=header.status,
        reason=header.reason,
        command=recipe.argv,
        cwd=recipe.cwd,
        source=header.source,
        target=tuple(recipe.criteria.describe()),
        where=recipe.where,
        concurrency=recipe.concurrency,
        timeout=recipe.timeout,
        started_at=header.started_at,
        requested=recipe.repeat,
        trials=total,
        matched=matched,
        failed=failed,
        passed=total - failed,
        unrelated=counts[TrialVerdict.UNRELATED],
        inconclusive=counts[TrialVerdict.INCONCLUSIVE],
        unhealthy=sum(trial.unhealthy for trial in run.trials),
        failure_rate=failed / total if total else 0.0,
        match_rate=matched / len(seconds) if seconds else 0.0,
        match_interval=rates.interval(matched, len(seconds)),
        median_seconds=seconds[len(seconds) // 2] if seconds else 0.0,
        longest_seconds=seconds[-1] if seconds else 0.0,
        groups=tuple(groups[:_GROUPS_SHOWN]),
        groups_omitted=len(groups[_GROUPS_SHOWN:]),
    )


def describe_trial(trial: Trial, criteria: Criteria) -> str:
    """How a trial ended, and what kept it from counting."""
    seen = trial.seen
    if seen.ending is Ending.TIMEOUT:
        return f"timeout after {show_duration(seen.seconds)}"
    if seen.ending is not Ending.EXITED:
        return seen.describe_ending()
    missing = (marker for marker, on in zip(criteria.markers, seen.marked, strict=False) if not on)
    remarks = [seen.problem, *(f"{marker.stream} lacks {marker.text!r}" for marker in missing)]
    if seen.test is TestState.FAILED_OTHERWISE:
        remarks.append("the test failed with another message")
    return ", ".join(filter(None, [seen.describe_ending(), *remarks]))


def failures_of(trial: Trial) -> tuple[Failure, ...]:
    """What a trial that did not pass showed. Silence is not listed."""
    shown = () if trial.verdict is TrialVerdict.PASSED else trial.seen.failures
    return tuple(failure for failure in shown if failure.error or failure.test)


def shape_of(trial: Trial) -> frozenset[Failure]:
    """A trial's failures, whatever their order and the numbers in their messages."""
    return frozenset(map(_masked, failures_of(trial)))


def group(trials: Sequence[Trial], criteria: Criteria) -> list[FailureGroup]:
    families: dict[tuple[TrialVerdict, str, frozenset[Failure]], list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.verdict is not TrialVerdict.PASSED:
            hung = trial.seen.ending is Ending.TIMEOUT
            ending = "timeout" if hung else describe_trial(trial, criteria)
            families[trial.verdict, ending, shape_of(trial)].append(trial)
    groups = []
    for (verdict, ending, _), family in families.items():
        variants: dict[frozenset[Failure], list[Trial]] = defaultdict(list)
        for trial in family:
            variants[frozenset(failures_of(trial))].append(trial)
        noisy = len(variants) > _MAX_VARIANTS
        for members in [family] if noisy else variants.values():
            failures = [_masked(f) if noisy else f for f in failures_of(members[0])]
            lines = [failure.describe() for failure in failures[:_FAILURES_SHOWN]]
            lines += ["and more"] if failures[_FAILURES_SHOWN:] else []
            indices = tuple(trial.index for trial in members[:_TRIALS_SHOWN])
            groups.append(FailureGroup(len(members), verdict, ending, tuple(lines), indices))
    return sorted(groups, key=lambda found: (-found.count, found.trials))


def _masked(failure: Failure) -> Failure:
    return replace(failure, error=re.sub(_NUMBERED_WORD, "*", failure.error))
