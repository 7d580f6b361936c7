"""What a slot's commands see of the machine, and which parts of it they can change."""

import contextlib
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from carve.tree import disk
from carve.tree.blobs import digest_of
from carve.workers.node import places
from carve.workers.node.kernel import Landlock, Mount, Namespaces
from carve.workers.node.layer import Layer, hides_directory, listing
from carve.workers.node.places import TEMPORARY, is_inside, real_path
from carve.workers.node.supervisor import Supervisor
from carve.workers.sandbox import Access, Sandbox


class Prerequisite(NamedTuple):
    """A part of the tree that no slot has a copy of."""

    path: str  # In the tree.
    source: str  # Where it lies on this node.
    is_linked: bool  # Commands write to it for real.


class Grounds(NamedTuple):
    """The paths that one run is about. None is a link."""

    source: str
    copy: str
    prerequisites: Sequence[Prerequisite]
    shared: str  # Where the copy's links to prerequisites lead.
    scratch: Sequence[str]  # The directories of carve's that the run writes to.
    named: Sequence[str]


class SandboxView:
    """Owns the layers that take a slot's writes to prerequisites, caches and temporary directories.

    What lies under a layer never changes. After `reset`, no earlier run shows in one, apart from
    bytecode and the caches of tools.
    """

    def __init__(self, home: Path, set_up: Path) -> None:
        """`set_up` is the home of the view in which `--setup` runs, whose installs are kept."""
        self._home, self._set_up = home, set_up
        self._layers: dict[str, Layer] = {}  # Those that are emptied between runs.
        self._caches: set[Mount] = set()
        self._stand_in: tuple[str, str] | None = None

    def reset(self, supervisor: Supervisor, cold: bool, keep_installs: bool) -> None:
        """With `cold`, bytecode and caches go too. Mounting anew is slow, so it is avoided."""
        for layer in self._layers.values():
            if cold or layer.is_temporary or not keep_installs:
                layer.undo(supervisor, keeps_bytecode=not cold)
        for cache in self._caches:
            upper = f"{cache.source}/upper"
            if listing(upper) if cold else hides_directory(upper, cache.target):
                supervisor.confine(None)
                disk.discard(Path(upper))

    def namespaces(self, sandbox: Sandbox, grounds: Grounds, env: Mapping[str, str]) -> Namespaces:
        is_confined = sandbox.access < Access.MACHINE
        writable = _writable(sandbox, grounds) if is_confined else []
        around = self._surroundings(sandbox, grounds, env) if is_confined else []
        way = self._way_to(grounds.source, writable if is_confined else ["/"])
        mounts = [
            *way[1:],
            *(mount for mount in around if not is_inside(mount.target, writable)),
            *(Mount(path, path) for path in writable),
            *way[:1],
            Mount(grounds.source, grounds.copy),
            *(self._prerequisite(it, grounds) for it in grounds.prerequisites),
        ]
        # Removing a mount point, as a slot does to mend it, detaches what was mounted there.
        paths = (it.path for it in grounds.prerequisites if not it.is_linked)
        points = [os.lstat(f"{grounds.copy}/{path}").st_ctime_ns for path in paths]
        version = (_inodes([grounds.copy, *writable]), points)
        last = tuple({mount.target: mount for mount in mounts}.values())
        return Namespaces(last, is_confined, sandbox.access is Access.PRIVATE, version)

    def _surroundings(
        self, sandbox: Sandbox, grounds: Grounds, env: Mapping[str, str]
    ) -> list[Mount]:
        temporary = _temporary_directories(sandbox, env)
        mounts = [
            Mount(path, path)
            if sandbox.access is Access.CACHES
            else self._layered(path, is_temporary=path in temporary)
            for path in (*temporary, *places.caches(env))
            if not is_inside(path, [grounds.source, *grounds.scratch])
        ]
        # A folder in /tmp that holds the project or a home is no less the user's than any other.
        precious = (grounds.source, str(self._home), *map(real_path, places.homes(env)))
        tops = {_first_step(directory, path) for directory in temporary for path in precious}
        tops.difference_update(mount.target for mount in mounts)
        return mounts + [Mount(top, top, False) for top in sorted(tops) if os.path.isdir(top)]

    def _layer(self, target: str, home: Path | None = None) -> str:
        return f"{home or self._home}/{digest_of(os.fsencode(target)).hex()[:12]}"

    def _layered(self, path: str, is_temporary: bool) -> Mount:
        mount = Mount(path, self._layer(path), lowers=(path,), optional=True)
        if not is_temporary:
            self._caches.add(mount)
        elif path not in self._layers:
            self._layers[path] = Layer(mount, is_temporary=True)
        return mount

    def _prerequisite(self, it: Prerequisite, grounds: Grounds) -> Mount:
        if it.is_linked:
            return Mount(f"{grounds.shared}/{it.path}", it.source, optional=True)
        target = f"{grounds.source}/{it.path}"
        layer, installed = self._layer(target), f"{self._layer(target, self._set_up)}/upper"
        has_installs = self._home != self._set_up and os.path.isdir(installed)
        mount = Mount(target, layer, lowers=(installed,) * has_installs + (it.source,))
        if target not in self._layers or self._layers[target].mount != mount:
            self._layers[target] = Layer(mount, is_temporary=False)
        return mount

    def _way_to(self, source: str, writable: Sequence[str]) -> list[Mount]:
        """On a node that lacks the project's path, make it up without writing to the machine."""
        if os.path.isdir(source):
            return []
        nearest = next(str(it) for it in Path(source).parents if os.access(f"{it}/", os.X_OK))
        missing = os.path.relpath(source, nearest)
        first = missing.partition("/")[0]
        if nearest in map(real_path, TEMPORARY):
            mount = self._layered(nearest, is_temporary=True)
            self._layers[nearest].keep(missing)
            return [mount]
        stand_in = f"{self._home}/stand-in"
        self._stand_in = (nearest, first)
        os.makedirs(f"{stand_in}/{missing}", exist_ok=True)
        mounts = [Mount(nearest, stand_in, is_inside(nearest, writable))]
        for item in (item for item in listing(nearest) if item.name != first):
            point = Path(stand_in, item.name)
            with contextlib.suppress(FileExistsError):
                if item.is_symlink():
                    point.symlink_to(os.readlink(item.path))
                else:
                    point.mkdir() if item.is_dir() else point.touch(exist_ok=False)
            if not item.is_symlink():
                is_open = is_inside(item.path, writable)
                mounts.append(Mount(item.path, item.path, is_open, optional=True))
        return mounts

    def hand_out(self) -> None:
        """After an unconfined run, move what it made in a made-up directory to the real one."""
        if self._stand_in:
            real, first = self._stand_in
            for item in listing(f"{self._home}/stand-in"):
                if item.name != first and not os.path.lexists(f"{real}/{item.name}"):
                    with contextlib.suppress(OSError):
                        shutil.move(item.path, real)


