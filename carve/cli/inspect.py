"""carve inspect"""

from typing import TYPE_CHECKING

from carve.cli.options import subcommand
from carve.cli.run import describe_run
from carve.options.requests import InspectRequest
from carve.units import show_bytes, show_duration

if TYPE_CHECKING:
    from carve.commands.trials.inspect import InspectResult


@subcommand("inspect", InspectRequest)
def command(request: InspectRequest) -> None:
    """Page through a run's trials, or through the output of one.

    RUN is `latest` (the default), an id, eight or more characters of one, or a path.

    \b
    Examples:
      carve inspect latest --filter failed
      carve inspect latest --trial 3 --stream stderr --offset -2000
    """
    from carve.cli.foreground import perform
    from carve.commands.trials.inspect import inspect

    perform(inspect, request, _output if request.trial else _trials, quiet=True)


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
