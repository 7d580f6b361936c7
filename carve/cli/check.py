"""carve check"""

from typing import TYPE_CHECKING

from carve.cli.options import subcommand
from carve.display import show_command
from carve.options.requests import CheckRequest
from carve.units import plural, show_duration

if TYPE_CHECKING:
    from carve.commands.reduce.check import CheckResult


@subcommand("check", CheckRequest)
def command(request: CheckRequest) -> None:
    """Show the failure that carve would lock onto. COMMAND runs in a copy of DIR.

    \b
    Example:
      carve check -- pytest tests/test_upload.py
    """
    from carve.cli.foreground import perform
    from carve.commands.reduce.check import check

    perform(check, request, _describe)


def _describe(result: CheckResult) -> list[str]:
    lines = ["carve would lock onto:", *(f"  {condition}" for condition in result.conditions)]
    if result.others:
        distinct = len({(it.error, it.place) for it in (result.failure, *result.others) if it})
        count = plural(distinct, "distinct failure")
        lines += ["", f"Other failures ({count} in all; choose one with --expect or --signature):"]
        lines += [f"  {failure.describe()}" for failure in result.others]
    if tests := result.tests:
        lines += ["", f"carve would run only: {show_command(tests.command)}"]
        lines += [f"It fails only after {', '.join(tests.needs)}."] * bool(tests.needs)
    shown = f"It showed in {result.rate}. " if result.rate else ""
    size = f"{plural(result.size.files, 'file')} and {plural(result.size.lines, 'line')}"
    cost = f"{shown}One run takes {show_duration(result.run_seconds)}. The tree has {size}."
    return [*lines, "", cost, f"Sandbox: {result.sandbox_details}."]