def landlock(sandbox: Sandbox, grounds: Grounds, env: Mapping[str, str]) -> Landlock:
    # Semaphores and shared memory are files there, and no variable can move them.
    shared = ["/"] if sandbox.access is Access.MACHINE else [real_path("/dev/shm")]
    if sandbox.access is Access.CACHES:
        shared += places.caches(env)
        precious = [grounds.source, *map(real_path, places.homes(env))]
        for directory in _temporary_directories(sandbox, env):
            shared += [] if any(is_inside(path, [directory]) for path in precious) else [directory]
    writable = [
        *_writable(sandbox, grounds),
        *(real_path(it.source) for it in grounds.prerequisites if it.is_linked),
        *(path for directory in shared for path in places.all_but(directory, grounds.source)),
    ]
    return Landlock(tuple(writable), _inodes(writable))


def _writable(sandbox: Sandbox, grounds: Grounds) -> list[str]:
    outside = (*map(os.path.realpath, sandbox.writable), *grounds.named)
    return [
        *grounds.scratch,
        *(
            path
            for path in outside
            if os.path.exists(path) and not is_inside(path, [grounds.source])
        ),
    ]


def _temporary_directories(sandbox: Sandbox, env: Mapping[str, str]) -> list[str]:
    paths = (*TEMPORARY, "" if sandbox.private_tmpdir else env.get("TMPDIR", ""))
    return list(dict.fromkeys(map(real_path, filter(os.path.isdir, paths))))


def _first_step(directory: str, path: str) -> str:
    """The entry of a directory that holds a path, if any does."""
    name = path.removeprefix(directory + "/").partition("/")[0]
    return name and f"{directory}/{name}"


def _inodes(paths: Sequence[str]) -> list[int]:
    return [os.stat(path).st_ino if os.path.exists(path) else 0 for path in paths]
