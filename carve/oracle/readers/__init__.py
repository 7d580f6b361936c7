"""Readers turn the plain output of one family of tools into Failures."""

from itertools import islice

from carve.oracle.readers import fallback, pytest, python
from carve.oracle.readers.common import Failure, Tree

MAX_FAILURES = 2000

_READERS = (
    ("= ", pytest.read),
    ("=" * 70, python.read_unittest),
    ('File "', python.read_tracebacks),
)


def read(stdout: str, stderr: str, tree: Tree) -> tuple[Failure, ...]:
    text = f"{stdout}\n{stderr}"
    for marker, reader in _READERS:
        if marker in text and (found := tuple(islice(reader(text, tree), MAX_FAILURES))):
            return found
    return tuple(fallback.read(stdout, stderr)[:MAX_FAILURES])
