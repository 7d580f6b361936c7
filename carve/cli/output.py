"""Results go to stdout, as text or as JSON."""

import json

import click

from carve.display import printable
from carve.plain import to_plain

SCHEMA_VERSION = 1


def print_json(result: object) -> None:
    click.echo(json.dumps({"schema_version": SCHEMA_VERSION, **to_plain(result)}))


def say(*lines: str, err: bool = False) -> None:
    click.echo(printable("\n".join(lines)), err=err)
