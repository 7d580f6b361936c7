"""Escapes are shown only by marker files, in folders that a test has made."""

import functools
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import refuse

from carve.workers.node.kernel import landlock_version

_REFUSE = (sys.executable, "-S", refuse.__file__)
# What to put before carve for each kind of machine. "user" has no privileges, whoever tests.
PREFIXES = {
    "namespaces": (),
    "user": ("unshare", "--map-user=1000", "--map-group=1000"),
    "landlock": (*_REFUSE, "namespaces"),
    "none": (*_REFUSE, "both"),
}


@functools.cache
def _is_possible(kind):
    if kind in ("namespaces", "user"):
        trial = [*PREFIXES[kind], "unshare", "-Urmn", "mount", "-t", "tmpfs", "t", "/tmp"]
        return subprocess.run(["env", *trial], capture_output=True).returncode == 0
    return bool(refuse.UNSHARE) and (kind == "none" or landlock_version() > 0)


@dataclass
class Machine:
    """Runs the real command line, with a home directory of its own."""

    kind: str
    directory: Path

    @property
    def home(self):
        return self.directory / "home"

    @property
    def out(self):
        return self.directory / "carve-out"

    def run(self, *words, env=None, cwd=None):
        inherited = {k: v for k, v in os.environ.items() if k not in ("CARVE_WRITABLE", "TMPDIR")}
        return subprocess.run(
            [*PREFIXES[self.kind], *map(str, words)],
            cwd=cwd or self.directory,
            env=inherited | {"HOME": str(self.home)} | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=200,
        )

    def carve(self, verb, *words, status=0, **options):
        """The JSON answer, with all else that carve said under "said"."""
        width = () if "-j" in words else ("-j", 1)
        carve = (sys.executable, "-P", "-m", "carve", verb, "--json", "--no-ray", *width)
        done = self.run(*carve, *words, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout) | {"said": done.stderr}


@pytest.fixture
def machine(request, tmp_path):
    """One with namespaces, unless the test has the parameter `kind`."""
    kind = getattr(request.node, "callspec", None) and request.node.callspec.params.get("kind")
    made = Machine(kind or "namespaces", tmp_path)
    if not _is_possible(made.kind):
        pytest.skip(f"this machine cannot stand for one with {made.kind}")
    made.home.mkdir()
    return made
