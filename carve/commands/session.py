"""What check, reduce and minimize share: a snapshot, a pool, a cache and a reduction on them."""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from carve.commands.bounds import directory_of
from carve.commands.command import Expectation, as_argv, parse_env, require_program
from carve.commands.progress import Listener, Progress, close_despite_interrupt, noting
from carve.coordinator.cache import Cache
from carve.coordinator.journal import Journal
from carve.coordinator.judge import Judge
from carve.coordinator.limits import first_limits
from carve.coordinator.reduction import Plan, Reduction, Status
from carve.coordinator.refusals import Untrustworthy
from carve.errors import CarveError
from carve.evidence.folders import claim
from carve.tree import disk
from carve.tree.blobs import Blobs, digest_of
from carve.tree.scan import globs
from carve.tree.snapshot import Snapshot
from carve.tree.tree import Tree
from carve.workers.node.process import Limits
from carve.workers.pool.hosting import open_pool
from carve.workers.pool.pool import Placement
from carve.workers.scratch import Scratch, disk_full, is_full
from carve.workers.task import Task
from carve.workers.wire import pack

_TICK_SECONDS = 0.25


@dataclass(frozen=True)
class Experiment:
    """How to run the user's command, and how to read it."""

    command: str | Sequence[str]
    expectation: Expectation = field(default_factory=Expectation)
    timeout: float | None = None
    env: Sequence[str] = ()
    must_pass: str | None = None
    teardown: str | None = None
    warm: Sequence[str] = ()

    def task(self, directory: Path, placement: Placement) -> Task:
        directory_of(directory)
        argv, env = as_argv(self.command, directory), parse_env(self.env)
        argv = tuple(_from_outside(word, directory) for word in argv)
        if not (placement.address or placement.setup or "PATH" in env):
            require_program(argv, directory)
        patterns = [pattern for pattern in globs(self.warm, "--warm").patterns if pattern.include]
        # Several are joined into one regex, in which a group's name may stand only once.
        warm = tuple(re.sub(r"\?P<\w+>", "?:", p.regex.pattern) for p in patterns if p.regex)
        return Task(
            argv,
            self.expectation.criteria(),
            first_limits(self.timeout),
            env=env,
            must_pass=self.must_pass,
            teardown=self.teardown,
            warm=warm,
        )


def _from_outside(word: str, directory: Path) -> str:
    """No copy has the source's neighbours, so `../venv/bin/python` is made absolute."""
    full = os.path.normpath(directory.resolve() / word)
    return full if word.startswith("../") and os.path.lexists(full) else word


@dataclass
class Session:
    reduction: Reduction
    scratch: Path
    phase: str = "confirming the failure"
    resumable: bool = False  # Set this to keep the cache after the job.

    async def search(self, as_written: Callable[[], Awaitable[Tree]]) -> str | None:
        """Return the fault that ended it early, if any. Unless this raises, the best tree holds."""

        async def verify() -> Tree:
            self.phase = "verifying the result"
            return await as_written()

        self.resumable = True
        try:
            await self.reduction.run(verify)
        except asyncio.CancelledError:
            self.reduction.status = Status.INTERRUPTED
        except Untrustworthy:
            self.resumable = False
            raise
        except CarveError as error:
            self.reduction.status = Status.INTERRUPTED
            return str(error)
        return None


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
) -> AsyncIterator[Session]:
    """With no `store`, nothing is kept."""
    journal = Journal()
    session: Session | None = None
    say = noting(listener)

    def report() -> None:
        if session is None:
            listener(Progress("copying the tree"))
        else:
            size = session.reduction.best.size
            listener(Progress(session.phase, pool.runs, None, pool.busy, pool.width, size))

    async def tick() -> None:
        while True:
            report()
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
            # Verdicts depend on all of these. The level and the budgets only steer the search.
            # The other limits follow from the machine, and a CI job resumes on another.
            asked = replace(task, limits=Limits(task.limits.seconds))
            identity = (tree.snapshot.id, asked, plan.repeats, placement.setup)
            name = digest_of(pack(identity)).hex()
            if _claim(store / "reductions" / name, stack, say):
                folder = store / "reductions" / name
        file = folder / "cache.sqlite"
        is_old = resume and file.exists()
        if resume and not is_old:
            say("There is nothing to resume for this source, command and failure. Starting afresh.")
        if not resume:
            for stale in folder.glob(file.name + "*"):
                stale.unlink()
        cache = Cache(file)
        judge = Judge(pool, task, cache, task.limits.seconds)
        session = Session(Reduction(judge, tree, plan, journal), scratch, resumable=is_old)
        try:
            yield session
        finally:
            cache.close()
            if folder != scratch and not session.resumable:
                disk.remove(folder)
        await close_despite_interrupt(stack)


def _claim(folder: Path, stack: contextlib.AsyncExitStack, say: Callable[[str], None]) -> bool:
    """Lock a reduction's folder. A reduction that cannot have one still runs."""
    try:
        stack.enter_context(claim(folder, wait=False))
    except BlockingIOError:
        say("The same reduction is running in another process. This one cannot be resumed.")
    except CarveError as error:
        say(f"This reduction cannot be resumed: {error}.")
    else:
        return True
    return False
