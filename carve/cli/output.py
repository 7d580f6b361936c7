"""Results go to stdout, as text or as JSON."""

import json
import shlex

import click

from carve.display import printable
from carve.options.groups import InProject

SCHEMA_VERSION = 1
# The keys that scripts read, as they stand when there is no result.
_WITHOUT_RESULT: dict[str | None, dict[str, object]] = {
    "reduce": {"verified": False}
    | dict.fromkeys(("runs", "cached", "seconds", "before", "after", "path")),
    "run": {"id": None, "trials": 0, "matched": 0, "failed": 0},
    "bisect": {"first_bad": None, "confidence": None},
    "minimize": {"final_verified": False, "minimized_path": None},
    "bundle": {"path": None},
}


def wants_json() -> bool:
    return bool(click.get_current_context().meta["json"])


def print_json(result: object) -> None:
    from carve.plain import to_plain

    click.echo(json.dumps({"schema_version": SCHEMA_VERSION, **to_plain(result)}))


def give_up(status: str, why: str) -> None:
    """Say why there is no result: on stderr, and with --json on stdout too."""
    say(f"carve: {why}", err=True)
    if wants_json():
        keys = _WITHOUT_RESULT.get(click.get_current_context().find_root().invoked_subcommand, {})
        print_json({"status": status, "error": why, **keys})


def say(*lines: str, err: bool = False) -> None:
    click.echo(printable("\n".join(lines)), err=err)


def reference_to(id: str, request: InProject) -> str:
    """How a suggested command names stored evidence, and finds the same store."""
    from carve.evidence.folders import short_id

    given = vars(InProject.part_of(request)).items()
    return short_id(id) + "".join(f" --{name} {shlex.quote(str(path))}" for name, path in given)
