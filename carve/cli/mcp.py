"""carve mcp"""

import os
import signal
from pathlib import Path

import click

from carve.cli.options import flag_for
from carve.options.groups import InProject


@click.command("mcp", params=[*map(flag_for, InProject.declared.values())])
def command(cwd: Path | None, store: Path | None) -> None:
    """Serve carve's commands as MCP tools, over stdin and stdout.

    An MCP client starts this itself. Tools run commands with your rights.

    \b
    Example, in the client's configuration:
      {"mcpServers": {"carve": {"command": "carve", "args": ["mcp", "--cwd", "/path/to/project"]}}}
    """
    import asyncio

    from carve.commands.command import directory_of
    from carve.mcp.server import serve

    if store:
        os.environ["CARVE_STORE"] = str(store.expanduser().resolve())
    if cwd:
        os.chdir(directory_of(cwd.expanduser()))
        os.environ["PWD"] = os.getcwd()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, every exit status reads as 0.
    asyncio.run(serve())
