"""What Ray and the pool cost: `python tests/benchmarks/cluster.py [NAME...]`.

boot   What the private Ray adds to the shortest reduction.
busy   How busy 64 slots on 3 nodes stay in a reduction with 5 s probes, and what a probe sends.
rate   Verdicts a second with `true` as the command, and memory over 100,000 of them.
relay  The same, but the actors answer at once and run nothing, as if they had CPUs of their own.
"""

import argparse
import asyncio
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from carve.commands.progress import silent
from carve.commands.session import open_session, task_of
from carve.coordinator.plan import Plan
from carve.coordinator.repeats import Repeats
from carve.options.groups import Experiment, Placement, Selection
from carve.search.settings import Settings
from carve.tree.delta import Delta
from carve.tree.scan import scan

sys.path.append(str(Path(__file__).parents[1] / "cluster"))
from loopback import LoopbackCluster

CHECK = "[ $(cat part-* | grep -c needle) = {} ] && echo 'error: needles' && exit 3\n"


def write_project(source, parts, lines, needle_every):
    source.mkdir()
    for part in range(parts):
        words = ("hay" if (part * lines + n) % needle_every else "needle" for n in range(lines))
        text = "".join(f"{word} {part} {n}\n" for n, word in enumerate(words))
        (source / f"part-{part}").write_text(text)
    (source / "check.sh").write_text(CHECK.format(len(range(0, parts * lines, needle_every))))


def boot(directory, _options):
    write_project(directory / "source", 1, 1, 1)

    def seconds(*options):
        command = [sys.executable, "-m", "carve", "source", "--stdout", "--smallest", *options]
        started = time.monotonic()
        subprocess.run(
            [*command, "--", "sh", "check.sh"], cwd=directory, capture_output=True, check=True
        )
        return time.monotonic() - started

    pairs = [(seconds(), seconds("--no-ray")) for _ in range(5)]
    with_ray, without = map(statistics.median, zip(*pairs, strict=True))
    print(f"boot: {with_ray:.2f} s against {without:.2f} s with --no-ray, medians of 5")


@contextlib.asynccontextmanager
async def reduction_on_cluster(source, command, cpus):
    with LoopbackCluster() as cluster:
        for name, count in zip("abc", cpus, strict=True):
            cluster.add(name, count)
        os.environ.update(cluster.client_env)
        placement = Placement(address=cluster.address)
        async with open_session(
            source,
            lambda blobs: scan(source, blobs, Selection()),
            task_of(Experiment(command), source),
            Plan(Settings(), Repeats()),
            placement,
            silent,
        ) as session:
            yield session.reduction


async def busy(directory, _options):
    write_project(directory / "source", 40, 100, 41)
    command = "sleep 5; sh check.sh"
    async with reduction_on_cluster(directory / "source", command, (22, 21, 21)) as reduction:
        pool, ran, waits, sizes = reduction.judge.pool, [], [], []
        loop = asyncio.get_running_loop()
        await reduction.start()
        while pool.width < 64:
            await pool.changed()
        pool.on_run = lambda seen, started: (
            ran.append(seen.seconds),
            waits.append(loop.time() - started),
        )
        for node in pool.nodes:
            node.host = Measured(node.host, sizes)

        async def sample():
            while True:
                samples.append(pool.busy)
                await asyncio.sleep(0.05)

        samples, started = [], time.monotonic()
        sampler = asyncio.create_task(sample())
        await reduction.search()
        sampler.cancel()
        print(f"busy: {len(ran):,} probes in {time.monotonic() - started:.0f} s")
        print(f"  slots taken, whole search   {statistics.mean(samples) / 64:.1%}")
        full = [at for at, taken in enumerate(samples) if taken == 64]
        with_work = statistics.mean(samples[full[0] : full[-1] + 1]) / 64
        print(f"  first to last full pool     {with_work:.1%}")
        print(f"  of that, the command runs   {sum(ran) / sum(waits):.1%}")
        print(
            f"  a probe sends               {statistics.median(sizes):.0f} B, up to {max(sizes):,}"
        )


class Measured:
    def __init__(self, host, sizes):
        self.host, self.sizes = host, sizes

    async def call(self, method, message):
        if method == "probe":
            self.sizes.append(len(message))
        return await self.host.call(method, message)


class Unworked:
    """After its first probe, the actor only receives each one. The first answer is used again."""

    def __init__(self, host):
        self.host, self.answer = host, None

    async def call(self, method, message):
        if method != "probe":
            return await self.host.call(method, message)
        if self.answer:
            await self.host.call("ping", message)
        else:
            self.answer = await self.host.call(method, message)
        return self.answer


async def relay(directory, options):
    await rate(directory, options, through=Unworked)


async def rate(directory, options, through=None):
    """Through the judge and the cache, each probe with a tree of its own."""
    write_project(directory / "source", 1, 300, 300)
    async with reduction_on_cluster(directory / "source", ["true"], (4, 4, 4)) as reduction:
        judge, tree, own = reduction.judge, reduction.best, psutil.Process()
        while judge.pool.width < 12:
            await judge.pool.changed()
        for node in judge.pool.nodes if through else ():
            node.host = through(node.host)
        gateway = next(p for p in own.children() if "watchdog" in "".join(p.cmdline())).children()[
            0
        ]
        size = len(tree.read("part-0"))
        spans = ((start, end, b"") for start in range(size) for end in range(start + 1, size))

        async def decide(count):
            for _ in range(count):
                await judge.decide(tree.candidate(Delta(cut={"part-0": (next(spans),)})))

        print("probes, verdicts a second, and CPU for each verdict and memory of")
        print(f"{'coordinator':>40}{'gateway':>22}")
        for _ in range(10):
            share = -(-options.probes // 120)
            started, cpu = time.monotonic(), [sum(p.cpu_times()[:2]) for p in (own, gateway)]
            await asyncio.gather(*(decide(share) for _ in range(12)))
            row = f"{judge.pool.runs:>10,}{12 * share / (time.monotonic() - started):>8.0f}"
            for process, before in zip((own, gateway), cpu, strict=True):
                each = (sum(process.cpu_times()[:2]) - before) / (12 * share)
                row += f"{each * 1000:>10.2f} ms{process.memory_info().rss >> 20:>6} MB"
            print(row, flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    benchmarks = {benchmark.__name__: benchmark for benchmark in (boot, busy, rate, relay)}
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(benchmarks))
    parser.add_argument("--probes", type=int, default=100_000)
    options = parser.parse_args()
    for name in options.names:
        with tempfile.TemporaryDirectory() as directory:
            if work := benchmarks[name](Path(directory), options):
                asyncio.run(work)


if __name__ == "__main__":
    main()
