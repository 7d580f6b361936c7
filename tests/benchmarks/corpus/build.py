#!/usr/bin/env python3
"""Build the benchmark corpus: failing trees made from pinned releases.

Each case in the cases file becomes

    DIR/NAME/tree       the tree in which the command fails
    DIR/NAME/fixed      the same tests on the fixed release, if there is one
    DIR/NAME/case.json  the command, how it fails, and the size of the tree

A case is rebuilt from DIR/downloads on every run, which also restores a tree
that was changed. Commands run in throwaway copies, so the trees stay clean and
"seconds" is a cold run: no bytecode and no object files.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

CASES_FILE = Path(__file__).with_name("cases.toml")
COMMAND_TIMEOUT_S = 120


class BuildError(Exception):
    """A case could not be built, or does not behave as its recipe says."""


CASE_ERRORS = (BuildError, OSError, tarfile.TarError, subprocess.TimeoutExpired)


@dataclass(frozen=True)
class Case:
    """One [[case]] table. The header of cases.toml describes the keys."""

    name: str
    language: str
    registry: str
    package: str
    version: str
    command: list[str]
    exit_code: int
    must_match: str
    bug: str
    real_bug: bool
    fixed: str | None = None
    subdir: str = "."
    overlay: list[str] = field(default_factory=list)
    setup_needs: list[str] = field(default_factory=list)
    held_out: bool = False
    max_runs: int | None = None
    target: dict[str, int] = field(default_factory=dict)
    rounds: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    output: str
    seconds: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"exit {self.exit_code}, output ends:\n{self.output[-2000:]}"


def read_recipes(path: Path = CASES_FILE) -> tuple[list[str], dict[str, Case]]:
    """Return the requirements of the shared venv, and the cases by name."""
    recipes = tomllib.loads(path.read_text(encoding="utf-8"))
    cases = {table["name"]: Case(**table) for table in recipes["case"]}
    return recipes.get("requirements", []), cases


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(
    argv: list[str],
    cwd: Path,
    env: dict[str, str] | None = None,
    timeout: float | None = None,
) -> Outcome:
    start, cpu_start = time.monotonic(), children_cpu()
    done = subprocess.run(
        argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=timeout,
    )
    output = done.stdout.decode(errors="replace")
    seconds = time.monotonic() - start
    return Outcome(done.returncode, output, seconds, children_cpu() - cpu_start)


def call(argv: list[str], cwd: Path, env: dict[str, str] | None = None) -> None:
    outcome = run(argv, cwd, env)
    if outcome.exit_code != 0:
        raise BuildError(f"{' '.join(argv)}: {outcome}")


def make_venv(venv: Path, requirements: list[str], python: str = sys.executable) -> None:
    """Make the venv hold the requirements and nothing else."""
    stamp = venv / "requirements.txt"
    wanted = "".join(f"{line}\n" for line in requirements)
    if stamp.exists() and stamp.read_text() == wanted:
        return
    call([python, "-m", "venv", "--clear", str(venv)], Path.cwd())
    if requirements:
        call([str(venv / "bin/python"), "-m", "pip", "install", *requirements], venv)
    stamp.write_text(wanted)


def download(case: Case, version: str, into: Path) -> Path:
    """Return the archive of one release, downloading it the first time."""
    cache = into / "downloads"
    archive = cache / f"{case.registry}-{case.package}-{version}.tar.gz"
    if archive.exists():
        return archive
    env = None
    if case.registry == "pypi":
        pip = [str(into / "venv/bin/python"), "-m", "pip"]
        argv = [*pip, "download", "--no-deps", "--no-binary", case.package]
        argv.append(f"{case.package}=={version}")
        if case.setup_needs:
            # pip runs an sdist's setup.py even to download it.
            tools = into / "setup-needs" / case.name
            call([*pip, "install", "--target", str(tools), *case.setup_needs], into)
            env = {**os.environ, "PYTHONPATH": str(tools)}
            argv.append("--no-build-isolation")
    elif case.registry == "npm":
        argv = ["npm", "pack", "--ignore-scripts", f"{case.package}@{version}"]
    elif case.registry == "debian":
        fetch = 'apt-get download "$0" && dpkg -x *.deb . && tar czf tree usr && rm -r usr *.deb'
        argv = ["sh", "-c", fetch, f"{case.package}={version}"]
    else:
        raise BuildError(f"unknown registry {case.registry!r}")
    cache.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        call(argv, Path(scratch), env)
        (got,) = Path(scratch).iterdir()
        got.rename(archive)
    return archive


def unpack(case: Case, version: str, into: Path, dest: Path) -> None:
    """Unpack the case's subdir of one release as the new directory dest."""
    with tempfile.TemporaryDirectory(dir=dest.parent) as scratch:
        with tarfile.open(download(case, version, into)) as archive:
            archive.extractall(scratch, filter="data")
        (top,) = Path(scratch).iterdir()
        (top / case.subdir).rename(dest)
    for junk in ("__pycache__", ".pytest_cache"):
        for path in list(dest.rglob(junk)):
            shutil.rmtree(path)


