"""carve verify"""

from typing import TYPE_CHECKING

from carve.cli.options import subcommand
from carve.cli.run import describe_groups
from carve.options.requests import VerifyRequest
from carve.units import plural

if TYPE_CHECKING:
    from carve.commands.trials.verify import VerifyResult


@subcommand(
    "verify",
    VerifyRequest,
    "`carve verify latest -- pytest -q`: verify never runs a stored command",
)
def command(request: VerifyRequest) -> None:
    """Check that the failure which RUN recorded no longer shows.

    What counts as the failure, the timeout, the width and the output limits come from RUN. The
    command never does. Exits 0 if the failure was not observed, 1 if it was, and 2 if the
    evidence is inconclusive.

    \b
    Example:
      carve run --repeat 20 -- pytest tests/test_upload.py     # then fix the code
      carve verify latest --allow-change 'source:lock the queue' -- pytest tests/test_upload.py
    """
    from carve.cli.foreground import perform
    from carve.commands.trials.verify import verify

    perform(verify, request, _describe, lambda result: (*result.reasons, *result.warnings))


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
