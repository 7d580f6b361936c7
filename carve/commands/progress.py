"""How a job tells its caller what it is doing, and hands back its result whatever comes."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from carve.tree.tree import Size


@dataclass(frozen=True)
class Progress:
    phase: str
    runs: int = 0
    total: int | None = None  # The number of runs to come to, where that is known.
    busy: int = 0
    slots: int = 0
    size: Size | None = None  # Of the best tree so far.
    note: str | None = None  # Something to show once and keep, rather than a passing state.
    seconds_left: float | None = None  # A rough guess, where there is one.


Listener = Callable[[Progress], None]
type Job[Q, R] = Callable[[Q, Listener], Coroutine[Any, Any, R]]


def silent(_progress: Progress) -> None:
    """The listener of a caller that does not care."""


def noting(listener: Listener) -> Callable[[str], None]:
    """A way to pass on remarks about the whole job."""
    return lambda note: listener(Progress("", note=note))


async def close_despite_interrupt(stack: contextlib.AsyncExitStack) -> None:
    """An interrupt that comes while a job tidies up must not cost its result."""
    with contextlib.suppress(asyncio.CancelledError):
        await stack.aclose()
