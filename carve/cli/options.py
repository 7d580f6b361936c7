"""The options that mean the same in every command."""

import contextlib
import dataclasses
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from carve.errors import CarveError
from carve.units import parse_duration

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

F = TypeVar("F", bound=Callable[..., Any])
D = TypeVar("D", bound="DataclassInstance")
Options = dict[str, Any]


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return parse_duration(value)
        except CarveError as error:
            self.fail(str(error), param, ctx)


class Resources(click.ParamType[dict[str, float]]):
    name = "json"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> dict[str, float]:
        try:
            return {name: float(amount) for name, amount in json.loads(value).items()}
        except ValueError, TypeError, AttributeError:
            self.fail(f'{value} is not a JSON object of amounts, such as {{"GPU": 1}}', param, ctx)


class Positive(click.ParamType[float]):
    """Unlike click's ranges, it adds no remark to every line of the help."""

    def __init__(self, kind: type[float], name: str) -> None:
        self._kind, self.name = kind, name

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        with contextlib.suppress(ValueError):
            if 0 < (number := self._kind(value)) < math.inf:
                return number
        self.fail(f"{value} is not a {self.name} above 0", param, ctx)


DURATION = Duration()
POSITIVE = Positive(int, "whole number")
PATH = click.Path(path_type=Path)


class RunsCommand(click.Command):
    """A subcommand whose words after `--` are the user's command, passed on as `words`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["words"] = tuple(args[cut + 1 :])
        return rest

    def invoke(self, ctx: click.Context) -> Any:
        from carve.workers.node.supervisor import boot_early

        boot_early()
        return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*filter(None, super().collect_usage_pieces(ctx)), "-- COMMAND..."]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def section(title: str, *decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Options that the help lists under a heading of their own."""

    def apply(function: Any) -> Any:
        function = together(*decorators)(function)
        for parameter in function.__click_params__[-len(decorators) :]:
            parameter.section = title
        return function

    return apply


def texts(*names: str, metavar: str, help: str) -> Callable[[F], F]:
    """An option that may be given several times."""
    return click.option(*names, metavar=metavar, multiple=True, help=help)


def flag(*names: str, help: str) -> Callable[[F], F]:
    return click.option(*names, is_flag=True, help=help)


def take[D: "DataclassInstance"](kind: type[D], options: Options, **given: Any) -> D:
    """Build a dataclass from the options that are named like its fields and were set."""
    names = (field.name for field in dataclasses.fields(kind))
    return kind(**{name: options[name] for name in names if options.get(name) is not None} | given)


def command_of(options: Options, quoted: str | None = None) -> str | tuple[str, ...]:
    """The user's command, however it was given. `quoted` is a positional shell command."""
    if options["arg"] and not options["program"]:
        raise CarveError("--arg needs --exec")
    program = options["program"] and (options["program"], *options["arg"])
    given = [way for way in (options["words"], options["shell"], program, quoted) if way]
    if len(given) > 1:
        raise CarveError("the command is given twice: use one of `--`, --command and --exec")
    command: str | tuple[str, ...] = given[0] if given else ()
    return command


command_options = section(
    "The command",
    click.option("--command", "shell", metavar="TEXT", help="The command, for /bin/sh."),
    click.option("--exec", "program", metavar="PROGRAM", help="The command's program."),
    texts("--arg", metavar="VALUE", help="An argument for --exec."),
    click.option("--timeout", type=DURATION, help="For one run. [default: from the first run]"),
    texts("--env", metavar="KEY[=VALUE]", help="Set or pass on a variable for the command."),
    click.option("--teardown", metavar="COMMAND", help="Run this after every run."),
)

# These fill a `carve.commands.command.Expectation`.
failure_options = section(
    "What counts as the failure",
    texts("--expect", metavar="REGEX", help="The failure's output matches this."),
    texts("--signature", metavar="TEXT", help="The failure's output contains this."),
    texts("--stdout-contains", metavar="TEXT", help="Like --signature, in stdout alone."),
    texts("--stderr-contains", metavar="TEXT", help="Like --signature, in stderr alone."),
    texts("--stdout-regex", metavar="REGEX", help="Like --expect, in stdout alone."),
    texts("--stderr-regex", metavar="REGEX", help="Like --expect, in stderr alone."),
    click.option("--regex-flags", metavar="FLAGS", help="Any of i, m, s, u and x."),
    click.option(
        "--expect-exit", "--exit-code", type=int, metavar="N", help="The failure exits with this."
    ),
    flag("--ignore-exit", help="Let the exit status change."),
    flag("--any-failure", help="Accept any non-zero exit."),
    flag("--expect-timeout", help="The failure is a hang that outlasts --timeout."),
    click.option("--junit-test", metavar="ID", help="This test fails in the JUnit {testReport}."),
    click.option("--junit-message", metavar="TEXT", help="And its message contains this."),
    click.option("--nunit-test", metavar="NAME", help="This test fails in the NUnit {testReport}."),
    click.option("--nunit-message", metavar="TEXT", help="And its message contains this."),
    texts("--require-stdout-contains", metavar="TEXT", help="A run without this does not count."),
    texts("--require-stderr-contains", metavar="TEXT", help="The same, in stderr."),
)

# These fill a `carve.workers.pool.pool.Placement`.
placement_options = section(
    "Where it runs",
    click.option(
        "-j", "--jobs", type=POSITIVE, metavar="N", help="Scratch copies. [default: CPUs]"
    ),
    flag("--no-ray", help="Host the workers in this process."),
    click.option("--address", envvar="CARVE_ADDRESS", metavar="ADDR", help="Use this Ray cluster."),
    click.option(
        "--cpus-per-run",
        type=Positive(float, "number"),
        metavar="N",
        help="CPUs that one run needs. [default: 1]",
    ),
    click.option("--resources", type=Resources(), help="Ray resources that one run needs."),
    click.option(
        "--node-wait", type=DURATION, help="Give up after so long with no node. [default: 10m]"
    ),
    click.option("--setup", metavar="COMMAND", help="Run this before a node's first run."),
)

cwd_option = click.option("--cwd", type=PATH, metavar="DIR", help="Work from this directory.")
store_option = click.option(
    "--store", type=PATH, metavar="DIR", help="Keep evidence here. [default: $CARVE_STORE]"
)
json_option = flag("--json", "as_json", help="Print the result as one JSON object.")
