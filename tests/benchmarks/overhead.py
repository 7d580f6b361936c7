"""Reduce a corpus case on local Ray, and compare the coordinator's CPU time with the commands'."""

import argparse
import asyncio
import json
import os
import time
from pathlib import Path

from corpus.measure import load_case

from carve.commands.progress import silent
from carve.commands.session import open_session, task_of
from carve.coordinator.plan import Plan
from carve.options.groups import Experiment, Placement, Selection
from carve.tree.scan import scan


async def measure(name, max_runs):
    case = load_case(name)
    os.environ["PATH"] = case["path_prefix"] + os.pathsep + os.environ["PATH"]
    source, placement = Path(case["tree"]), Placement(jobs=2)
    experiment = Experiment(
        case["command"], expect=[case["must_match"]], expect_exit=case["exit_code"]
    )
    task = task_of(experiment, source)
    plan, runs = Plan(max_runs=max_runs), []
    async with open_session(
        source, lambda blobs: scan(source, blobs, Selection()), task, plan, placement, silent
    ) as session:
        reduction = session.reduction
        await reduction.start()
        reduction.judge.pool.on_run = lambda seen, started: runs.append((seen, started))
        # The coordinator is this thread. The others patch slots while Ray boots.
        before = time.thread_time()

        await reduction.search()
        own, commands = time.thread_time() - before, sum(seen.cpu_seconds for seen, _ in runs)
        return {
            "case": name,
            "runs": reduction.judge.pool.runs,
            "lines": reduction.best.size.lines,
            "coordinator_cpu_seconds": round(own, 1),
            "command_cpu_seconds": round(commands, 1),
            "share": f"{own / commands:.1%}",
            "longest_pause_seconds": round(reduction.journal.longest_pause, 2),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case")
    parser.add_argument("--max-runs", type=int)
    args = parser.parse_args()
    print(json.dumps(asyncio.run(measure(args.case, args.max_runs))))
