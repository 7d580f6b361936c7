"""Running a job in the foreground: progress on stderr, and signals that interrupt it."""

import asyncio
import contextlib
import signal
import sys
import time
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, NamedTuple

import click

from carve.cli.output import give_up
from carve.commands.progress import Listener, Progress
from carve.display import printable
from carve.units import plural, show_duration

_LOG_SECONDS = 10


class Finished[R](NamedTuple):
    result: R
    signal: int | None

    def exit(self, status: int = 0) -> None:
        sys.exit(128 + self.signal if self.signal else status)


def run_job[R](
    job: Callable[[Listener], Coroutine[Any, Any, R]], quiet: bool = False
) -> Finished[R]:
    """With `quiet`, only notes are shown."""
    received: list[int] = []

    async def main(listener: Listener) -> R:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task

        def interrupt(number: int) -> None:
            # A second signal must not cut short the saving of the result.
            if not received:
                received.append(number)
                task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                loop.add_signal_handler(number, interrupt, number)
        return await job(listener)

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, every exit status reads as 0.
    with _live() if sys.stderr.isatty() and not quiet else _log(quiet) as listener:
        try:
            result = asyncio.run(main(listener))
        except asyncio.CancelledError:
            give_up("interrupted", "interrupted before there was anything to save")
            sys.exit(128 + received[0])
    return Finished(result, received[0] if received else None)


def _describe(progress: Progress, started: float) -> str:
    parts = [progress.phase]
    if size := progress.size:
        parts.append(f"{plural(size.files, 'file')}, {plural(size.lines, 'line')}")
    if progress.total:
        parts.append(f"{progress.runs:,} of {plural(progress.total, 'run')}")
    elif progress.runs:
        parts.append(plural(progress.runs, "run"))
    if progress.slots:
        parts.append(f"{progress.busy}/{progress.slots} slots busy")
    return printable(" · ".join([*parts, show_duration(time.monotonic() - started)]))


@contextlib.contextmanager
def _log(quiet: bool) -> Iterator[Listener]:
    started = last = time.monotonic()

    def listener(progress: Progress) -> None:
        nonlocal last
        # A terminal that has gone away is no reason to lose the result.
        with contextlib.suppress(OSError):
            if progress.note:
                click.echo(printable(progress.note), err=True)
            elif not quiet and time.monotonic() - last >= _LOG_SECONDS:
                last = time.monotonic()
                click.echo(_describe(progress, started), err=True)

    yield listener


@contextlib.contextmanager
def _live() -> Iterator[Listener]:
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    started, latest, spinner = time.monotonic(), Progress("starting"), Spinner("dots")

    def draw() -> Spinner:
        spinner.update(text=Text(_describe(latest, started), no_wrap=True, overflow="ellipsis"))
        return spinner

    console = Console(stderr=True)

    def listener(progress: Progress) -> None:
        nonlocal latest
        if progress.note:
            with contextlib.suppress(OSError):
                console.print(Text(printable(progress.note)), soft_wrap=True)
        else:
            latest = progress

    live = Live(console=console, get_renderable=draw, transient=True, redirect_stdout=False)
    live.start()
    try:
        yield listener
    finally:
        with contextlib.suppress(OSError):
            live.stop()
