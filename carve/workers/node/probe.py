"""One probe from start to finish: patch the slot, run the task's commands, and observe."""

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from carve.oracle.criteria import Criteria
from carve.oracle.observation import Ending, Observation
from carve.tree import disk
from carve.tree.blobs import Blobs
from carve.tree.delta import Layout
from carve.tree.snapshot import Snapshot
from carve.workers.node import tracing
from carve.workers.node.process import Limits, Order
from carve.workers.node.redirect import redirect_argv, redirect_env
from carve.workers.node.slot import Slot, discard
from carve.workers.node.supervisor import Supervisor
from carve.workers.scratch import DISK_FULL, is_full
from carve.workers.task import Task

REPORT_PLACEHOLDER = "{testReport}"
_ALIASED = ("INPUT", "INPUT_DIR", "TEST_REPORT", "TRIAL_INDEX")
_TEARDOWN_SECONDS = 600
_FULL_DISK_SECONDS = 1


class Checkout(NamedTuple):
    snapshot: Snapshot
    layout: Layout
    shared: str


class ProbeRunner:
    """A slot with its supervisor and its private temporary directory."""

    def __init__(self, home: Path, number: int, blobs: Blobs, env: dict[str, str]) -> None:
        self._number, self._env = number, env
        self._temporary, self._notes = home / "tmp", home / "notes"
        self._prepared: tuple[str, Checkout] | None = None
        self.slot = Slot(home, blobs)
        self.changed_packages = False  # See `Slot.has_other_packages`. Of the last `run`.
        self.supervisor = Supervisor()
        self.supervisor.start()  # It boots while the first tree is written.
        self._temporary.mkdir(parents=True, exist_ok=True)

    def run(self, task: Task, checkout: Checkout | None, keep_children: bool) -> Observation:
        self.changed_packages = False
        try:
            failed = self._make_ready(task, checkout)
        except OSError as error:
            if not is_full(error):
                raise
            # A neighbour may be flooding the disk. It will fail too, and be cleared away.
            self._clear()
            time.sleep(_FULL_DISK_SECONDS)
            failed = self._make_ready(task, checkout)
        if failed or not task.argv:
            return failed or Observation(Ending.NOT_STARTED)
        order = replace(self._order(task.argv, task, checkout), keep_children=keep_children)
        if task.trace:
            files = self.slot.files()
            layout = checkout.layout if checkout else {}
            marked = tracing.address_marks(self._notes, self.slot.root, layout)
            order.env.update(tracing.begin(self._notes, self.slot.root, files))
            self.slot.restamp(path for path in files if path not in marked)
        try:
            seen = self._execute(order, checkout)
            if task.trace:
                seen = replace(seen, trace=tracing.collect(self._notes, self.slot.root, files))
        finally:
            down = self._tear_down(task, checkout)
        if down:
            complaint = None if down.status == 0 else f"{down.describe_ending()}\n{down.excerpt}"
            seen = replace(seen, broke_teardown=complaint, teardown_seconds=down.seconds)
        if seen.ending is Ending.DISK_LIMIT or DISK_FULL in seen.excerpt.lower():
            self._clear()
        return seen

    def _clear(self) -> None:
        self._prepared = None
        self.slot.empty()
        discard(self._temporary)

    def _make_ready(self, task: Task, checkout: Checkout | None) -> Observation | None:
        """Restore the slot. Return the observation of a `prepare` command that failed."""
        disk.remove(self._notes)
        discard(self._temporary)
        self._temporary.mkdir()
        if checkout is None:
            return None
        if self._prepared == (task.prepare, checkout) and not task.cold and self.slot.restore():
            return None
        self._prepared = None
        if task.cold:
            self.slot.start_over()
        self.slot.hold(*checkout, task.warm)
        if task.prepare:
            made = self._shell(task.prepare, task, checkout, Limits())
            if made.status != 0:
                ended = made.ending is Ending.EXITED
                return replace(made, ending=Ending.NOT_PREPARED) if ended else made
            self.slot.adopt()
            self._prepared = (task.prepare, checkout)
        return None

    def _tear_down(self, task: Task, checkout: Checkout | None) -> Observation | None:
        if not task.teardown:
            return None
        if checkout and not os.path.isdir(self.slot.root):  # The command removed it.
            self.slot.hold(*checkout)
        with self.supervisor.uninterrupted():
            return self._shell(task.teardown, task, checkout, Limits(_TEARDOWN_SECONDS))

    def _shell(
        self, command: str, task: Task, checkout: Checkout | None, limits: Limits
    ) -> Observation:
        plain = replace(task, criteria=Criteria(), limits=limits)
        return self._execute(self._order(("/bin/sh", "-c", command), plain, checkout), checkout)

    def _execute(self, order: Order, checkout: Checkout | None) -> Observation:
        seen = self.supervisor.run(order)
        self.changed_packages |= bool(checkout and self.slot.has_other_packages(checkout.snapshot))
        return seen

    def _order(self, argv: tuple[str, ...], task: Task, checkout: Checkout | None) -> Order:
        env = {key: value for key, value in (self._env | task.env).items() if value is not None}
        root = cwd = task.cwd
        moving = [str(self._temporary)]
        if checkout:
            origins, root = checkout.snapshot.origins, self.slot.root
            cwd = os.path.normpath(os.path.join(root, task.cwd))
            argv, env = redirect_argv(argv, origins, root), redirect_env(env, origins, root)
            if ".venv" in checkout.snapshot.prerequisites or "UV_PROJECT_ENVIRONMENT" in env:
                # Or `uv run` would point the environment that all slots use at this one.
                env.setdefault("UV_NO_SYNC", "1")
            moving += filter(None, [checkout.shared])
        env |= {"PWD": cwd, "TMPDIR": str(self._temporary), "CARVE_SLOT": str(self._number)}
        report = str(self._temporary / "test-report.xml")
        if task.criteria.test or any(REPORT_PLACEHOLDER in word for word in argv):
            argv = tuple(word.replace(REPORT_PLACEHOLDER, report) for word in argv)
            env["CARVE_TEST_REPORT"] = report
        for name in _ALIASED:
            if f"CARVE_{name}" in env:
                env[f"FAILTRACE_{name}"] = env[f"CARVE_{name}"]
        return Order(
            argv,
            cwd,
            env,
            task.criteria,
            task.limits,
            root,
            tuple(moving),
            report,
            task.keep_output,
            shared=checkout.shared if checkout else "",
        )
