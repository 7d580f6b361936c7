"""Finding the tightest sandbox in which an untouched tree behaves as it does without one."""

import contextlib
import itertools
import os
import re
import shlex
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace

from carve.coordinator.refusals import SOCKET_TOO_LONG, ReachesOriginal, Untrustworthy, tail
from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.fingerprint import lock
from carve.oracle.observation import Observation
from carve.workers.node.places import TEMPORARY, caches, is_inside
from carve.workers.sandbox import DENIED, NEEDS_PRIVILEGES, Access, Mechanism, Sandbox, denied_path

# Runs a tree in a sandbox, and returns the run if it was unlike the reference.
Miss = Callable[[Sandbox], Awaitable[Observation | None]]

_NEEDS_PRIVILEGES = NEEDS_PRIVILEGES.pattern
_CANNOT_MOVE = r"cross-device|EXDEV"
# What a command says when it runs into a mount, or into a user namespace's lack of other users.
MOUNTED = re.compile(
    rf"{_NEEDS_PRIVILEGES}|{_CANNOT_MOVE}|resource busy|EBUSY|value too large for defined", re.I
)
_LANDLOCKED = re.compile(rf"{_NEEDS_PRIVILEGES}|{_CANNOT_MOVE}|{DENIED.pattern}", re.IGNORECASE)
_SEARCH_SECONDS = 2
_REASONS = {
    Access.NETWORK: "the machine's network, so all slots share its ports",
    Access.CACHES: "the real caches of its tools or the real /tmp, so runs can write to those",
}


class NeedsMore(Untrustworthy):
    def __init__(self, source: str, seen: Observation, since: float) -> None:
        """`since` is when the last run without the sandbox began."""
        what, place = "anything outside the project", "PATH"
        named = denied_path(seen.excerpt, source)
        if path := named or _changed_nearby(source, since):
            what, place = path if named else f"{what}, such as {path}", path
            while not os.path.exists(place):
                place = os.path.dirname(place)
        super().__init__(
            f"the command behaves differently in carve's sandbox, which keeps it from changing "
            f"{what}. If damaged copies of the project may do that, add --writable "
            f"{shlex.quote(place)}. --no-sandbox lifts every limit. In the sandbox it ended with "
            f"{seen.describe_ending()}{tail(seen)}"
        )


def _changed_nearby(source: str, since: float) -> str | None:
    """A guess at what a silent command wrote to, from the home and the project's neighbours."""
    queue = [os.path.expanduser("~"), os.path.dirname(source)]
    skipped = {*queue, source, *caches(os.environ), *TEMPORARY, "/proc", "/sys", "/dev"}
    deadline, changed = time.monotonic() + _SEARCH_SECONDS, []
    for directory in itertools.takewhile(lambda _: time.monotonic() < deadline, queue):
        with contextlib.suppress(OSError), os.scandir(directory) as listing:
            for item in listing:
                if item.path not in skipped and not item.name.startswith("carve"):
                    queue += [item.path] * item.is_dir(follow_symlinks=False)
                    if item.stat(follow_symlinks=False).st_mtime >= since:
                        changed.append(item.path)
    return changed[-1] if changed else None


def as_reference(sandbox: Sandbox) -> Sandbox:
    """The same place, for a tree that is no more harmful than when its user runs it."""
    return replace(sandbox, access=max(sandbox.access, Access.MACHINE))


def alike(criteria: Criteria, reference: Observation, seen: Observation) -> bool:
    """Whether two runs of one tree tell the same story."""
    outcome = criteria.judge(reference)
    if outcome is not criteria.judge(seen) or reference.ending is not seen.ending:
        return False
    if outcome is not Outcome.TARGET:
        return reference.status == seen.status
    if criteria.pinned(reference, None).judge(seen) is not Outcome.TARGET:
        return False
    if criteria.patterns or criteria.test or criteria.hang:
        return True
    # What two messages have in common may leave out the very words that tell them apart.
    is_denied = DENIED.search(seen.excerpt) and not DENIED.search(reference.excerpt)
    shared = lock([reference.failures] if is_denied else [reference.failures, seen.failures])
    return bool(shared and shared.matches(seen.failures))


