"""What the tests of `carve reduce` share."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

CARVE = (sys.executable, "-P", "-m", "carve")
# Root without the capabilities that let it ignore modes is bound by them like any owner.
UNPRIVILEGED = (
    ("setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner")
    if os.geteuid() == 0
    else ()
)
FAIL = "echo 'error: boom' >&2; exit 3\n"


@dataclass
class Outcome:
    code: int
    json: dict
    stderr: str
    out: Path

    @property
    def files(self):
        """The result's own files, as bytes."""
        return {p: data for p, data in contents(self.out).items() if p != "REPRO.md"}

    def lines(self, path):
        return (self.out / path).read_text().splitlines()

    def verified(self, status="completed"):
        assert (self.code, self.json["status"]) == (0, status), (self.json, self.stderr)
        assert self.json["verified"]
        return self

    def refused(self, *words):
        assert self.code == 2, (self.json, self.stderr)
        assert all(word in self.json["error"] for word in words), self.json
        assert not self.out.exists()
        return self

    def replay(self, *command, **options):
        """Run a command in a copy of the result, without carve."""
        copy = self.out.with_name("replayed")
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.out, copy, symlinks=True)
        return subprocess.run(command, cwd=copy, capture_output=True, text=True, **options)


def contents(root):
    return {
        str(path.relative_to(root)): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and not path.is_symlink() and ".carve" not in path.parts
    }


def state_of(root):
    """All that a write could change."""
    return {
        path: (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for path in [root, *root.rglob("*")]
        for status in [path.lstat()]
    }


def padding(count, name="x"):
    return "".join(f"{name}{number}={number}\n" for number in range(count))


def needed(count):
    """A script that needs every other one of its lines, so that reducing it takes many runs."""
    lines = "".join(f"n=$((n+{number + 1}))\nx{number}=1\n" for number in range(count))
    return lines + 'echo "error: sum $n" >&2; exit 3\n'


def logged(log):
    return log.read_text().splitlines() if log.exists() else []


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def processes_under(directory):
    """Those that work in a directory, even one that has been removed."""
    found = psutil.process_iter(["cwd"])
    return [p for p in found if (p.info["cwd"] or "").startswith(str(directory))]


class Reducer:
    """Runs the real command line, with a temporary directory of its own."""

    def __init__(self, home, temporary, options=()):
        self.options = options
        self.home, self.temporary, self.out = home, temporary, home / "carve-out"

    def start(self, *args, ray=False, prefix=(), env=None, cwd=None):
        options = ["--json", *([] if ray else ["--no-ray"]), *([] if "-j" in args else ["-j", "2"])]
        return subprocess.Popen(
            [*prefix, *CARVE, "reduce", *options, *self.options, *map(str, args)],
            cwd=cwd or self.home,
            env=os.environ | {"TMPDIR": str(self.temporary)} | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process):
        try:
            stdout, stderr = process.communicate(timeout=200)
        finally:
            process.kill()
        assert "carve/cli/main.py" not in stderr, f"carve crashed:\n{stderr}"
        assert not processes_under(self.temporary)
        return Outcome(process.returncode, json.loads(stdout), stderr, self.out)

    def __call__(self, *args, **options):
        outcome = self.finish(self.start(*args, **options))
        assert not list(self.temporary.iterdir())
        return outcome
