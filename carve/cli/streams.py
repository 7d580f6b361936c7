"""Standard streams that may be full, closed or hung up. No write to them ever costs a result."""

import io
import os
import select
import sys
from collections.abc import Buffer


class Outlet(io.FileIO):
    """After its first failure, which it remembers, it drops what is written."""

    failure: OSError | None = None

    def write(self, data: Buffer, /) -> int:
        while not self.failure:
            try:
                if (written := super().write(data)) is not None:
                    return written
                select.select([], [self], [])  # Whoever shares it made it non-blocking.
            except OSError as error:
                self.failure = error
        return len(memoryview(data))


def guard_streams() -> Outlet:
    """Replace sys.stdout and sys.stderr, and return what lies under the first."""
    # The next file to be opened would take the number of a closed stream, and get its output.
    # Opened for reading, the stand-in refuses writes as the closed stream would.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    stdout, stderr = (Outlet(number, "w", closefd=False) for number in (1, 2))
    sys.stdout, sys.stderr = (
        # The terminal may lack a character.
        io.TextIOWrapper(
            io.BufferedWriter(new), getattr(old, "encoding", None), "backslashreplace", None, True
        )
        for new, old in ((stdout, sys.__stdout__), (stderr, sys.__stderr__))
    )
    return stdout
