"""The runs that verify a written result, and how many of them a budget can afford."""

import math
from collections.abc import Callable

from carve.coordinator.doubts import Inquiry
from carve.coordinator.judge import Judge
from carve.coordinator.pace import load_of
from carve.coordinator.plan import Plan
from carve.coordinator.repeats import FRAGILE_RUNS, Rate
from carve.search.rules import Threshold
from carve.tree.tree import Candidate

# The check of a flaky failure is long enough to expect so many failures.
_HITS, _MOST_RUNS = 10, 100
# That of a steady one notices, 49 times in 50, that cuts have brought its rate down to 60%. It gets
# no more than this share of a budget, and never less than one round.
_STEADY_RUNS, _SHARE = 8, 0.08


class LastCheck:
    """Owns the rate that it measured. Every run of it starts from a cold copy."""

    def __init__(self, judge: Judge, inquiry: Inquiry, plan: Callable[[], Plan]) -> None:
        self._judge, self._inquiry, self._plan = judge, inquiry, plan
        self.rate: Rate | None = None

    @property
    def runs(self) -> int:
        rate, repeats = self._judge.policy.rate, self._plan().repeats
        if rate:
            return min(math.ceil(_HITS / rate.chance), _MOST_RUNS, rate.runs)
        return repeats.fixed.repeat if repeats.fixed else repeats.verify or self._affordable_runs()

    @property
    def is_at_once(self) -> bool:
        """Whether its runs go side by side. A rule of the user's own may stop after each."""
        repeats = self._plan().repeats
        return bool(self._judge.policy.rate) or not (repeats.fixed or repeats.verify)

    async def holds(self, written: Candidate, is_cut: bool, can_go_on: Callable[[], bool]) -> bool:
        judge = self._judge
        count = min(self.runs, judge.sampler.runs_left)
        if not self.is_at_once:
            rule = self._plan().repeats.fixed or Threshold(count, count)
            return await judge.holds(written, rule, cold=True)
        if judge.policy.rate:
            holds = await self._is_frequent(written, count, can_go_on)
        else:
            # An uncut tree has had its runs in the baseline.
            holds = await self._is_steady(written, count if is_cut else 1)
        return holds and await judge.passes_checks(written, cold=True)

    async def _is_steady(self, written: Candidate, count: int) -> bool:
        judge = self._judge
        # The first round empties every slot that the later ones can use.
        rate = await judge.measure(written, min(count, judge.pool.width), cold=True)
        if rate.hits:
            rate += await judge.measure(written, count - rate.runs)
        is_shaken = rate.misses or judge.policy.is_stricter
        self.rate = rate if is_shaken and rate.hits else None
        return not rate.misses

    async def _is_frequent(
        self, written: Candidate, count: int, can_go_on: Callable[[], bool]
    ) -> bool:
        judge = self._judge
        rate = self.rate = await judge.measure(written, count, cold=True)
        while (answer := self._inquiry.steady_rule.decide(rate.hits, rate.misses)) is None:
            if not can_go_on():
                return rate.hits > 0
            count = min(judge.pool.width, _HITS, judge.sampler.runs_left)
            rate = self.rate = rate + await judge.measure(written, count, cold=True)
        return answer

    def _affordable_runs(self) -> int:
        """A cut may have made a steady failure flaky, and one run would often miss that."""
        judge, plan = self._judge, self._plan()
        count = FRAGILE_RUNS if judge.policy.fragile else _STEADY_RUNS
        if plan.max_runs:
            count = min(count, math.floor(_SHARE * plan.max_runs))
        if plan.time_budget:
            round_seconds = max(judge.seconds, 0.001) * load_of(judge.pool)
            rounds = math.floor(_SHARE * plan.time_budget / round_seconds)
            count = min(count, max(1, rounds) * judge.pool.width)
        return max(1, count)
