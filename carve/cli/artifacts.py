"""carve artifacts, and carve artifacts prune"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from carve.cli import options as opt
from carve.cli import shared
from carve.cli.options import flag, take
from carve.cli.shared import count
from carve.units import plural, show_bytes

if TYPE_CHECKING:
    from carve.commands.trials.artifacts import ArtifactsResult, Entry, PruneResult

_COMMAND_WIDTH = 40


class Age(opt.Duration):
    """A duration that may also be in days, or zero."""

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        if days := re.fullmatch(r"(\d+(?:\.\d+)?)d|0(?:ms|s|m|h)?", value):
            return float(days[1] or 0) * 24 * 3600
        return super().convert(value, param, ctx)


_scope_options = opt.together(
    flag("--all-projects", help="Take in the stores of all other projects."),
    count("--limit", "Entries to list. [default: 100]"),
    shared.evidence_options,
)


@click.group("artifacts", invoke_without_command=True, subcommand_metavar="[prune]")
@click.option("--max-bytes", type=int, metavar="N", help="Exit 1 if the evidence is larger.")
@_scope_options
@click.pass_context
def command(ctx: click.Context, /, **options: Any) -> None:
    """List the evidence that is stored for this project.

    \b
    Examples:
      carve artifacts --max-bytes 1000000000
      carve artifacts prune --older-than 7d
    """
    if ctx.invoked_subcommand:
        if options["max_bytes"] is not None:
            raise click.UsageError("--max-bytes only checks a budget: prune goes by --older-than")
        return
    from carve.commands.trials.artifacts import ArtifactsRequest, artifacts

    finished = shared.perform(
        artifacts,
        take(ArtifactsRequest, options),
        options,
        _describe_stock,
        lambda result: (f"the total is incomplete: {problem}" for problem in result.problems),
        quiet=True,
    )
    finished.exit(finished.result.exit_status)


@command.command("prune")
@click.option("--older-than", type=Age(), help="Such as 7d or 12h. [default: 30d]")
@click.option("--keep", type=int, metavar="N", help="Spare the newest N of each kind.")
@flag("--dry-run", help="List what would go, and remove nothing.")
@_scope_options
@click.pass_context
def prune_command(ctx: click.Context, /, **given: Any) -> None:
    """Remove old evidence, unless it is in use or something that stays refers to it.

    \b
    Example:
      carve artifacts prune --older-than 7d --keep 5 --dry-run
    """
    from carve.commands.trials.artifacts import PruneRequest, prune

    assert ctx.parent
    options = given | {name: given.get(name) or value for name, value in ctx.parent.params.items()}
    finished = shared.perform(
        prune,
        take(PruneRequest, options),
        options,
        lambda result: _describe_pruned(result, options["dry_run"]),
        lambda result: (f"a store was left as it is: {problem}" for problem in result.problems),
        quiet=True,
    )
    finished.exit(2 if finished.result.problems else 0)


def _describe_stock(result: ArtifactsResult) -> list[str]:
    place = plural(len(result.stores), "store") if result.stores[1:] else result.stores[0]
    lines = _table(result.entries, result.count)
    lines.append(f"{plural(result.count, 'item')}, {show_bytes(result.bytes)}, in {place}")
    if result.status == "over_budget":
        lines.append(f"That is {result.bytes:,} bytes, over the budget of {result.max_bytes:,}.")
    return lines


def _describe_pruned(result: PruneResult, dry_run: bool) -> list[str]:
    return [
        *_table(result.entries, result.removed),
        f"{'Would remove' if dry_run else 'Removed'} {plural(result.removed, 'item')} "
        f"({show_bytes(result.freed_bytes)}), leaving {result.kept:,} "
        f"({show_bytes(result.kept_bytes)}).",
    ]


def _table(entries: Sequence[Entry], total: int) -> list[str]:
    lines = []
    for entry in entries:
        remark = " ".join(entry.command.split())[:_COMMAND_WIDTH]
        if entry.referenced_by:
            remark += f" (used by {len(entry.referenced_by)})"
        name, size = f"{entry.kind}/{entry.id}", show_bytes(entry.bytes)
        lines.append(f"{name:<49} {size:>10}  {entry.status:<19} {remark}".rstrip())
    if total > len(entries):
        lines.append(f"and {total - len(entries):,} older (raise --limit to list them)")
    return [*lines, ""] if lines else []
