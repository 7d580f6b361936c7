"""The store's folders and JSON files: private to the user, and whole or absent after a crash."""

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from carve.errors import CarveError
from carve.plain import from_plain, to_plain

T = TypeVar("T")

FORMAT_VERSION = 1
KINDS = ("runs", "verifications", "bisects", "minimizations", "reductions", "bundles")
# The time comes first, so that ids sort by age.
ID = re.compile(r"\d{8}T\d{12}Z-[0-9a-f]{12}")
SHORT_ID_LENGTH = 8
LOCK = "lock"
DRAFT = ".draft-"  # Starts the name of a folder that is being made or removed.
MAX_RECORD_BYTES = 64 << 20
_DECODER = json.JSONDecoder(parse_constant=int)  # int refuses NaN and Infinity.


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z-{os.urandom(6).hex()}"


def short_id(full: str) -> str:
    return full.rpartition("-")[2][:SHORT_ID_LENGTH]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def make_private(directory: Path) -> None:
    """Make a directory and its missing parents, each for this user alone."""
    if not directory.parent.exists():
        make_private(directory.parent)
    directory.mkdir(0o700, exist_ok=True)


@contextlib.contextmanager
def new_folder(store: Path, kind: str) -> Iterator[Path]:
    """Make `store/kind/<new id>`, which counts as in use until the block ends."""
    folder = store / kind / new_id()
    with claim(folder):
        yield folder


@contextlib.contextmanager
def claim(folder: Path, wait: bool = True) -> Iterator[None]:
    """Make a folder and hold its lock, which the kernel frees however this process ends."""
    try:
        make_private(folder)
        descriptor = _open_private(str(folder / LOCK), os.O_CREAT | os.O_RDWR)
    except OSError as error:
        raise CarveError(
            f"cannot store evidence in {error.filename}: {error.strerror}. "
            "Choose another place with --store"
        ) from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def in_use(folder: Path) -> bool:
    try:
        with open(folder / LOCK, "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def write_private(path: str | Path, data: bytes, sync: bool = False) -> None:
    with open(path, "wb", opener=_open_private) as file:
        file.write(data)
        if sync:
            file.flush()
            os.fsync(file.fileno())


def record_bytes(record: object, indent: int | None = None) -> bytes:
    """A dataclass or a dict, as `read_record` takes it."""
    data = {"format_version": FORMAT_VERSION, **to_plain(record)}
    return json.dumps(data, indent=indent).encode() + b"\n"


def write_record(path: str | Path, record: object, sync: bool = True) -> None:
    """A reader sees the old file or the new one."""
    write_private(f"{path}.new", record_bytes(record), sync)
    os.replace(f"{path}.new", path)


def read_record(path: str | Path, kind: type[T]) -> T:
    try:
        if not os.path.isfile(path):
            raise ValueError("it is missing")
        if os.path.getsize(path) > MAX_RECORD_BYTES:
            raise ValueError(f"it is larger than {MAX_RECORD_BYTES >> 20} MiB")
        with open(path, "rb", buffering=0) as file:
            data = _DECODER.decode(file.read().decode("utf-8-sig"))
        if not isinstance(data, dict) or "format_version" not in data:
            raise ValueError("it has no format_version")
        if data["format_version"] == FORMAT_VERSION:
            return from_plain(kind, data)
    except (ValueError, TypeError, RecursionError, CarveError) as error:
        raise damaged(path, str(error)) from error
    except OSError as error:
        raise CarveError(f"cannot read {path}: {error.strerror}") from error
    raise CarveError(
        f"{path} has format version {data['format_version']}, "
        f"and this carve reads version {FORMAT_VERSION}"
    )


def damaged(path: str | Path, why: str) -> CarveError:
    return CarveError(f"the record {path} is damaged: {why}")


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
