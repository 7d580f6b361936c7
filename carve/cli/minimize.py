"""carve minimize"""

from typing import TYPE_CHECKING, Any

import click

from carve.cli import options as opt
from carve.cli import shared
from carve.cli.options import PATH, flag, take, texts
from carve.cli.reduce import LEVELS, budget_options
from carve.cli.shared import count
from carve.units import plural, show_bytes, show_duration

if TYPE_CHECKING:
    from carve.commands.minimize.result import MinimizeResult

_SHOWN_BYTES, _SHOWN_LINES = 1000, 20


@click.command("minimize", cls=opt.RunsCommand)
@shared.quoted_command
@click.option("--input", required=True, type=PATH, help="The file or directory to minimize.")
@click.option(
    "--format",
    type=click.Choice(["text", "json", "files", "env"]),
    help="What the input is. [default: from the path]",
)
@click.option("--level", type=LEVELS, help="How deep to cut. [default: chars in text; files]")
@opt.failure_options
@flag("--allow-flaky", help="Minimize a failure that shows only in some runs.")
@count("--repeat", "The most runs for each candidate. [default: 1]")
@count("--min-failures", "So many of them must fail. [default: 1]")
@count("--max-evaluations", "Stop after this many, with the baseline and the final check.")
@count("--max-input-bytes", "Refuse a larger input. [default: 16 MiB]")
@count("--max-candidate-bytes", "Stop once the candidates add up to this.")
@count("--max-output-bytes", "Kept of one run of the final check. [default: 16 MiB]")
@count("--max-total-output-bytes", "Kept of them all. [default: 256 MiB]")
@budget_options
@click.option("--must-pass", metavar="COMMAND", help="Every kept input must still pass this.")
@texts("--exclude", metavar="GLOB", help="Leave these out of the copies.")
@texts("--link", metavar="GLOB", help="Link to these instead of copying them.")
@flag("--with-git", help="Copy .git too.")
@opt.command_options
@opt.placement_options
@shared.evidence_options
def command(**options: Any) -> None:
    """Cut one input down to what COMMAND needs to fail the same way.

    COMMAND runs in copies of the working directory. It finds each candidate at {input}, at
    $CARVE_INPUT or $CARVE_INPUT_DIR, and at the input's own path. Exits 0 if the search finished
    and its result was verified, and 2 if not.

    \b
    Examples:
      carve minimize --input orders.json -- python import.py {input}
      carve minimize --input .env --stderr-contains 'bad locale' -- ./start.sh
    """
    from carve.commands.command import Expectation
    from carve.commands.minimize.job import MinimizeRequest, minimize
    from carve.commands.session import Experiment
    from carve.tree.scan import Selection
    from carve.workers.pool.pool import Placement

    words = shared.given_command(options, "carve minimize --input a.json -- jq . {input}")
    request = take(
        MinimizeRequest,
        options,
        experiment=take(Experiment, options, command=words, expectation=take(Expectation, options)),
        selection=take(Selection, options),
        placement=take(Placement, options),
    )
    finished = shared.perform(
        minimize,
        request,
        options,
        lambda result: [*_content(result), *_summary(result, options)],
        lambda result: (result.stopped_by, *result.warnings),
    )
    finished.exit(finished.result.exit_status)


def _content(result: MinimizeResult) -> list[str]:
    """What is left, if that is short. The values of variables may be secrets."""
    path = result.minimized_path
    if result.variables is not None:
        lines = result.variables
    elif path.is_dir():
        lines = sorted(str(it.relative_to(path)) for it in path.rglob("*") if not it.is_dir())
    elif result.after.bytes <= _SHOWN_BYTES:
        lines = path.read_text("utf-8-sig", "surrogateescape").splitlines()
    else:
        lines = []
    return ["", *(f"  │ {line}" for line in lines)] if 0 < len(lines) <= _SHOWN_LINES else []


def _summary(result: MinimizeResult, options: opt.Options) -> list[str]:
    sizes = f"{show_bytes(result.before.bytes)} → {show_bytes(result.after.bytes)}"
    cost = [plural(result.runs, "run"), f"{result.cached:,} cached", show_duration(result.seconds)]
    state = "verified" if result.final_verified else "not checked again"
    lines = [
        "",
        f"  {result.units_before:,} → {plural(result.units_after, result.unit)} ({sizes})",
        "  " + " · ".join(cost),
    ]
    if result.rate_before:
        lines.append(f"  failed   {result.rate_before} before, {result.rate_after or '?'} after")
    lines.append(f"  result   {result.minimized_path} ({state})")
    if result.status != "completed":
        lines += ["", "Stopped early, so more may be cut. Add --resume to go on."]
    elif result.final_verified:
        name = shared.reference_to(result.id, options)
        lines += ["", "Next:", f"  carve bundle {name} --file SOURCE_FILE..."]
    return lines
