"""What the peer reducers share: carve's command line, the verdict on a tree, and the budget."""

import argparse
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from corpus.measure import Json, fails_in

Tree = dict[Path, bytes]

BASELINE_TIMEOUT_S = 120.0
SHORTEST_TIMEOUT_S = 3.0
TIMEOUT_FACTOR = 10


class OutOfRuns(Exception):
    """The command has run --max-runs times."""


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tree", type=Path, metavar="TREE")
    parser.add_argument("-o", dest="out", type=Path, required=True, help="a new directory")
    parser.add_argument("--expect", required=True, metavar="REGEX")
    parser.add_argument("--expect-exit", type=int, required=True, metavar="STATUS")
    parser.add_argument("-j", type=int, metavar="N", help="ignored: a peer runs one job")
    parser.add_argument("--max-runs", type=int, metavar="N", help="default: no limit")
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="after --")
    return parser


def read_tree(root: Path) -> Tree:
    files = sorted(path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root): path.read_bytes() for path in files}


def size(tree: Tree) -> tuple[int, int, int]:
    """Lines come first, since lines are what the benchmark compares."""
    contents = tree.values()
    return sum(len(data.splitlines()) for data in contents), len(tree), sum(map(len, contents))


@dataclass
class Judge:
    """Runs the command on candidate trees, and remembers the smallest one that fails."""

    original: Path
    failure: Json
    max_runs: int | None
    best: Tree
    runs: int = 0
    timeout: float = BASELINE_TIMEOUT_S

    @classmethod
    def start(cls, args: argparse.Namespace) -> Judge:
        if not args.tree.is_dir():
            sys.exit(f"{args.tree} is not a directory")
        if args.out.exists():
            sys.exit(f"{args.out} already exists")
        if args.max_runs is not None and args.max_runs < 1:
            sys.exit("--max-runs must be at least 1")
        failure = {
            "command": args.command,
            "exit_code": args.expect_exit,
            "must_match": args.expect,
        }
        return cls(args.tree.resolve(), failure, args.max_runs, best=read_tree(args.tree))

    @property
    def exhausted(self) -> bool:
        return self.runs == self.max_runs

    def fails(self, tree: Tree) -> bool:
        """Whether the tree shows the bug. The first run also sets the later runs' timeout."""
        if self.exhausted:
            raise OutOfRuns
        self.runs += 1
        with tempfile.TemporaryDirectory() as scratch:
            self.write(tree, Path(scratch))
            started = time.monotonic()
            failed = fails_in(Path(scratch), self.failure, env=None, timeout=self.timeout)
            if self.runs == 1:
                seconds = time.monotonic() - started
                self.timeout = max(SHORTEST_TIMEOUT_S, TIMEOUT_FACTOR * seconds)
        if failed:
            self.best = min(self.best, tree, key=size)
        return failed

    def write(self, tree: Tree, root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True)
        for name, data in tree.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
            shutil.copymode(self.original / name, root / name)
