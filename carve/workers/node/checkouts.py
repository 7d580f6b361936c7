"""How a node shows a tree to a command: at the project's own path, or else at the slot's."""

import itertools
import os
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from carve.oracle.observation import Ending, Observation
from carve.tree import disk
from carve.tree.blobs import Blobs
from carve.tree.delta import Layout
from carve.tree.snapshot import Entry, Kind, Role, Snapshot, parent_of
from carve.workers.node.kernel import Mount, Namespaces
from carve.workers.node.places import real_path
from carve.workers.node.probe import Checkout, ProbeRunner
from carve.workers.node.shared import SPOILED, SharedCopy
from carve.workers.node.supervisor import CannotConfine
from carve.workers.node.view import Prerequisite
from carve.workers.scratch import is_full
from carve.workers.task import Task


class _Arrangement(NamedTuple):
    snapshot: Snapshot  # What slots hold.
    prerequisites: tuple[Prerequisite, ...]
    copy: SharedCopy | None


class Checkouts:
    """Owns a node's prerequisites. Every run sees them as the source has them, and none for real.

    At the project's own path they are mounted under a layer that takes the writes. Otherwise slots
    link to one copy, until a run writes to that. Safe to use from several threads.
    """

    def __init__(self, home: Path, blobs: Blobs) -> None:
        self._home, self._blobs = home, blobs
        self._linked_home = home / "linked"  # The copy hides what `--link` names, so it shows here.
        self._lock = threading.Lock()
        self._can_mount: bool | None = None
        self._has_mounted = False
        self._arranged: dict[tuple[Snapshot, bool], _Arrangement] = {}
        self._unshared: dict[Snapshot, Snapshot] = {}
        self._copies: dict[SharedCopy, Snapshot] = {}  # Each with what it was made from.
        self._made = 0
        self._serving: SharedCopy | None = None  # The services of `--setup` may use this one.

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_lock": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def close(self) -> None:
        for copy in self._copies:
            copy.close()

    def run(
        self, runner: ProbeRunner, task: Task, snapshot: Snapshot, layout: Layout, is_setup: bool
    ) -> Observation:
        if task.sandbox.own_path and self._has_namespaces(runner):
            held, prerequisites, copy = self._arrange(snapshot, True, is_setup)
            kept = {p: layout[p] for p in layout if p in held.entries} if prerequisites else layout
            links = str(self._linked_home) * any(it.is_linked for it in prerequisites)
            checkout = Checkout(held, kept, links, prerequisites, real_path(snapshot.origins[0]))
            try:
                seen = runner.run(task, checkout, is_setup)
                self._has_mounted |= bool(task.argv)
                return seen
            except CannotConfine as error:  # Such as for a prerequisite with a mount inside.
                if self._has_mounted or is_full(error):  # A verdict must not depend on the moment.
                    raise
                self._can_mount = False
        _, prerequisites, copy = self._arrange(snapshot, False, is_setup)
        checkout = Checkout(snapshot, layout, copy.root if copy else "", prerequisites)
        if copy and copy.is_spoiled:
            with self._lock:
                if not (own := self._unshared.get(snapshot)):
                    own = self._unshared[snapshot] = copy.unshared(snapshot)
            layout = layout | dict.fromkeys(own.entries.keys() - snapshot.entries.keys(), ())
            checkout, copy = checkout._replace(snapshot=own, layout=layout), None
        if copy is None or runner.keeps_changes:
            return runner.run(task, checkout, is_setup)
        copy.guard()
        seen = runner.run(task, checkout, is_setup)
        if is_setup:
            copy.adopt()
            return seen
        copy.check(is_known=runner.changed_packages, thoroughly=task.cold)
        return SPOILED if copy.is_spoiled and seen.ending is not Ending.CANCELLED else seen

    def forget(self, snapshots: list[Snapshot]) -> None:
        with self._lock:
            for key in itertools.product(snapshots, (True, False)):
                self._arranged.pop(key, None)
                self._unshared.pop(key[0], None)
            used = {self._serving, *(it.copy for it in self._arranged.values())}
            for copy in [copy for copy in self._copies if copy not in used]:
                del self._copies[copy]
                copy.close()
                disk.remove(copy.home)

    def _has_namespaces(self, runner: ProbeRunner) -> bool:
        """Many systems grant a namespace and then refuse a mount in it, so all of it is tried."""
        with self._lock:
            if self._can_mount is None:
                (lower := self._home / "trial" / "lower").mkdir(parents=True, exist_ok=True)
                layer = Mount(str(lower), str(lower.parent), lowers=(str(lower),))
                try:
                    if sys.platform == "linux":
                        runner.supervisor.confine(Namespaces((layer,), True, True))
                    self._can_mount = sys.platform == "linux"
                except (CannotConfine, EOFError):
                    runner.supervisor.close()
                    self._can_mount = False
            return self._can_mount

    def _arrange(self, snapshot: Snapshot, is_mounted: bool, is_setup: bool) -> _Arrangement:
        with self._lock:
            if not (found := self._arranged.get((snapshot, is_mounted))):
                found = self._mounted(snapshot) if is_mounted else self._linked(snapshot)
                self._arranged[snapshot, is_mounted] = found
            self._serving = found.copy if is_setup else self._serving
            return found

    def _linked(self, snapshot: Snapshot) -> _Arrangement:
        copy = self._copy_of(snapshot.origins, snapshot.shared)
        if copy and copy.leads_into(snapshot):
            copy.is_spoiled = True
        return _Arrangement(snapshot, tuple(_links(snapshot)), copy)

    def _mounted(self, snapshot: Snapshot) -> _Arrangement:
        """In place of each prerequisite, a slot holds only something to mount it on, or a link."""
        shared, entries = snapshot.shared, snapshot.entries.copy()
        tops: dict[str, dict[str, Entry]] = {}
        inside: dict[str, Entry] = {}
        for path, entry in shared.items():  # A directory comes right before all that it holds.
            inside = inside if parent_of(path) in shared else tops.setdefault(path, {})
            inside[path] = entry
        tops = {top: tops[top] for top in tops.keys() & set(snapshot.prerequisites)}
        where = {top: self._original(top, tops[top]) for top in sorted(tops)}
        lacking = {path: it for top in where if not where[top] for path, it in tops[top].items()}
        copy = self._copy_of((), lacking)
        root = copy.root if copy else ""
        prerequisites = _links(snapshot) + [
            Prerequisite(top, where[top] or f"{root}/{top}", shared[top].role is Role.KEEP)
            for top in where
        ]
        for it in prerequisites:
            for path in snapshot.under(it.path):
                del entries[path]
            entries[it.path] = Entry(Kind.DIRECTORY, Role.PREREQUISITE, 0o755)
            if it.is_linked:  # It stays a link, so that removing it removes nothing real.
                entries[it.path] = Entry(Kind.SHARED, Role.PREREQUISITE)
                (point := self._linked_home / it.path).parent.mkdir(parents=True, exist_ok=True)
                point.mkdir(exist_ok=True) if os.path.isdir(it.source) else point.touch()
        held = Snapshot(snapshot.origins, entries) if prerequisites else snapshot
        return _Arrangement(held, tuple(prerequisites), copy)

    def _original(self, top: str, entries: dict[str, Entry]) -> str:
        """Where a prerequisite lies, if its files are read from there and were not sent."""
        for path, entry in entries.items():
            if entry.kind is Kind.FILE:
                file = self._blobs.places[entry.digest].file
                return file.removesuffix(path) + top if file.endswith(f"/{path}") else ""
        return ""

    def _copy_of(self, origins: tuple[str, ...], entries: dict[str, Entry]) -> SharedCopy | None:
        if not entries:
            return None
        # A result that is being verified is another snapshot with the same prerequisites.
        for copy, made_from in self._copies.items():
            if bool(origins) == bool(made_from.origins) and made_from.shared == entries:
                return copy
        self._made += 1
        made_from = Snapshot(origins, {}, entries)
        copy = SharedCopy(made_from, self._blobs, self._home / f"shared-{self._made}")
        self._copies[copy] = made_from
        return copy


def _links(snapshot: Snapshot) -> list[Prerequisite]:
    """What `--link` names, where the node has that."""
    entries = ((path, snapshot.entries[path]) for path in snapshot.prerequisites)
    return [
        Prerequisite(p, it.target, True)
        for p, it in entries
        if it.kind is Kind.SHARED and it.target
    ]
