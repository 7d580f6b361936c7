"""One probe from start to finish: patch the slot, run the task's commands, and observe."""

import contextlib
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.observation import Ending, Observation
from carve.oracle.suite import SuiteReport
from carve.oracle.versions import Versions
from carve.tree import disk
from carve.tree.blobs import Blobs
from carve.tree.delta import Layout
from carve.tree.snapshot import Snapshot
from carve.workers.node import inventory, places, steering, tracing, view
from carve.workers.node.builds import BuildOutput
from carve.workers.node.kernel import Confinement, landlock_version
from carve.workers.node.process import Limits, Order
from carve.workers.node.redirect import redirect_argv, redirect_env
from carve.workers.node.slot import Slot
from carve.workers.node.supervisor import Supervisor
from carve.workers.node.tool_settings import tool_settings
from carve.workers.node.view import Grounds, Prerequisite, SandboxView
from carve.workers.sandbox import Access, Mechanism, Sandbox
from carve.workers.scratch import DISK_FULL, is_full
from carve.workers.task import Task

REPORT_PLACEHOLDER = "{testReport}"
_ALIASED = ("INPUT", "INPUT_DIR", "TEST_REPORT", "TRIAL_INDEX")
SETUP = "setup"  # The name of the slot in which `--setup` runs.
_TEARDOWN_SECONDS, _VERSIONS_SECONDS = 600, 30
_FULL_DISK_SECONDS = 1


class Checkout(NamedTuple):
    snapshot: Snapshot
    layout: Layout
    shared: str  # Where the slot's links to prerequisites lead.
    prerequisites: tuple[Prerequisite, ...] = ()
    mount_point: str = ""  # Where commands see the slot, if that is the project's own path.


