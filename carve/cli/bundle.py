"""carve bundle"""

import shlex
from typing import TYPE_CHECKING

from carve.cli.options import subcommand
from carve.options.requests import BundleRequest
from carve.units import plural, show_bytes

if TYPE_CHECKING:
    from carve.commands.bundle.job import BundleResult


@subcommand("bundle", BundleRequest)
def command(request: BundleRequest) -> None:
    """Write a directory that replays a failure with nothing but Python.

    RUN is `latest` (the default), the id or path of a run, a bisection or a minimization, or the
    directory that a reduction wrote. COMMAND replaces the recorded one. Nothing is run, and
    nothing is overwritten.

    \b
    Examples:
      carve bundle latest --file tests/test_upload.py --file app/upload.py -o upload-bug
      carve bundle carve-out
    """
    from carve.cli.foreground import perform
    from carve.commands.bundle.job import bundle

    perform(bundle, request, _summary, lambda result: result.warnings, quiet=True)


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
