"""carve bundle"""

import shlex
from typing import TYPE_CHECKING, Any

import click

from carve.cli import options as opt
from carve.cli import shared
from carve.cli.options import PATH, flag, take, texts
from carve.cli.shared import count
from carve.units import plural, show_bytes

if TYPE_CHECKING:
    from carve.commands.bundle.job import BundleResult


class _MayRunCommand(opt.RunsCommand):
    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        *pieces, words = super().collect_usage_pieces(ctx)
        return [*pieces, f"[{words}]"]


@click.command("bundle", cls=_MayRunCommand)
@click.argument("run", metavar="[RUN]", type=shared.RUN, required=False)
@texts("--file", "files", metavar="PATH", help="A source file, from the run's directory.")
@click.option("--input", type=PATH, help="A file or directory, passed on as $CARVE_INPUT[_DIR].")
@click.option("--command", "shell", metavar="TEXT", help="Replay this shell command instead.")
@click.option("--exec", "program", metavar="PROGRAM", help="Replay this program instead.")
@texts("--arg", metavar="VALUE", help="An argument for --exec.")
@flag("--include-evidence", help="Add the original logs, unchanged.")
@texts("--include-env", metavar="KEY", help="Share this variable's recorded value.")
@click.option("--env-file", type=PATH, help="Values to share: .env, or JSON (null unsets).")
@count("--max-bundle-bytes", "Refuse a larger bundle. [default: 512 MiB]")
@click.option(
    "-o", "--output", type=PATH, metavar="DIR", help="A new directory. [default: in the store]"
)
@shared.evidence_options
def command(**options: Any) -> None:
    """Write a directory that replays a failure with nothing but Python.

    RUN is `latest` (the default), the id or path of a run, a bisection or a minimization, or the
    directory that a reduction wrote. COMMAND replaces the recorded one. Nothing is run, and
    nothing is overwritten.

    \b
    Examples:
      carve bundle latest --file tests/test_upload.py --file app/upload.py -o upload-bug
      carve bundle carve-out
    """
    from carve.commands.bundle.job import BundleRequest, bundle

    request = take(BundleRequest, options, command=opt.command_of(options) or None)
    shared.perform(bundle, request, options, _summary, lambda it: it.warnings, quiet=True).exit()


def _summary(result: BundleResult) -> list[str]:
    lines = [
        f"  bundle   {result.path} ({plural(result.files, 'file')}, {show_bytes(result.bytes)})",
        f"  replay   python3 {shlex.quote(str(result.path / 'repro.py'))}",
    ]
    if result.included_env:
        lines.append(f"  shares   {', '.join(result.included_env)}")
    if needs := [*(f"${name}" for name in result.required_env), *result.prerequisites]:
        lines.append(f"  needs    {', '.join(needs)}")
    return lines
