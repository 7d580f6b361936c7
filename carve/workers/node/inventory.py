"""Having a run note the software that it uses. `versions` reads the notes."""

import contextlib
import json
import os
import sys
from pathlib import Path

from carve.oracle.observation import Observation
from carve.oracle.versions import Versions
from carve.plain import from_plain

# Earlier than any modification time, so that even a relatime mount records the next use.
NEVER_USED_NS = 10**9
_READ = (
    "import sys; sys.path.append(sys.argv[1]); import carve.workers.node.versions as v; v.main()"
)


def begin(notes: Path, env: dict[str, str]) -> dict[str, str]:
    """Return what to add to the run's environment.

    PATH gets a first directory of dangling links, named as the programs in the others. A search
    passes over each and goes on, but following a link sets its access time.
    """
    (decoys := notes / "programs").mkdir(parents=True)
    for directory in filter(os.path.isabs, os.get_exec_path(env)):
        with contextlib.suppress(OSError):
            for name in set(os.listdir(directory)).difference(os.listdir(decoys)):
                os.symlink("none/none", link := f"{decoys}/{name}")
                os.utime(link, ns=(NEVER_USED_NS, NEVER_USED_NS), follow_symlinks=False)
    return {
        "PATH": os.pathsep.join([str(decoys), *os.get_exec_path(env)]),
        "CARVE_LOADED": str(notes / "python-files"),
        "NODE_V8_COVERAGE": str(notes / "node"),
    }


def reading(notes: Path, argv: tuple[str, ...], seen: Observation, error: str) -> tuple[str, ...]:
    """A command, since only in the run's own sandbox do paths mean what they meant to it."""
    run = {"argv": argv, "root": seen.root, "output": seen.excerpt, "error": error}
    (notes / "run.json").write_text(json.dumps(run))
    python, package = os.path.realpath(sys.executable), Path(__file__).parents[3]
    return python, "-IS", "-c", _READ, str(package), str(notes)


def collect(notes: Path) -> Versions | None:
    try:
        return from_plain(Versions, json.loads((notes / "versions.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
