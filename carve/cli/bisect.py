"""carve bisect"""

import math
from typing import TYPE_CHECKING, Any

import click

from carve.cli import options as opt
from carve.cli import shared
from carve.cli.options import texts
from carve.cli.shared import count, exit_codes
from carve.units import plural, show_duration

if TYPE_CHECKING:
    from carve.commands.bisect.result import BisectResult

_ROWS_SHOWN = 16


@click.command("bisect", cls=opt.RunsCommand)
@shared.quoted_command
@click.option("--good", required=True, metavar="REV", help="A commit without the failure.")
@click.option("--bad", metavar="REV", help="A later commit with it. [default: HEAD]")
@click.option("--confidence", type=float, metavar="P", help="Stop at this. [default: 0.95]")
@click.option(
    "--min-rate", type=float, metavar="P", help="The rarest failure to wait for. [default: 0.05]"
)
@count("--max-runs", "Stop after this many trials.")
@count("--repeat", "Fixed rule: trials for each commit.")
@count("--min-failures", "Fixed rule: failures that make it bad.")
@click.option(
    "--setup-timeout", type=opt.DURATION, help="For one --setup. [default: from the first one]"
)
@texts("--carry", metavar="PATH", help="Put this from your checkout into every commit.")
@click.option("--with-git/--no-git", default=True, help="Give each commit a .git. [default: yes]")
@exit_codes("healthy", "A run that exits with this passes. [default: 0]")
@exit_codes("skip", "Step round a commit that exits with this.")
@exit_codes("inconclusive", "Stop if a commit exits with this.")
@opt.failure_options
@opt.command_options
@opt.placement_options
@shared.output_options
@shared.evidence_options
def command(**options: Any) -> None:
    """Find the commit that brought a failure, even a flaky one.

    Commits run in scratch copies, so your checkout is never touched. carve learns how often the
    failure shows, and steps round commits that do not build or fail in another way. Exits 0 if it
    names one commit, and 2 if not.

    \b
    Examples:
      carve bisect --good v1.4.0 -- pytest tests/test_upload.py
      carve bisect --good main~200 --bad main -j 16 --setup make -- ./build/stress
    """
    from carve.commands.bisect.job import BisectRequest, bisect

    words = shared.given_command(options, "carve bisect --good v1.0 -- pytest")
    finished = shared.perform(
        bisect,
        shared.request_of(BisectRequest, options, words),
        options,
        lambda result: [*_answer(result), "", *_trials(result), *_next_steps(result, options)],
        lambda result: result.warnings,
    )
    finished.exit(finished.result.exit_status)


shared.reword(command, setup="Build each commit with this. One that fails is stepped round.")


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


def _next_steps(result: BisectResult, options: opt.Options) -> list[str]:
    from carve.evidence.folders import short_id

    if not result.first_bad:
        return []
    steps = [f"git show {result.first_bad[:12]}"]
    tried = {row.commit: row for row in result.candidates}
    if result.last_good in tried and result.first_bad in tried and tried[result.first_bad].matched:
        good = f"{short_id(result.id)}:{result.last_good[:12]}"
        bad, trial = shared.reference_to(result.id, options), tried[result.first_bad].first_match
        steps.append(f"carve compare {good} {bad} --trial-b {trial}")
    return ["", "Next:", *(f"  {step}" for step in steps)]
