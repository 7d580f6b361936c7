"""A replay's trials, run by the same probe runners that run carve's probes."""

import contextlib
import itertools
import os
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

from carve.display import SHELL
from carve.errors import CarveError
from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.observation import Observation
from carve.replay.plan import Procedure, ReplayPlan
from carve.replay.redaction import fill
from carve.tree.blobs import Blobs
from carve.tree.delta import Layout
from carve.tree.snapshot import Snapshot
from carve.workers.node.checkouts import Checkouts
from carve.workers.node.probe import SETUP, ProbeRunner
from carve.workers.node.process import Limits
from carve.workers.node.shared import SPOILED
from carve.workers.sandbox import Access
from carve.workers.task import Task

Record = Callable[[int, Observation, Outcome], None]


class Trials:
    def __init__(
        self, plan: ReplayPlan, snapshot: Snapshot, blobs: Blobs, say: Callable[[str], None]
    ) -> None:
        self._plan, self._blobs, self._say = plan, blobs, say
        self._snapshot = snapshot
        self._runners: list[ProbeRunner] = []
        self._indices = itertools.count(1)
        self._lock = threading.Lock()
        self._is_over = False

    def run(self, scratch: Path, with_setup: bool, record: Record) -> None:
        """`record` is called for one trial at a time, as each ends."""
        plan = self._plan
        width = min(plan.concurrency, plan.repeat)
        with contextlib.ExitStack() as stack:

            def runner(name: str, number: int) -> ProbeRunner:
                made = ProbeRunner(scratch, name, number, self._blobs, dict(os.environ))
                stack.callback(made.supervisor.close)
                self._runners.append(made)
                return made

            host = runner(SETUP, 0) if with_setup else None
            lanes = [runner(str(number), number) for number in range(width)]
            self._checkouts = Checkouts(scratch, self._blobs)
            stack.callback(self._checkouts.close)
            source = self._snapshot.origins[0]
            experiment = self._experiment(source)
            task = self._task(experiment, source)
            # Only a thread waits for a command, so that an interrupt lets the teardown run.
            threads = stack.enter_context(ThreadPoolExecutor(width))
            stack.callback(self._stop)
            if host and experiment.setup:
                free = replace(task.sandbox, access=Access.ALL)
                setup = Task(("/bin/sh", "-c", experiment.setup), env=task.env, sandbox=free)
                seen = threads.submit(self._run, host, setup, True).result()
                if seen.status != 0:
                    raise CarveError(f"the setup failed ({seen.describe_ending()})\n{seen.excerpt}")
            if plan.shares_copy:
                self._run(lanes[0], Task((), sandbox=task.sandbox))
                for shared in lanes:
                    shared.slot, shared.keeps_changes = lanes[0].slot, True
            running = [threads.submit(self._lane, lane, task, experiment, record) for lane in lanes]
            for lane in as_completed(running):
                lane.result()

    def _run(self, runner: ProbeRunner, task: Task, is_setup: bool = False) -> Observation:
        layout: Layout = dict.fromkeys(self._snapshot.paths, ())
        seen = self._checkouts.run(runner, task, self._snapshot, layout, is_setup)
        return self._run(runner, task) if seen is SPOILED else seen

    def _stop(self) -> None:
        self._is_over = True
        for runner in self._runners:
            runner.supervisor.cancel()

    def _experiment(self, source: str) -> Procedure:
        home = os.path.expanduser("~")
        return self._plan.experiment.with_text(
            lambda text: fill(text, source, home, lambda name: os.environ.get(name, ""))
        )

    def _task(self, experiment: Procedure, source: str) -> Task:
        plan, (program, *arguments), env = self._plan, experiment.argv, dict(experiment.env)
        is_elsewhere = os.path.isabs(program) and not program.startswith(source + "/")
        is_lost = is_elsewhere and not os.path.exists(program)
        if is_lost and (namesake := shutil.which(os.path.basename(program))):
            self._say(f"There is no {program} here. Using {namesake}.")
            program = namesake
        if plan.import_paths:
            paths = [f"{source}/{path}" for path in plan.import_paths]
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, os.getenv("PYTHONPATH")]))
        return Task(
            (program, *arguments),
            # The receiver may have no debugger, or a compiler that inlines other functions.
            replace(experiment.criteria[0], crashes=None),
            Limits(plan.timeout, output_bytes=plan.max_output_bytes),
            env=env,
            prepare=experiment.prepare,
            teardown=experiment.teardown,
            keep_output=True,
            sandbox=experiment.sandbox,
            tests=experiment.order,
        )

    def _lane(self, runner: ProbeRunner, task: Task, experiment: Procedure, record: Record) -> None:
        plan = self._plan
        while not self._is_over and (index := next(self._indices)) <= plan.repeat:
            # A reduction's probes are not numbered.
            env = task.env | ({} if plan.until_seen else {"CARVE_TRIAL_INDEX": str(index)})
            seen = self._run(runner, replace(task, env=env))
            outcomes = [wanted.judge(seen) for wanted in experiment.criteria]
            outcome = Outcome.TARGET if Outcome.TARGET in outcomes else outcomes[0]
            if outcome is Outcome.TARGET and experiment.must_pass:
                guard = replace(task, argv=(*SHELL, experiment.must_pass), criteria=Criteria())
                if (guarded := self._run(runner, guard)).status != 0:
                    problem = "but the command that must pass failed"
                    seen = replace(seen, problem=problem, excerpt=guarded.excerpt)
                    outcome = Outcome.OTHER
            with self._lock:
                record(index, seen, outcome)
            self._is_over |= plan.until_seen and outcome is Outcome.TARGET
