"""Running a job in the foreground: progress on stderr, and signals that interrupt it."""

import asyncio
import contextlib
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn

from carve.cli.output import give_up, print_json, say, wants_json
from carve.commands.progress import Job, Listener, Progress
from carve.display import printable
from carve.units import plural, show_duration

_LOG_SECONDS = 10


def perform[Q, R](
    job: Job[Q, R],
    request: Q,
    describe: Callable[[R], Iterable[str]],
    remarks: Callable[[R], Iterable[str | None]] = lambda _result: (),
    quiet: bool | None = None,
) -> NoReturn:
    """Run a job, print its result as text or JSON and its remarks on stderr, and exit.

    With `quiet`, which --json implies unless it is False, only notes about the whole job are shown.
    """
    as_json = wants_json()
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
        return await job(request, listener)

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, every exit status reads as 0.
    quiet = as_json if quiet is None else quiet
    with _live() if sys.stderr.isatty() and not quiet else _log(quiet) as listener:
        try:
            result = asyncio.run(main(listener))
        except asyncio.CancelledError:
            give_up("interrupted", "interrupted before there was anything to save")
            sys.exit(128 + received[0])
    if as_json:
        print_json(result)
    elif lines := list(describe(result)):
        say(*lines)
    for remark in filter(None, remarks(result)):
        say(f"carve: {remark}", err=True)
    sys.exit(128 + received[0] if received else getattr(result, "exit_status", 0))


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
    parts.append(show_duration(time.monotonic() - started))
    if left := progress.seconds_left:
        minutes = plural(round(left / 60), "minute")
        parts.append(f"about {minutes} left" if left > 60 else "under a minute left")
    return printable(" · ".join(parts))


@contextlib.contextmanager
def _log(quiet: bool) -> Iterator[Listener]:
    started = last = time.monotonic()

    def listener(progress: Progress) -> None:
        nonlocal last
        if progress.note:
            if not (quiet and progress.phase):
                say(progress.note, err=True)
        elif not quiet and time.monotonic() - last >= _LOG_SECONDS:
            last = time.monotonic()
            say(_describe(progress, started), err=True)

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
            console.print(Text(printable(progress.note)), soft_wrap=True)
        else:
            latest = progress

    with Live(console=console, get_renderable=draw, transient=True, redirect_stdout=False):
        yield listener
