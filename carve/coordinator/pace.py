"""How much a run may take, judged from a run that has finished."""

import os
import time
from collections import deque
from dataclasses import replace

from carve.oracle.observation import Ending, Observation
from carve.workers.node.process import Limits
from carve.workers.pool.hosting import usable_cpus
from carve.workers.pool.pool import Pool
from carve.workers.task import Task

# A hang must outlast the user's timeout by this factor, or cuts would leave it barely hanging.
HANG_MARGIN = 2
_MIB = 1 << 20
_TRACING_SLOWDOWN = 5
_BUILD_SECONDS = 900
_RECENT_RUNS = 64


def derived_timeout(seconds: float, load: float = 1) -> float:
    """`load` is the number of runs at once for each CPU."""
    return (4 * seconds + 2) * max(1, load)


def load_of(pool: Pool, width: int | None = None) -> float:
    """A cluster reserves CPUs for each slot, so only local slots can outnumber them."""
    is_local = all(node.is_local for node in pool.nodes)
    return max(1, (width or pool.width) / usable_cpus()) if is_local else 1


def first_limits(seconds: float | None) -> Limits:
    """Wide enough for any honest command."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return Limits(seconds, output_bytes=4096 * _MIB, memory_bytes=memory * 4 // 5)


def _derived_limits(baseline: Observation) -> Limits:
    """A cut that makes a loop endless should cost one probe, not the machine."""
    return Limits(
        output_bytes=32 * _MIB + 4 * (baseline.stdout_bytes + baseline.stderr_bytes),
        memory_bytes=1024 * _MIB + 3 * baseline.peak_memory,
        disk_bytes=512 * _MIB + 4 * baseline.disk_bytes,
    )


class Pace:
    """Owns what is known of one command's times, and sets the limits of its next run."""

    def __init__(self, pool: Pool, timeout: float | None, usual: Observation | None = None) -> None:
        """`timeout` is the user's, if they gave one."""
        self._pool, self.timeout, self.usual = pool, timeout, usual
        # When each of the last runs ended, and how long it took.
        self._recent: deque[tuple[float, float]] = deque(maxlen=_RECENT_RUNS)

    def expect(self, seen: Observation) -> bool:
        """Take a run as the usual one if it is the slowest so far, and say whether it is."""
        if is_slower := not self.usual or seen.seconds > self.usual.seconds:
            self.usual = seen
        return is_slower

    def note(self, task: Task, seen: Observation) -> None:
        if not task.trace and not self._is_spinning(seen):
            self._recent.append((time.monotonic(), seen.seconds))

    def limited(self, task: Task, patient: bool = False) -> Task:
        """With `patient`, the run may have to build everything."""
        usual, seconds = self.usual, self.timeout
        if seconds and task.criteria.hang:
            seconds *= HANG_MARGIN
        elif usual and not seconds:
            seconds = self._derived_timeout(usual) * (task.trace * _TRACING_SLOWDOWN or 1)
        if patient and seconds and not self.timeout:
            seconds = max(_BUILD_SECONDS, 10 * seconds)
        if patient or not usual:
            return replace(task, limits=first_limits(seconds))
        return replace(task, limits=replace(_derived_limits(usual), seconds=seconds))

    def is_doubtful_timeout(self, task: Task, seen: Observation) -> bool:
        """Whether it got little CPU while other runs were slow too."""
        if seen.ending is not Ending.TIMEOUT or task.criteria.hang or task.trace:
            return False
        if self.usual is None or self._is_spinning(seen):
            return False
        since, slow = time.monotonic() - seen.seconds, max(seen.seconds / 2, self.usual.seconds)
        others = [seconds for ended, seconds in list(self._recent)[:-1] if ended > since]
        return min(others) > slow if others else self._pool.busy > 0

    def says_anew(self, seen: Observation, text: str) -> bool:
        usual = self.usual
        return bool(usual and text in seen.excerpt.lower() and text not in usual.excerpt.lower())

    def _derived_timeout(self, usual: Observation) -> float:
        """A command that mostly waits is not slowed by its neighbours, as their times then show."""
        # A command such as `make -j` keeps several CPUs busy by itself.
        cpus = max(1, usual.cpu_seconds / max(usual.seconds, 0.1))
        load = load_of(self._pool, round(self._pool.width * cpus))
        feared = derived_timeout(usual.seconds, load)
        if load == 1 or len(self._recent) < min(self._pool.width, _RECENT_RUNS):
            return feared
        expected = usual.seconds + usual.cpu_seconds * (load - 1)
        return min(feared, derived_timeout(max(expected, *(took for _, took in self._recent))))

    def _is_spinning(self, seen: Observation) -> bool:
        return self.usual is not None and seen.cpu_seconds > 2 * self.usual.cpu_seconds + 0.3
