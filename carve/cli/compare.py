"""carve compare"""

from typing import TYPE_CHECKING

import click

from carve.cli.options import subcommand
from carve.cli.output import say
from carve.display import printable
from carve.options.requests import CompareRequest
from carve.units import show_bytes

if TYPE_CHECKING:
    from carve.commands.trials.compare import CompareResult
    from carve.evidence.diff import StreamDiff

_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


@subcommand("compare", CompareRequest)
def command(request: CompareRequest) -> None:
    """Show how a failing trial differs from a passing one, or one run from another.

    RUN is `latest` (the default), an id, eight or more characters of one, or a path.

    \b
    Examples:
      carve compare latest
      carve compare 640fee7f 2027bcfd --trial-a 1 --trial-b 3
    """
    from carve.cli.foreground import perform
    from carve.commands.trials.compare import compare

    perform(compare, request, _show, lambda result: result.warnings, quiet=True)


def _show(result: CompareResult) -> list[str]:
    """This prints for itself, since returned lines would have their colours spelt out."""
    say(*_describe(result))
    for name, stream in (("stdout", result.stdout), ("stderr", result.stderr)):
        say("", f"{name}: {_state(stream)}")
        for line in stream.diff:
            click.secho(printable(line), fg=_COLOURS.get(line[0]))
        if stream.truncated:
            say("(truncated: raise --max-lines or --max-bytes, or page with `carve inspect`)")
    return []


def _describe(result: CompareResult) -> list[str]:
    from carve.evidence.rates import show_rate

    runs, trials = (result.run_a, result.run_b), result.selected_trials
    lines = [
        f"{side}  run {run.id}, trial {trial.index}: {trial.verdict} ({trial.ending})"
        for side, run, trial in zip(("--- a", "+++ b"), runs, (trials.a, trials.b), strict=True)
    ]
    if runs[0].path != runs[1].path:
        matched = (f"{r.matched:,} of {r.trials:,} ({show_rate(r.match_rate)})" for r in runs)
        failed = (f"{r.failed:,} of {r.trials:,} ({show_rate(r.failure_rate)})" for r in runs)
        lines += ["", f"matched  {' → '.join(matched)}", f"failed   {' → '.join(failed)}"]
    lines += [f"changed  {change.field}: {change.detail}" for change in result.changes]
    for variable in result.environment:
        values = ("(not set)" if value is None else value for value in (variable.a, variable.b))
        lines.append(f"         {variable.name}: {' → '.join(values)}")
    return lines


def _state(stream: StreamDiff) -> str:
    if stream.identical:
        return f"identical ({show_bytes(stream.bytes[0])})"
    sizes = " → ".join(map(show_bytes, stream.bytes))
    if stream.diff or stream.truncated:
        return sizes
    return f"{sizes}, the same but for paths, times and the like (--raw shows them)"
