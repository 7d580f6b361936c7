"""Why a tree that had reproduced did not do so again, and what to do about it.

The best tree, run again   Cause                      Remedy
holds                      chance, or the machine     try again what was rejected
holds only alone           runs disturb each other    narrow the pool
does not hold              a cut lost the failure     go back, and judge harder
nor does the whole tree    it was flaky all along     refuse
"""

from dataclasses import replace

from carve.coordinator.cache import Step
from carve.coordinator.history import History
from carve.coordinator.judge import FRAGILE_RUNS, Judge
from carve.coordinator.refusals import Faded
from carve.errors import CarveError
from carve.search.rules import KeepsRate, Rule, Threshold
from carve.tree.delta import between
from carve.tree.tree import Candidate, Tree
from carve.units import plural

# A failure that shows in so many runs in a row is taken to be steady.
STEADY_RUNS = 5
_MAX_DOUBTS = 8
# With more fragile places than this, the failure is taken to be fragile everywhere.
_MOST_FRAGILE = 8


async def narrow(judge: Judge, reproducing: Candidate) -> None:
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
    def __init__(self, judge: Judge, history: History, fixed: Threshold | None) -> None:
        """`fixed` is a rule that the user chose, and that is never replaced."""
        self._judge, self._history = judge, history
        self._fixed = fixed if fixed and fixed.repeat > 1 else None
        self._argv = judge.task.argv
        self._doubts = 0

    @property
    def _by_chance(self) -> bool:
        """Whether the failure is known to miss some runs."""
        return bool(self._judge.rate or self._fixed)

    @property
    def steady_rule(self) -> Rule:
        if self._judge.rate:
            return KeepsRate(self._judge.rate.chance, accept=50, reject=50)
        if self._fixed:
            return Threshold(3 * self._fixed.repeat, self._fixed.min_failures)
        # The more often it is doubted, the rarer the miss that is looked for.
        runs = STEADY_RUNS * max(1, self._doubts)
        return Threshold(runs, runs)

    async def is_steady(self, tree: Tree) -> bool:
        # A rate is measured with every slot busy, and a race may need that load.
        at_once = self._judge.pool.width if self._by_chance else 1
        return await self._judge.holds(tree.candidate(), self.steady_rule, at_once, cold=True)

    async def settle(self, collision: bool) -> bool:
        """Leave a best tree that holds, and say whether it is the one that was doubted."""
        judge, best = self._judge, self._history.best
        if collision and judge.pool.width > 1:
            await narrow(judge, best.candidate())
            self._retry_rejections()
            return True
        self._doubts += 1
        if self._doubts > _MAX_DOUBTS:
            raise CarveError(
                "the best tree keeps losing the failure, though each cut reproduced it"
            )
        if await self.is_steady(best) and await self._explain_miss(best):
            return True
        await self._roll_back()
        return False

    async def _explain_miss(self, best: Tree) -> bool:
        """For a tree that has just held. Say whether it still does after a closer look."""
        judge = self._judge
        if judge.rate and judge.rule == Threshold():
            judge.rule = KeepsRate(judge.rate.chance)  # No run had missed until now.
        elif self._by_chance:
            return True
        elif not await _holds_in_company(judge, best.candidate()):
            if judge.pool.width == 1 or not await self.is_steady(best):
                return False
            await narrow(judge, best.candidate())
        self._retry_rejections()
        return True

    def _retry_rejections(self) -> None:
        """Whatever made the best tree miss may have made good cuts miss as well."""
        self._judge.cache.forget_verdicts(reproduced=False)
        self._history.reopen_rejections()

    async def _roll_back(self) -> None:
        judge, history = self._judge, self._history
        judge.use_command(self._argv)  # A shortened one was tried only on the later trees.
        if judge.rate:
            # The first estimate may have been lucky, and then no tree can live up to it.
            judge.rate += await judge.measure(history.whole.candidate(), judge.rate.runs)
        elif not self._fixed and not judge.fragile:
            for _ in range(1 if judge.task.warm else 2):
                if not await self.is_steady(history.whole):
                    assert judge.last_miss
                    raise Faded(judge.last_miss)
        steps = list(judge.cache.steps())
        good = await self._last_steady(steps)
        history.go_back(steps[:good])
        judge.held = history.best
        remedy = await self._judge_harder(history.after(steps[: good + 1]))
        lines = plural(history.best.size.lines, "line")
        judge.pool.say(f"A cut lost the failure. Going back to {lines}. {remedy}")

    async def _last_steady(self, steps: list[Step]) -> int:
        good, bad = 0, len(steps)
        # Where checks are frequent, the cut is one of the last.
        reach = 2 if self._judge.fragile else bad
        while bad - good > 1:
            middle, reach = max((good + bad) // 2, bad - reach), 2 * reach
            if await self.is_steady(self._history.after(steps[:middle])):
                good = middle
            else:
                bad = middle
        return good

    async def _judge_harder(self, first_bad: Tree) -> str:
        judge = self._judge
        if judge.task.warm:
            judge.task = replace(judge.task, warm=())
            self._retry_rejections()
            return "Stale build output hid that, so --warm is now off."
        if judge.rate:
            accept = judge.rule.accept if isinstance(judge.rule, KeepsRate) else KeepsRate.accept
            judge.rule = KeepsRate(judge.rate.chance, accept=4 * accept)
            return "Cuts now need more evidence."
        if self._fixed:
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
        if cut and len(judge.fragile) < _MOST_FRAGILE:
            self._doubts -= bool(judge.fragile)
            judge.fragile.append(cut)
            return (
                "It made the failure flaky, so a cut in that place must now reproduce "
                f"{FRAGILE_RUNS} times in a row."
            )
        runs = (STEADY_RUNS + 2) * self._doubts
        judge.rule = Threshold(runs, runs)
        return f"It made the failure flaky, so every cut must now reproduce {runs} times in a row."
