"""What it costs to reduce a project from the command that runs its whole suite.

    python tests/benchmarks/suites.py [CASE ...] [--verbose] [-- OPTIONS FOR CARVE]

Each case is a released project with one line changed, or a made-up suite of 300 tests. It is
fetched into ~/.cache/carve-suites the first time. One JSON line for each case:

    runs         executions of the command
    tests        tests that they ran, in suites. On a suite of slow tests, this is the cost
    time         their wall time, in suites. On a quick suite, starting the runner is most of it
    own_seconds  carve's wall time in which no command ran
    new_failures failing tests in the result, under the user's command, besides the first
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HOME = Path("~/.cache/carve-suites").expanduser()
PYTEST = r"(\d+) (?:passed|failed)\b(?=.* in \d)"
# It logs the output, and when each run began and ended.
WRAPPER = (
    'began=$EPOCHREALTIME; trap \'echo "@run $began $EPOCHREALTIME" >>"$0"\' EXIT; '
    'set -o pipefail; "$@" 2>&1 | tee -a "$0"'
)


@dataclass
class Project:
    fetch: str  # A shell command that leaves the tree in ./tree.
    command: str
    tally: str = PYTEST  # Its groups add up to the tests that ran.
    fault: tuple[str, str, str] | None = None  # A file, a right line and a wrong one.


def sdist(name, version):
    return (
        f"pip -q download --no-deps --no-binary {name} {name}=={version} && "
        "mkdir tree && tar -C tree --strip-components 1 -xf *.tar.gz"
    )


def debian(package, folder):
    return f"apt-get -qq download {package} && dpkg -x *.deb x && cp -r x/usr/share/{folder} tree"


def made_up(spoil, value):
    """30 files of 10 tests. The last but one fails, which is the worst place."""
    tests = {"test_25": spoil, "test_298": f"assert shop.total({value}) == 3"}
    lines = [
        "mkdir tree; cd tree; cat >shop.py <<E",
        "RATE = 1",
        "def total(n):",
        "    return n * RATE",
    ]
    for number in range(300):
        if number % 10 == 0:
            lines += ["E", f"cat >test_{number // 10:02}.py <<E", "import shop"]
        body = tests.get(f"test_{number}") or "assert shop.total(0) == 0"
        lines += [f"def test_{number}():", f"    {body}"]
    return Project("\n".join([*lines, "E"]), "pytest -q")


CASES = {
    "one-of-300": made_up("", 7),
    "polluter-of-300": made_up("shop.RATE = 2", 3),
    "marshmallow": Project(
        sdist("marshmallow", "4.1.0"),
        "env PYTHONPATH=src pytest",
        fault=("src/marshmallow/validate.py", "length > self.max", "length >= self.max"),
    ),
    "zod": Project(
        "npm pack -s zod@3.25.76 && tar xf *.tgz && mkdir tree && cd tree && "
        "cp -r ../package/src/v3 src && rm -r src/benchmarks && "
        """sed -i 's,"zod/v3","../index.js",' src/tests/*.ts && """
        """echo '{"type": "module"}' >package.json && npm install -s vitest""",
        "env NO_COLOR=1 node_modules/.bin/vitest run",
        r"(?m)^ +Tests +(?:(\d+) failed)?[ |]*(?:(\d+) passed)?",
        ("src/types.ts", "length < def.minLength.value", "length <= def.minLength.value"),
    ),
    "cachetools": Project(
        sdist("cachetools", "6.2.0"),
        "env PYTHONPATH=src python -m unittest",
        r"(?m)^Ran (\d+) test",
        ("src/cachetools/__init__.py", "order.move_to_end(key)", "order.move_to_end(key, False)"),
    ),
    "rust-semver": Project(
        debian("librust-semver-dev", "cargo/registry/semver-*")
        + " && sed -i '/^.dependencies.serde/,/^$/d' tree/Cargo.toml",
        "cargo test --offline",
        r"(?m)^test result: \w+\. (\d+) passed; (\d+) failed",
        ("src/eval.rs", "return ver.patch > patch;", "return ver.patch >= patch + 2;"),
    ),
    "go-uuid": Project(
        debian("golang-github-google-uuid-dev", "gocode/src/github.com/google/uuid"),
        "go test -v ./...",
        r"(?m)^--- (?:PASS|FAIL)()",
        ("version4.go", "| 0x40 // Version 4", "| 0x50 // Version 4"),
    ),
}  # fmt: skip


def build(name, case, env):
    folder = HOME / name
    if not (folder / "built").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        subprocess.run(case.fetch, shell=True, cwd=folder, env=env, check=True)
        if case.fault:
            file, right, wrong = folder / "tree" / case.fault[0], *case.fault[1:]
            assert right in file.read_text(), f"{name} lacks {right}"
            file.write_text(file.read_text().replace(right, wrong, 1))
        (folder / "built").touch()
    return folder / "tree"


def tests_in(case, output):
    found = re.finditer(case.tally, output)
    return sum(int(count or 1) for match in found for count in match.groups() if count is not None)


def busy_seconds(spans):
    total = end = 0
    for began, ended in sorted(spans):
        total, end = total + max(0, ended - max(began, end)), max(end, ended)
    return total


def measure(name, case, options, verbose, env):
    tree = build(name, case, env)
    with tempfile.TemporaryDirectory() as scratch:
        log, result = Path(scratch, "log"), Path(scratch, "result")
        log.touch()
        argv = [sys.executable, "-m", "carve", tree, "-o", result, "--json", *options, "--"]
        began = time.monotonic()
        done = subprocess.run(
            [*argv, "bash", "-c", WRAPPER, log, *case.command.split()],
            env=env | {"CARVE_STORE": f"{scratch}/store"},
            stdout=subprocess.PIPE,
            stderr=None if verbose else subprocess.DEVNULL,
        )
        seconds, answer, output = time.monotonic() - began, json.loads(done.stdout), log.read_text()
        assert "error" not in answer, answer
        spans = sorted((float(a), float(b)) for a, b in re.findall(r"@run (\S+) (\S+)", output))
        suite = max(tests_in(case, run) for run in output.split("@run "))
        page = (result / "REPRO.md").read_text()
        if verbose:
            print(page, file=sys.stderr)
        last = output.split("@run ")[-2]
        failed = re.findall(r"(\d+) (?:failed|errors?)\b", last)
        kept = case.fault and result / case.fault[0]
        return {
            "case": name,
            "status": answer["status"],
            "verified": answer["verified"],
            "runs": answer["runs"],
            "lines": [answer["before"]["lines"], answer["after"]["lines"]],
            "holds_fault": kept
            and kept.exists()
            and case.fault[2].split("\n")[0] in kept.read_text(),
            "suite": suite,
            "tests": round(tests_in(case, output) / suite, 2),
            "time": round(sum(b - a for a, b in spans) / (spans[0][1] - spans[0][0]), 1),
            "seconds": round(seconds, 1),
            "own_seconds": round(seconds - busy_seconds(spans), 1),
            "needs": (answer.get("tests") or {}).get("needs"),
            "new_failures": max(map(int, failed), default=1) - 1,
        }


def main():
    argv = sys.argv[1:]
    cut = argv.index("--") if "--" in argv else len(argv)
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", choices=CASES, metavar="CASE")
    parser.add_argument("--verbose", action="store_true", help="show carve's notes and REPRO.md")
    arguments = parser.parse_args(argv[:cut])
    venv = HOME / "venv"
    if not (venv / "bin/pytest").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "-q", "install", "pytest", "simplejson"], check=True)
    env = os.environ | {"PATH": f"{venv}/bin:{os.environ['PATH']}"}
    for name in arguments.names or CASES:
        row = measure(name, CASES[name], argv[cut + 1 :], arguments.verbose, env)
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