class ProbeRunner:
    """Owns a slot, its supervisor and its temporary directory. No run sees what another left."""

    def __init__(
        self, node: Path, name: str, number: int, blobs: Blobs, env: dict[str, str]
    ) -> None:
        """`node` is the directory that all slots of a node lie in."""
        self._number, self._env, home = number, env, node / f"slot-{name}"
        # The path of a socket in the temporary directory has room for about 100 bytes.
        self._temporary, self._notes, self._caches = node / name, home / "notes", node / "caches"
        self._prepared: tuple[str, Sandbox, Checkout] | None = None
        self._home, self.view = home, SandboxView(node / f"view-{name}", node / f"view-{SETUP}")
        self.keeps_changes = False  # Set this to leave the slot as it is from one run to the next.
        self.slot = Slot(home, blobs)
        self._built, self._is_warm = BuildOutput(home, blobs), False
        self.changed_packages = False  # See `Slot.has_other_packages`. Of the last `run`.
        self.supervisor = Supervisor()
        self.supervisor.start()  # It boots while the first tree is written.
        for directory in (home, self._temporary, self._caches):
            directory.mkdir(parents=True, exist_ok=True)

    def run(self, task: Task, checkout: Checkout | None, keep_children: bool) -> Observation:
        self.changed_packages = False
        if keep_children:
            self.supervisor.close()  # An earlier set-up's services would be in the way.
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
        if task.tests:
            order = steering.begin(self._notes / "tests", order, task.tests)
        if task.inventory:
            order.env.update(inventory.begin(self._notes, order.env))
        try:
            seen = self._execute(order, task, checkout)
            if task.tests:
                seen = steering.collect(self._notes / "tests", seen, task.tests, task.keep_output)
            if task.trace:
                trace = tracing.collect(self._notes, self.slot.root, files, self.slot.seen_root)
                seen = replace(seen, trace=trace)
            if task.inventory and task.criteria.judge(seen) is Outcome.TARGET:
                seen = replace(seen, versions=self._versions(order, task, checkout, seen))
            self._built.was_finished = seen.ending is Ending.EXITED
            seen = replace(seen, was_warm=self._is_warm)
        finally:
            down = self._tear_down(task, checkout)
        if down:
            complaint = None if down.status == 0 else f"{down.describe_ending()}\n{down.excerpt}"
            seen = replace(seen, broke_teardown=complaint, teardown_seconds=down.seconds)
        if seen.ending is Ending.DISK_LIMIT or DISK_FULL in seen.excerpt.lower():
            self._clear()
        if task.sandbox.access >= Access.MACHINE:
            self.view.hand_out()
        return seen

    def failed_so_far(self) -> SuiteReport:
        """Any thread may ask this of a run that is under way."""
        return steering.so_far(self._notes / "tests", self.slot.seen_root)

    def _versions(
        self, order: Order, task: Task, checkout: Checkout | None, seen: Observation
    ) -> Versions | None:
        locked = task.criteria.fingerprint
        error = (locked.failure if locked else seen.failures[0]).error
        argv = inventory.reading(self._notes, order.argv, seen, error)
        plain = Task(
            argv, limits=Limits(_VERSIONS_SECONDS), cwd=task.cwd, env=task.env, sandbox=task.sandbox
        )
        self._execute(replace(self._order((), plain, checkout), argv=argv), task, checkout)
        return inventory.collect(self._notes)

    def _clear(self) -> None:
        self._prepared = None
        self.slot.empty()
        self.view.reset(self.supervisor, cold=True, keep_installs=False)
        self._empty_temporary()

    def _empty_temporary(self) -> None:
        """If it can be, it stays the same directory, which is what the sandbox lets runs use."""
        with contextlib.suppress(OSError):
            if not self._temporary.is_symlink():
                self._temporary.chmod(0o755)
                for name in os.listdir(self._temporary):
                    disk.remove(self._temporary / name)
                return
        disk.discard(self._temporary)
        self._temporary.mkdir()

    def _make_ready(self, task: Task, checkout: Checkout | None) -> Observation | None:
        """Restore the slot. Return the observation of a `prepare` command that failed."""
        disk.remove(self._notes)
        self._empty_temporary()
        if checkout is None or self.keeps_changes:
            return None
        # Where nothing stops a write to them, a damaged script is better off without neighbours.
        may_look = task.sandbox.access > Access.PRIVATE or landlock_version() > 0
        if self.slot.arrange(checkout.mount_point, may_look and not checkout.mount_point):
            self._prepared = None
        is_prepared = self._prepared == (task.prepare, task.sandbox, checkout) and not task.cold
        is_prepared = is_prepared and self.slot.restore()
        self.view.reset(self.supervisor, task.cold, keep_installs=is_prepared)
        if is_prepared:
            return None
        self._prepared = None
        if task.cold:
            self.slot.start_over()
        reuses = task.reuses_builds and self._built.applies(checkout.snapshot)
        changed = self.slot.hold(*checkout[:3], task.warm, self._built.take if reuses else None)
        if reuses and task.trace:  # A trace must see the build read every source of the tree.
            changed.update(self.slot.files())
        command = (task.argv, task.cwd, task.env, task.trace)
        self._is_warm = self._built.give_back(self.slot.root, checkout.snapshot, changed, command)
        if task.prepare:
            made = self._shell(task.prepare, task, checkout, Limits())
            if made.status != 0:
                ended = made.ending is Ending.EXITED
                return replace(made, ending=Ending.NOT_PREPARED) if ended else made
            self.slot.adopt()
            self._prepared = (task.prepare, task.sandbox, checkout)
        return None

    def _tear_down(self, task: Task, checkout: Checkout | None) -> Observation | None:
        if not task.teardown:
            return None
        if checkout and not os.path.isdir(self.slot.root):  # The command removed it.
            self.slot.hold(*checkout[:3])
        with self.supervisor.uninterrupted():
            return self._shell(task.teardown, task, checkout, Limits(_TEARDOWN_SECONDS))

    def _shell(
        self, command: str, task: Task, checkout: Checkout | None, limits: Limits
    ) -> Observation:
        plain = replace(task, criteria=Criteria(), limits=limits)
        return self._execute(
            self._order(("/bin/sh", "-c", command), plain, checkout), task, checkout
        )

    def _execute(self, order: Order, task: Task, checkout: Checkout | None) -> Observation:
        if checkout is None:
            return self.supervisor.run(order)
        seen = self.supervisor.run(order, self._confinement(order, task, checkout))
        self.changed_packages |= self.slot.has_other_packages(checkout.snapshot)
        return replace(seen, sandbox=_mechanism(task, checkout).value)

    def _confinement(self, order: Order, task: Task, checkout: Checkout) -> Confinement | None:
        if (mechanism := _mechanism(task, checkout)) is Mechanism.NONE:
            return None
        source = places.real_path(checkout.snapshot.origins[0])
        scratch = (self._home, self.slot.home, self._temporary, self._caches, checkout.shared)
        texts = (*task.argv, task.teardown, task.prepare, *task.env.values())
        grounds = Grounds(
            source,
            self.slot.root,
            checkout.prerequisites,
            checkout.shared,
            [places.real_path(str(it)) for it in dict.fromkeys(scratch) if it],
            places.named_files(filter(None, texts), order.env, os.path.join(source, task.cwd)),
        )
        if mechanism is Mechanism.LANDLOCK:
            return view.landlock(task.sandbox, grounds, order.env)
        return self.view.namespaces(task.sandbox, grounds, order.env)

    def _order(self, argv: tuple[str, ...], task: Task, checkout: Checkout | None) -> Order:
        env = {key: value for key, value in (self._env | task.env).items() if value is not None}
        root = cwd = task.cwd
        moving = [str(self._temporary)]
        if checkout:
            origins, root = self.slot.aliases(checkout.snapshot), self.slot.seen_root
            cwd = os.path.normpath(os.path.join(root, task.cwd))
            argv, env = redirect_argv(argv, origins, root), redirect_env(env, origins, root)
            mounted = checkout.prerequisites if checkout.mount_point else None
            env |= tool_settings(env, checkout.snapshot, mounted)
            moving += filter(None, [checkout.shared])
            mechanism = _mechanism(task, checkout)
            if mechanism is Mechanism.LANDLOCK or task.sandbox.access < Access.MACHINE:
                env |= places.moved_caches(env, str(self._caches), mechanism, task.sandbox.access)
        env |= {"PWD": cwd, "CARVE_SLOT": str(self._number)}
        env |= {"TMPDIR": str(self._temporary)} if task.sandbox.private_tmpdir else {}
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
            notes=str(self._notes),
        )


def _mechanism(task: Task, checkout: Checkout) -> Mechanism:
    if checkout.mount_point:
        return Mechanism.NAMESPACES
    is_wanted = task.sandbox.access is not Access.ALL
    return Mechanism.LANDLOCK if is_wanted and landlock_version() else Mechanism.NONE
