"""How often bisect is right, and at what cost: the figures of docs/bisect.md.

python tests/benchmarks/bisection.py simulated [GAMES]
python tests/benchmarks/bisection.py git [GAMES]
python tests/benchmarks/bisection.py large [FILES]
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

# This file has the name of the tests' directory, so that must be found first.
sys.path.pop(0)
sys.path.insert(0, str(Path(__file__).parents[1]))

from bisection.histories import make_history, regression
from bisection.simulation import World, play

from carve.commands.bisect.job import bisect
from carve.evidence.runs import load_run
from carve.options.requests import BisectRequest
from carve.search.bisection.fixed import Fixed
from carve.search.bisection.scheduler import Finding
from carve.search.rules import Threshold

LAST = 64


def culprit_of(seed, games):
    """The games' culprits are spread evenly over the history."""
    return 1 + seed * LAST // games


def report(name, rows):
    """Each row says whether the answer was right, whether it was wrong, its trials and rounds."""
    right, wrong, trials, rounds = zip(*rows, strict=True)
    costs = (f"{statistics.mean(cost):.1f} (at most {max(cost):.3g})" for cost in (trials, rounds))
    print(
        f"| {name} | {len(rows)} | {sum(right)} | {sum(wrong)} | {' | '.join(costs)} |", flush=True
    )


def simulated(games=500):
    def scenario(name, games=games, slots=1, scheduler=None, broken=0, **facts):
        rows = []
        for seed in range(games):
            holes = random.Random(seed).sample(range(1, LAST), broken)
            world = World(
                **{"last": LAST, "culprit": culprit_of(seed, games)} | facts, broken=holes
            )
            game = play(world, seed, slots, scheduler)
            blames = game.conclusion.finding in (Finding.CULPRIT, Finding.RANGE)
            right = blames and world.culprit in game.conclusion.suspects
            if not world.culprit:
                right = game.conclusion.finding is Finding.GOOD_FAILS
            rows.append((right, blames and not right, game.trials, game.rounds))
        report(name, rows)

    print("| Failure | Searches | Right | Wrong | Trials | Rounds |")
    scenario("Every run", LAST)
    scenario("Every run, 16 slots", LAST, slots=16, jitter=0.05)
    scenario("30% of runs", rate=0.3)
    scenario("30%, 16 slots", slots=16, rate=0.3, jitter=0.05)
    scenario("30%, --repeat 5", scheduler=Fixed(LAST, Threshold(5)), rate=0.3)
    scenario("30%, 12 commits broken", broken=12, rate=0.3)
    scenario("10% of runs", rate=0.1)
    scenario("30% in every commit", culprit=0, rate=0.3)
    for before, after in ((5, 50), (10, 50), (20, 60), (10, 100)):
        scenario(f"{before}% before, {after}% after", rate=after / 100, background=before / 100)


def search(root, command="./check", jobs=1):
    store = root.with_name("store")
    request = BisectRequest(
        command=command, good="v1", cwd=root, jobs=jobs, no_ray=True, store=store
    )
    return asyncio.run(bisect(request))


def longest_chain(result):
    """The most trials that ran one after the other: the rounds that a user waits for."""
    trials = (trial for row in result.candidates for trial in load_run(row.path).trials)
    times = sorted((datetime.fromisoformat(t.ended_at).timestamp(), t.seen.seconds) for t in trials)
    rounds = free_at = 0
    for end, seconds in times:
        if end - seconds >= free_at:
            rounds, free_at = rounds + 1, end
    return rounds


def git(games=200):
    def scenario(name, games, percent=100, jobs=1, pause=0):
        rows = []
        for seed in range(games):
            with tempfile.TemporaryDirectory() as directory:
                root, culprit = Path(directory, "shop"), culprit_of(seed, games)
                commits = make_history(root, LAST, regression(culprit, percent, seed))
                result = search(root, f"sleep {pause}; ./check", jobs)
                rounds = longest_chain(result) if pause else result.trials
            right = result.first_bad == commits[culprit]
            rows.append((right, bool(result.first_bad) and not right, result.trials, rounds))
        report(name, rows)

    scenario("Every run", min(games, LAST))
    scenario("Every run, 16 slots", min(games, 16), jobs=16, pause=3)
    scenario("30% of runs", games, percent=30)


def large(files=20_000, last=20_000):
    def files_at(number):
        changed = range(files) if number == 0 else [number * 7 % files]
        sources = {f"src/{n % 200}/{n}.txt": f"{n} {number}\n" * 100 for n in changed}
        return sources | regression(last // 3)(number)

    with tempfile.TemporaryDirectory() as directory:
        commits = make_history(root := Path(directory, "shop"), last, files_at)
        started = time.process_time()
        result = search(root)
    print(
        f"{files:,} files, {last:,} commits: right={result.first_bad == commits[last // 3]}, "
        f"{result.trials} trials on {len(result.candidates)} commits, {result.seconds:.1f} s, "
        f"{time.process_time() - started:.1f} s of CPU in carve's own process"
    )


if __name__ == "__main__":
    benchmarks = {"simulated": simulated, "git": git, "large": large}
    if not sys.argv[1:] or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    benchmarks[sys.argv[1]](*map(int, sys.argv[2:]))
