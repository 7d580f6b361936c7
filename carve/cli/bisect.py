"""carve bisect"""

import math
import shlex
from typing import TYPE_CHECKING

from carve.cli.options import subcommand
from carve.cli.output import reference_to
from carve.options.requests import BisectRequest
from carve.units import plural, show_duration

if TYPE_CHECKING:
    from carve.commands.bisect.result import BisectResult

_ROWS_SHOWN = 16


@subcommand("bisect", BisectRequest, "`carve bisect --good v1.0 -- pytest`")
def command(request: BisectRequest) -> None:
    """Find the commit that brought a failure, even a flaky one.

    Commits run in scratch copies, so your checkout is never touched. carve learns how often the
    failure shows, and steps round commits that do not build or fail in another way. Exits 0 if it
    names one commit, and 2 if not.

    \b
    Examples:
      carve bisect --good v1.4.0 -- pytest tests/test_upload.py
      carve bisect --good main~200 --bad main -j 16 --setup make -- ./build/stress
    """
    from carve.cli.foreground import perform
    from carve.commands.bisect.job import bisect

    perform(
        bisect,
        request,
        lambda result: [*_answer(result), "", *_trials(result), *_next_steps(result, request)],
        lambda result: result.warnings,
    )


def _answer(result: BisectResult) -> list[str]:
    from carve.evidence.rates import show_rate

    # Rounded down, so that it never claims more than there is.
    sure = result.confidence and f"{min(99.9, math.floor(result.confidence * 1000) / 10):g}%"
    if result.first_bad:
        (commit,) = result.suspects
        fixed = f"none (fixed rule: {result.min_failures} of {result.repeat} trials)"
        return [
            f"first bad   {commit.hash}",
            f"            {commit.subject}",
            f"            {commit.author}, {commit.date[:10]}",
            f"confidence  {sure or fixed}",
            f"failure     {'; '.join(result.target)}",
            f"rate        {show_rate(result.rate or 0)} of the trials from there on",
        ]
    lines = [f"{result.status.replace('_', ' ')}: {result.reason}"]
    if result.rate:
        lines.append(f"failure: {'; '.join(result.target)}")
    if result.last_good:
        ends = f"{result.last_good[:12]}..{result.suspects[-1].hash[:12]}"
        how_sure = f" (confidence {sure})" if sure else ""
        lines += ["", f"{plural(result.suspect_count, 'suspect')} in {ends}{how_sure}"]
        if result.suspect_count == len(result.suspects):
            lines += [f"  {commit.hash[:12]}  {commit.subject}" for commit in result.suspects]
    return lines


def _trials(result: BisectResult) -> list[str]:
    edge = result.suspects[-1].hash if result.suspects else result.good
    at = next((i for i, row in enumerate(result.candidates) if row.commit == edge), 0)
    rows = result.candidates[max(0, at - _ROWS_SHOWN // 2) :][:_ROWS_SHOWN]
    tried = len(result.candidates) + result.candidates_omitted
    lines = [
        f"{plural(result.trials, 'trial')} on {tried:,} of {result.commits + 1:,} commits, "
        f"in {show_duration(result.seconds)}"
    ]
    if rows:
        lines.append("  commit        failed  passed  other")
    for row in rows:
        counts = f"{row.matched:6}  {row.passed:6}  {row.trials - row.matched - row.passed:5}"
        mark = ">" if row.commit == result.first_bad else " "
        lines.append(f"{mark} {row.commit[:12]}  {counts}  {row.subject[:60]}")
    if len(rows) < tried:
        lines.append(f"  and {tried - len(rows):,} more")
    return [*lines, f"stored in {result.path}"]


def _next_steps(result: BisectResult, request: BisectRequest) -> list[str]:
    from carve.evidence.folders import short_id

    if not result.first_bad:
        return []
    steps = [f"git show {result.first_bad[:12]}"]
    tried = {row.commit: row for row in result.candidates}
    if result.last_good in tried and result.first_bad in tried and tried[result.first_bad].matched:
        good = f"{short_id(result.id)}:{result.last_good[:12]}"
        bad, trial = reference_to(result.id, request), tried[result.first_bad].first_match
        steps.append(f"carve compare {good} {bad} --trial-b {trial}")
    if result.last_good:
        command = request.command
        words = shlex.join([command] if isinstance(command, str) else command)
        steps.append(f"carve --good {result.last_good[:12]} -- {words}  # Which lines of it?")
    return ["", "Next:", *(f"  {step}" for step in steps)]
