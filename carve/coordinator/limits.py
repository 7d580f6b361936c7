"""How much a run may take, judged from a run that has finished."""

import os

from carve.oracle.observation import Observation
from carve.workers.node.process import Limits
from carve.workers.pool.hosting import usable_cpus
from carve.workers.pool.pool import Pool

_MIB = 1 << 20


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


def derived_limits(baseline: Observation) -> Limits:
    """A cut that makes a loop endless should cost one probe, not the machine."""
    return Limits(
        output_bytes=32 * _MIB + 4 * (baseline.stdout_bytes + baseline.stderr_bytes),
        memory_bytes=1024 * _MIB + 3 * baseline.peak_memory,
        disk_bytes=512 * _MIB + 4 * baseline.disk_bytes,
    )
