#!/usr/bin/env python3
"""Build the missing corpus cases, and print a Markdown table of carve beside its peers.

carve runs at -j 2 with the case's max_runs, and again with 100 runs where that has a target.
The peers run one job, so their rounds equal their runs, and get the runs that carve is allowed.
carve's rounds come from the virtual clock. Every result that is written is checked by running
the command in a copy of it.

The exit status is 1 if carve broke or its result does not fail. A missed target is only shown,
and so is a peer's crash, with the figures that it had reached.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import shrinkray_peer
from corpus.build import Case, read_recipes
from corpus.measure import DEFAULT_CORPUS, Json, load_case, measure

HERE = Path(__file__).resolve().parent
PEERS = {"ddmin": "ddmin.py", "shrinkray": "shrinkray_peer.py"}
TOOLS = ["carve", "virtual", *PEERS]
JOBS = 2
EARLY_RUNS = 100
FIGURES = ["runs", "rounds", "lines", "seconds"]
HEADER = """\
| Case | Tool | Runs | Rounds | Lines | Seconds | Target |
| --- | --- | --: | --: | --: | --: | --- |"""


@dataclass
class Row:
    tool: str
    figures: Json
    limits: dict[str, int] = field(default_factory=dict)
    error: str | None = None

    def verdict(self) -> str:
        if self.error:
            return f"**{self.error}**"
        return "; ".join(
            f"{name} ≤ {limit:,}: {'met' if self.figures[name] <= limit else '**missed**'}"
            for name, limit in self.limits.items()
        )

    def markdown(self, case: Case) -> str:
        name = f"{case.name} (held out)" if case.held_out else case.name
        figures = [f"{self.figures[key]:,}" if key in self.figures else "-" for key in FIGURES]
        return f"| {' | '.join([name, self.tool, *figures, self.verdict()])} |"


def script(name: str) -> list[str]:
    return [sys.executable, str(HERE / name)]


def measured_row(
    tool: str, case: Case, reducer: list[str], max_runs: int | None, verbose: bool
) -> Row:
    options = ["-j", str(JOBS), *(["--max-runs", str(max_runs)] if max_runs else [])]
    options += ["--smallest"] * tool.startswith("carve")  # As its peers are.
    figures = measure(load_case(case.name), reducer, options, verbose=verbose)
    if figures["exit"] != 0:
        reached = figures if figures["reproduces"] else {}
        return Row(tool, reached, error=f"exit {figures['exit']}; --verbose shows why")
    if not figures["reproduces"]:
        return Row(tool, {}, error="the result does not fail")
    return Row(tool, figures)


def carve_rows(case: Case, args: argparse.Namespace) -> Iterator[Row]:
    limits = dict(case.target)
    if early := limits.pop("lines_at_100_runs", None):
        row = measured_row(f"carve, {EARLY_RUNS} runs", case, args.carve, EARLY_RUNS, args.verbose)
        row.limits = {"lines": early}
        yield row
    row = measured_row("carve", case, args.carve, case.max_runs, args.verbose)
    row.limits = limits
    yield row


def virtual_row(case: Case, slots: int) -> Row:
    tool = f"carve, {slots:,} virtual slots"
    argv = [*script("virtual.py"), case.name, "--slots", str(slots)]
    limits = {"rounds": case.rounds[str(slots)]} if str(slots) in case.rounds else {}
    # A case that needs a budget of runs would take too long to finish.
    if case.max_runs and "lines" in case.target:
        limits["lines"] = case.target["lines"]
        argv += ["--until-lines", str(limits["lines"])]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if done.returncode != 0:
        return Row(tool, {}, error=f"exit {done.returncode}")
    return Row(tool, json.loads(done.stdout), limits)


def peer_row(tool: str, case: Case, args: argparse.Namespace) -> Row:
    max_runs = args.peer_runs or case.max_runs or case.target.get("runs")
    row = measured_row(tool, case, script(PEERS[tool]), max_runs, args.verbose)
    if row.figures:
        row.figures["rounds"] = row.figures["runs"]
    return row


def rows(case: Case, args: argparse.Namespace) -> Iterator[Row]:
    if "carve" in args.tools:
        yield from carve_rows(case, args)
    if "virtual" in args.tools:
        for slots in args.slots or map(int, case.rounds):
            yield virtual_row(case, slots)
    for tool in PEERS:
        if tool in args.tools:
            yield peer_row(tool, case, args)


def build_missing(names: list[str]) -> None:
    corpus = DEFAULT_CORPUS.expanduser()
    if missing := [name for name in names if not (corpus / name / "case.json").exists()]:
        built = subprocess.run([*script("corpus/build.py"), *missing], stdout=sys.stderr)
        if built.returncode != 0:
            sys.exit(built.returncode)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def slot_counts(text: str) -> list[int]:
    return [positive(count) for count in text.split(",")]


def parse_arguments(cases: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=cases, metavar="CASE", help="default: all")
    parser.add_argument(
        "--tools",
        type=lambda text: text.split(","),
        default=",".join(TOOLS),
        help="default: %(default)s",
    )
    parser.add_argument(
        "--slots",
        type=slot_counts,
        metavar="N,N,...",
        help="pools for the virtual clock; default: those that have a target",
    )
    parser.add_argument("--peer-runs", type=positive, metavar="N", help="the peers' --max-runs")
    parser.add_argument(
        "--carve",
        type=shlex.split,
        default=[str(Path(sys.executable).with_name("carve"))],
        metavar="COMMAND",
        help="default: the carve beside this Python",
    )
    parser.add_argument(
        "--python",
        default=shrinkray_peer.PYTHON,
        help="a Python 3.12 to install Shrink Ray with; default: %(default)s",
    )
    parser.add_argument("--verbose", action="store_true", help="show the reducers' output")
    args = parser.parse_args()
    for kind, chosen, known in (("case", args.names, cases), ("tool", args.tools, TOOLS)):
        if unknown := [name for name in chosen if name not in known]:
            parser.error(f"no {kind} {', '.join(unknown)}; there are: {', '.join(known)}")
    if "carve" in args.tools and not (args.carve and shutil.which(args.carve[0])):
        parser.error(f"cannot find {shlex.join(args.carve)}; name carve with --carve")
    return args


def main() -> int:
    _, cases = read_recipes()
    args = parse_arguments(list(cases))
    build_missing(args.names)
    if "shrinkray" in args.tools:
        # Now, so that it is not timed and a missing Python shows at once.
        shrinkray_peer.install(DEFAULT_CORPUS, args.python)

    print(HEADER, flush=True)
    broken = False
    for name in args.names:
        for row in rows(cases[name], args):
            print(row.markdown(cases[name]), flush=True)
            broken |= row.error is not None and row.tool not in PEERS
    return int(broken)


if __name__ == "__main__":
    sys.exit(main())
