"""Reduce a corpus case with its real command, and count the rounds on a virtual clock.

Verdicts are kept beside the corpus, so that a candidate is run once however many widths are tried.
Runs and rounds include the baseline and the final check.
"""

import argparse
import ast
import asyncio
import json
import os
import pickle
import re
import sqlite3
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from virtual_clock import simulate

from carve.commands.progress import silent
from carve.commands.session import open_session, task_of
from carve.coordinator.plan import Plan
from carve.options.groups import Experiment, Placement, Selection
from carve.search import tuning
from carve.search.search import Search
from carve.search.settings import Hint, Level, Settings
from carve.tree.scan import scan

BASELINE_AND_CHECK_ROUNDS = 3


class Log:
    """For tuning: every probe, then what the runs were spent on, then the result."""

    def __init__(self, search):
        self.search, self.runs, self.passed = search, Counter(), Counter()

    def add(self, score, proposal, answer):
        reproduced, edits, base = answer[0], proposal.edits, proposal.candidate.base
        kinds = sorted({f"{edit.kind.what}/{edit.kind.why}" for edit in edits}) or [proposal.kind]
        name = kinds[0] if len(edits) <= 1 else "(groups)"
        self.runs[name] += 1
        self.passed[name] += reproduced
        errors = re.findall(r"(?m)^.*(?:Error|error|Exception|Exist):.*", answer[1])
        detail = "" if reproduced else (errors or [answer[1].strip()])[-1][-160:]
        if len(edits) == 1:
            start, end, _ = edits[0].spans[0] if edits[0].spans else (0, 0, b"")
            detail = (edits[0].path, end and base.original(edits[0].path)[start:end].strip()[:60])
        print(
            f"{score.runs:4} {score.rounds:5.1f} {self.search.best.size.lines:6}",
            "ok" if reproduced else "--",
            f"{proposal.group.chance if edits else 1:.2f} n={len(edits)}",
            proposal.candidate.size.lines - base.size.lines,
            ", ".join(kinds[:4]),
            repr(detail),
            file=sys.stderr,
        )

    def summarise(self):
        for name, runs in self.runs.most_common():
            print(f"{runs:5} runs {self.passed[name]:4} ok  {name}", file=sys.stderr)
        best = self.search.best
        for path in filter(best.lines, best.layout):
            print(f"=== {path}\n{best.read(path).decode(errors='replace')}", file=sys.stderr)


async def measure(args):
    corpus = args.corpus.expanduser()
    case = json.loads((corpus / args.case / "case.json").read_text())
    os.environ["PATH"] = case["path_prefix"] + os.pathsep + os.environ["PATH"]
    source, placement = Path(case["tree"]), Placement(no_ray=True)
    experiment = Experiment(
        case["command"], expect=[case["must_match"]], expect_exit=case["exit_code"]
    )
    task = task_of(experiment, source)
    memory = sqlite3.connect(corpus / f"{args.case}.verdicts", isolation_level=None, timeout=60)
    memory.executescript("PRAGMA synchronous=OFF; CREATE TABLE IF NOT EXISTS v (k PRIMARY KEY, v)")

    async with open_session(
        source, lambda blobs: scan(source, blobs, Selection()), task, Plan(), placement, silent
    ) as session:
        reduction, judge = session.reduction, session.reduction.judge
        baseline = await reduction.start()
        fixed_runs = judge.pool.runs + 1

        async def run(proposal):
            key = f"{proposal.candidate.key:x} {proposal.traced}"
            if row := memory.execute("SELECT v FROM v WHERE k = ?", (key,)).fetchone():
                return pickle.loads(row[0])
            seen = await judge.sample(proposal.candidate, proposal.patient, trace=proposal.traced)
            answer = (judge.reproduces(seen), seen.excerpt, seen.trace)
            memory.execute("REPLACE INTO v VALUES (?, ?)", (key, pickle.dumps(answer)))
            return answer

        settings = Settings(Level(args.level), frozenset(Hint) - set(args.without))
        search = Search(
            reduction.whole,
            settings,
            baseline.seen.excerpt,
            case["must_match"],
            " ".join(task.argv),
        )
        search.set_pace(case["cpu_seconds"] / 2)
        if baseline.trace:
            search.learn(reduction.whole, baseline.trace)
        log = Log(search) if args.log else None
        score = await simulate(
            search,
            run,
            args.slots,
            max_runs=args.max_runs - fixed_runs,
            until_lines=args.until_lines,
            jitter=args.jitter,
            on_verdict=log and log.add,
        )
        if log:
            log.summarise()
        return {
            "case": args.case,
            "slots": args.slots,
            "rounds": round(score.rounds) + BASELINE_AND_CHECK_ROUNDS,
            "runs": score.runs + fixed_runs,
            "lines": search.best.size.lines,
            "finished": search.finished,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case")
    parser.add_argument("--corpus", type=Path, default=Path("~/.cache/carve-corpus"))
    parser.add_argument("--slots", type=int, default=16)
    parser.add_argument("--level", default="lines")
    parser.add_argument("--max-runs", type=int, default=sys.maxsize)
    parser.add_argument("--until-lines", type=int, default=-1)
    parser.add_argument("--jitter", type=float, default=0)
    parser.add_argument("--without", type=Hint, action="append", default=[], metavar="HINT")
    parser.add_argument("--log", action="store_true", help="show every probe, and the result")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="in tuning"
    )
    args = parser.parse_args()
    for name, value in (setting.split("=") for setting in args.set):
        if not hasattr(tuning, name):
            parser.error(f"carve/search/tuning.py has no {name}")
        setattr(tuning, name, ast.literal_eval(value))
    print(json.dumps(asyncio.run(measure(args))))


if __name__ == "__main__":
    main()
