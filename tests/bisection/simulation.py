"""A scheduler against a made-up history, on a virtual clock on which a trial takes one round."""

import heapq
import itertools
import random
from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from carve.oracle.criteria import Outcome
from carve.search.bisection.bayesian import Bayesian
from carve.search.bisection.scheduler import UNTRIED, Conclusion, Finding


@dataclass(frozen=True)
class World:
    last: int
    culprit: int  # 0 makes every commit fail alike.
    rate: float = 1.0
    background: float = 0.0  # The rate before the culprit.
    broken: Container[int] = ()
    stray: float = 0.0  # How often any commit fails in another way.
    jitter: float = 0.0  # A trial takes up to this share of a round more, or less.
    build_rounds: int = 0

    def trial(self, position, rng):
        if position in self.broken or rng.random() < self.stray:
            return Outcome.OTHER
        hit = rng.random() < (self.rate if position >= self.culprit else self.background)
        return Outcome.TARGET if hit else Outcome.HEALTHY


class Played(NamedTuple):
    conclusion: Conclusion
    trials: int
    rounds: float
    tallies: dict

    def blames(self, position):
        return self.conclusion.finding is Finding.CULPRIT and position in self.conclusion.suspects


def default_scheduler(last):
    """As `carve bisect` sets it up when it must lock onto a fingerprint."""
    return Bayesian(last, confidence=0.95, min_rate=0.05, sightings=2)


def play(world, seed=0, slots=1, scheduler=None, mind_builds=True):
    scheduler = scheduler or default_scheduler(world.last)
    rng, numbers = random.Random(seed), itertools.count()
    tallies, running, now, trials = {}, [], 0, 0
    free = [None] * slots  # What each free slot has built.
    while not (conclusion := scheduler.conclude(tallies, [run[2] for run in running])):
        while free:
            cost = world.build_rounds * mind_builds
            position = scheduler.choose(tallies, [run[2] for run in running], free, cost)
            if position is None:
                break
            outcome = world.trial(position, rng)
            takes = 1 + rng.uniform(-world.jitter, world.jitter) if world.jitter else 1
            takes += 0 if position in free else world.build_rounds
            free.remove(position if position in free else free[0])
            heapq.heappush(running, (now + takes, next(numbers), position, outcome))
            trials += 1
        assert running, "the scheduler neither concludes nor asks for a trial"
        assert trials < 20_000, "the scheduler does not finish"
        now = running[0][0]
        while running and running[0][0] == now:
            _, _, position, outcome = heapq.heappop(running)
            tallies[position] = tallies.get(position, UNTRIED).plus(outcome)
            free.append(position)
    return Played(conclusion, trials, now, tallies)
