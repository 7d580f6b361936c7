"""carve bisect"""

import math
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from carve.cli import options as opt
from carve.cli.options import POSITIVE, take, texts
from carve.errors import CarveError
from carve.units import plural, show_duration

if TYPE_CHECKING:
    from carve.jobs.bisect_result import BisectResult

_ROWS_SHOWN = 16


def _exit_codes(name: str, help: str) -> Callable[[opt.F], opt.F]:
    return click.option(
        f"--{name}-exit-code", f"{name}_exit_codes", type=int, multiple=True, metavar="N", help=help
    )


@click.command("bisect", cls=opt.RunsCommand)
@click.argument("quoted", metavar="", nargs=-1)
@click.option("--good", required=True, metavar="REV", help="A commit without the failure.")
@click.option("--bad", metavar="REV", help="A later commit with it. [default: HEAD]")
@click.option("--confidence", type=float, metavar="P", help="Stop at this. [default: 0.95]")
@click.option(
    "--min-rate", type=float, metavar="P", help="The rarest failure to wait for. [default: 0.05]"
)
@click.option("--max-runs", type=POSITIVE, metavar="N", help="Stop after this many trials.")
@click.option("--repeat", type=POSITIVE, metavar="N", help="Fixed rule: trials for each commit.")
@click.option(
    "--min-failures", type=POSITIVE, metavar="N", help="Fixed rule: failures that make it bad."
)
@texts("--carry", metavar="PATH", help="Put this from your checkout into every commit.")
@click.option("--with-git/--no-git", default=True, help="Give each commit a .git. [default: yes]")
@_exit_codes("healthy", "A run that exits with this passes. [default: 0]")
@_exit_codes("skip", "Step round a commit that exits with this.")
@_exit_codes("inconclusive", "Stop if a commit exits with this.")
@opt.failure_options
@opt.command_options
@opt.placement_options
@click.option(
    "--max-output-bytes", type=POSITIVE, metavar="N", help="For one trial. [default: 16 MiB]"
)
@click.option(
    "--max-total-output-bytes", type=POSITIVE, metavar="N", help="In all. [default: 256 MiB]"
)
@opt.cwd_option
@opt.store_option
@opt.json_option
def command(quoted: tuple[str, ...], **options: Any) -> None:
    """Find the commit that brought a failure, even a flaky one.

    Commits run in scratch copies, so your checkout is never touched. carve learns how often the
    failure shows, and steps round commits that do not build or fail in another way. Exits 0 if it
    names one commit, and 2 if not.

    \b
    Examples:
      carve bisect --good v1.4.0 -- pytest tests/test_upload.py
      carve bisect --good main~200 --bad main -j 16 --setup make -- ./build/stress
    """
    from carve.cli.foreground import run_job
    from carve.cli.output import print_json, say
    from carve.jobs.bisect import BisectRequest, bisect
    from carve.jobs.command import Expectation
    from carve.workers.pool import Placement

    if len(quoted) > 1 or not any((*quoted, *(options[k] for k in ("words", "shell", "program")))):
        raise CarveError("put the command after `--`, as in `carve bisect --good v1.0 -- pytest`")
    request = take(
        BisectRequest,
        options,
        command=opt.command_of(options, *quoted),
        expectation=take(Expectation, options),
        placement=take(Placement, options),
    )
    finished = run_job(lambda listener: bisect(request, listener))
    result = finished.result
    if options["as_json"]:
        print_json(result)
    else:
        say(*_answer(result), "", *_trials(result), *_next_steps(result))
    for warning in result.warnings:
        say(f"carve: {warning}", err=True)
    finished.exit(result.exit_status)


for parameter in command.params:
    if isinstance(parameter, click.Option) and parameter.name == "setup":
        parameter.help = "Build each commit with this. If it fails, the commit is stepped round."


def _answer(result: "BisectResult") -> list[str]:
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


def _trials(result: "BisectResult") -> list[str]:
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


def _next_steps(result: "BisectResult") -> list[str]:
    runs = {row.commit: shlex.quote(str(row.path)) for row in result.candidates}
    if result.first_bad not in runs or result.last_good not in runs:
        return []
    good, bad = runs[result.last_good], runs[result.first_bad]
    return ["", "Next:", f"  git show {result.first_bad[:12]}", f"  carve compare {good} {bad}"]
