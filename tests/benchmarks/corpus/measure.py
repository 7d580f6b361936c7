#!/usr/bin/env python3
"""Measure a reducer on built corpus cases, from the outside.

Every execution of the command is counted by a wrapper, and the result is
checked by running the command in a fresh copy of what was written. One JSON
line per case:

    runs       executions of the command: baseline, probes, cancelled probes, checks
    files      surviving files of the original tree (reports are not counted)
    lines      their lines
    rounds     with --slow T: wall time divided by T
    removable  with --minimal: lines that can go, one at a time, and still fail

Arguments after `--` go to the reducer, for example `-- -j 16 --max-runs 300`.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

DEFAULT_CORPUS = Path("~/.cache/carve-corpus")
COUNTING_WRAPPER = 'echo >>"$1"; [ "$2" = 0 ] || sleep "$2"; shift 2; exec "$@"'
REPLAY_TIMEOUT_S = 20


def load_case(name: str, corpus: Path = DEFAULT_CORPUS) -> Json:
    return json.loads((corpus.expanduser() / name / "case.json").read_text())


def environment(case: Json) -> dict[str, str]:
    return {**os.environ, "PATH": case["path_prefix"] + os.pathsep + os.environ["PATH"]}


def fails_in(
    directory: Path, case: Json, env: dict[str, str] | None, timeout: float = REPLAY_TIMEOUT_S
) -> bool:
    """Whether the case's command, run in the directory itself, shows the case's bug."""
    done = subprocess.run(
        ["timeout", "-s", "KILL", f"{timeout:g}", *case["command"]],
        cwd=directory,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    output = (done.stdout + done.stderr).decode(errors="replace")
    return done.returncode == case["exit_code"] and bool(re.search(case["must_match"], output))


def reproduces(case: Json, tree: Path, edit: tuple[Path, bytes] | None = None) -> bool:
    """Whether a fresh copy of the tree, with one file replaced, shows the case's bug."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(tree, Path(scratch, "tree"), symlinks=True)
        if edit:
            (copy / edit[0]).write_bytes(edit[1])
        return fails_in(copy, case, environment(case))


def survivors(case: Json, result: Path) -> dict[Path, list[bytes]]:
    names = (path.relative_to(result) for path in result.rglob("*") if path.is_file())
    return {
        name: (result / name).read_bytes().splitlines(keepends=True)
        for name in names
        if Path(case["tree"], name).is_file()
    }


def removable_lines(case: Json, result: Path) -> int:
    return sum(
        reproduces(case, result, (name, b"".join(lines[:n] + lines[n + 1 :])))
        for name, lines in survivors(case, result).items()
        for n in range(len(lines))
    )


def measure(
    case: Json,
    reducer: list[str],
    options: list[str],
    *,
    slow: float = 0,
    fingerprint: bool = False,
    minimal: bool = False,
    verbose: bool = False,
) -> Json:
    with tempfile.TemporaryDirectory() as scratch:
        counter, result = Path(scratch, "runs"), Path(scratch, "result")
        counter.touch()
        if not fingerprint:
            options = [*options, f"--expect={case['must_match']}"]
            options.append(f"--expect-exit={case['exit_code']}")
        command = ["sh", "-c", COUNTING_WRAPPER, "sh", str(counter), f"{slow:g}"]
        argv = [*reducer, case["tree"], "-o", str(result), *options]
        started = time.monotonic()
        done = subprocess.run(
            [*argv, "--", *command, *case["command"]],
            env=environment(case),
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr if verbose else subprocess.DEVNULL,
            stderr=None if verbose else subprocess.DEVNULL,
        )
        seconds = time.monotonic() - started
        kept = survivors(case, result)
        row = {
            "case": case["name"],
            "exit": done.returncode,
            "reproduces": result.is_dir() and reproduces(case, result),
            "runs": counter.stat().st_size,
            "files": len(kept),
            "lines": sum(map(len, kept.values())),
            "seconds": round(seconds, 1),
        }
        if slow:
            row["rounds"] = round(seconds / slow)
        if minimal:
            row["removable"] = removable_lines(case, result)
    return row


def main() -> int:
    argv = sys.argv[1:]
    cut = argv.index("--") if "--" in argv else len(argv)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="+", metavar="NAME")
    parser.add_argument("--corpus", type=Path, default=DEFAULT_CORPUS)
    parser.add_argument("--carve", default=os.environ.get("CARVE", "carve"))
    parser.add_argument(
        "--slow", type=float, default=0, metavar="T", help="seconds added to each run"
    )
    parser.add_argument("--fingerprint", action="store_true", help="give the reducer no --expect")
    parser.add_argument("--minimal", action="store_true", help="try removing each surviving line")
    parser.add_argument("--verbose", action="store_true", help="show the reducer's output")
    args = parser.parse_args(argv[:cut])

    status = 0
    for name in args.names:
        row = measure(
            load_case(name, args.corpus),
            shlex.split(args.carve),
            argv[cut + 1 :],
            slow=args.slow,
            fingerprint=args.fingerprint,
            minimal=args.minimal,
            verbose=args.verbose,
        )
        print(json.dumps(row), flush=True)
        status |= not row["reproduces"]
    return status


if __name__ == "__main__":
    sys.exit(main())
