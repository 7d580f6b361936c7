"""The messages between a pool and its workers."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgpack

from carve.plain import from_plain, to_plain
from carve.tree.delta import Delta
from carve.workers.task import Task

T = TypeVar("T")


def pack(message: object) -> bytes:
    # File names and arguments need not be valid UTF-8.
    data: bytes = msgpack.packb(message, default=to_plain, unicode_errors="surrogatepass")
    return data


def unpack(kind: type[T], data: bytes) -> T:
    plain: Any = msgpack.unpackb(data, use_list=False, unicode_errors="surrogatepass")
    return from_plain(kind, plain)


@dataclass(frozen=True)
class Settings:
    """How a worker starts."""

    slots: int
    # The environment of commands. None stands for the node's own.
    env: dict[str, str] | None = None
    scratch: str | None = None  # Where to work. None makes a temporary directory.


@dataclass(frozen=True)
class Stored:
    """Where blobs lie: in files that the node can read, or in the chunks that it was sent."""

    places: tuple[tuple[bytes, str, int, int], ...]


@dataclass(frozen=True)
class Base:
    """A tree that probes will start from, as a change to one that the worker has."""

    number: int
    snapshot: str
    parent: int | None  # None stands for the whole snapshot.
    delta: Delta
    forget: tuple[int, ...] = ()


@dataclass(frozen=True)
class Probe:
    number: int
    slot: int  # Unique in the pool.
    task: Task
    base: int | None = None  # None runs in place.
    delta: Delta = field(default_factory=Delta)
