"""A temporary directory that goes away even if its owner is killed."""

import errno
import os
import subprocess
import tempfile
import threading
from pathlib import Path

from carve.errors import CarveError
from carve.tree.disk import REMOVE_SCRIPT

# The pipe closes when the owner dies. The pause lets the supervisors end their commands first.
_JANITOR = f"read _ || sleep 2; {REMOVE_SCRIPT}"
# Copies of a large tree can take a minute to remove, for which nobody should have to wait.
_REMOVAL_SECONDS = 5

DISK_FULL = os.strerror(errno.ENOSPC).lower()


def is_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def disk_full(disk: str) -> CarveError:
    return CarveError(f"{disk} is full. Free some space, lower -j, or set TMPDIR to a larger disk")


class Scratch:
    def __init__(self, outside: Path | None = None) -> None:
        """Make it in the temporary directory, or in another if that lies inside `outside`."""
        for place in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
            parent = Path(place).resolve()
            if not (outside and parent.is_relative_to(outside.resolve())):
                break
        else:
            raise CarveError(f"every temporary directory lies inside {outside}")
        self.path = Path(tempfile.mkdtemp(prefix="carve-", dir=parent))
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, "carve-janitor", self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.defpath + os.pathsep + os.environ.get("PATH", "")},
            start_new_session=True,
        )

    def close(self) -> None:
        removal = threading.Thread(target=self._janitor.communicate, args=[b"\n"], daemon=True)
        removal.start()
        removal.join(_REMOVAL_SECONDS)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.close()
