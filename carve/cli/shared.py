"""What the subcommands that investigate a failure have in common."""

import shlex
from collections.abc import Callable, Coroutine, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from carve.cli import options as opt
from carve.errors import CarveError

if TYPE_CHECKING:
    from carve.cli.foreground import Finished
    from carve.commands.progress import Listener, Progress


def count(name: str, help: str) -> Callable[[opt.F], opt.F]:
    return click.option(name, type=opt.POSITIVE, metavar="N", help=help)


def exit_codes(name: str, help: str) -> Callable[[opt.F], opt.F]:
    return click.option(
        f"--{name}-exit-code", f"{name}_exit_codes", type=int, multiple=True, metavar="N", help=help
    )


def reword(command: click.Command, **helps: str) -> None:
    """For a shared option whose meaning or default is another in this subcommand."""
    for parameter in command.params:
        if isinstance(parameter, click.Option) and parameter.name in helps:
            parameter.help = helps[parameter.name]


class RunReference(click.ParamType[str]):
    name = "run"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value)

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        from carve.evidence.folders import short_id
        from carve.evidence.location import store_for
        from carve.evidence.runs import named_folders

        try:
            store = store_for(ctx.params.get("cwd") or Path(), ctx.params.get("store"))
            names = ["latest", *(short_id(folder.name) for folder in named_folders(store)[::-1])]
        except CarveError, OSError:
            names = []
        fitting = [CompletionItem(name) for name in names if name.startswith(incomplete)]
        return fitting or [CompletionItem(incomplete, type="file")]


RUN = RunReference()
quoted_command = click.argument(
    "quoted", metavar="", nargs=-1, shell_complete=lambda *_: [CompletionItem("", type="file")]
)
output_options = opt.together(
    count("--max-output-bytes", "Kept of one run. [default: 16 MiB]"),
    count("--max-total-output-bytes", "Kept of all runs. [default: 256 MiB]"),
)
evidence_options = opt.together(opt.cwd_option, opt.store_option, opt.json_option)


def given_command(options: opt.Options, example: str, remark: str = "") -> str | tuple[str, ...]:
    quoted = options["quoted"]
    if len(quoted) > 1 or not (command := opt.command_of(options, *quoted)):
        raise CarveError(f"{remark}put the command after `--`, as in `{example}`")
    return command


def request_of(kind: type[opt.D], options: opt.Options, command: str | tuple[str, ...]) -> opt.D:
    """For run and bisect."""
    from carve.commands.command import Expectation
    from carve.workers.pool.pool import Placement

    expectation, placement = opt.take(Expectation, options), opt.take(Placement, options)
    return opt.take(kind, options, command=command, expectation=expectation, placement=placement)


def perform[Q, R](
    job: Callable[[Q, Listener], Coroutine[Any, Any, R]],
    request: Q,
    options: opt.Options,
    describe: Callable[[R], Iterable[str]],
    remarks: Callable[[R], Iterable[str | None]] = lambda _result: (),
    quiet: bool = False,
) -> Finished[R]:
    """Run a job, then print its result as text or JSON, and its remarks on stderr."""
    from carve.cli.foreground import run_job
    from carve.cli.output import print_json, say

    as_json = options["as_json"]

    def start(listener: Listener) -> Coroutine[Any, Any, R]:
        def hear(progress: Progress) -> None:
            if not (as_json and progress.phase):  # Which leaves the notes about the whole job.
                listener(progress)

        return job(request, hear)

    finished = run_job(start, quiet or as_json)
    if as_json:
        print_json(finished.result)
    elif lines := list(describe(finished.result)):
        say(*lines)
    for remark in filter(None, remarks(finished.result)):
        say(f"carve: {remark}", err=True)
    return finished


def reference_to(id: str, options: opt.Options) -> str:
    """How a suggested command names stored evidence, and finds the same store."""
    from carve.evidence.folders import short_id

    given = (name for name in ("cwd", "store") if options[name])
    return short_id(id) + "".join(f" --{name} {shlex.quote(str(options[name]))}" for name in given)
