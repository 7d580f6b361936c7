#!/usr/bin/env python3
"""Drive Shrink Ray, with one job, on a copy of a tree, to compare carve with it.

Shrink Ray is installed on first use into a Python 3.12 venv of its own in the corpus directory.
It has no limit on runs, so its test is a stub that asks this process for each verdict: this
process counts the runs, keeps the failing tree with the fewest lines, and ends the reduction.
If Shrink Ray crashes, the best tree so far is still written, and the exit status is 1.
"""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from corpus.build import BuildError, make_venv
from corpus.measure import DEFAULT_CORPUS
from corpus.peer import Judge, parser_for, read_tree

# Exactly this release: later ones download from other hosts while they run.
RELEASE = "shrinkray==26.4.14.0"
PYTHON = "python3.12"
OPTIONS = ["--ui=basic", "--parallelism=1", "--input-type=arg", "--no-history", "--timeout=0"]
POLL_S = 0.2

STUB = """\
import socket, sys
judge = socket.socket(socket.AF_UNIX)
judge.connect(sys.argv[1])
judge.sendall(sys.argv[2].encode())
judge.shutdown(socket.SHUT_WR)
sys.exit(judge.recv(1) != b"y")
"""


def install(corpus: Path, python: str) -> Path:
    """Return Shrink Ray's executable, installing it if need be."""
    venv = corpus.expanduser().resolve() / "shrinkray-venv"
    try:
        make_venv(venv, [RELEASE], python)
    except (BuildError, OSError) as error:
        sys.exit(f"cannot install {RELEASE}: {error}\nName a Python 3.12 with --python.")
    return venv / "bin/shrinkray"


def serve(judge: Judge, listener: socket.socket, reducer: subprocess.Popen[bytes]) -> None:
    """Answer the stub until Shrink Ray ends or the runs are used up."""
    listener.settimeout(POLL_S)
    while reducer.poll() is None and not judge.exhausted:
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        # Even with one job, Shrink Ray now and then cancels a test and removes its tree.
        cancelled = contextlib.suppress(ConnectionError, FileNotFoundError)
        with cancelled, connection, connection.makefile("rb") as request:
            if candidate := request.read().decode():
                connection.sendall(b"y" if judge.fails(read_tree(Path(candidate))) else b"n")


def reduce(judge: Judge, shrinkray: Path, scratch: Path) -> int:
    """Run Shrink Ray and return its exit status."""
    tree, test, address = scratch / "tree", scratch / "test", str(scratch / "judge")
    shutil.copytree(judge.original, tree)
    stub = shlex.join([sys.executable, "-IS", "-c", STUB, address])
    test.write_text(f'#!/bin/sh\nexec {stub} "$1"\n')
    test.chmod(0o755)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        with subprocess.Popen(
            [shrinkray, *OPTIONS, test, tree],
            cwd=scratch,
            # So that a killed Shrink Ray leaves nothing outside the scratch directory.
            env={**os.environ, "TMPDIR": str(scratch)},
            stdin=subprocess.DEVNULL,
        ) as reducer:
            try:
                serve(judge, listener, reducer)
            finally:
                reducer.kill()
    return reducer.returncode


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--corpus", type=Path, default=DEFAULT_CORPUS, help="default: %(default)s")
    parser.add_argument("--python", default=PYTHON, help="a Python 3.12; default: %(default)s")
    args = parser.parse_args()
    judge = Judge.start(args)
    shrinkray = install(args.corpus, args.python)
    with tempfile.TemporaryDirectory() as scratch:
        status = reduce(judge, shrinkray, Path(scratch))
    judge.write(judge.best, args.out)
    if status != 0 and not judge.exhausted:
        sys.exit(f"Shrink Ray gave up with status {status} after {judge.runs} runs")


if __name__ == "__main__":
    main()
