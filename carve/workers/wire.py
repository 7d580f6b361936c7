"""The messages between a pool and its workers."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import msgpack

from carve.plain import from_plain, to_plain
from carve.tree.delta import Delta
from carve.workers.task import Task


class HostLost(Exception):
    """The worker is gone or out of reach. The call may or may not have run."""


class Host(Protocol):
    """A way to reach a `Worker`. A `CarveError` that the worker raises is raised here too."""

    async def call(self, method: str, message: bytes) -> bytes: ...


def pack(message: object) -> bytes:
    # File names and arguments need not be valid UTF-8.
    data: bytes = msgpack.packb(message, default=to_plain, unicode_errors="surrogatepass")
    return data


def unpack[T](kind: type[T], data: bytes) -> T:
    plain: Any = msgpack.unpackb(data, use_list=False, unicode_errors="surrogatepass")
    return from_plain(kind, plain)


@dataclass(frozen=True)
class WorkerSettings:
    """How a worker starts."""

    scratch: str  # Where to work. Whoever hosts the worker removes it.
    env: dict[str, str]  # The environment of commands.


@dataclass(frozen=True)
class Base:
    """A tree that probes will start from, as a change to one that the worker has."""

    number: int
    snapshot: int
    parent: int | None  # None stands for the whole snapshot.
    delta: Delta
    forget: tuple[int, ...] = ()  # Bases. A snapshot goes with the last of its bases.


@dataclass(frozen=True)
class Probe:
    number: int
    slot: int  # Unique in the pool.
    task: Task
    is_setup: bool = False  # The node's `--setup` command. What it starts stays running.
    base: int | None = None  # None runs in place.
    delta: Delta = field(default_factory=Delta)
