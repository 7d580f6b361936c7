"""Where an unfinished reduction is kept, so that the same call finds it again."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from carve.coordinator.repeats import Repeats
from carve.errors import CarveError
from carve.evidence.folders import claim
from carve.plain import to_plain
from carve.tree.blobs import digest_of
from carve.tree.snapshot import Snapshot
from carve.workers.task import Task
from carve.workers.wire import pack

_CRITERIA = (
    *("patterns", "regex_flags", "exit_code", "ignore_exit", "any_failure", "hang", "test"),
    *("fingerprint", "markers", "healthy_exit_codes"),
)
_LIMITS = {"output_bytes": None, "memory_bytes": None, "disk_bytes": None, "kept_bytes": 16 << 20}


def reduction_name(
    snapshot: Snapshot, task: Task, must_pass: str | None, repeats: Repeats, setup: str | None
) -> str:
    """A digest of all that verdicts depend on. The level and the budgets only steer the search.

    Its input is part of the stored format, so it is spelled out and does not follow the classes.
    Of the limits only the user's own counts, since a CI job resumes on another machine.
    """
    asked = {
        "argv": task.argv,
        "criteria": {name: to_plain(getattr(task.criteria, name)) for name in _CRITERIA},
        "limits": {"seconds": task.limits.seconds, **_LIMITS},
        "cwd": task.cwd,
        "env": task.env,
        "prepare": None,
        "must_pass": must_pass,
        "must_pass_seconds": None,
        "teardown": task.teardown,
        "warm": task.warm,
        **dict.fromkeys(("cold", "trace", "keep_output"), False),
    }
    return digest_of(pack((snapshot.id, asked, repeats, setup))).hex()


def try_claim(folder: Path, stack: contextlib.AsyncExitStack, say: Callable[[str], None]) -> bool:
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
