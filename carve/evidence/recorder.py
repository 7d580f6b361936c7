"""Recording a run while it happens. Every job that keeps trials does it through this."""

import asyncio
import contextlib
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import TracebackType

from carve.evidence.folders import DRAFT, ID, claim, new_id, now, write_private, write_record
from carve.evidence.records import (
    RUN_FILE,
    STREAM_FILES,
    TRIAL_FILE,
    Header,
    Recipe,
    Run,
    RunStatus,
    SourceCommit,
    Trial,
    trial_folder,
)
from carve.oracle.criteria import Outcome
from carve.oracle.observation import Observation

# A broken suite shows thousands. They stay in the output; these are enough to group trials by.
_FAILURES_KEPT = 20


@dataclass
class OutputBudget:
    """The bytes of output that may still be kept. The runs of one job can share it."""

    left: int


class Recorder:
    """Records a run in a new directory, anywhere. Trials need `Task(keep_output=True)`.

        with Recorder(folder / "final", Recipe(argv, cwd, criteria, repeat=3)) as recorder:
            recorder.add(await pool.run(task, candidate))

    Leaving the block calls `finish`, with a status that says how it was left.
    """

    def __init__(
        self,
        directory: Path,
        recipe: Recipe,
        source: SourceCommit | None = None,
        budget: OutputBudget | None = None,
    ) -> None:
        self.path = directory
        self.budget = budget or OutputBudget(recipe.max_total_output_bytes)
        self.trials: list[Trial] = []
        name = directory.name if ID.fullmatch(directory.name) else new_id()
        self.header = Header(
            name, RunStatus.RUNNING, recipe, now(), source=source, runtime=_runtime()
        )
        # The directory gets its name only once it holds a record.
        draft = directory.with_name(DRAFT + name)
        with contextlib.ExitStack() as stack:
            stack.enter_context(claim(draft))
            (draft / "trials").mkdir(0o700)
            write_record(draft / RUN_FILE, self.header)
            draft.rename(directory)
            self._lock = stack.pop_all()

    def add(
        self, seen: Observation, index: int | None = None, outcome: Outcome | None = None
    ) -> Trial:
        """Store a trial: by default as the next one, and judged by the recipe's criteria."""
        recipe = self.header.recipe
        index = index or len(self.trials) + 1
        folder = trial_folder(self.path, index)
        folder.mkdir(0o700)
        room = min(recipe.max_output_bytes, self.budget.left)
        out, err = seen.stdout or b"", seen.stderr or b""
        # Where both do not fit, neither stream crowds out the other.
        err = err[: max(room // 2, room - len(out))]
        streams = {"stdout": out[: room - len(err)], "stderr": err}
        self.budget.left -= sum(map(len, streams.values()))
        if seen.report is not None and len(seen.report) <= self.budget.left:
            streams["report"] = seen.report
            self.budget.left -= len(seen.report)
        for stream, data in streams.items():
            write_private(f"{folder}/{STREAM_FILES[stream]}", data)
        slim = replace(seen, stdout=None, stderr=None, report=None, trace=None, excerpt="")
        trial = Trial(
            index,
            outcome or recipe.criteria.judge(seen),
            now(),
            replace(slim, failures=seen.failures[:_FAILURES_KEPT]),
            {stream: len(data) for stream, data in streams.items()},
        )
        # This comes last, so a trial that has a record has its output too.
        write_record(f"{folder}/{TRIAL_FILE}", trial, sync=False)
        self.trials.append(trial)
        return trial

    def revise(self, recipe: Recipe) -> None:
        """For a job that learns its criteria as it goes."""
        self.header = replace(self.header, recipe=recipe)
        write_record(self.path / RUN_FILE, self.header)

    def ask_for(self, repeat: int) -> None:
        """Raise the number of trials, which is also how many a replay makes."""
        if repeat > self.header.recipe.repeat:
            self.revise(replace(self.header.recipe, repeat=repeat))

    def finish(self, status: RunStatus = RunStatus.COMPLETED, reason: str = "") -> Run:
        """End the run. Only the first call counts."""
        if self.header.status is RunStatus.RUNNING:
            self.header = replace(
                self.header, status=status, reason=reason, ended_at=now(), trials=len(self.trials)
            )
            with self._lock:
                write_record(self.path / RUN_FILE, self.header)
        return Run(self.path, self.header, tuple(sorted(self.trials, key=lambda t: t.index)))

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(
        self, _kind: object, error: BaseException | None, _trace: TracebackType | None
    ) -> None:
        if error is None:
            self.finish()
        elif isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
            self.finish(RunStatus.INTERRUPTED)
        else:
            with contextlib.suppress(OSError):  # On a full disk, the first error says more.
                self.finish(RunStatus.ERROR, str(error))


def _runtime() -> dict[str, str]:
    system = os.uname()
    return {
        "system": system.sysname,
        "release": system.release,
        "machine": system.machine,
        "python": sys.version.split()[0],
    }
