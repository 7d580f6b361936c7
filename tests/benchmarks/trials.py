#!/usr/bin/env python3
"""Measure what carve adds to a trial, and verify on the corpus.

The exit status is 1 if verify gives a wrong answer. A missed time is only shown.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from corpus.measure import DEFAULT_CORPUS, Json, environment, load_case

CARVE = [sys.executable, "-P", "-m", "carve"]
TRIALS = 1000
BARE_LOOP = f'i=0; while [ $i -lt {TRIALS} ]; do "$0"; i=$((i + 1)); done'
GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
GIT += ["-c", "gc.auto=0"]  # It would go on in the background while the tree is replaced.


def median_seconds(argv: list[str], directory: Path, times: int) -> float:
    samples = []
    for _ in range(times):
        started = time.perf_counter()
        subprocess.run(argv, cwd=directory, capture_output=True, check=True)
        samples.append(time.perf_counter() - started)
    return statistics.median(samples)


def overhead(directory: Path) -> None:
    bare = median_seconds(["sh", "-c", BARE_LOOP, shutil.which("true")], directory, 5)
    ours = median_seconds([*CARVE, "run", "--repeat", str(TRIALS), "--", "true"], directory, 5)
    added = (ours - bare) / TRIALS * 1000
    print(f"{TRIALS:,} trials of `true`: {ours:.2f} s, against {bare:.2f} s in a shell loop.")
    print(f"carve adds {added:.2f} ms to a trial.\n")


def verify_case(case: Json, scratch: Path) -> tuple[Json, Json]:
    """The results of verify without the fix and with it, in a repository made of the case."""
    work = shutil.copytree(case["tree"], scratch / case["name"], symlinks=True)
    for words in (["init"], ["add", "."], ["commit", "-m", "The failing tree"]):
        subprocess.run([*GIT, *words], cwd=work, check=True, capture_output=True)

    def carve(*words: str) -> Json:
        argv = [*CARVE, *words, "--json", "--", *case["command"]]
        done = subprocess.run(argv, cwd=work, env=environment(case), capture_output=True)
        return json.loads(done.stdout)

    target = ("--expect", case["must_match"], f"--expect-exit={case['exit_code']}")
    baseline = carve("run", "--repeat", "3", *target)
    unfixed = carve("verify", baseline["id"])
    (work / ".git").rename(scratch / "history")
    shutil.rmtree(work)
    shutil.copytree(case["fixed"], work, symlinks=True)
    (scratch / "history").rename(work / ".git")
    fixed = carve("verify", baseline["id"], "--allow-change", "source:the upstream fix")
    shutil.rmtree(work)
    return unfixed, fixed


def corpus(directory: Path, names: list[str], scratch: Path) -> bool:
    names = names or sorted(path.parent.name for path in directory.expanduser().glob("*/fixed"))
    if not names:
        sys.exit(f"no case in {directory} has a fixed tree: build them with corpus/build.py")
    print("| Case | Without the fix | With it |\n| --- | --- | --- |")
    right = True
    for name in names:
        results = verify_case(load_case(name, directory), scratch)
        right &= [r["status"] for r in results] == ["target_observed", "target_not_observed"]
        cells = (" ".join([r["status"], *r.get("reasons", [r.get("error")])]) for r in results)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="default: all that have a fixed tree")
    parser.add_argument("--corpus", type=Path, default=DEFAULT_CORPUS)
    parser.add_argument("--only", choices=["times", "corpus"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ.pop("CARVE_ADDRESS", None)
        os.environ["CARVE_STORE"] = str(scratch / "store")
        if arguments.only != "corpus":
            # An installed carve has its bytecode, whatever this shell says.
            os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
            os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
            subprocess.run(["git", "init", "-q", scratch / "empty"], check=True)
            overhead(scratch / "empty")
        if arguments.only != "times" and not corpus(arguments.corpus, arguments.cases, scratch):
            sys.exit(1)


if __name__ == "__main__":
    main()