def remedies(sandbox: Sandbox, seen: Observation) -> Iterator[tuple[re.Pattern[str], Sandbox]]:
    """Each sign that a run stumbled over being a copy, with a sandbox in which it would not."""
    if sandbox.private_tmpdir and SOCKET_TOO_LONG.search(seen.excerpt):
        yield SOCKET_TOO_LONG, replace(sandbox, private_tmpdir=False)
    if seen.sandbox == Mechanism.NAMESPACES and MOUNTED.search(seen.excerpt):
        yield MOUNTED, replace(sandbox, own_path=False)
    if seen.sandbox == Mechanism.LANDLOCK and _LANDLOCKED.search(seen.excerpt):
        yield _LANDLOCKED, replace(sandbox, access=Access.ALL)


async def true_reference(
    run: Callable[[Sandbox], Awaitable[Observation]],
    criteria: Criteria,
    source: str,
    sandbox: Sandbox,
    seen: Observation,
) -> tuple[Sandbox, Observation]:
    """Check a reference run that shows such a sign. Return one to trust, and where it ran."""
    path = seen.sandbox == Mechanism.LANDLOCK and denied_path(seen.excerpt, seen.root)
    if path and is_inside(os.path.realpath(path), [source]):
        raise ReachesOriginal(path)
    for sign, changed in remedies(sandbox, seen):
        changed, other = await true_reference(run, criteria, source, changed, await run(changed))
        if not sign.search(other.excerpt) and not alike(criteria, other, seen):
            return changed, other
    return sandbox, seen


async def loosened(
    miss: Miss,
    sandbox: Sandbox,
    reference: Sandbox,
    seen: Observation,
    source: str,
) -> Sandbox:
    """After a run that was unlike the reference, go step by step until one is like it.

    If the reference does not repeat either, the sandbox is not to blame, and stays as it is.
    """
    steps = [replace(sandbox, access=it) for it in _REASONS if it > sandbox.access]
    if seen.sandbox == Mechanism.LANDLOCK:
        steps = [it for it in steps if it.access is Access.CACHES]
    elif seen.sandbox == Mechanism.NONE:
        steps = [it for it in steps if it.access is Access.NETWORK]
    is_explained = DENIED.search(seen.excerpt) or seen.missed_network
    # With no sign of the cause, chance or a run beside it is as likely, and so all is tried twice.
    for tried in [steps] if is_explained else [[sandbox, *steps], steps[-1:] or [sandbox]]:
        for step in tried:
            if not (missed := await miss(step)):
                return step
            seen = missed
        since = time.time()
        if await miss(reference):
            return sandbox
    raise NeedsMore(source, seen, since)


def describe_step(sandbox: Sandbox, mechanism: str) -> str:
    """Why a sandbox was loosened."""
    if mechanism == Mechanism.NONE:
        return "The command needs what lies beside the project, so runs can reach that."
    return f"The command needs {_REASONS[sandbox.access]}."


def describe(sandbox: Sandbox, mechanism: str) -> str:
    """What applies, for `carve check`."""
    if mechanism == Mechanism.NONE:
        why = "--no-sandbox" if sandbox.access is Access.ALL else "no namespaces or Landlock here"
        return f"none ({why}): runs can change all that you can"
    parts = ["Landlock, in a copy at another path"]
    if mechanism == Mechanism.NAMESPACES:
        ports = "own ports for each slot" if sandbox.access is Access.PRIVATE else "shared network"
        parts = ["namespaces, at the project's own path", ports]
    parts += ["real caches and /tmp"] * (sandbox.access is Access.CACHES)
    return ", ".join([*parts, *(f"writable {path}" for path in sandbox.writable)])
