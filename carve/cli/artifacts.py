"""carve artifacts, and carve artifacts prune"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from carve.cli.options import parameters, request_from
from carve.options.requests import ArtifactsRequest, PruneRequest
from carve.units import plural, show_bytes

if TYPE_CHECKING:
    from carve.commands.trials.artifacts import ArtifactsResult, PruneResult, StoredItem

_COMMAND_WIDTH = 40


@click.group(
    "artifacts",
    params=[*parameters(ArtifactsRequest)],
    invoke_without_command=True,
    subcommand_metavar="[prune]",
)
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
    from carve.cli.foreground import perform
    from carve.commands.trials.artifacts import artifacts

    perform(
        artifacts,
        request_from(ArtifactsRequest, options),
        _describe_stock,
        lambda result: (f"the total is incomplete: {problem}" for problem in result.problems),
        quiet=True,
    )


@command.command("prune", params=[*parameters(PruneRequest)])
@click.pass_context
def prune_command(ctx: click.Context, /, **given: Any) -> None:
    """Remove old evidence, unless it is in use or something that stays refers to it.

    \b
    Example:
      carve artifacts prune --older-than 7d --keep 5 --dry-run
    """
    from carve.cli.foreground import perform
    from carve.commands.trials.artifacts import prune

    assert ctx.parent
    options = given | {name: given.get(name) or value for name, value in ctx.parent.params.items()}
    perform(
        prune,
        request_from(PruneRequest, options),
        lambda result: _describe_pruned(result, options["dry_run"]),
        lambda result: (f"a store was left as it is: {problem}" for problem in result.problems),
        quiet=True,
    )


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


def _table(entries: Sequence[StoredItem], total: int) -> list[str]:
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