def overlay(source: Path, dest: Path) -> None:
    """Replace the file or directory dest with a copy of source."""
    if source.is_dir():
        shutil.rmtree(dest, ignore_errors=True)
        shutil.copytree(source, dest, symlinks=True)
    else:
        shutil.copy2(source, dest)


def run_in_copy(case: Case, tree: Path, path_prefix: Path) -> Outcome:
    env = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith(("PYTHON", "PYTEST_", "NODE_", "MAKE"))
    }
    env["PYTHONDONTWRITEBYTECODE"] = "1"
    env["PATH"] = f"{path_prefix}{os.pathsep}{env.get('PATH', os.defpath)}"
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(tree, Path(scratch, "tree"), symlinks=True)
        return run(case.command, copy, env, COMMAND_TIMEOUT_S)


def measure(tree: Path) -> dict[str, int]:
    """Count regular files, their bytes, and the lines of those without a NUL."""
    size = {"files": 0, "lines": 0, "bytes": 0}
    for path in tree.rglob("*"):
        if path.is_file() and not path.is_symlink():
            data = path.read_bytes()
            size["files"] += 1
            size["lines"] += 0 if b"\0" in data else len(data.splitlines())
            size["bytes"] += len(data)
    return size


def build(case: Case, drivers: Path, into: Path) -> str:
    """Build and check one case, put it in place, and return its summary."""
    home, path_prefix = into / case.name, into / "venv/bin"
    with tempfile.TemporaryDirectory(dir=into, prefix=".build-") as scratch:
        stage = Path(scratch, "new")
        stage.mkdir()
        tree, fixed = stage / "tree", stage / "fixed"
        unpack(case, case.version, into, tree)
        if case.fixed:
            unpack(case, case.fixed, into, fixed)
        for path in case.overlay:
            overlay(fixed / path, tree / path)
        if drivers.is_dir():
            for root in (tree, fixed) if case.fixed else (tree,):
                # copyfile, so that read-only drivers do not give read-only files.
                for source in filter(Path.is_file, drivers.rglob("*")):
                    dest = root / source.relative_to(drivers)
                    dest.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(source, dest)

        bad = run_in_copy(case, tree, path_prefix)
        matched = re.search(case.must_match, bad.output)
        if bad.exit_code != case.exit_code or not matched:
            raise BuildError(f"not the expected failure: {bad}")
        if case.fixed:
            good = run_in_copy(case, fixed, path_prefix)
            if good.exit_code != 0:
                raise BuildError(f"fails on the fixed release too: {good}")

        size = measure(tree)
        record = {
            "name": case.name,
            "language": case.language,
            "tree": str(home / "tree"),
            "fixed": str(home / "fixed") if case.fixed else None,
            "command": case.command,
            "path_prefix": str(path_prefix),
            "exit_code": case.exit_code,
            "must_match": case.must_match,
            **size,
            "seconds": round(bad.seconds, 2),
            "cpu_seconds": round(bad.cpu_seconds, 2),
            "bug": case.bug,
            "real_bug": case.real_bug,
        }
        (stage / "case.json").write_text(json.dumps(record, indent=2) + "\n")
        if home.exists():
            home.rename(Path(scratch, "old"))
        stage.rename(home)
    return (
        f"{size['files']:5} files {size['lines']:8} lines {bad.seconds:5.2f} s"
        f"  exit {bad.exit_code}{', fixed passes' if case.fixed else ''}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--cases",
        type=Path,
        metavar="FILE",
        default=CASES_FILE,
        help="default: cases.toml beside this script",
    )
    parser.add_argument(
        "--into",
        type=Path,
        metavar="DIR",
        default=Path("~/.cache/carve-corpus"),
        help="default: %(default)s",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every case")
    args = parser.parse_args()

    try:
        requirements, cases = read_recipes(args.cases)
    except (OSError, tomllib.TOMLDecodeError, KeyError, TypeError) as error:
        parser.error(f"cannot read {args.cases}: {error!r}")
    if unknown := [name for name in args.names if name not in cases]:
        parser.error(f"no case {', '.join(unknown)}; there are: {', '.join(cases)}")

    into: Path = args.into.expanduser().resolve()
    try:
        into.mkdir(parents=True, exist_ok=True)
        make_venv(into / "venv", requirements)
    except (BuildError, OSError) as error:
        print(f"cannot make the venv: {error}", file=sys.stderr)
        return 1

    status = 0
    for name in args.names or cases:
        try:
            summary = build(cases[name], args.cases.parent / "drivers" / name, into)
        except CASE_ERRORS as error:
            print(f"FAIL {name:16} {error}", flush=True)
            status = 1
        else:
            print(f"ok   {name:16} {summary}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
