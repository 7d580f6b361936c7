"""Holding a run to some of its tests, whatever stands between the command and the test runner.

A choice travels in the runner's own variables, in a hook inside Python or Node, or in a small
program of the runner's name that stands first on PATH.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from carve.oracle.normalise import Site, plain
from carve.oracle.observation import Observation
from carve.oracle.selecting import RUNNERS, report_of, report_so_far
from carve.oracle.suite import Steering, SuiteReport, TestChoice, TestId
from carve.workers.node.process import Order
from carve.workers.node.redirect import HOOK_DIRECTORY

_MOST_ENV_BYTES = 100_000  # Linux takes 128 KiB in one variable.
_WATCHED_BYTES = 1 << 18
_PYTHONS = ("python", "python3", "pytest")
_THROUGH_TOX = "PYTHONPATH,PYTEST_ADDOPTS,CARVE_*"


def begin(directory: Path, order: Order, choice: TestChoice) -> Order:
    """Write what the run needs into `directory`, and return the order that makes it."""
    (directory / "bin").mkdir(parents=True)
    is_steered = choice.tests or choice.order
    steering = RUNNERS[choice.runner].steer(choice, order.root) if is_steered else Steering()
    values = {
        name: value
        for name, value in steering.env.items()
        if value and len(os.fsencode(value)) < _MOST_ENV_BYTES
    }
    if steering.hook == "node":
        hook = json.dumps(f"{HOOK_DIRECTORY}/carve_tests.cjs", ensure_ascii=False)
        values["NODE_OPTIONS"] = f"--require {hook} {values.get('NODE_OPTIONS', '')}".strip()
    env, argv = dict(order.env), list(order.argv)
    added = {name: f" {value}" if env.get(name) else value for name, value in values.items()}
    if steering.hook == "python":
        passing = (f"{where}.pass_env+={_THROUGH_TOX}" for where in ("testenv", "env_run_base"))
        added["TOX_OVERRIDE"] = ";" * ("TOX_OVERRIDE" in env) + ";".join(passing)
    env |= {name: env.get(name, "") + text for name, text in added.items()}

    wrappers, search_path = _wrappers(steering, values), env.get("PATH", os.defpath)
    if found := [name for name in wrappers if shutil.which(name, path=search_path)]:
        added["PATH"] = f"{directory}/bin:"
        env["PATH"] = added["PATH"] + search_path
        for name in found:
            real = f'"$(PATH=${{PATH#*{shlex.quote(added["PATH"])}}}; command -v {name})"'
            _write_wrapper(directory / "bin" / name, wrappers[name], real)
    # A runner that the command names by its path is not looked up.
    if steering.arguments and steering.program and argv[0].endswith(f"/{steering.program[0]}"):
        _write_wrapper(directory / "runner", wrappers[steering.program[0]], shlex.quote(argv[0]))
        argv[0] = str(directory / "runner")

    asked = {
        **vars(choice),
        "files": choice.files,
        "names": choice.names,
        "arguments": steering.arguments,
        "added": added,
        "root": order.root,
        "log": str(directory / "log"),
    }
    (directory / "asked.json").write_text(json.dumps(asked))
    env["CARVE_TESTS"] = str(directory / "asked.json")
    copy = "" if choice.runner else str(directory / "output")
    return replace(order, argv=tuple(argv), env=env, keep_output=True, copy_output=copy)


def _wrappers(steering: Steering, values: dict[str, str]) -> dict[str, str]:
    """For each program, the shell commands to run before it."""

    def put_back(name: str, text: str, separator: str) -> str:
        """A Makefile or an npm script may have set the variable anew."""
        text = shlex.quote(text)
        value = f'{text}"${{{name}:+{separator}${name}}}"'
        return f"case ${name} in *{text}*) ;; *) {name}={value}; export {name};; esac"

    if steering.hook == "python":
        return dict.fromkeys(_PYTHONS, put_back("PYTHONPATH", HOOK_DIRECTORY, ":"))
    if steering.hook == "node":
        return {"node": put_back("NODE_OPTIONS", values["NODE_OPTIONS"], " ")}
    if not steering.arguments:
        return {}
    program, *subcommand = steering.program
    arguments, dashes = list(steering.arguments), ""
    if arguments[0] == "--":
        dashes = f'case " $* " in *" -- "*) ;; *) set -- "$@" {arguments.pop(0)};; esac; '
    adding = f'{dashes}set -- "$@" {shlex.join(arguments)}; unset CARVE_TESTS'
    wanted = " ".join(["", *subcommand, ""])
    return {program: f'case " $* " in *"{wanted}"*) {adding};; esac'}


def _write_wrapper(file: Path, commands: str, real: str) -> None:
    script = f'#!/bin/sh\nif [ -n "$CARVE_TESTS" ]; then {commands}; fi\nexec {real} "$@"\n'
    file.write_bytes(os.fsencode(script))
    file.chmod(0o755)


def collect(directory: Path, seen: Observation, choice: TestChoice, keep: bool) -> Observation:
    """Add what the run told of its tests. Its output stays only with `keep`."""
    output = b"\n".join([seen.stdout or b"", seen.stderr or b""]).decode(errors="replace")
    report = report_of(choice.runner, seen.failures, plain(output, Site(seen.root)))
    logged, failed = _read_log(directory, seen.root)
    if logged.started and report.runner in ("pytest", "unittest", "django"):
        report = replace(
            logged,
            runner=report.runner,
            failed=tuple(test and _as_logged(test, failed) for test in report.failed),
            order=logged.order or report.order,
        )
    seen = replace(seen, suite=report)
    return seen if keep else replace(seen, stdout=None, stderr=None, report=None)


def so_far(directory: Path, root: str) -> SuiteReport:
    """The tests that have failed in a run that is under way."""
    logged, failed = _read_log(directory, root)
    output = b""
    with contextlib.suppress(OSError), open(directory / "output", "rb") as file:
        output = file.read(_WATCHED_BYTES)
        file.seek(max(file.tell(), os.path.getsize(file.name) - _WATCHED_BYTES))
        output += file.read(_WATCHED_BYTES)
    printed = report_so_far(plain(output.decode(errors="replace"), Site(root)))
    if not logged.started:
        return printed
    # Django prints its seed, and its failure counts only beside that.
    is_shuffled = b"shuffle seed: " in output
    return SuiteReport(logged.runner, () if is_shuffled else tuple(failed), order=logged.order)


def _read_log(directory: Path, root: str) -> tuple[SuiteReport, list[TestId]]:
    """What the hook in Python wrote, and the tests that failed."""
    events: dict[str, list[list[str]]] = defaultdict(list)
    started: dict[int, list[TestId]] = defaultdict(list)

    def test_of(path: str, name: str) -> TestId:
        return TestId(path.removeprefix(f"{root}/") if path.startswith(f"{root}/") else "", name)

    # The last line may be only half written.
    with contextlib.suppress(OSError, ValueError), open(directory / "log", "rb") as log:
        for process, event, *values in map(json.loads, log):
            events[event].append(values)
            if event == "started":
                started[process].append(test_of(*values))
    failed = dict.fromkeys(test_of(*values) for values in events["failed"])
    passed = dict.fromkeys(test_of(*values) for values in events["passed"])
    passing = tuple(test for test in passed if test not in failed)
    report = SuiteReport(
        runner=events["runner"][0][0] if events["runner"] else "",
        passed=len(passing),
        order=tuple(dict.fromkeys(values[0] for values in events["order"])),
        started=tuple(map(tuple, started.values())),
        passing=passing,
        serial=("-n0",) if events["xdist"] else (),
    )
    return report, list(failed)


def _as_logged(test: TestId, failed: list[TestId]) -> TestId:
    """A report leaves out a test's file, and a fingerprint the numbers of its parameters."""
    name = re.escape(test.name).replace("<n>", r"\d+")
    alike = (it for it in failed if it.file.endswith(test.file) and re.fullmatch(name, it.name))
    return next(alike, test)
