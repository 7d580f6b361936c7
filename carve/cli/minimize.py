"""carve minimize"""

import itertools
import re
from typing import TYPE_CHECKING

from carve.cli.options import subcommand
from carve.cli.output import reference_to
from carve.options.requests import MinimizeRequest
from carve.tree.text import decode
from carve.units import plural, show_bytes, show_duration

if TYPE_CHECKING:
    from carve.commands.minimize.result import MinimizeResult

_SHOWN_BYTES, _SHOWN_LINES = 1000, 20


@subcommand("minimize", MinimizeRequest, "`carve minimize --input a.json -- jq . {input}`")
def command(request: MinimizeRequest) -> None:
    """Cut one input down to what COMMAND needs to fail the same way.

    COMMAND runs in copies of the working directory. It finds each candidate at {input}, at
    $CARVE_INPUT or $CARVE_INPUT_DIR, and at the input's own path. Exits 0 if the search finished
    and its result was verified, and 2 if not.

    \b
    Examples:
      carve minimize --input orders.json -- python import.py {input}
      carve minimize --input .env --stderr-contains 'bad locale' -- ./start.sh
    """
    from carve.cli.foreground import perform
    from carve.commands.minimize.job import minimize

    perform(
        minimize,
        request,
        lambda result: [*_content(result), *_summary(result, request)],
        lambda result: (result.stopped_by, *result.warnings),
    )


def _content(result: MinimizeResult) -> list[str]:
    """What is left, if that is short. The values of variables may be secrets."""
    path = result.minimized_path
    if result.variables is not None:
        lines = result.variables
    elif path.is_dir():
        lines = sorted(str(it.relative_to(path)) for it in path.rglob("*") if not it.is_dir())
    elif result.after.bytes <= _SHOWN_BYTES and result.format == "binary":
        lines = [
            _dumped(bytes(row)) for row in itertools.batched(path.read_bytes(), 16, strict=False)
        ]
    elif result.after.bytes <= _SHOWN_BYTES:
        lines = decode(path.read_bytes()).splitlines()
    else:
        lines = []
    return ["", *(f"  │ {line}" for line in lines)] if 0 < len(lines) <= _SHOWN_LINES else []


def _dumped(row: bytes) -> str:
    return f"{row.hex(' '):<47}  {re.sub(rb'[^ -~]', b'.', row).decode()}"


def _summary(result: MinimizeResult, request: MinimizeRequest) -> list[str]:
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
        name = reference_to(result.id, request)
        lines += ["", "Next:", f"  carve bundle {name} --file SOURCE_FILE..."]
    return lines
