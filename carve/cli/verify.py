"""carve verify"""

from typing import TYPE_CHECKING, Any

import click

from carve.cli import options as opt
from carve.cli import shared
from carve.cli.options import take, texts
from carve.cli.run import describe_groups, trial_options
from carve.units import plural

if TYPE_CHECKING:
    from carve.commands.trials.verify import VerifyResult


@click.command("verify", cls=opt.RunsCommand)
@click.argument("baseline", metavar="RUN", type=shared.RUN)
@shared.quoted_command
@texts(
    "--allow-change",
    metavar="FIELD:REASON",
    help="Declare a change to command, source, inputs, setup, environment, timeout or concurrency.",
)
@shared.count("--repeat", "Trials. [default: enough to rule out luck]")
@shared.exit_codes("healthy", "How a trial without the failure may exit. [default: 0]")
@trial_options
def command(**options: Any) -> None:
    """Check that the failure which RUN recorded no longer shows.

    What counts as the failure, the timeout, the width and the output limits come from RUN. The
    command never does. Exits 0 if the failure was not observed, 1 if it was, and 2 if the
    evidence is inconclusive.

    \b
    Example:
      carve run --repeat 20 -- pytest tests/test_upload.py     # then fix the code
      carve verify latest --allow-change 'source:lock the queue' -- pytest tests/test_upload.py
    """
    from carve.commands.trials.verify import VerifyRequest, verify
    from carve.workers.pool.pool import Placement

    remark = "verify never runs a stored command: "
    words = shared.given_command(options, "carve verify latest -- pytest -q", remark)
    request = take(VerifyRequest, options, command=words, placement=take(Placement, options))
    finished = shared.perform(
        verify, request, options, _describe, lambda result: (*result.reasons, *result.warnings)
    )
    finished.exit(finished.result.exit_status)


shared.reword(
    command,
    jobs="Run in so many scratch copies. [default: as in RUN]",
    timeout="For one run. [default: as in RUN]",
    max_output_bytes="Kept of one run. [default: as in RUN]",
    max_total_output_bytes="Kept of all runs. [default: as in RUN]",
)


def _describe(result: VerifyResult) -> list[str]:
    from carve.evidence.rates import show_rate

    lines = [f"status     {result.status}", f"target     {'; '.join(result.baseline.target)}"]
    for name, run in (("baseline", result.baseline), ("new run", result.candidate)):
        if run:
            unhealthy = f", {run.unhealthy:,} unhealthy" if run.unhealthy else ""
            lines.append(f"{name:<11}{run.matched:,} of {plural(run.trials, 'trial')} matched")
            lines[-1] += unhealthy
    for change in result.changes:
        lines.append(
            f"changed    {change.field}: {change.detail} ({change.reason or 'not allowed'})"
        )
    if result.rate_ruled_out is not None and result.chance_of_luck is not None:
        lines += [
            f"ruled out  a rate of {show_rate(result.rate_ruled_out)} or more, at 95% confidence",
            f"luck       {show_rate(max(result.chance_of_luck, 1e-4))} at most, "
            "if the change did nothing",
        ]
    lines.append(f"stored     {result.path}")
    return lines + (describe_groups(result.candidate) if result.candidate else [])
