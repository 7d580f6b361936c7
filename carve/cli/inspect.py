"""carve inspect"""

from typing import TYPE_CHECKING, Any

import click

from carve.cli import shared
from carve.cli.options import take
from carve.cli.run import describe_run
from carve.cli.shared import count
from carve.units import show_bytes, show_duration

if TYPE_CHECKING:
    from carve.commands.trials.inspect import InspectResult


@click.command("inspect")
@click.argument("run", metavar="[RUN]", type=shared.RUN, required=False)
@click.option(
    "--filter",
    type=click.Choice(["all", "matched", "failed", "passed", "unhealthy"]),
    help="List only these trials.",
)
@count("--limit", "Trials on a page. [default: 20]")
@count("--trial", "Show this trial's output.")
@click.option(
    "--stream", type=click.Choice(["stdout", "stderr", "report"]), help="Show only this of it."
)
@count("--max-bytes", "Of each stream. [default: 16 KiB]")
@click.option(
    "--offset", type=int, metavar="N", help="Trials or bytes to skip. Below 0: from the end."
)
@shared.evidence_options
def command(**options: Any) -> None:
    """Page through a run's trials, or through the output of one.

    RUN is `latest` (the default), an id, eight or more characters of one, or a path.

    \b
    Examples:
      carve inspect latest --filter failed
      carve inspect latest --trial 3 --stream stderr --offset -2000
    """
    from carve.commands.trials.inspect import InspectRequest, inspect

    shared.perform(inspect, take(InspectRequest, options), options, _describe, quiet=True).exit()


def _describe(result: InspectResult) -> list[str]:
    return _output(result) if result.output else _trials(result)


def _trials(result: InspectResult) -> list[str]:
    lines = describe_run(result.run)
    if result.run.reason:
        lines += ["", f"It stopped early: {result.run.reason}"]
    lines += [
        "",
        f"{'trial':>6}  {'verdict':<12} {'time':>9} {'stdout':>10} {'stderr':>10}  ending",
    ]
    for trial in result.trials:
        sizes = f"{show_bytes(trial.stdout_bytes):>10} {show_bytes(trial.stderr_bytes):>10}"
        time = show_duration(trial.seconds)
        lines.append(f"{trial.index:>6}  {trial.verdict:<12} {time:>9} {sizes}  {trial.ending}")
    if result.next_offset is not None:
        lines.append(f"(more with --offset {result.next_offset})")
    return lines


def _output(result: InspectResult) -> list[str]:
    (trial,) = result.trials
    time = show_duration(trial.seconds)
    lines = [
        f"run {result.run.id}, trial {trial.index}: {trial.verdict} ({trial.ending}) in {time}"
    ]
    if trial.output_clipped:
        lines.append("It wrote more output than was kept.")
    for page in result.output:
        start = f", from byte {page.offset:,}" if page.offset else ""
        lines += ["", f"── {page.stream} ({show_bytes(page.total_bytes)}{start})"]
        lines += [page.text.replace("\r\n", "\n").removesuffix("\n")] if page.text else []
        if page.next_offset is not None:
            lines.append(f"(more with --stream {page.stream} --offset {page.next_offset})")
    return lines
