"""Running a job inside someone else's program.

It gets a thread and a loop of its own. So the caller's loop is never held up by the search, no
signal handler changes, and a job is cancelled only once, and has time to save its result.
"""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable, Coroutine
from typing import Any

from carve.commands.progress import Listener, Progress

type Start[R] = Callable[[Listener], Coroutine[Any, Any, R]]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a job. `result` is what it had saved, or None if it had nothing yet."""

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result


class _JobThread[R]:
    """`post` is called, from the job's thread, with its progress and at last with None."""

    def __init__(self, start: Start[R], post: Callable[[Progress | None], None]) -> None:
        self._loop, self._post = asyncio.new_event_loop(), post
        self._task = self._loop.create_task(start(post))
        self._stopped_by: BaseException | None = None
        self.has_ended = False
        threading.Thread(target=self._run, name="carve").start()

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(asyncio.wait([self._task]))
        finally:
            self.has_ended = True
            self._post(None)

    def stop(self, cause: BaseException) -> None:
        if not self._stopped_by:
            self._stopped_by = cause
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                self._loop.call_soon_threadsafe(self._task.cancel)

    def result(self) -> R:
        cause, task = self._stopped_by, self._task
        if not cause:
            return task.result()
        fault = None if task.cancelled() else task.exception()
        saved = None if task.cancelled() or fault else task.result()
        if isinstance(cause, KeyboardInterrupt):
            cause = Interrupted(saved)
        if path := getattr(saved, "path", None):
            cause.add_note(f"carve saved what it had in {path}")
        raise cause from fault


def run_blocking[R](start: Start[R], listener: Listener) -> R:
    events: queue.SimpleQueue[Progress | None] = queue.SimpleQueue()
    job = _JobThread(start, events.put)
    while not (job.has_ended and events.empty()):
        try:
            if progress := events.get():
                listener(progress)
        except BaseException as cause:
            job.stop(cause)
    return job.result()


async def run_awaiting[R](start: Start[R], listener: Listener) -> R:
    events: asyncio.Queue[Progress | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def post(progress: Progress | None) -> None:
        with contextlib.suppress(RuntimeError):  # The caller's loop has closed.
            loop.call_soon_threadsafe(events.put_nowait, progress)

    job = _JobThread(start, post)
    while True:
        try:
            if (progress := await events.get()) is None:
                break
            listener(progress)
        except GeneratorExit as cause:
            job.stop(cause)
            raise
        except BaseException as cause:
            job.stop(cause)
    return job.result()
