"""What check, reduce and minimize share: a snapshot, a pool, a cache and a reduction on them."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from carve.commands.command import (
    as_argv,
    criteria_of,
    directory_of,
    parse_env,
    require_program,
    sandbox_of,
)
from carve.commands.progress import Listener, Progress, close_despite_interrupt, noting
from carve.commands.reduce.one_file import OneFile
from carve.commands.resuming import reduction_name, try_claim
from carve.commands.warm import warm_patterns
from carve.coordinator.cache import Cache
from carve.coordinator.journal import Journal
from carve.coordinator.judge import Judge
from carve.coordinator.pace import first_limits
from carve.coordinator.plan import Plan
from carve.coordinator.reduction import Reduction, Status
from carve.coordinator.refusals import Untrustworthy
from carve.coordinator.repeats import Repeats
from carve.errors import CarveError
from carve.options.groups import Experiment, Placement
from carve.tree import disk
from carve.tree.blobs import Blobs
from carve.tree.snapshot import Snapshot
from carve.tree.tree import Tree
from carve.workers.pool.hosting import open_pool
from carve.workers.pool.pool import Pool
from carve.workers.scratch import Scratch, disk_full, is_full
from carve.workers.task import Task

_TICK_SECONDS, _TICKS_PER_GUESS = 0.25, 8


def task_of(request: Experiment, directory: Path, warm: Sequence[str] = ()) -> Task:
    directory_of(directory)
    argv, env = as_argv(request.command, directory), parse_env(request.env)
    argv = tuple(_from_outside(word, directory) for word in argv)
    if not (request.address or request.setup or "PATH" in env):
        require_program(argv, directory)
    return Task(
        argv,
        criteria_of(request),
        first_limits(request.timeout),
        env=env,
        teardown=request.teardown,
        warm=warm_patterns(warm),
        sandbox=sandbox_of(request),
    )


def _from_outside(word: str, directory: Path) -> str:
    """A result lacks the source's neighbours, so `../venv/bin/python` is made absolute."""
    full = os.path.normpath(directory.resolve() / word)
    return full if word.startswith("../") and os.path.lexists(full) else word


@dataclass
class Session:
    """Owns what a reduction shows of its progress, and whether its cache outlives it."""

    reduction: Reduction
    scratch: Path
    say: Callable[[str], None]
    phase: str = "confirming the failure"
    resumable: bool = False  # Set this to keep the cache after the job.
    fault: str | None = None  # What ended the reduction early.
    one_file: OneFile | None = None

    @contextlib.contextmanager
    def keeping_best(self) -> Iterator[None]:
        """Let an interrupt or a fault end the work inside. Unless this raises, `best` holds."""
        self.resumable = True
        try:
            yield
        except Untrustworthy:
            self.resumable = False
            raise
        except (asyncio.CancelledError, CarveError) as error:
            self.reduction.status = Status.INTERRUPTED
            self.fault = str(error) if isinstance(error, CarveError) else None


@contextlib.asynccontextmanager
async def open_session(
    source: Path,
    take_snapshot: Callable[[Blobs], Snapshot],
    task: Task,
    plan: Plan,
    placement: Placement,
    listener: Listener,
    store: Path | None = None,
    resume: bool = False,
    make_judge: Callable[[Pool, Task, Cache, Repeats], Judge] = Judge,
) -> AsyncIterator[Session]:
    """With no `store`, nothing is kept."""
    journal = Journal()
    session: Session | None = None
    say = noting(listener)

    def report(left: float | None) -> None:
        if session is None:
            listener(Progress("copying the tree"))
        else:
            size = session.reduction.best.size
            listener(
                Progress(
                    session.phase, pool.runs, None, pool.busy, pool.width, size, seconds_left=left
                )
            )

    async def tick() -> None:
        left = None
        for ticks in itertools.count():
            if session and ticks % _TICKS_PER_GUESS == 0:  # It looks at every edit.
                left = session.reduction.time_left()
            report(left)
            await asyncio.sleep(_TICK_SECONDS)

    async with contextlib.AsyncExitStack() as stack:
        scratch = stack.enter_context(Scratch(outside=source))
        blobs = stack.enter_context(contextlib.closing(Blobs(scratch / "blobs")))
        stack.callback(asyncio.create_task(tick()).cancel)
        pool = await stack.enter_async_context(open_pool(placement, scratch, say))
        try:
            tree = await asyncio.to_thread(lambda: Tree.of(take_snapshot(blobs), blobs))
        except OSError as error:
            if is_full(error):
                raise disk_full(f"the disk that holds {scratch.parent}") from error
            raise
        folder = scratch
        if store:
            name = reduction_name(
                tree.snapshot, task, plan.must_pass, plan.repeats, placement.setup
            )
            if try_claim(store / "reductions" / name, stack, say):
                folder = store / "reductions" / name
        file = folder / "cache.sqlite"
        is_old = resume and file.exists()
        if resume and not is_old:
            say("There is nothing to resume for this source, command and failure. Starting afresh.")
        if not resume:
            for stale in folder.glob(file.name + "*"):
                stale.unlink()
        cache = Cache(file)
        judge = make_judge(pool, task, cache, plan.repeats)
        session = Session(Reduction(judge, tree, plan, journal), scratch, say, resumable=is_old)
        try:
            yield session
        finally:
            cache.close()
            if folder != scratch and not session.resumable:
                disk.remove(folder)
        await close_despite_interrupt(stack)
