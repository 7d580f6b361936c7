"""Real workers in this process, which a pool takes for the nodes of a cluster."""

import asyncio
import contextlib
import os
import time

from carve.options.groups import Selection
from carve.tree.blobs import Blobs
from carve.tree.scan import scan
from carve.tree.tree import Tree
from carve.workers.node.worker import Worker
from carve.workers.pool.node import Node
from carve.workers.pool.pool import Pool
from carve.workers.task import Task
from carve.workers.wire import HostLost, WorkerSettings


def sh(script, **options):
    return Task(("/bin/sh", "-c", script), **options)


def tree_of(directory, blobs, **selection):
    return Tree.of(scan(directory, blobs, Selection(**selection)), blobs)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return answer


async def until(condition):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(0.02)


class Remote:
    """A worker that can be lost, and that has none of the coordinator's paths."""

    def __init__(self, worker):
        self.worker, self.methods = worker, []
        self.lost = asyncio.get_running_loop().create_future()

    async def call(self, method, message):
        self.methods.append(method)
        if method == "lacks":
            return message
        call = asyncio.ensure_future(self.worker.call(method, message))
        await asyncio.wait([call, self.lost], return_when=asyncio.FIRST_COMPLETED)
        if self.lost.done():
            raise HostLost("it was cut off")
        return call.result()


class Farm:
    def __init__(self, directory, setup):
        self.directory, self.notes, self.workers = directory, [], []
        self.pool = Pool(self.notes.append, setup)
        self.blobs = Blobs(directory / "blobs")

    def add(self, name, slots=1, **env):
        home = str(self.directory / f"node-{len(self.workers)}")
        self.workers.append(Worker(WorkerSettings(home, dict(os.environ, NODE=name, **env))))
        node = Node(name, Remote(self.workers[-1]), is_local=False)
        self.pool.add(node, [{}] * slots)
        return node


@contextlib.asynccontextmanager
async def open_farm(directory, setup=None):
    farm = Farm(directory, setup)
    try:
        async with asyncio.timeout(120):
            yield farm
    finally:
        await farm.pool.close()
        for worker in farm.workers:
            await worker.close()
        farm.blobs.close()
