"""From a request's declaration to click's parameters, and from their values to the request."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

import click
from click.shell_completion import CompletionItem

from carve.errors import CarveError
from carve.options import kinds
from carve.options.declaring import Option, Options
from carve.options.groups import InProject


class Subcommand(click.Command):
    """Its callback gets the request. The words after `--` are the user's command."""

    def __init__(self, *args: Any, request: type[Options], example: str = "", **more: Any) -> None:
        """With an `example` for those who forget it, the command may also be one quoted word."""
        super().__init__(*args, **more)
        self.request, self.example = request, example
        self.user_command = request.declared.get("command")
        self.params += parameters(request)
        if example:
            any_file = [CompletionItem("", type="file")]
            quoted = click.Argument(
                ["quoted"], metavar="", nargs=-1, shell_complete=lambda *_: any_file
            )
            self.params.append(quoted)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if self.user_command and "--" in args else len(args)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["words"] = tuple(args[cut + 1 :])
        return rest

    def invoke(self, ctx: click.Context) -> Any:
        given = dict(ctx.params)
        if self.user_command:
            from carve.workers.node.supervisor import boot_early

            boot_early()
            given["command"] = self._command(given)
        if "directory" in given:
            directories = given["directory"] or [Path()]
            if directories[1:] or not given["command"]:
                raise CarveError(
                    "give one directory at most, then `--` and the command: carve . -- pytest"
                )
            given["directory"] = (given["cwd"] or Path()) / directories[0]
        assert self.callback
        return self.callback(request_from(self.request, given))

    def _command(self, given: dict[str, Any]) -> str | tuple[str, ...] | None:
        if given["arg"] and not given["program"]:
            raise CarveError("--arg needs --exec")
        program, quoted = (
            given["program"] and (given["program"], *given["arg"]),
            given.get("quoted", ()),
        )
        ways = [way for way in (given["words"], given["shell"], program, *quoted) if way]
        if self.example and (quoted[1:] or not ways):
            raise CarveError(f"put the command after `--`, as in {self.example}")
        if ways[1:]:
            raise CarveError("the command is given twice: use one of `--`, --command and --exec")
        return ways[0] if ways else None

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        pieces = [*filter(None, super().collect_usage_pieces(ctx))]
        if self.user_command:
            pieces.append("-- COMMAND..." if self.user_command.is_required else "[-- COMMAND...]")
        return pieces

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                name = "command" if parameter.name in _COMMAND else parameter.name or ""
                declared = self.request.declared.get(name)
                sections.setdefault(declared.section if declared else "Options", []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def subcommand(name: str, request: type[Options], example: str = "") -> Callable[[Any], Subcommand]:
    return click.command(name, cls=Subcommand, request=request, example=example)


def request_from[Q: Options](kind: type[Q], given: dict[str, Any]) -> Q:
    click.get_current_context().meta["json"] = given["as_json"]
    # click says () for a repeatable option that was not given.
    return kind.from_user({k: v for k, v in given.items() if k in kind.declared and v != ()})


_COMMAND = {
    "shell": ("--command", "TEXT", "The command, for /bin/sh."),
    "program": ("--exec", "PROGRAM", "The command's program."),
    "arg": ("--arg", "VALUE", "An argument for --exec."),
}


def parameters(request: type[Options]) -> Iterator[click.Parameter]:
    for option in request.declared.values():
        if option.kind is kinds.Command:
            for name, (flag, metavar, help) in _COMMAND.items():
                yield click.Option([flag, name], metavar=metavar, help=help, multiple=name == "arg")
        elif option.kind is kinds.RunName:
            metavar = "RUN" if option.is_required else "[RUN]"
            yield click.Argument(
                [option.name], option.is_required, metavar=metavar, shell_complete=_runs
            )
        elif option.name == "directory":
            yield click.Argument([option.name], metavar="[DIR]", nargs=-1, type=_PATH)
            yield flag_for(InProject.declared["cwd"])
        else:
            yield flag_for(option)
    yield click.Option(
        ["--json", "as_json"], is_flag=True, help="Print the result as one JSON object."
    )


_PATH = click.Path(path_type=Path)


def flag_for(option: Option) -> click.Option:
    """It has no default of its own, so that the request can tell what was given."""
    word: Any = _PATH if option.kind.word is Path else option.kind.word
    if option.kind is kinds.Choice:
        word = click.Choice(get_args(get_args(option.annotation)[0]))
    return click.Option(
        [*option.flags.split(), option.name],
        type=word,
        is_flag=word is bool or None,
        multiple=option.kind.repeats,
        required=option.is_required,
        metavar=option.metavar,
        help=option.help + (f" [default: {option.shown_default}]" if option.shown_default else ""),
        **dict[str, Any]({} if option.is_required else {"default": None}),
    )


def _runs(ctx: click.Context, _parameter: click.Parameter, incomplete: str) -> list[CompletionItem]:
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
