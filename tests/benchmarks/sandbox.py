"""What the sandbox adds to a probe: the median time of an empty command, with it and without."""

import asyncio
import contextlib
import statistics
import time
from pathlib import Path

from carve.options.groups import Placement, Selection
from carve.tree.blobs import Blobs
from carve.tree.scan import scan
from carve.tree.tree import Tree
from carve.workers.pool.hosting import open_pool
from carve.workers.sandbox import NO_SANDBOX, Sandbox
from carve.workers.scratch import Scratch
from carve.workers.task import Task

SANDBOXES = {"none": NO_SANDBOX, "landlock": Sandbox(own_path=False), "namespaces": Sandbox()}
COMMANDS = {
    "nothing": ":",
    "a file in /tmp": '[ "$CONFINED" ] && : >/tmp/carve-benchmark',
    "a cache in node_modules": "mkdir node_modules/.vite",
}
TURNS, PROBES = 5, 20


async def measure(scratch, whole, script):
    """The three take turns, so that a change in the machine's load meets them all."""
    times = {name: [] for name in SANDBOXES}
    async with open_pool(Placement(jobs=1, no_ray=True), scratch, print) as pool:
        for name, sandbox in [*SANDBOXES.items()] * TURNS:
            env = {"CONFINED": "1" * (sandbox is not NO_SANDBOX)}
            task = Task(("/bin/sh", "-c", script), env=env, sandbox=sandbox)
            for _ in range(PROBES):
                started = time.perf_counter()
                assert (await pool.run(task, whole)).sandbox == name
                times[name].append(1000 * (time.perf_counter() - started))
    return {name: round(statistics.median(each), 1) for name, each in times.items()}


def main():
    for label, script in COMMANDS.items():
        with Scratch() as scratch, contextlib.closing(Blobs(scratch / "blobs")) as blobs:
            for number in range(50):
                for path in (f"src/{number}.js", f"node_modules/m{number}/index.js"):
                    (file := Path(scratch, "project", path)).parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    file.write_text("1\n")
            whole = Tree.of(scan(scratch / "project", blobs, Selection()), blobs).candidate()
            print(f"{label}: ms", asyncio.run(measure(scratch, whole, script)))


if __name__ == "__main__":
    main()
