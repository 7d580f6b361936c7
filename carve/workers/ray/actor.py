"""The actor that hosts a worker.

A node need not have carve, so this module travels by value, and imports carve only once the
actor has been told where to find it.
"""

import asyncio
import io
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from typing import Any

# Ray kills an actor's direct children with it, so the scratch directory's owner is a grandchild.
_OWN_SCRATCH = """
import os, sys, time
if os.fork(): os._exit(0)
sys.path.append(sys.argv[1])
from carve.workers.scratch import Scratch
with Scratch() as path:
    print(path, flush=True)
    if not sys.stdin.read(): time.sleep(2)  # The supervisors first end their commands.
"""


class Actor:
    def __init__(self) -> None:
        self._owner: subprocess.Popen[str] | None = None
        threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()

    async def start_here(self, root: str, settings: bytes, open_files: int) -> None:
        """On carve's own machine, with the user's environment and limits."""
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, hard))
        sys.path.append(root)
        from carve.workers.node.worker import Worker
        from carve.workers.wire import WorkerSettings, unpack

        self._worker = Worker(unpack(WorkerSettings, settings))

    async def start_shipped(self, code: bytes) -> None:
        """On a cluster's node, with the coordinator's code and the node's environment."""
        with tempfile.NamedTemporaryFile(prefix="carve-", suffix=".zip") as archive:
            archive.write(code)
            archive.flush()
            self._owner = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _OWN_SCRATCH, archive.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd="/",
                start_new_session=True,
            )
            assert self._owner.stdout
            if not (scratch := self._owner.stdout.readline().removesuffix("\n")):
                raise OSError(f"cannot make a directory in {tempfile.gettempdir()}")
        zipfile.ZipFile(io.BytesIO(code)).extractall(f"{scratch}/code")
        sys.path.insert(0, f"{scratch}/code")
        from carve.workers.node.worker import Worker
        from carve.workers.ray.environment import of_node
        from carve.workers.wire import WorkerSettings

        self._worker = Worker(WorkerSettings(f"{scratch}/w", of_node()))

    async def call(self, method: str, message: bytes) -> Any:
        """A refusal comes back as text, since Ray would wrap and log an exception."""
        from carve.errors import CarveError

        try:
            answer = await self._worker.call(method, message)
        except CarveError as error:
            return str(error)
        if method == "close" and self._owner:
            await asyncio.to_thread(self._owner.communicate, "closed")
        return answer


def _end_with(raylet: int) -> None:
    """Ray takes a raylet that nobody has reaped for a living one, and the actor would stay."""
    while os.getppid() == raylet:
        time.sleep(0.5)
    os._exit(1)


def visible_devices() -> dict[str, str]:
    """As a task that holds accelerators: the variables with which Ray says which they are."""
    return {key: value for key, value in os.environ.items() if "VISIBLE_" in key and value}
