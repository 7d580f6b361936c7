"""carve run"""

import shlex
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

import click

from carve.cli import options as opt
from carve.cli.options import POSITIVE, flag, take, texts
from carve.errors import CarveError
from carve.units import plural, show_duration

if TYPE_CHECKING:
    from carve.cli.foreground import Finished
    from carve.evidence.summary import RunSummary
    from carve.jobs.progress import Listener, Progress
    from carve.jobs.run import RunResult

R = TypeVar("R")

# These fill a `carve.jobs.recipe.TrialOptions`, here and in verify.
trial_options = opt.together(
    click.option(
        "--concurrency", type=POSITIVE, metavar="N", help="Trials at once, in the real directory."
    ),
    click.option(
        "--max-output-bytes", type=POSITIVE, metavar="N", help="For one trial. [default: 16 MiB]"
    ),
    click.option(
        "--max-total-output-bytes", type=POSITIVE, metavar="N", help="In all. [default: 256 MiB]"
    ),
    opt.command_options,
    opt.placement_options,
    opt.cwd_option,
    opt.store_option,
    opt.json_option,
)


@click.command("run", cls=opt.RunsCommand)
@click.argument("quoted", metavar="", nargs=-1)
@click.option("--repeat", type=POSITIVE, metavar="N", help="The number of trials. [default: 10]")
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
def command(quoted: tuple[str, ...], **options: Any) -> None:
    """Repeat COMMAND, record every trial, and group the failures.

    Trials run one by one in the real directory, or with -j or --address in scratch copies.
    Exits 0 if none failed, 1 if some did, and 2 if the run is incomplete or inconclusive.

    \b
    Examples:
      carve run --repeat 50 -- pytest tests/test_upload.py
      carve run --repeat 200 -j 8 --stderr-contains 'checkout failed' -- npm test
    """
    from carve.cli.output import print_json, say
    from carve.jobs.command import Expectation
    from carve.jobs.run import RunRequest, run
    from carve.workers.pool import Placement

    if len(quoted) > 1 or not any((*quoted, *(options[k] for k in ("words", "shell", "program")))):
        raise CarveError("put the command after `--`, as in `carve run -- pytest -q`")
    request = take(
        RunRequest,
        options,
        command=opt.command_of(options, *quoted),
        expectation=take(Expectation, options),
        placement=take(Placement, options),
    )
    finished = run_trials(lambda listener: run(request, listener), options["as_json"])
    result = finished.result
    if options["as_json"]:
        print_json(result)
    else:
        say(*describe_run(result), *_next_steps(result, options))
    for warning in filter(None, (result.reason, *result.warnings)):
        say(f"carve: {warning}", err=True)
    finished.exit(result.exit_status)


def run_trials(job: Callable[["Listener"], Coroutine[Any, Any, R]], quiet: bool) -> "Finished[R]":
    """With `quiet`, single trials are not announced."""
    from carve.cli.foreground import run_job
    from carve.jobs.trials import TRIAL_PHASE

    def start(listener: "Listener") -> Coroutine[Any, Any, R]:
        def hear(progress: "Progress") -> None:
            if not (quiet and progress.phase == TRIAL_PHASE):
                listener(progress)

        return job(hear)

    return run_job(start, quiet)


def describe_run(run: "RunSummary") -> list[str]:
    from carve.evidence.rates import show_rate
    from carve.jobs.command import show_command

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


def describe_groups(run: "RunSummary") -> list[str]:
    lines = []
    for group in run.groups:
        which = ", ".join(map(str, group.trials)) + (", …" * (group.count > len(group.trials)))
        noun = "trial" if group.count == 1 else "trials"
        lines += ["", f"{group.count:,} {group.verdict}: {group.ending} ({noun} {which})"]
        lines += [f"    {failure}" for failure in group.failures]
    if run.groups_omitted:
        lines += ["", f"and {plural(run.groups_omitted, 'smaller group')}"]
    return lines


def place_arguments(options: opt.Options) -> str:
    """What a suggested command needs to find the same store."""
    given = (name for name in ("cwd", "store") if options[name])
    return "".join(f" --{name} {shlex.quote(str(options[name]))}" for name in given)


def _next_steps(result: "RunResult", options: opt.Options) -> list[str]:
    from carve.evidence.folders import short_id

    if not result.groups:
        return []
    name = short_id(result.id) + place_arguments(options)
    steps = [f"carve inspect {name} --trial {result.groups[0].trials[0]}"]
    if result.passed and result.failed:
        steps.append(f"carve compare {name}")
    if result.matched and not result.unhealthy and result.has_context:
        steps.append(f"carve verify {name} --allow-change source:REASON -- COMMAND...")
    elif result.matched and not result.unhealthy and not result.warnings:
        steps.append("(to verify a fix later, run again with --capture-context)")
    return ["", "Next:", *(f"  {step}" for step in steps)]
