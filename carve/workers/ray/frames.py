"""What passes between carve and its gateway: a stream of msgpack arrays."""

import enum
from typing import Any

import msgpack

ADDRESS_FORMS = "Give HOST:6379 or auto on one of the cluster's nodes, or ray://HOST:10001 anywhere"


class Reply(enum.IntEnum):
    """A request is (number, verb, arguments), and its answer (number, reply, value)."""

    VALUE = 0
    LOST = 1  # The actor is gone or out of reach.
    REFUSED = 2  # A CarveError.
    CRASHED = 3  # Any other exception, with its traceback.


def last_line(error: BaseException | str) -> str:
    """Ray's errors hold a traceback, which ends with the cause."""
    return str(error).strip().rpartition("\n")[2]


def reader() -> Any:
    return msgpack.Unpacker(max_buffer_size=(1 << 31) - 1, unicode_errors="surrogatepass")
