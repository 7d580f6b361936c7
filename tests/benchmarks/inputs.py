"""Measure `carve minimize` on generated inputs, through the command line.

python tests/benchmarks/inputs.py [--seeds N] [--no-ray] [array | lines | large]...

A run is counted by the command itself, so the baseline and the final check are included.
CPU time is that of carve's own process, without the command.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def array(rng):
    """500 elements, of which 2 are needed."""
    items = [f"item-{number:03}" for number in range(500)]
    needed = [items[at] for at in sorted(rng.sample(range(500), 2))]
    return (
        "input.json",
        json.dumps(items),
        needed,
        ["-j", "1", "--level", "lines"],
        json.dumps(needed),
    )


def lines(rng):
    """1,000 lines, of which 3 are needed."""
    items = [f"line-{number:04}" for number in range(1000)]
    needed = [items[at] for at in sorted(rng.sample(range(1000), 3))]
    text, wanted = ("".join(f"{line}\n" for line in some) for some in (items, needed))
    return "input.txt", text, needed, ["-j", "1", "--level", "lines"], wanted


def large(rng):
    """10 MB of records, in which one value is needed."""
    records = [
        {"id": n, "name": f"user {n}", "tags": ["a", "b"], "place": {"x": rng.random(), "y": n}}
        for n in range(102_000)
    ]
    rng.choice(records)["tags"].append("needle")
    wanted = '"needle"'
    return "input.json", json.dumps({"version": 1, "records": records}), ["needle"], [], wanted


CASES = {case.__name__: case for case in (array, lines, large)}
TARGETS = {"array": "40 runs", "lines": "60 runs", "large": "60 s"}


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(case, seed, extra):
    name, text, needed, options, wanted = case(random.Random(seed))
    with tempfile.TemporaryDirectory() as scratch:
        project, tally = Path(scratch, "project"), Path(scratch, "tally")
        project.mkdir()
        (project / name).write_text(text)
        checks = " && ".join(f"grep -q {word} {{input}}" for word in needed)
        script = f"echo >> '{tally}'; if {checks}; then echo found; exit 1; fi"
        command = [sys.executable, "-m", "carve", "minimize", "--input", name, "--json"]
        command += ["--store", f"{scratch}/store", *options, *extra, "--command", script]
        started, cpu_before = time.monotonic(), cpu_seconds()
        done = subprocess.run(command, cwd=project, capture_output=True, text=True)
        seconds, cpu = time.monotonic() - started, cpu_seconds() - cpu_before
        if done.returncode:
            sys.exit(f"{case.__name__}, seed {seed}: exit {done.returncode}\n{done.stderr}")
        left = Path(json.loads(done.stdout)["minimized_path"]).read_text()
        is_smallest = "".join(left.split()) == "".join(wanted.split())
        if not is_smallest:
            print(f"{case.__name__}, seed {seed} left: {left[:300]!r}", file=sys.stderr)
        return len(tally.read_text()), seconds, cpu, is_smallest, len(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--no-ray", action="store_true")
    arguments = parser.parse_args()
    print("case        bytes  runs: median  most  seconds: most   CPU  smallest  target")
    for name in arguments.cases:
        extra = ["--no-ray"] if arguments.no_ray else []
        rows = [measure(CASES[name], seed, extra) for seed in range(arguments.seeds)]
        runs, seconds, cpu, smallest, sizes = zip(*rows, strict=True)
        print(
            f"{name:6} {sizes[0]:10,}  {statistics.median(runs):12g}  {max(runs):4}  "
            f"{max(seconds):13.1f}  {max(cpu):4.1f}  "
            f"{sum(smallest):3} of {len(rows)}  {TARGETS[name]}",
            flush=True,
        )


if __name__ == "__main__":
    main()
