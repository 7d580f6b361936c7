"""Starting the workers behind a pool, and ending them."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from carve.workers.pool import Placement, Pool
from carve.workers.wire import Settings, pack
from carve.workers.worker import Worker


def usable_cpus() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@contextlib.asynccontextmanager
async def open_pool(
    placement: Placement, scratch: Path, say: Callable[[str], None]
) -> AsyncIterator[Pool]:
    pool, worker = Pool(say), Worker()
    slots = placement.jobs or usable_cpus()
    await worker.start(pack(Settings(slots, dict(os.environ), str(scratch / "worker"))))
    try:
        pool.add("local", worker, slots, is_local=True)
        yield pool
    finally:
        await worker.close()
