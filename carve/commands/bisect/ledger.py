"""A bisection's account of its trials: what the failure is, and what each commit has shown."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from carve.commands.bisect.history import CommitRange
from carve.evidence.recorder import OutputBudget, Recorder
from carve.evidence.records import COMMIT_RUNS, Recipe, SourceCommit
from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.fingerprint import Failure, lock
from carve.oracle.observation import Ending, Observation
from carve.search.bisection.scheduler import UNTRIED, Tally

_FAILURES_COMPARED = 12


def exits_with(seen: Observation, codes: Collection[int]) -> bool:
    status = seen.status if seen.ending is Ending.EXITED else None
    return status is not None and (status in codes or (status < 0 and 128 - status in codes))


def pin(asked: Criteria, bad: Sequence[Observation], good: Sequence[Observation]) -> Criteria:
    """Narrow the criteria to the failure that the bad commit's failing runs show most."""
    shown = [seen for seen in bad if asked.judge(seen) is Outcome.TARGET]
    if asked.explicit:
        return asked.pinned(shown[0]) if shown else asked
    shown = [
        seen
        for seen in shown
        if seen.status not in asked.healthy_exit_codes or any(f.test for f in seen.failures)
    ][-_FAILURES_COMPARED:]
    # A test that fails in the good commit too is not the regression, if another can be.
    old = {failure.test for seen in good if seen.status for failure in seen.failures} - {""}
    runs = [(seen, [f for f in seen.failures if f.test not in old]) for seen in shown]
    runs = [(seen, new) for seen, new in runs if not old or any(f.test for f in new)]
    runs = runs or [(seen, list(seen.failures)) for seen in shown]
    best, most = asked, 0
    for start, (first, _) in enumerate(runs):
        alike: list[list[Failure]] = []
        for other, failures in runs[start:]:
            if other.status == first.status and (fingerprint := lock([*alike, failures])):
                alike.append(failures)
                if len(alike) > most:
                    best, most = asked.pinned(first, fingerprint), len(alike)
    return best


class Ledger(contextlib.ExitStack):
    """Each commit's trials are stored as a run, which ends when the ledger is closed."""

    def __init__(
        self, folder: Path, history: CommitRange, recipe: Recipe, void_codes: Collection[int]
    ) -> None:
        """A trial that exits with one of `void_codes` counts neither way."""
        super().__init__()
        self.recipe = recipe
        self.criteria = recipe.criteria
        self.tallies: dict[int, Tally] = {}
        self.runs: dict[int, Recorder] = {}
        self.obstacles: dict[int, Observation] = {}  # Of each commit, a trial that did not count.
        self.is_locked = False
        self.budget = OutputBudget(recipe.max_total_output_bytes)
        self._folder, self._history, self._void_codes = folder, history, void_codes
        self._opening: list[tuple[int, Observation]] = []
        self._unstored: list[tuple[int, int, Observation]] = []

    @property
    def trials(self) -> int:
        return sum(tally.trials for tally in self.tallies.values())

    def hits_from(self, start: int) -> tuple[int, int]:
        """How many trials showed the failure from a commit on, and of how many that counted."""
        late = [tally for position, tally in self.tallies.items() if position >= start]
        return sum(tally.hits for tally in late), sum(tally.usable for tally in late)

    def add(self, position: int, index: int, seen: Observation) -> None:
        if self.is_locked:
            self._count(position, seen)
            self._store(position, index, seen)
            return
        # Until the failure is locked, a new trial can change what the earlier ones mean.
        self._opening.append((position, replace(seen, stdout=None, stderr=None, report=None)))
        bad, good = (
            [s for at, s in self._opening if at == end and not exits_with(s, self._void_codes)]
            for end in (self._history.last, 0)
        )
        self.criteria = pin(self.recipe.criteria, bad, good)
        self.tallies, self.obstacles = {}, {}
        for trial in self._opening:
            self._count(*trial)
        if self.recipe.criteria.judge(seen) is Outcome.TARGET:
            self._unstored.append((position, index, seen))
        else:
            self._store(position, index, seen)

    def lock(self) -> None:
        """From now on the failure is what the trials so far have shown it to be."""
        if not self.is_locked:
            self.is_locked = True
            for run in self.runs.values():
                run.revise(replace(run.header.recipe, criteria=self.criteria))
            while self._unstored:
                self._store(*self._unstored.pop(0))

    def judge(self, seen: Observation) -> Outcome:
        if exits_with(seen, self._void_codes):
            return Outcome.OTHER
        criteria = self.criteria
        is_unknown = not criteria.explicit and not criteria.fingerprint
        if is_unknown and criteria.judge(seen) is Outcome.TARGET:
            return Outcome.HEALTHY if seen.status in criteria.healthy_exit_codes else Outcome.OTHER
        return criteria.judge(seen)

    def _count(self, position: int, seen: Observation) -> None:
        outcome = self.judge(seen)
        # The pool has tried a lost run on other nodes, so the commit may be what kills them.
        if outcome in (Outcome.OTHER, Outcome.NOT_RUN):
            outcome, self.obstacles[position] = Outcome.OTHER, seen
        self.tallies[position] = self.tallies.get(position, UNTRIED).plus(outcome)

    def _store(self, position: int, index: int, seen: Observation) -> None:
        if position not in self.runs:
            commit = self._history.commits[position]
            source = SourceCommit(str(self._history.git.directory), commit)
            recipe = replace(self.recipe, criteria=self.criteria)
            run = Recorder(self._folder / COMMIT_RUNS / commit[:16], recipe, source, self.budget)
            self.runs[position] = self.enter_context(run)
        run = self.runs[position]
        run.ask_for(index)
        run.add(seen, index, self.judge(seen))
