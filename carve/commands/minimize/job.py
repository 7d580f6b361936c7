"""Minimizing one input: a reduction of the working directory in which nothing else is cut."""

import asyncio
import contextlib
import copy
import functools
from dataclasses import replace

from carve.commands.command import as_argv, directory_of
from carve.commands.minimize.formats import (
    Format,
    count_units,
    format_for,
    guess_format,
    settings_for,
)
from carve.commands.minimize.input import Input
from carve.commands.minimize.judge import InputJudge, OutOfBytes, VariablesFile
from carve.commands.minimize.record import Record
from carve.commands.minimize.request import most_evaluations, plan_for
from carve.commands.minimize.result import MinimizeResult
from carve.commands.minimize.variables import read_variables
from carve.commands.progress import Listener, noting, silent
from carve.commands.reduce.check import confirm
from carve.commands.reduce.replay import replay_repeats
from carve.commands.session import Session, open_session, task_of
from carve.commands.trials.recipe import on_cluster, stored_env
from carve.coordinator.reduction import Status
from carve.coordinator.refusals import Untrustworthy
from carve.errors import CarveError
from carve.evidence.folders import new_folder, write_record
from carve.evidence.location import store_for
from carve.evidence.records import MINIMIZATION_FILE, Recipe, Where
from carve.options.declaring import require_range
from carve.options.groups import Selection
from carve.options.requests import MinimizeRequest
from carve.search.settings import Level
from carve.tree.blobs import Blobs
from carve.tree.export import read_back
from carve.tree.scan import MAX_BYTES
from carve.tree.snapshot import Snapshot
from carve.tree.text import MAX_CUT_BYTES, MAX_TEXT_BYTES, is_wide
from carve.tree.tree import Tree
from carve.workers.pool.origin_watch import OriginWatch
from carve.workers.task import Task

_SET_BY_CARVE = ("PWD", "TMPDIR", "CARVE_SLOT", "CARVE_INPUT", "FAILTRACE_INPUT")
_MOST_BYTES = {Format.FILES: MAX_BYTES, Format.JSON: MAX_TEXT_BYTES, Format.ENV: MAX_TEXT_BYTES}
_ONE_RUN_EACH = (
    "Each candidate runs once. If the failure shows only in some runs, use --allow-flaky, "
    "or good cuts will be rejected by chance."
)


async def minimize(request: MinimizeRequest, listener: Listener = silent) -> MinimizeResult:
    job = await asyncio.to_thread(_Minimization, request, listener)
    async with open_session(
        job.input.cwd,
        job.take_snapshot,
        job.task,
        job.plan,
        request,
        listener,
        job.store,
        request.resume,
        functools.partial(
            InputJudge,
            variables=job.variables,
            max_evaluations=most_evaluations(request),
            max_bytes=request.max_candidate_bytes,
        ),
    ) as session:
        return await job.run(session)


