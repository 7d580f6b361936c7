"""carve check"""

from typing import Any

import click

from carve.cli.options import RunsCommand
from carve.cli.reduce import baseline_arguments, baseline_options
from carve.units import plural, show_duration


@click.command("check", cls=RunsCommand)
@baseline_options
def command(**options: Any) -> None:
    """Show the failure that carve would lock onto. COMMAND runs in a copy of DIR.

    \b
    Example:
      carve check -- pytest tests/test_upload.py
    """
    from carve.cli.foreground import run_job
    from carve.cli.output import print_json, say
    from carve.commands.reduce.check import CheckRequest, check

    request = CheckRequest(**baseline_arguments(options))
    result = run_job(lambda listener: check(request, listener), quiet=options["as_json"]).result
    if options["as_json"]:
        print_json(result)
        return
    say("carve would lock onto:", *(f"  {condition}" for condition in result.conditions))
    if result.others:
        say("", "Other failures (choose one with --expect or --signature):")
        say(*(f"  {failure.describe()}" for failure in result.others))
    shown = f"It showed in {result.rate}. " if result.rate else ""
    size = f"{plural(result.size.files, 'file')} and {plural(result.size.lines, 'line')}"
    say("", f"{shown}One run takes {show_duration(result.run_seconds)}. The tree has {size}.")
