"""carve run"""

import shlex
from typing import TYPE_CHECKING

from carve.cli.options import subcommand
from carve.cli.output import reference_to
from carve.display import show_command
from carve.options.requests import RunRequest
from carve.units import plural, show_duration

if TYPE_CHECKING:
    from carve.commands.trials.run import RunResult
    from carve.evidence.summary import RunSummary


@subcommand("run", RunRequest, "`carve run -- pytest -q`")
def command(request: RunRequest) -> None:
    """Repeat COMMAND, record every trial, and group the failures.

    Trials run one by one in the real directory, or with -j or --address in scratch copies.
    Exits 0 if none failed, 1 if some did, and 2 if the run is incomplete or inconclusive.

    \b
    Examples:
      carve run --repeat 50 -- pytest tests/test_upload.py
      carve run --repeat 200 -j 8 --stderr-contains 'checkout failed' -- npm test
    """
    from carve.cli.foreground import perform
    from carve.commands.trials.run import run

    perform(
        run,
        request,
        lambda result: [*describe_run(result), *_next_steps(result, request)],
        lambda result: (result.reason, *result.warnings),
    )


def describe_run(run: RunSummary) -> list[str]:
    from carve.evidence.rates import show_rate

    trials = plural(run.trials, "trial")
    if run.status != "completed":
        trials += f" of {run.requested:,} ({run.status.replace('_', ' ')})"
    counts = f"{run.matched:,} matched, {run.failed:,} failed, {run.passed:,} passed"
    low, high = map(show_rate, run.match_interval)
    times = f"{show_duration(run.median_seconds)} median, {show_duration(run.longest_seconds)}"
    return [
        f"run      {run.id}",
        f"command  {show_command(run.command)}",
        *([f"commit   {run.source.commit}"] if run.source else []),
        f"target   {'; '.join(run.target)}",
        f"trials   {trials}: {counts}",
        f"rate     {show_rate(run.match_rate)} (95% interval: {low} to {high})",
        f"time     {times} at most",
        f"stored   {run.path}",
        *describe_groups(run),
    ]


def describe_groups(run: RunSummary) -> list[str]:
    lines = []
    for group in run.groups:
        which = ", ".join(map(str, group.trials)) + (", …" * (group.count > len(group.trials)))
        noun = "trial" if group.count == 1 else "trials"
        lines += ["", f"{group.count:,} {group.verdict}: {group.ending} ({noun} {which})"]
        lines += [f"    {failure}" for failure in group.failures]
    if run.groups_omitted:
        lines += ["", f"and {plural(run.groups_omitted, 'smaller group')}"]
    return lines


def _next_steps(result: RunResult, request: RunRequest) -> list[str]:
    if not result.groups:
        return []
    name = reference_to(result.id, request)
    steps = [f"carve inspect {name} --trial {result.groups[0].trials[0]}"]
    if result.passed and result.failed:
        steps.append(f"carve compare {name}")
    if result.matched and not result.unhealthy and result.has_context:
        steps.append(f"carve verify {name} --allow-change source:REASON {_as_typed(result)}")
    elif result.matched and not result.unhealthy and not result.warnings:
        steps.append("(to verify a fix later, run again with --capture-context)")
    return ["", "Next:", *(f"  {step}" for step in steps)]


def _as_typed(run: RunSummary) -> str:
    shown = show_command(run.command)
    return f"-- {shown}" if shown == shlex.join(run.command) else f"--command {shlex.quote(shown)}"
