"""carve bundle"""

import shlex
from typing import TYPE_CHECKING, Any

import click

from carve.cli import options as opt
from carve.cli.options import PATH, POSITIVE, flag, take, texts
from carve.units import plural, show_bytes

if TYPE_CHECKING:
    from carve.jobs.bundle import BundleResult


@click.command("bundle")
@click.argument("run", metavar="[RUN]", required=False)
@texts("--file", "files", metavar="PATH", help="A source file, from the run's directory.")
@click.option("--input", type=PATH, help="A file or directory, passed on as $CARVE_INPUT[_DIR].")
@click.option("--command", metavar="TEXT", help="Replay this shell command instead.")
@click.option("--exec", "program", metavar="PROGRAM", help="Replay this program instead.")
@texts("--arg", metavar="VALUE", help="An argument for --exec.")
@flag("--include-evidence", help="Add the original logs, unchanged.")
@texts("--include-env", metavar="KEY", help="Share this variable's recorded value.")
@click.option("--env-file", type=PATH, help="Values to share: .env, or JSON (null unsets).")
@click.option("--max-bundle-bytes", type=POSITIVE, metavar="N", help="[default: 512 MiB]")
@click.option(
    "-o", "--output", type=PATH, metavar="DIR", help="A new directory. [default: in the store]"
)
@opt.cwd_option
@opt.store_option
@opt.json_option
def command(**options: Any) -> None:
    """Write a directory that replays a failure with nothing but Python.

    RUN is `latest` (the default), an id, or the path of a run, of a bisect's candidate, of a
    minimization, or of what a reduction wrote. Nothing is run, and nothing is overwritten.

    \b
    Examples:
      carve bundle latest --file test_upload.py --file upload.py -o upload-bug
      carve bundle carve-out
    """
    from carve.cli.foreground import run_job
    from carve.cli.output import print_json, say
    from carve.jobs.bundle import BundleRequest, bundle

    words = opt.command_of(options | {"words": (), "shell": options["command"]})
    request = take(BundleRequest, options, command=words or None)
    finished = run_job(lambda listener: bundle(request, listener), quiet=True)
    if options["as_json"]:
        print_json(finished.result)
    else:
        say(*_summary(finished.result))
        for warning in finished.result.warnings:
            say(f"carve: {warning}", err=True)
    finished.exit()


def _summary(result: "BundleResult") -> list[str]:
    lines = [
        f"  bundle   {result.path} ({plural(result.files, 'file')}, {show_bytes(result.bytes)})",
        f"  replay   python3 {shlex.quote(str(result.path / 'repro.py'))}",
    ]
    if result.included_env:
        lines.append(f"  shares   {', '.join(result.included_env)}")
    if needs := [*(f"${name}" for name in result.required_env), *result.prerequisites]:
        lines.append(f"  needs    {', '.join(needs)}")
    return lines
