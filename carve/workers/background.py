"""Tasks that outlive whoever started them."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any

_RUNNING: set[asyncio.Task[Any]] = set()  # The loop holds its tasks only weakly.


def detached[T](work: Coroutine[Any, Any, T], eager_start: bool = False) -> asyncio.Task[T]:
    """Start a task that nobody has to wait for. Its error goes only to those who do."""

    def forget(task: asyncio.Task[T]) -> None:
        _RUNNING.discard(task)
        if not task.cancelled():
            task.exception()

    task = asyncio.create_task(work, eager_start=eager_start)
    _RUNNING.add(task)
    task.add_done_callback(forget)
    return task


async def stop(tasks: Iterable[asyncio.Task[Any]]) -> None:
    """Cancel tasks, and wait until they have ended."""
    if running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running)
