"""Reduce a corpus case with its real command, and count the rounds on a virtual clock.

Verdicts are kept beside the corpus, so that a candidate is run once however many widths are tried.
Runs and rounds include the baseline and the final check.
"""

import argparse
import asyncio
import contextlib
import json
import os
import pickle
import sqlite3
import sys
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from simulation import simulate

from carve.coordinator.reduction import Plan
from carve.jobs.command import Expectation
from carve.jobs.progress import silent
from carve.jobs.session import Experiment, open_session
from carve.search.search import Search
from carve.search.settings import Hint, Level, Settings
from carve.tree.scan import Selection, scan
from carve.workers.pool import Placement

BASELINE_AND_CHECK_ROUNDS = 3


async def measure(args):
    corpus = args.corpus.expanduser()
    case = json.loads((corpus / args.case / "case.json").read_text())
    os.environ["PATH"] = case["path_prefix"] + os.pathsep + os.environ["PATH"]
    source, placement = Path(case["tree"]), Placement(no_ray=True)
    expectation = Expectation(expect=[case["must_match"]], expect_exit=case["exit_code"])
    task = Experiment(case["command"], expectation).task(source, placement)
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

        sorts = defaultdict(lambda: [0, 0, 0, 0])

        def on_verdict(score, proposal, answer):
            edits = proposal.group.edits if proposal.group else []
            cut = proposal.candidate.base.size.lines - proposal.candidate.size.lines
            names = {f"{edit.sort.what}/{edit.sort.why}" for edit in edits} or {proposal.kind}
            tally = sorts[min(names) if len(edits) <= 1 else "(groups)"]
            for at, amount in enumerate((1, answer[0], cut * answer[0], len(edits))):
                tally[at] += amount
            if args.log:
                chance = proposal.group.chance if proposal.group else 1
                what = ", ".join(sorted(names)[:4])
                if len(edits) == 1:
                    edit, base = edits[0], proposal.candidate.base
                    start, end, _ = edit.spans[0] if edit.spans else (0, 0, b"")
                    what += f" {edit.path} {base.original(edit.path)[start:end].strip()[:60] if end else ''}"
                why = "" if answer[0] or len(edits) == 1 else answer[1].strip()[-160:]
                print(
                    f"{score.runs:4} {score.rounds:5.1f} {search.best.size.lines:6}"
                    f" {'ok' if answer[0] else '--'} {chance:.2f} n={len(edits)} -{cut} {what} {why!r}",
                    file=sys.stderr,
                )

        settings = Settings(Level(args.level), frozenset(Hint) - set(args.without))
        search = Search(
            reduction.whole,
            settings,
            baseline.seen.excerpt,
            case["must_match"],
            " ".join(task.argv),
        )
        search.set_pace(case["seconds"])
        if baseline.trace:
            search.learn(reduction.whole, baseline.trace)
        started = time.process_time()
        score = await simulate(
            search,
            run,
            args.slots,
            max_runs=args.max_runs - fixed_runs,
            until_lines=args.until_lines,
            jitter=args.jitter,
            on_verdict=on_verdict,
        )
        if args.log:
            for name, (runs, passed, lines, _) in sorted(sorts.items(), key=lambda it: -it[1][0]):
                print(f"{runs:5} runs {passed:4} ok {lines:7} lines  {name}", file=sys.stderr)
            for path in search.best.layout:
                with contextlib.suppress(KeyError):
                    print(
                        f"=== {path}\n{search.best.read(path).decode(errors='replace')}",
                        end="",
                        file=sys.stderr,
                    )
        return {
            "case": args.case,
            "slots": args.slots,
            "rounds": round(score.rounds) + BASELINE_AND_CHECK_ROUNDS,
            "runs": score.runs + fixed_runs,
            "lines": search.best.size.lines,
            "finished": search.finished,
            "cpu_seconds": round(time.process_time() - started, 1),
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
    print(json.dumps(asyncio.run(measure(parser.parse_args()))))


if __name__ == "__main__":
    main()
