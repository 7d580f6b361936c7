"""What the pages and records of a reduction may show."""

import contextlib
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from carve.commands.secrets import MAX_FILE_BYTES, env_files_in, gather
from carve.commands.session import Session
from carve.coordinator.reduction import Reduction
from carve.errors import CarveError
from carve.replay.redaction import Redactor
from carve.report.listing import survivors
from carve.tree.private import ENV_FILE, PrivateFiles, kind_of_secret
from carve.tree.snapshot import Role
from carve.tree.text import decode
from carve.tree.tree import Tree

# A tree with more than this has hardly been reduced, and pages show no more of it.
_MOST_FILES = 300


@dataclass(frozen=True)
class Sharing:
    """Text goes through `redactor`, and no text at all is taken from a private file."""

    files: PrivateFiles
    redactor: Redactor


_known: weakref.WeakKeyDictionary[Reduction, tuple[Tree, Sharing]] = weakref.WeakKeyDictionary()


def sharing_of(reduction: Reduction) -> Sharing:
    """For its best tree as that is now."""
    if reduction not in _known or _known[reduction][0] is not reduction.best:
        _known[reduction] = reduction.best, _sharing(reduction, reduction.best)
    return _known[reduction][1]


@contextlib.contextmanager
def masking(session: Session) -> Iterator[None]:
    """Notes and refusals quote the command's output, and a CI job's log shows them to all."""

    def mask(text: str) -> str:
        return sharing_of(session.reduction).redactor.mask(text)

    say = session.say
    session.say = lambda note: say(mask(note))
    try:
        yield
    except CarveError as error:
        error.args = (mask(str(error)),)
        raise
    finally:
        session.say = say


def _sharing(reduction: Reduction, best: Tree) -> Sharing:
    whole, task = reduction.first.whole, reduction.first.judge.task
    files, entries = PrivateFiles(whole), whole.snapshot.entries
    small = {
        path
        for path, entry in entries.items()
        if entry.lines and entry.size <= MAX_FILE_BYTES and entry.role in (Role.CUT, Role.KEEP)
    }
    left = [path for path in survivors(best) if path in small][:_MOST_FILES]
    private = {path for path in small if kind_of_secret(path) == ENV_FILE}
    private.update(filter(files.why, left))
    public = [*best.layout, *(decode(best.read(path)) for path in left if path not in private)]
    origins = whole.snapshot.origins
    secrets = gather(
        task.env,
        (*task.argv, task.teardown, reduction.plan.must_pass, reduction.judge.pool.setup),
        [*env_files_in([Path(origins[0])]), *((it, whole.original(it)) for it in sorted(private))],
        "\n".join(public),
    )
    return Sharing(files, Redactor(origins, secrets))