class _Minimization:
    own: Snapshot
    surroundings: Snapshot
    judge: InputJudge

    def __init__(self, request: MinimizeRequest, listener: Listener) -> None:
        """All that can be refused without a run is refused here."""
        self.request, self.warnings = request, list[str]()
        is_sampled_once = request.repeat == 1 and not request.allow_flaky
        self.sampling_warnings = [_ONE_RUN_EACH] if is_sampled_once else []
        self.say, self.selection = noting(listener), Selection.part_of(request)
        cwd = directory_of(request.cwd)
        format = Format(request.format or guess_format(cwd / request.input))
        most = _MOST_BYTES.get(format, MAX_CUT_BYTES)
        require_range("--max-input-bytes", request.max_input_bytes, 1, most)
        self.input = input = Input.find(request.input, cwd, request.max_input_bytes)
        if (input.data is None) != (format is Format.FILES):
            wanted = "a directory" if format is Format.FILES else "a file"
            raise CarveError(f"--format {format} takes {wanted}, which {request.input} is not")
        data = input.data or b""
        self.format = format = format_for(format, data)
        self.units = count_units(format, data, request.input)
        level = Level(request.level) if request.level else None
        if format is Format.TEXT and is_wide(data) and level in (None, Level.CHARS):
            self.warnings.append("UTF-16 is cut by lines only. Save it as UTF-8 to cut further.")
        self.plan = plan_for(request, settings_for(format, level, data))
        self.store = store_for(cwd, request.store)
        self.variables: VariablesFile | None = None
        self.task = self._task(data)

    def _task(self, data: bytes) -> Task:
        input = self.input
        argv = input.point(as_argv(self.request.command, input.cwd))
        task = task_of(copy.replace(self.request, command=argv), input.cwd)
        env = task.env | {input.variable: input.seen_as}
        if self.format is Format.ENV:
            variables = read_variables(data)
            for name in variables.keys() & task.env:
                raise CarveError(f"{name} is set both by --env and in {input.given}")
            for name in filter(variables.__contains__, _SET_BY_CARVE):
                del variables[name]
                self.say(f"{name} in {input.given} has no effect: carve sets it for each run.")
            self.variables = VariablesFile(input.place, tuple(variables))
            env |= variables
        return replace(task, env=env)

    def take_snapshot(self, blobs: Blobs) -> Snapshot:
        self.own = self.input.snapshot(blobs, self.selection, [self.store])
        if self.format is Format.BINARY:
            entries = {path: entry._replace(lines=0) for path, entry in self.own.entries.items()}
            self.own = replace(self.own, entries=entries)
        self.surroundings = self.input.surroundings(blobs, self.selection, [self.store])
        return self.input.graft(self.own, self.surroundings)

    async def run(self, session: Session) -> MinimizeResult:
        reduction = session.reduction
        assert isinstance(reduction.judge, InputJudge)
        self.judge = reduction.judge
        await self._confirm(session)
        self.say(f"Locked onto: {'; '.join(self.judge.task.criteria.describe())}")
        for warning in self.sampling_warnings:
            self.say(warning)
        with new_folder(self.store, "minimizations") as folder:
            record = Record(folder, self.input)
            try:
                with session.keeping_best():
                    session.phase = "minimizing"
                    while await reduction.search():
                        session.phase = "verifying the result"
                        await reduction.verify(self._write(session, record))
            except OutOfBytes:
                reduction.status = Status.LIMIT_REACHED
                session.fault = "--max-candidate-bytes is used up"
            except Untrustworthy:
                record.discard_run()
                raise
            if not reduction.verified:
                record.discard_run()
                record.write_input(self._best_part(session))
            result = self._result(session, record)
            write_record(folder / MINIMIZATION_FILE, result)
        session.resumable = reduction.status is not Status.COMPLETED
        return result

    def _write(self, session: Session, record: Record) -> Tree:
        """Write the best input, and read it back for the last check, which is recorded."""
        record.write_input(part := self._best_part(session))
        own = read_back(record.root, part).snapshot
        written = Tree.of(self.input.graft(own, self.surroundings), part.blobs)
        self.judge.final = (written, record.begin_run(self._recipe(written)))
        return written

    async def _confirm(self, session: Session) -> None:
        whole = session.reduction.whole
        # The baseline watches the working directory, and would miss an input outside it.
        outside = self.own if self.input.is_outside else Snapshot(self.own.origins, {})
        with contextlib.closing(OriginWatch(outside)) as watch:
            try:
                baseline = await confirm(session, self.selection)
            except OutOfBytes:
                raise CarveError("--max-candidate-bytes is smaller than the input") from None
            # As there, only what is opened in step with several runs counts.
            for _ in range(2):
                if not watch.opened():
                    return
                await self.judge.sample(whole.candidate())
            if await watch.not_by_others(watch.opened(), baseline.seen.seconds):
                raise CarveError(
                    f"the command opens {self.input.path} itself, so cuts would not reach it. "
                    f"Pass it {{input}}, or have it read ${self.input.variable}"
                )

    def _best_part(self, session: Session) -> Tree:
        return self.input.part_of(self.judge.as_run(session.reduction.best), self.own)

    def _recipe(self, written: Tree) -> Recipe:
        request, task = self.request, self.judge.task
        env, passed_env = stored_env(self.judge.environment(written), request.env)
        return Recipe(
            task.argv,
            str(self.input.cwd),
            task.criteria,
            timeout=self.judge.pace.timeout,
            where=Where.CLUSTER if on_cluster(request) else Where.COPIES,
            env=env,
            passed_env=passed_env,
            setup=request.setup,
            teardown=task.teardown,
            exclude=request.exclude,
            link=request.link,
            with_git=request.with_git,
            max_output_bytes=request.max_output_bytes,
            max_total_output_bytes=request.max_total_output_bytes,
        )

    def _result(self, session: Session, record: Record) -> MinimizeResult:
        reduction, judge, input = session.reduction, self.judge, self.input
        before, after = reduction.whole.size, self._best_part(session).size
        units, names = (before.files, after.files), None
        if input.data is not None:
            data = record.minimized_path.read_bytes()
            units = (self.units, count_units(self.format, data, record.minimized_path))
            names = list(read_variables(data)) if self.variables else None
        fewest = 1 if self.format is Format.JSON else 0  # The outermost value stays.
        if units[1] <= fewest < units[0]:
            how = "depends on them" if self.variables else f"reads {{input}} or ${input.variable}"
            self.warnings.append(
                f"The command fails with every {self.format.unit} gone. Check that it {how}, "
                "and that the failure is the one you mean: --expect narrows it."
            )
        final_run = record.finish_run(replay_repeats(reduction))
        return MinimizeResult(
            id=record.folder.name,
            status=reduction.status,
            final_verified=reduction.verified,
            format=self.format,
            minimized_path=record.minimized_path,
            final_run=final_run,
            path=record.folder,
            input_path=input.path,
            cwd=input.cwd,
            place=input.place,
            unit=self.format.unit,
            units_before=units[0],
            units_after=units[1],
            before=before,
            after=after,
            variables=names,
            command=judge.task.argv,
            conditions=judge.task.criteria.describe(),
            evaluations=1 + judge.evaluations + bool(final_run),
            runs=judge.pool.runs,
            cached=judge.cached,
            seconds=round(reduction.journal.seconds, 2),
            rate_before=judge.policy.rate,
            rate_after=reduction.final_rate,
            stopped_by=session.fault,
            warnings=self.warnings,
            sampling_warnings=self.sampling_warnings,
        )
