"""Running a job inside someone else's program.

It gets a thread and a loop of its own. So the caller's loop is never held up by the search, no
signal handler changes, and a job is cancelled only once, and has time to save its result.
"""

import asyncio
import contextlib
import inspect
import queue
import threading
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, ParamSpec, TypeVar, get_args, get_type_hints

from carve.commands.progress import Listener, Progress

R = TypeVar("R")
P = ParamSpec("P")
Start = Callable[[Listener], Coroutine[Any, Any, R]]


class Call[R](NamedTuple):
    """A job that is ready to start, and who is told of its progress."""

    start: Start[R]
    listener: Listener


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a job. `result` is what it had saved, or None if it had nothing yet."""

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result


class _Job[R]:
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
    job = _Job(start, events.put)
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

    job = _Job(start, post)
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


def blocking[**P, R](prepare: Callable[P, Call[R]]) -> Callable[P, R]:
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        return run_blocking(*prepare(*arguments, **options))

    return _named_after(prepare, call, "")


def awaitable[**P, R](prepare: Callable[P, Call[R]]) -> Callable[P, Coroutine[Any, Any, R]]:
    async def call(*arguments: P.args, **options: P.kwargs) -> R:
        return await run_awaiting(*prepare(*arguments, **options))

    return _named_after(prepare, call, "_async")


def _named_after[**P, R](
    prepare: Callable[..., Any], call: Callable[P, R], suffix: str
) -> Callable[P, R]:
    """For help(). The hints come without what they tell pydantic."""
    hints = get_type_hints(prepare)
    (result,) = get_args(hints["return"])
    parameters = inspect.signature(prepare).parameters.values()
    plain = [parameter.replace(annotation=hints[parameter.name]) for parameter in parameters]
    call.__name__ = call.__qualname__ = prepare.__name__ + suffix
    call.__module__, call.__doc__ = "carve", prepare.__doc__
    vars(call)["__signature__"] = inspect.Signature(plain, return_annotation=result)
    return call
