"""The `carve` program. A subcommand's module is imported only when it is used, to start fast."""

import atexit
import gc
import importlib
import os
import sys
from typing import Any

import click
from click.shell_completion import CompletionItem

from carve.cli.streams import guard_streams
from carve.errors import CarveError

# Each name is a module in this package with a click command called `command`.
COMMANDS = {
    "reduce": "Reduce a failing directory (the default).",
    "check": "Show the failure that carve would lock onto.",
    "run": "Repeat a command; record and group its failures.",
    "compare": "Compare passing and failing evidence.",
    "verify": "Check that a fix holds.",
    "bisect": "Find the commit that brought a failure, even a flaky one.",
    "minimize": "Reduce one input: text, JSON, files or environment.",
    "bundle": "Write a directory that replays a failure without carve.",
    "inspect": "Page through a run's trials and output.",
    "artifacts": "List or prune stored evidence.",
    "mcp": "Serve these commands to coding agents.",
}


class Carve(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"carve.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if incomplete.startswith("-") and (reduce := self.get_command(ctx, "reduce")):
            return reduce.shell_complete(click.Context(reduce, ctx), incomplete)
        names = [CompletionItem(n, help=h) for n, h in COMMANDS.items() if n.startswith(incomplete)]
        return names or [CompletionItem(incomplete, type="dir")]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = args[: args.index("--") if "--" in args else None]
        ctx.meta["json"] = "--json" in own
        if args[:1] == ["help"] and args[1:] in ([], *([name] for name in COMMANDS)):
            args = [*args[1:], "--help"]
        if args and args[0] not in (*COMMANDS, "-h", "--help", "--version"):
            ctx.meta["implied"], args = own, ["reduce", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            _refuse(error.format_message())
        except CarveError as error:
            _refuse(str(error), error.status)
        except KeyboardInterrupt:
            sys.exit(130)
        except OSError as error:
            where = f": {error.filename}" if error.filename else ""
            _refuse(f"{error.strerror or error}{where}")


def _refuse(message: str, status: str = CarveError.status) -> None:
    from carve.cli.output import give_up

    implied = click.get_current_context().meta.get("implied")
    slip = implied and _slip_in(implied)
    give_up(status, f"{message}\n{slip}" if slip else message)
    sys.exit(2)


def _slip_in(args: list[str]) -> str | None:
    """A subcommand that is misspelt or misplaced would be taken for the directory to reduce."""
    import difflib

    first = args[0]
    if first.isalpha() and not os.path.lexists(first):
        for name in difflib.get_close_matches(first, COMMANDS, 1, cutoff=0.75):
            return f"Did you mean `carve {name}`?"
    for word in args if first.startswith("-") else ():
        if word in COMMANDS and not os.path.lexists(word):
            return f"If you meant `carve {word}`, put {word} before the options."
    return None


@click.group(
    cls=Carve,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    subcommand_metavar="[DIR] -- COMMAND...  |  SUBCOMMAND ...",
)
@click.version_option(package_name="carve-cli", prog_name="carve")
def carve() -> None:
    """Reduce a failing directory to the fewest files and lines that still fail the same way.

    \b
    Example:
      carve -- pytest tests/test_upload.py

    `carve reduce --help` lists the options of a reduction.
    """


def main() -> None:
    # Collecting during imports and at exit finds nothing, and is a tenth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    stdout = guard_streams()
    try:
        carve(prog_name="carve")
    except SystemExit as ending:
        sys.stdout.flush()
        if not stdout.failure or ending.code not in (0, 1, 2):
            raise
        if not isinstance(stdout.failure, BrokenPipeError):  # As in `carve inspect | head`.
            click.echo(f"carve: cannot write to stdout: {stdout.failure.strerror}", err=True)
        sys.exit(2)
