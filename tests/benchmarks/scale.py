"""What carve itself costs: for each probe, and before the first one, as the tree grows.

python tests/benchmarks/scale.py probe --files 100 10000
python tests/benchmarks/scale.py probe --files 100 --packages 1000 [--writes]
python tests/benchmarks/scale.py start --files 100000 --bytes 1000000000
"""

import argparse
import asyncio
import json
import os
import random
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
from carve.options.groups import Experiment, Placement, Selection
from carve.tree.delta import Delta
from carve.tree.scan import scan

BASELINE_RUNS = 4
LINE_BYTES = 50
FILES_PER_DIRECTORY = 20
FILES_PER_PACKAGE = 30


def write_tree(root, files, total_bytes):
    """Text files, all different, three directories deep."""
    lines = max(2, total_bytes // files // LINE_BYTES)
    for number in range(files):
        folder = number // FILES_PER_DIRECTORY
        path = root / f"p{folder // 400}/m{folder // 20}/d{folder}/f{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{f'value_{number} = 1':<{LINE_BYTES - 1}}\n" * lines)
    (root / "t.sh").write_text("echo 'error: boom'; exit 1\n")


def write_packages(root, packages):
    for number in range(packages * FILES_PER_PACKAGE):
        package = number // FILES_PER_PACKAGE
        path = root / f"node_modules/p{package}/d{number % 3}/f{number}.js"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"module.exports = {number}\n")


async def probe_cost(source, args):
    """A probe's time from proposal to stored verdict, less the command's time on its own."""
    command, placement = ("/bin/sh", "t.sh"), Placement(jobs=1, no_ray=args.no_ray)
    task, dice = task_of(Experiment(command), source), random.Random(0)
    async with open_session(
        source, lambda blobs: scan(source, blobs, Selection()), task, Plan(), placement, silent
    ) as session:
        judge, whole = session.reduction.judge, session.reduction.whole
        await session.reduction.start()
        await judge.pool.ready()
        paths = [path for path in whole.layout if path.endswith(".txt")]
        probes, bare = [], []
        for _ in range(args.probes):
            dropped, cut = dice.sample(paths, 2)
            started = time.perf_counter()
            candidate = whole.candidate(Delta((dropped,), {cut: ((0, LINE_BYTES, b""),)}))
            assert (await judge.decide(candidate)).reproduced
            probes.append(time.perf_counter() - started)
            started = time.perf_counter()
            subprocess.run(command, cwd=source, capture_output=True)
            bare.append(time.perf_counter() - started)
    return {"overhead_ms": round(1000 * (statistics.median(probes) - statistics.median(bare)), 1)}


def start_cost(source, args):
    """Run the command line to its end, and note when each run starts."""
    mark, where = source.with_name("started"), ["--no-ray"] if args.no_ray else []
    carve = [sys.executable, "-m", "carve", source, "--smallest", "--json", "-j", "2", *where]
    command = f"date +%s >> {mark}; sh t.sh"
    started, peak = time.time(), 0
    with psutil.Popen([*carve, "--", command], cwd=source.parent, stdout=subprocess.PIPE) as run:
        while run.poll() is None:
            peak = max(peak, run.memory_info().rss)
            time.sleep(0.1)
        result = json.load(run.stdout)
    assert result["verified"], result
    starts = [round(int(second) - started) for second in mark.read_text().split()]
    return {
        "first_run_seconds": starts[0],
        "first_cut_seconds": starts[BASELINE_RUNS],
        "total_seconds": round(time.time() - started, 1),
        "runs": result["runs"],
        "coordinator_peak_mb": peak >> 20,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["probe", "start"])
    parser.add_argument("--files", type=int, nargs="+", default=[100, 10_000])
    parser.add_argument("--bytes", type=int, default=0, help="of the whole tree")
    parser.add_argument("--packages", type=int, default=0, help="in node_modules")
    parser.add_argument("--writes", action="store_true", help="the command writes to a package")
    parser.add_argument("--probes", type=int, default=200)
    parser.add_argument("--no-ray", action="store_true")
    args = parser.parse_args()
    for files in args.files:
        with tempfile.TemporaryDirectory() as home:
            source = Path(home, "source")
            write_tree(source, files, args.bytes)
            write_packages(source, args.packages)
            if args.writes:
                script = source / "t.sh"
                script.write_text("echo > node_modules/p0/made.js; " + script.read_text())
            os.sync()  # Or writing the source would compete with copying it.
            is_probe = args.what == "probe"
            cost = asyncio.run(probe_cost(source, args)) if is_probe else start_cost(source, args)
            load = round(psutil.getloadavg()[0], 1)
            print(json.dumps({"files": files, **cost, "load_average": load}), flush=True)


if __name__ == "__main__":
    main()
