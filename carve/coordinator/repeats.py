"""How many runs it takes to believe that a tree shows the failure."""

from dataclasses import dataclass

from carve.search.rules import KeepsRate, Rule, Threshold
from carve.tree.delta import Delta

# A failure that shows in so many runs in a row is taken to be steady.
STEADY_RUNS = 5
FRAGILE_RUNS = 10
# With more fragile places than this, the failure is taken to be fragile everywhere.
_MOST_FRAGILE = 8


@dataclass(frozen=True)
class Repeats:
    """How the user wants a failure treated that does not show in every run."""

    allow_flaky: bool = False
    verify: int | None = None  # Runs for each flaky candidate; otherwise, checks at either end.
    fixed: Threshold | None = None  # Replaces all else.


@dataclass(frozen=True)
class Rate:
    hits: int
    runs: int

    @property
    def misses(self) -> int:
        return self.runs - self.hits

    @property
    def chance(self) -> float:
        """A little low on purpose: a rate that is set too high rejects every cut."""
        return self.hits / (self.runs + 2)

    def __add__(self, other: Rate) -> Rate:
        return Rate(self.hits + other.hits, self.runs + other.runs)

    def __str__(self) -> str:
        return f"{self.hits} of {self.runs} runs ({self.hits / self.runs:.0%})"


class RepeatPolicy:
    """Owns what is known of the failure's flakiness, and the rules that follow from that.

    It starts from one run for each candidate, and its rules only ever get stricter.
    """

    def __init__(self, asked: Repeats) -> None:
        self.asked = asked
        self.rule: Rule = asked.fixed or Threshold()
        self.rate: Rate | None = None  # Of the whole tree, if the failure may be flaky.
        self.fragile: tuple[Delta, ...] = ()  # Cuts that made a steady failure flaky.

    @property
    def by_chance(self) -> bool:
        """Whether the failure is allowed to miss some runs."""
        return bool(self.rate or self.asked.fixed)

    @property
    def is_stricter(self) -> bool:
        """Whether some cut has made a steady failure flaky."""
        return not self.by_chance and (bool(self.fragile) or self.rule != Threshold())

    def rule_for(self, cut: Delta) -> Rule:
        is_fragile = self.rule == Threshold() and any(map(cut.overlaps, self.fragile))
        return Threshold(FRAGILE_RUNS, FRAGILE_RUNS) if is_fragile else self.rule

    @property
    def recheck_rule(self) -> Rule:
        """For running an accepted tree again: only a flaky failure may miss, and it gets longer."""
        if self.rate and (self.rate.misses or isinstance(self.rule, KeepsRate)):
            return KeepsRate(self.rate.chance, reject=100)
        assert isinstance(self.rule, Threshold)
        is_strict = self.rule.repeat == self.rule.min_failures
        return Threshold() if is_strict else Threshold(3 * self.rule.repeat, self.rule.min_failures)

    def steady_rule(self, doubts: int) -> Rule:
        """For a tree in doubt. The more often that was so, the rarer the miss that is sought."""
        if self.rate:
            return KeepsRate(self.rate.chance, accept=50, reject=50)
        if fixed := self.asked.fixed:
            return Threshold(3 * fixed.repeat, fixed.min_failures)
        runs = STEADY_RUNS * max(1, doubts)
        return Threshold(runs, runs)

    def add_rate(self, rate: Rate) -> None:
        self.rate = self.rate + rate if self.rate else rate

    def allow_misses(self) -> int:
        """Judge by the rate from now on, and return the clean runs that reject a cut."""
        assert self.rate
        keeps_rate, verify = KeepsRate(self.rate.chance), self.asked.verify
        self.rule = Threshold(verify) if verify else keeps_rate
        return verify or keeps_rate.repeats

    def demand_more_evidence(self) -> None:
        assert self.rate
        accept = self.rule.accept if isinstance(self.rule, KeepsRate) else KeepsRate.accept
        self.rule = KeepsRate(self.rate.chance, accept=4 * accept)

    def demand_in_a_row(self, runs: int) -> None:
        self.rule = Threshold(runs, runs)

    def mark_fragile(self, cut: Delta) -> bool:
        """Make cuts in that place need more runs, and say whether there was room for another."""
        if has_room := len(self.fragile) < _MOST_FRAGILE:
            self.fragile += (cut,)
        return has_room
