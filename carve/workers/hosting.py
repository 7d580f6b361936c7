"""Starting the workers behind a pool, and ending them."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from carve.errors import CarveError
from carve.workers.node import Node
from carve.workers.pool import Placement, Pool
from carve.workers.ray.link import open_link
from carve.workers.ray.local import LocalRay
from carve.workers.wire import Settings
from carve.workers.worker import Worker


def usable_cpus() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@contextlib.asynccontextmanager
async def open_pool(
    placement: Placement, scratch: Path, say: Callable[[str], None]
) -> AsyncIterator[Pool]:
    pool = Pool(say, placement.setup)
    async with contextlib.AsyncExitStack() as stack:
        if placement.resources:
            raise CarveError("--resources picks among a cluster's nodes, so it needs --address")
        slots = placement.jobs or max(1, int(usable_cpus() / placement.cpus_per_run))
        settings = Settings(str(scratch / "worker"), dict(os.environ))
        worker = Worker(settings)
        stack.push_async_callback(worker.close)
        if placement.no_ray:
            pool.add(Node("local", worker, is_local=True), [{}] * slots)
        else:
            link = await stack.enter_async_context(open_link(scratch, is_private=True))
            stack.push_async_callback(LocalRay(pool, link, worker, settings, slots).close)
        stack.push_async_callback(pool.close)
        yield pool
