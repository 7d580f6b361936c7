"""Why a tree that had reproduced did not do so again, and what to do about it.

The best tree, run again   Cause                      Remedy
holds                      chance, or the machine     try again what was rejected
holds only alone           runs disturb each other    use fewer slots
does not hold              a cut lost the failure     go back, and judge harder
nor does the whole tree    it was flaky all along     refuse
"""

from carve.coordinator.cache import Step
from carve.coordinator.history import History
from carve.coordinator.judge import Judge
from carve.coordinator.refusals import Faded
from carve.coordinator.repeats import FRAGILE_RUNS, STEADY_RUNS
from carve.errors import CarveError
from carve.search.rules import Rule, Threshold
from carve.tree.delta import between
from carve.tree.tree import Candidate, Tree
from carve.units import plural

_MAX_DOUBTS = 8


async def reduce_width(judge: Judge, reproducing: Candidate) -> None:
    """Halve the pool until runs that overlap all reproduce."""
    pool = judge.pool
    width = pool.width
    while True:
        width = pool.limit = max(1, width // 2)
        if width == 1 or await _holds_in_company(judge, reproducing):
            break
    pool.say(
        f"Runs disturb each other, so carve makes {width} at a time. To use every slot, give each "
        "run its own port, file or database name, made from $CARVE_SLOT."
    )


async def _holds_in_company(judge: Judge, tree: Candidate) -> bool:
    rate = await judge.measure(tree, max(2 * judge.pool.width, STEADY_RUNS))
    return rate.hits == rate.runs


class Inquiry:
    """Owns the count of doubts. After `settle`, the best tree is one that was shown to hold."""

    def __init__(self, judge: Judge, history: History) -> None:
        self._judge, self._history, self._policy = judge, history, judge.policy
        self._argv = judge.task.argv
        self._doubts = 0

    @property
    def steady_rule(self) -> Rule:
        return self._policy.steady_rule(self._doubts)

    async def is_steady(self, tree: Tree) -> bool:
        # A rate is measured with every slot busy, and a race may need that load.
        at_once = self._judge.pool.width if self._policy.by_chance else 1
        return await self._judge.holds(tree.candidate(), self.steady_rule, at_once, cold=True)

    async def settle(self, collision: bool) -> bool:
        """Leave a best tree that holds, and say whether it is the one that was doubted."""
        judge, best = self._judge, self._history.best
        if collision and judge.pool.width > 1:
            await reduce_width(judge, best.candidate())
            self._retry_rejections()
            return True
        self._doubts += 1
        if self._doubts > _MAX_DOUBTS:
            raise CarveError(
                "the best tree keeps losing the failure, though each cut reproduced it"
            )
        if await self.is_steady(best) and await self._explain_miss(best):
            self._history.confirm(best)
            return True
        if self._history.confirmed.key == best.key:
            self._history.confirm(self._history.whole)
        await self._roll_back()
        return False

    async def _explain_miss(self, best: Tree) -> bool:
        """For a tree that has just held. Say whether it still does after a closer look."""
        judge = self._judge
        if self._policy.rate and self._policy.rule == Threshold():
            self._policy.allow_misses()  # No run had missed until now.
        elif self._policy.by_chance:
            return True
        elif not await _holds_in_company(judge, best.candidate()):
            if judge.pool.width == 1 or not await self.is_steady(best):
                return False
            await reduce_width(judge, best.candidate())
        self._retry_rejections()
        return True

    def _retry_rejections(self) -> None:
        """Whatever made the best tree miss may have made good cuts miss as well."""
        self._judge.cache.forget_verdicts(reproduced=False)
        self._history.reopen_rejections()

    async def _roll_back(self) -> None:
        judge, history, policy = self._judge, self._history, self._policy
        judge.use_command(self._argv)  # A shortened one was tried only on the later trees.
        if policy.rate:
            # The first estimate may have been lucky, and then no tree can live up to it.
            policy.add_rate(await judge.measure(history.whole.candidate(), policy.rate.runs))
        elif not policy.asked.fixed and not policy.fragile:
            for _ in range(1 if judge.task.warm else 2):
                if not await self.is_steady(history.whole):
                    assert judge.last_miss
                    raise Faded(judge.last_miss)
        steps = list(judge.cache.steps())
        good = await self._last_steady(steps)
        history.go_back(steps[:good])
        remedy = await self._judge_harder(history.after(steps[: good + 1]))
        lines = plural(history.best.size.lines, "line")
        judge.pool.say(f"A cut lost the failure. Going back to {lines}. {remedy}")

    async def _last_steady(self, steps: list[Step]) -> int:
        good, bad = 0, len(steps)
        # Where checks are frequent, the cut is one of the last.
        reach = 2 if self._policy.fragile else bad
        while bad - good > 1:
            middle, reach = max((good + bad) // 2, bad - reach), 2 * reach
            if await self.is_steady(tree := self._history.after(steps[:middle])):
                self._history.confirm(tree)
                good = middle
            else:
                bad = middle
        return good

    async def _judge_harder(self, first_bad: Tree) -> str:
        judge, policy = self._judge, self._policy
        if judge.is_warm:
            what = "--warm" if judge.task.warm else "its reuse"
            judge.change_task(warm=(), reuses_builds=False)
            self._retry_rejections()
            return f"Stale build output hid that, so {what} is now off."
        if policy.rate:
            policy.demand_more_evidence()
            return "Cuts now need more evidence."
        if policy.asked.fixed:
            return "It was accepted by luck."
        # A tree that was accepted, yet never fails alone, owed its failure to another run.
        if judge.pool.width > 1 and not await judge.holds(
            first_bad.candidate(), Threshold(3 * STEADY_RUNS)
        ):
            judge.pool.limit = 1
            self._retry_rejections()
            return (
                "It had borrowed the failure from a run beside it, so carve now makes one at a "
                "time. To use every slot, give each run its own files, named with $CARVE_SLOT."
            )
        cut = between(self._history.best.layout, first_bad.layout)
        if cut and policy.mark_fragile(cut):
            self._doubts -= len(policy.fragile) > 1
            return (
                "It made the failure flaky, so a cut in that place must now reproduce "
                f"{FRAGILE_RUNS} times in a row."
            )
        runs = (STEADY_RUNS + 2) * self._doubts
        policy.demand_in_a_row(runs)
        return f"It made the failure flaky, so every cut must now reproduce {runs} times in a row."
