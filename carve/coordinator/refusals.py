"""The reasons for which a failure cannot be reduced, in words that name the way out."""

import os
import re
from pathlib import Path

from carve.coordinator.pace import HANG_MARGIN
from carve.errors import CarveError, NoFailure
from carve.oracle.criteria import Criteria
from carve.oracle.observation import Ending, Observation
from carve.units import show_duration
from carve.workers.scratch import DISK_FULL, disk_full

_MISSING = re.compile(
    r"no such file|not found|cannot (find|open)|can't open|ENOENT|not exist", re.I
)
SOCKET_TOO_LONG = re.compile(
    r"(unix|socket)[^\n]{0,200}too long|too long unix|SUN_LEN|listen EINVAL|bind: invalid arg", re.I
)
_NODE_PACKAGE = re.compile(r"Cannot find (?:module|package) '([\w@][^']*)'")


class Untrustworthy(CarveError):
    """No tree that was found for this failure should be handed to the user."""


class Flaky(Untrustworthy):
    def __init__(self, evidence: str) -> None:
        super().__init__(
            f"the failure is flaky: {evidence}. Reduce it anyway with --allow-flaky, "
            "or say what identifies it with --expect"
        )


class Faded(Untrustworthy):
    def __init__(self, miss: Observation) -> None:
        super().__init__(
            "the untouched tree showed the failure at first, and later ended with "
            f"{miss.describe_ending()}. If it is flaky, add --allow-flaky. If runs leave something "
            f"behind outside the tree, such as a lock, clear it with --teardown.{tail(miss)}"
        )


class FailsWhenEmpty(Untrustworthy):
    def __init__(self, source: str, asked: Criteria, seen: Observation) -> None:
        advice = (
            "Say more exactly what it is, with --expect"
            if asked.explicit
            else "Check the directory, and that the command does not run an installed copy of them"
        )
        super().__init__(
            "the command fails the same way in an empty directory, so the failure does not come "
            f"from the files in {source}. {advice}.{tail(seen)}"
        )


class ReachesOriginal(Untrustworthy):
    def __init__(self, path: str) -> None:
        super().__init__(
            f"the command reads {path} in the original directory, not in carve's copy, so cuts "
            "would not reach it. Something holds that path: a script, a link, or an editable "
            "install under a Python that ignores PYTHONPATH. Make it relative, or pass it as an "
            "argument"
        )


def tail(seen: Observation) -> str:
    lines = seen.excerpt.strip().splitlines()[-12:]
    return "".join(f"\n    {line[:300]}" for line in lines)


def require_self_contained(source: str, seen: Observation) -> None:
    """Refuse a run that failed for want of what the source has and its copy lacks."""
    if DISK_FULL in seen.excerpt.lower():
        raise Untrustworthy(
            f"{disk_full('the scratch disk')}. If that is the failure you mean, say so with "
            f"--expect.{tail(seen)}"
        )
    if seen.root != source and SOCKET_TOO_LONG.search(seen.excerpt):
        raise Untrustworthy(
            f"a socket's path is too long, and carve's copy lies at a longer one than {source}. "
            f"If that is the failure you mean, say so with --expect.{tail(seen)}"
        )
    around_copy = re.escape(os.path.dirname(seen.root))
    wanted = []
    for line in filter(_MISSING.search, seen.excerpt.splitlines()):
        names = re.findall(rf"(?:(?<![\w./])\.\.|{around_copy})/([^\s'\"`:,)]+)", line)
        wanted += [os.path.join(source, os.pardir, name) for name in names]
        for package in _NODE_PACKAGE.findall(line):
            wanted += [f"{parent}/node_modules/{package}" for parent in Path(source).parents]
    for path in (Path(os.path.normpath(path)) for path in wanted):
        top = os.path.commonpath([path, source])
        if os.path.exists(path) and top not in (source, str(path)):
            inner = os.path.relpath(source, top)
            raise Untrustworthy(
                f"the command needs {path}, which lies outside the directory that carve copies. "
                f"Reduce {top} instead, and start the command with `cd {inner} &&`{tail(seen)}"
            )


def no_failure(asked: Criteria, seen: Observation, runs: int) -> CarveError:
    if seen.problem:
        return CarveError(seen.problem + tail(seen))
    if seen.ending is Ending.TIMEOUT and not asked.hang:
        return CarveError(
            f"the command did not finish within {show_duration(seen.seconds)}. "
            "Raise --timeout or, if the hang is the failure, add --expect-timeout"
        )
    if seen.status is None and seen.ending is not Ending.TIMEOUT:
        return CarveError(f"the command was stopped at its {seen.describe_ending()}")
    if asked.hang and seen.status is not None:
        return NoFailure(
            f"the command finished in {show_duration(seen.seconds)}. A hang must last "
            f"{HANG_MARGIN} times as long as --timeout, so that the result still hangs"
        )
    advice = f" in {runs} runs" if runs > 1 else ". If it fails only sometimes, add --allow-flaky"
    if not asked.explicit and all(seen.marked):
        return NoFailure(f"the command succeeds, so there is no failure to reduce{advice}")
    wanted = ", ".join([*asked.describe(), *(marker.describe() for marker in asked.markers)])
    return NoFailure(
        f"the command ({seen.describe_ending()}) did not show the expected failure "
        f"({wanted}){advice}{tail(seen)}"
    )
