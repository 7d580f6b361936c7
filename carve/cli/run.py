"""carve run"""

import shlex
from typing import TYPE_CHECKING, Any

import click

from carve.cli import options as opt
from carve.cli import shared
from carve.cli.options import flag, texts
from carve.cli.shared import count
from carve.display import show_command
from carve.units import plural, show_duration

if TYPE_CHECKING:
    from carve.commands.trials.run import RunResult
    from carve.evidence.summary import RunSummary

# These fill a `carve.commands.trials.recipe.TrialOptions`, here and in verify.
trial_options = opt.together(
    count("--concurrency", "Trials at once, in the real directory."),
    shared.output_options,
    opt.command_options,
    opt.placement_options,
    shared.evidence_options,
)


@click.command("run", cls=opt.RunsCommand)
@shared.quoted_command
@count("--repeat", "The number of trials. [default: 10]")
@opt.failure_options
@texts("--capture-env", metavar="KEY,KEY", help="Record the values of these variables.")
@click.option(
    "--capture-context/--no-capture-context",
    default=None,
    help="Record what the source is, for verify. [default: in a git repository]",
)
@texts("--context-input", metavar="FILE", help="Record this file as an input.")
@texts("--context-setup", metavar="FILE", help="Record this file as set-up, such as a lock file.")
@texts("--context-source", metavar="FILE", help="Record these files, and no others, as source.")
@trial_options
@texts("--exclude", metavar="GLOB", help="With -j: leave these out of the copies.")
@texts("--link", metavar="GLOB", help="With -j: link to these instead of copying them.")
@flag("--with-git", help="With -j: copy .git too.")
def command(**options: Any) -> None:
    """Repeat COMMAND, record every trial, and group the failures.

    Trials run one by one in the real directory, or with -j or --address in scratch copies.
    Exits 0 if none failed, 1 if some did, and 2 if the run is incomplete or inconclusive.

    \b
    Examples:
      carve run --repeat 50 -- pytest tests/test_upload.py
      carve run --repeat 200 -j 8 --stderr-contains 'checkout failed' -- npm test
    """
    from carve.commands.trials.run import RunRequest, run

    words = shared.given_command(options, "carve run -- pytest -q")
    finished = shared.perform(
        run,
        shared.request_of(RunRequest, options, words),
        options,
        lambda result: [*describe_run(result), *_next_steps(result, options)],
        lambda result: (result.reason, *result.warnings),
    )
    finished.exit(finished.result.exit_status)


shared.reword(command, jobs="Run in so many scratch copies. [default: in place]")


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


def _next_steps(result: RunResult, options: opt.Options) -> list[str]:
    if not result.groups:
        return []
    name = shared.reference_to(result.id, options)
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
