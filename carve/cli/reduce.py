"""carve reduce"""

from typing import TYPE_CHECKING

from carve.cli.options import subcommand
from carve.display import show_command
from carve.options.requests import ReduceRequest
from carve.units import plural, show_bytes, show_duration

if TYPE_CHECKING:
    from carve.commands.reduce.result import ReduceResult


@subcommand("reduce", ReduceRequest)
def command(request: ReduceRequest) -> None:
    """Reduce DIR to the fewest files and lines in which COMMAND still fails the same way.

    \b
    Examples:
      carve -- pytest tests/test_upload.py
      carve ~/code/app --expect 'KeyError: .id.' --time-budget 10m -- make test
    """
    from carve.cli.foreground import perform
    from carve.commands.reduce.job import reduce

    perform(
        reduce,
        request,
        _summary,
        lambda result: [result.stopped_by and f"stopped early: {result.stopped_by}"],
        quiet=False,
    )


def _summary(result: ReduceResult) -> list[str]:
    if result.repro:
        return [result.repro.removesuffix("\n")]
    lines = [""]
    if result.proof:
        lines += [result.proof.describe(), "", result.proof.excerpt(), ""]
    for name, show in (("files", "{:,}".format), ("lines", "{:,}".format), ("bytes", show_bytes)):
        before, after = getattr(result.before, name), getattr(result.after, name)
        share = 100 * abs(before - after) // (before or 1)
        way = "more" if after > before else "gone"  # A joined file gains a header and a call.
        lines.append(f"  {name}  {show(before):>10}  →  {show(after):<10} {share:>3}% {way}")
    cost = [plural(result.runs, "run"), f"{result.cached:,} cached", show_duration(result.seconds)]
    lines += ["", "  " + " · ".join(cost), f"  command  {show_command(result.command)}"]
    if (one := result.one_file) and one.file:
        lines.append(f"  was      {show_command(one.command_before)}")
        lines.append(f"  failure  {'; '.join(result.conditions)}")
    elif one:
        lines.append(f"  files    not joined, because {one.why_not}")
    if result.rate_before:
        lines.append(f"  failed   {result.rate_before} before, {result.rate_after or '?'} after")
    if result.prerequisites:
        lines.append(f"  needs    {', '.join(result.prerequisites)}")
    if result.versions and result.versions.raised_in:
        lines.append(f"  raised   inside {result.versions.raised_in}")
    if result.private:
        names = ", ".join(result.private[:5]) + ", …" * (len(result.private) > 5)
        lines.append(f"  private  {names}: in the result, but in no page")
    lines.append(f"  cause    {result.cause}: {result.cause.explain()}")
    state = "verified" if result.verified else "not checked again"
    lines.append(f"  result   {result.path} ({state})")
    if result.status != "completed":
        lines += ["", "Stopped early, so more may be cut. Add --resume to go on."]
    return lines
