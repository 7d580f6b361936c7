"""What a bisection found, and why in words."""

import enum
from dataclasses import dataclass
from pathlib import Path

from carve.commands.bisect.history import Commit, CommitRange
from carve.commands.bisect.ledger import Ledger
from carve.evidence.rates import show_rate
from carve.evidence.records import Recipe
from carve.oracle.observation import Ending, Observation
from carve.search.bisection.scheduler import UNTRIED, Conclusion, Finding, Tally
from carve.units import plural, show_bytes, show_duration

_DETAIL_KEPT = 300


class BisectStatus(enum.StrEnum):
    FOUND = "found"
    RANGE = "range"
    NO_CULPRIT = "no_culprit"
    NO_FAILURE = "no_failure"
    INCONCLUSIVE = "inconclusive"
    LIMIT_REACHED = "limit_reached"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class TriedCommit:
    commit: str
    subject: str
    position: int  # Commits since the good one.
    trials: int
    matched: int
    passed: int
    first_match: int | None  # The first trial that showed the failure.
    reason: str  # Why some trials were neither.
    path: Path  # A run, for inspect, compare and bundle.


@dataclass(frozen=True, kw_only=True)
class BisectResult:
    id: str
    status: BisectStatus
    reason: str  # Empty if the culprit was found.
    first_bad: str | None
    last_good: str | None  # The commit before the suspects.
    # That the first bad commit is a suspect, or that there is none. The fixed rule gives none.
    confidence: float | None
    rate: float | None  # How often the trials from the last suspect on showed the failure.
    suspects: tuple[Commit, ...]  # Oldest first. Of a long range, those at its two ends.
    suspect_count: int
    repository: Path
    good: str
    bad: str
    commits: int  # After the good one, up to the bad one.
    command: tuple[str, ...]
    target: tuple[str, ...]
    repeat: int | None  # These two only with the fixed rule.
    min_failures: int | None
    healthy_exit_codes: tuple[int, ...]
    inconclusive_exit_codes: tuple[int, ...]
    trials: int
    seconds: float
    candidates: tuple[TriedCommit, ...]  # Oldest first. Of many, those nearest the suspects.
    candidates_omitted: int
    warnings: tuple[str, ...]
    path: Path

    @property
    def exit_status(self) -> int:
        return 0 if self.status is BisectStatus.FOUND else 2


def describe_obstacle(seen: Observation, recipe: Recipe) -> str:
    """Why a trial was neither the failure nor a pass."""
    if seen.ending is Ending.TIMEOUT:
        hint = "" if recipe.timeout else " (allow more with --timeout)"
        return f"timeout after {show_duration(seen.seconds)}{hint}"
    if seen.ending is Ending.OUTPUT_LIMIT:
        return f"it wrote more than {show_bytes(recipe.max_output_bytes)} (--max-output-bytes)"
    if seen.ending not in (Ending.EXITED, Ending.NOT_PREPARED) or seen.problem:
        return seen.problem or seen.describe_ending()
    if not all(seen.marked):
        return f"{seen.describe_ending()}, without a required completion marker"
    known = [failure.describe() for failure in seen.failures if failure.error]
    detail = (known or seen.excerpt.strip().splitlines()[-1:] or [""])[0][:_DETAIL_KEPT]
    what = "--setup failed" if seen.ending is Ending.NOT_PREPARED else seen.describe_ending()
    return f"{what}: {detail}" if detail else what


def explain(
    conclusion: Conclusion, ledger: Ledger, history: CommitRange
) -> tuple[BisectStatus, str]:
    finding, last = conclusion.finding, history.last
    good, bad = (ledger.tallies.get(end, UNTRIED) for end in (0, last))
    if finding is Finding.CULPRIT:
        return BisectStatus.FOUND, ""
    if finding is Finding.GOOD_FAILS:
        return BisectStatus.NO_CULPRIT, (
            f"the good commit shows the failure too, in {_share(good)}, and the bad one in "
            f"{_share(bad)}. Go further back with --good. If this is not the failure that you "
            "meant, the command may need a build (--setup) or files that git lacks (--carry)"
        )
    if finding is Finding.BAD_PASSES:
        return BisectStatus.NO_FAILURE, (
            f"the bad commit showed the failure in only {_share(bad)}"
            if bad.hits
            else f"the bad commit never showed the failure in {plural(bad.trials, 'trial')}. "
            "Uncommitted changes take no part, unless --carry names them"
        )
    position = conclusion.suspects[-2] if finding is Finding.RANGE else conclusion.obstacle
    assert position is not None
    name = history.commits[position][:12]
    why = describe_obstacle(ledger.obstacles[position], ledger.recipe)
    if finding is Finding.RANGE:
        reason = f"the commits that would tell the suspects apart cannot be tested. {name}: {why}"
        if ledger.obstacles[position].ending is Ending.EXITED:
            reason += "\nIf that is the same failure in other words, say what counts with --expect"
        return BisectStatus.RANGE, reason
    if position == last:
        return BisectStatus.INCONCLUSIVE, _why_bad_is_untestable(why, bad, ledger)
    if conclusion.suspects and not any(
        tally.usable for at, tally in ledger.tallies.items() if at <= position
    ):
        return BisectStatus.INCONCLUSIVE, (
            f"no commit before {history.commits[position + 1][:12]} could be tested. {name}: {why}"
            "\nBring in a newer test with --carry PATH, or let another failure count as a pass "
            "with --healthy-exit-code N"
        )
    return (
        BisectStatus.INCONCLUSIVE,
        f"{name if position else 'the good commit'} cannot be tested: {why}",
    )


def _why_bad_is_untestable(why: str, bad: Tally, ledger: Ledger) -> str:
    seen = ledger.obstacles[max(ledger.obstacles)]
    if seen.ending is Ending.TIMEOUT:
        return f"the bad commit hangs: {why}. If that is the failure, give --expect-timeout"
    if bad.hits and not ledger.recipe.criteria.explicit:
        return (
            f"the bad commit does not fail the same way each time ({why}). Say what the failure "
            "is with --expect, or give --any-failure"
        )
    if seen.ending is Ending.EXITED and not seen.problem:
        return f"the bad commit fails, but not in the way that was asked for: {why}"
    return f"the bad commit cannot be tested: {why}"


def _share(tally: Tally) -> str:
    return f"{tally.hits:,} of {plural(tally.trials, 'trial')}"


def warnings_for(conclusion: Conclusion, ledger: Ledger, history: CommitRange) -> list[str]:
    warnings = []
    if not ledger.budget.left:
        warnings.append("the output of the last trials was not kept (--max-total-output-bytes)")
    if conclusion.finding is not Finding.CULPRIT:
        return warnings
    (position,) = conclusion.suspects
    early = [tally for at, tally in ledger.tallies.items() if at < position]
    if hits := sum(tally.hits for tally in early):
        rate = show_rate(hits / sum(tally.usable for tally in early))
        warnings.append(f"earlier commits show the failure too, in {rate} of their trials")
    if obstacle := ledger.obstacles.get(position - 1):
        why = describe_obstacle(obstacle, ledger.recipe)
        warnings.append(f"the commit before the first bad one at times fails in another way: {why}")
    (culprit,) = history.describe([position])
    for branch in culprit.parents[1:]:
        if base := history.git("merge-base", culprit.parents[0], branch, may_fail=True):
            warnings.append(
                "the first bad commit is a merge. To search the branch that it merged, bisect "
                f"again with --good {base[:12]} --bad {branch[:12]}"
            )
    return warnings
