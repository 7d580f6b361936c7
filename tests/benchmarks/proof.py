"""What a proof costs: `python tests/benchmarks/proof.py CASE... [--slow T] [-- OPTIONS]`.

Each corpus case is reduced with its fixed release as --good. A wrapper counts the runs, and
`to_patch` is what they came to, the baseline included, when cause.patch appeared.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WRAPPER = 'echo >>"$1"; [ "$2" = 0 ] || sleep "$2"; shift 2; exec "$@"'


def measure(case, args, options, scratch):
    counter, out = scratch / "runs", scratch / "out"
    counter.touch()
    carve = [sys.executable, "-P", "-m", "carve", case["tree"], "-o", out, "--json", *options]
    command = ["sh", "-c", WRAPPER, "sh", counter, f"{args.slow:g}", *case["command"]]
    row, started = {"case": case["name"]}, time.monotonic()
    with subprocess.Popen(
        [*carve, "--good", case["fixed"], "--", *command],
        env=os.environ | {"PATH": case["path_prefix"] + os.pathsep + os.environ["PATH"]},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        before = 0
        while process.poll() is None and not (out / ".carve/cause.patch").exists():
            before = counter.stat().st_size
            time.sleep(0.02)
        row["to_patch"] = {"runs": before}
        if args.slow:
            row["to_patch"]["rounds"] = round((time.monotonic() - started) / args.slow, 1)
        if args.patch_only:
            process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate()[0])
    row |= {"cause": result.get("cause"), "patch": (result.get("proof") or {}).get("changed_lines")}
    if not args.patch_only:
        row |= {key: result[key] for key in ("status", "verified")}
        row |= {"runs": counter.stat().st_size, "lines": result["after"]["lines"]}
    return row


def main():
    argv = sys.argv[1:]
    cut = argv.index("--") if "--" in argv else len(argv)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", metavar="CASE")
    parser.add_argument("--corpus", type=Path, default=Path("~/.cache/carve-corpus"))
    parser.add_argument("--slow", type=float, default=0, help="seconds added to each run")
    parser.add_argument("--patch-only", action="store_true", help="stop once the patch is known")
    args = parser.parse_args(argv[:cut])
    for name in args.names:
        case = json.loads((args.corpus.expanduser() / name / "case.json").read_text())
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(measure(case, args, argv[cut + 1 :], Path(scratch))), flush=True)


if __name__ == "__main__":
    main()
