"""carve reduce"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from carve.cli import options as opt
from carve.cli.options import DURATION, PATH, flag, take, texts
from carve.cli.shared import count, evidence_options
from carve.display import show_command
from carve.errors import CarveError
from carve.units import plural, show_bytes, show_duration

if TYPE_CHECKING:
    from carve.commands.reduce.result import ReduceResult

# What check takes too, since it makes the same first runs.
baseline_options = opt.together(
    click.argument("directories", metavar="[DIR]", nargs=-1, type=PATH),
    opt.failure_options,
    click.option("--must-pass", metavar="COMMAND", help="Every kept tree must still pass this."),
    flag("--allow-flaky", help="Reduce a failure that shows only in some runs."),
    count("--verify", "Runs for each flaky candidate."),
    texts("--keep", metavar="GLOB", help="Never delete or edit these."),
    texts("--only", metavar="GLOB", help="Reduce only these."),
    texts("--exclude", metavar="GLOB", help="Leave these out of the copies."),
    texts("--link", metavar="GLOB", help="Link to these instead of copying them."),
    flag("--with-git", help="Carry .git too, unreduced."),
    opt.command_options,
    opt.placement_options,
    evidence_options,
)
budget_options = opt.together(
    click.option(
        "--time-budget", type=DURATION, help="Stop after this long, with the best result."
    ),
    flag("--resume", help="Go on with a reduction that was stopped."),
)
LEVELS = click.Choice(["files", "blocks", "lines", "chars"])


def baseline_arguments(options: opt.Options) -> dict[str, Any]:
    from carve.commands.command import Expectation
    from carve.commands.session import Experiment
    from carve.coordinator.repeats import Repeats
    from carve.tree.scan import Selection
    from carve.workers.pool.pool import Placement

    directories = options["directories"] or (Path(),)
    if len(directories) > 1 or not (options["words"] or options["shell"] or options["program"]):
        raise CarveError("give one directory at most, then `--` and the command: carve . -- pytest")
    expectation = take(Expectation, options)
    return {
        "directory": (options["cwd"] or Path()) / directories[0],
        "experiment": take(
            Experiment, options, command=opt.command_of(options), expectation=expectation
        ),
        "selection": take(Selection, options),
        "placement": take(Placement, options),
        "repeats": take(Repeats, options),
        "store": options["store"],
    }


@click.command("reduce", cls=opt.RunsCommand)
@click.option("--level", type=LEVELS, default="lines", show_default=True, help="How deep to cut.")
@click.option(
    "-o", "--output", type=PATH, metavar="DIR", help="Write the result here. [default: ./carve-out]"
)
@flag("--force", help="Replace an earlier result.")
@flag("--stdout", help="Print REPRO.md instead of writing a tree.")
@click.option("--report", type=PATH, help="Write an HTML page that shows what was cut.")
@count("--max-runs", "Stop after this many runs.")
@budget_options
@flag("--shrink-command", help="Drop the command's arguments that change nothing.")
@texts("--warm", metavar="GLOB", help="Build output that stays in a slot between probes.")
@baseline_options
def command(**options: Any) -> None:
    """Reduce DIR to the fewest files and lines in which COMMAND still fails the same way.

    \b
    Examples:
      carve -- pytest tests/test_upload.py
      carve ~/code/app --expect 'KeyError: .id.' --time-budget 10m -- make test
    """
    from carve.cli.foreground import run_job
    from carve.cli.output import print_json, say
    from carve.commands.reduce.job import ReduceRequest, reduce

    request = take(ReduceRequest, options, **baseline_arguments(options))
    finished = run_job(lambda listener: reduce(request, listener))
    result = finished.result
    if options["as_json"]:
        print_json(result)
    elif result.repro:
        click.echo(result.repro, nl=False)
    else:
        say(*_summary(result))
    if result.stopped_by:
        say(f"carve: stopped early: {result.stopped_by}", err=True)
    finished.exit(0 if result.verified else 2)


def _summary(result: ReduceResult) -> list[str]:
    lines = [""]
    for name, show in (("files", "{:,}".format), ("lines", "{:,}".format), ("bytes", show_bytes)):
        before, after = getattr(result.before, name), getattr(result.after, name)
        gone = 100 * (before - after) // before if before else 0
        lines.append(f"  {name}  {show(before):>10}  →  {show(after):<10} {gone:>3}% gone")
    cost = [plural(result.runs, "run"), f"{result.cached:,} cached", show_duration(result.seconds)]
    lines += ["", "  " + " · ".join(cost), f"  command  {show_command(result.command)}"]
    if result.rate_before:
        lines.append(f"  failed   {result.rate_before} before, {result.rate_after or '?'} after")
    if result.prerequisites:
        lines.append(f"  needs    {', '.join(result.prerequisites)}")
    state = "verified" if result.verified else "not checked again"
    lines.append(f"  result   {result.path} ({state})")
    if result.status != "completed":
        lines += ["", "Stopped early, so more may be cut. Add --resume to go on."]
    return lines
