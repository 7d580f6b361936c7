"""A temporary directory that goes away even if its owner is killed."""

import contextlib
import errno
import os
import subprocess
import tempfile
from pathlib import Path

from carve.errors import CarveError
from carve.tree.disk import remove

# The pipe closes when the owner dies. The pause lets the supervisors end their commands first.
_JANITOR = 'read _ && exit; sleep 2; chmod -R u+rwx "$1"; rm -rf "$1"'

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
        try:
            # What another user made in it, as a container does, is no reason to lose a result.
            with contextlib.suppress(OSError):
                remove(self.path)
        finally:
            self._janitor.communicate(b"\n")

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.close()
