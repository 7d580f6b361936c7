"""Starting the workers behind a pool, and ending them."""

import contextlib
import math
import os
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from carve.errors import CarveError
from carve.options.groups import Placement
from carve.workers.node.worker import Worker
from carve.workers.pool.node import Node
from carve.workers.pool.pool import Pool
from carve.workers.wire import WorkerSettings

# Ray sets this for the entry point of a job, whose cluster is then the one to use.
_RAY_JOB_MARK = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def usable_cpus() -> int:
    return os.process_cpu_count() or 1


@contextlib.asynccontextmanager
async def open_pool(
    placement: Placement, scratch: Path, say: Callable[[str], None]
) -> AsyncIterator[Pool]:
    pool, address = Pool(say, placement.setup), placement.address
    if placement.no_ray:
        address = None
    elif not address and _RAY_JOB_MARK in os.environ:
        address = "auto"
    if placement.resources and not address:
        raise CarveError("--resources picks among a cluster's nodes, so it needs --address")
    if not all(0 <= amount < math.inf for amount in placement.resources.values()):
        raise CarveError("the amounts in --resources cannot be negative or infinite")
    async with contextlib.AsyncExitStack() as stack:
        # Imported where they are used, so that commands which need no Ray start sooner.
        if address:
            from carve.workers.ray.cluster import Cluster
            from carve.workers.ray.link import open_link

            link = await stack.enter_async_context(open_link(scratch, is_private=False))
            stack.push_async_callback(Cluster(pool, link, placement, address).close)
        else:
            slots = placement.jobs or max(1, int(usable_cpus() / placement.cpus_per_run))
            settings = WorkerSettings(str(scratch / "w"), dict(os.environ))
            worker = Worker(settings)
            stack.push_async_callback(worker.close)
            if placement.no_ray:
                pool.add(Node("local", worker, is_local=True), [{}] * slots)
            else:
                from carve.workers.ray.link import open_link
                from carve.workers.ray.local import LocalRay

                link = await stack.enter_async_context(open_link(scratch, is_private=True))
                stack.push_async_callback(LocalRay(pool, link, worker, settings, slots).close)
        stack.push_async_callback(pool.close)
        yield pool
