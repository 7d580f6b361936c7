"""What minimize adds to a run: the candidate's variables, two budgets, and the final record."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from carve.commands.minimize.variables import is_json, read_variables, whole_statements
from carve.coordinator.cache import Cache, Verdict
from carve.coordinator.judge import Judge
from carve.coordinator.pace import Pace
from carve.coordinator.repeats import Repeats
from carve.coordinator.sampler import OutOfRuns
from carve.evidence.recorder import Recorder
from carve.oracle.observation import Observation
from carve.tree.delta import Delta
from carve.tree.tree import Candidate, Tree
from carve.workers.pool.pool import Pool
from carve.workers.task import Task

# The baseline and the final check.
FIXED_EVALUATIONS = 2


class OutOfBytes(Exception):
    pass


@dataclass(frozen=True)
class VariablesFile:
    place: str
    names: Collection[str]  # Those of the original. A candidate that lacks one runs without it.

    def environment(self, tree: Tree) -> dict[str, str | None]:
        left = read_variables(tree.read(self.place))
        return {name: left.get(name) for name in self.names}


class InputJudge(Judge):
    def __init__(
        self,
        pool: Pool,
        task: Task,
        cache: Cache,
        repeats: Repeats,
        variables: VariablesFile | None,
        max_evaluations: int | None,
        max_bytes: int | None,
    ) -> None:
        super().__init__(pool, task, cache, repeats)
        self.evaluations = 0  # Of candidates.
        self.final: tuple[Tree, Recorder] | None = None  # That tree's runs are recorded.
        self._variables = variables
        self._max_evaluations, self._bytes_left = max_evaluations, max_bytes
        self._copied: set[int] = set()

    def as_run(self, tree: Tree) -> Tree:
        """The search cuts a .env file by lines, but a value of several stays or goes whole."""
        if self._variables and (spans := tree.layout[place := self._variables.place]):
            original = tree.original(place)
            if not is_json(original):
                cut = {place: whole_statements(original, spans)}
                return Tree.of(tree.snapshot, tree.blobs).candidate(Delta(cut=cut)).tree
        return tree

    def environment(self, tree: Tree) -> dict[str, str | None]:
        # A tree that was scanned anew, to try it with .git, lacks an input from outside.
        if self._variables and self._variables.place in tree.layout:
            return self.task.env | self._variables.environment(tree)
        return self.task.env

    async def decide(
        self, candidate: Candidate, argv: tuple[str, ...] | None = None, patient: bool = False
    ) -> Verdict:
        if self._max_evaluations and self.evaluations + FIXED_EVALUATIONS >= self._max_evaluations:
            self.sampler.allow(0)
            raise OutOfRuns
        self.evaluations += 1
        return await super().decide(candidate, argv, patient)

    async def sample(
        self, candidate: Candidate, patient: bool = False, **changes: Any
    ) -> Observation:
        if self._bytes_left is not None and candidate.key not in self._copied:
            self._copied.add(candidate.key)
            self._bytes_left -= candidate.size.bytes
            if self._bytes_left < 0:
                raise OutOfBytes
        recorder = self.final[1] if self.final and candidate.base is self.final[0] else None
        seen = await super().sample(candidate, patient, keep_output=bool(recorder), **changes)
        if recorder:
            recorder.add(seen)
        return seen

    async def run(
        self, task: Task, tree: Candidate, pace: Pace, patient: bool = False, counted: bool = True
    ) -> Observation:
        if self._variables:
            as_run = self.as_run(tree.tree)
            task, tree = replace(task, env=self.environment(as_run)), as_run.candidate()
        return await super().run(task, tree, pace, patient, counted)
