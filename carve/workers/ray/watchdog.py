"""The gateway's parent. When its stdin closes, however carve ended, nothing of Ray stays."""

import contextlib
import os
import signal
import sys
import time

import psutil

from carve.tree.disk import remove
from carve.workers.node.process import Runner

# Time for the gateway to close its workers on a cluster, which it cannot simply kill.
_LEAVING_SECONDS = 5
_KILLING_SECONDS = 10  # A process that waits for a dead disk cannot be killed.


def main() -> None:
    channel, directory, is_private = int(sys.argv[2]), sys.argv[3], sys.argv[4] == "private"
    if not (gateway := os.fork()):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        from carve.workers.ray.gateway import serve

        serve(channel)
    os.close(channel)
    adopter = Runner()  # Ray's orphans become this process's children.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        os.read(0, 1)
        deadline = time.monotonic() + (0 if is_private else _LEAVING_SECONDS)
        while time.monotonic() < deadline and not os.waitpid(gateway, os.WNOHANG)[0]:
            time.sleep(0.01)
    finally:
        # Shutting Ray down would take over a second, and it holds nothing worth saving.
        end_session(os.getpid())
        adopter.end_all()
        remove(directory)


def end_session(leader: int) -> None:
    """Kill what a watchdog started. Each pass catches what was forked during the last one."""
    deadline = time.monotonic() + _KILLING_SECONDS
    while time.monotonic() < deadline and (
        members := [pid for pid in psutil.pids() if pid != leader and _lives_in(pid, leader)]
    ):
        for pid in members:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.005)


def _lives_in(pid: int, session: int) -> bool:
    try:
        return os.getsid(pid) == session and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except OSError, psutil.Error:
        return False
