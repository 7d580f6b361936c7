import asyncio
import inspect
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import carve
from carve.workers.ray.environment import of_private_ray
from carve.workers.scratch import Scratch

FAILS = "if grep -q 'line 17' a.txt && grep -q 'line 42' a.txt; then echo boom; exit 1; fi"
SLOWLY = f"sleep 0.05; {FAILS}"
LEFT = "line 17\nline 42\n"


@pytest.fixture
def project(make_tree, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_tree({"a.txt": "".join(f"line {n}\n" for n in range(60)), "b.txt": "unused\n"})


def has_shrunk(progress):
    return progress.size and progress.size.lines < 60


def assert_saved(path):
    assert set(LEFT.splitlines()) <= set((path / "a.txt").read_text().splitlines())
    assert (
        json.loads((path / ".carve/result.json").read_text())["result"]["status"] == "interrupted"
    )


def test_importing_the_package_imports_nothing_else():
    root = str(Path(carve.__file__).parents[1])
    code = f"import sys; sys.path.append({root!r}); a = set(sys.modules); import carve; "
    code += "print(set(sys.modules) - a)"
    assert subprocess.check_output([sys.executable, "-IS", "-c", code], text=True) == "{'carve'}\n"


def test_type_checkers_know_every_option(tmp_path):
    lines = [
        "import carve",
        'carve.reduce("x", ".", timeout="5m", env={"A": "b"}, keep="a", progress=print).verified',
        'carve.verify(["x"], "latest", timeout=3, healthy_exit_codes=[0], jobs=None).plan',
        'carve.reduce("x", expct="y")',
        'carve.reduce("x", level="words")',
        'carve.run("x", repeat="many")',
        'carve.bisect("x")',
    ]
    (tmp_path / "use.py").write_text("\n".join(lines))
    check = [sys.executable, "-m", "mypy", tmp_path / "use.py"]
    found = subprocess.run(
        check, cwd=Path(carve.__file__).parents[1], capture_output=True, text=True
    )
    assert re.findall(r"use.py:(\d+): error", found.stdout) == ["4", "5", "6", "7"], found.stdout


def test_help_shows_the_arguments_in_their_order():
    assert list(inspect.signature(carve.verify).parameters)[:2] == ["command", "baseline"]
    assert inspect.signature(carve.reduce_async).parameters["directory"].default == "."
    assert "fewest files" in carve.reduce.__doc__


def test_reduce_reports_progress_on_the_callers_thread(project):
    heard = []
    result = carve.reduce(
        FAILS,
        project,
        signature="boom",
        timeout=30,
        time_budget="5m",
        no_ray=True,
        progress=lambda progress: heard.append((threading.current_thread(), progress.note)),
    )
    assert isinstance(result, carve.ReduceResult) and result.verified
    assert (result.path / "a.txt").read_text() == LEFT
    assert {thread for thread, _ in heard} == {threading.current_thread()}
    assert any("'boom'" in note for _, note in heard if note)


def test_both_forms_work_inside_a_running_loop(project):
    async def main():
        blocking = carve.run('test "$X" = 1', cwd=project, repeat=2, env={"X": "2"})
        return blocking, *await asyncio.gather(
            carve.inspect_async(blocking.path, cwd=project, trial=2),
            carve.minimize_async(FAILS, "a.txt", cwd=project, level="lines", no_ray=True),
        )

    ran, page, minimized = asyncio.run(main())
    assert (ran.failed, page.trials[0].exit_code) == (2, 1)
    assert minimized.minimized_path.read_text() == LEFT


@pytest.mark.parametrize(
    "options, message",
    [
        ({"expct": "x"}, "expct: no such argument"),
        ({"jobs": 0}, "--jobs 0 is out of range"),
        ({"level": "words"}, "level: .*'lines'"),
        ({"timeout": "30"}, "30 has no unit"),
        ({"timeout": -1}, "not a duration"),
    ],
)
def test_bad_arguments_are_named(project, options, message):
    with pytest.raises(carve.CarveError, match=message):
        carve.reduce(FAILS, project, **options)


def test_a_command_that_succeeds_raises(project):
    with pytest.raises(carve.NoFailure):
        carve.check(["true"], project)


def test_ctrl_c_raises_with_the_best_result(project):
    def press(progress):
        if has_shrunk(progress):
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as interrupt:
            carve.reduce(SLOWLY, project, no_ray=True, progress=press)
    finally:
        signal.signal(signal.SIGINT, before)
    assert_saved(interrupt.value.result.path)


def test_cancelling_saves_first(project):
    async def main():
        async with asyncio.timeout(None) as timer:

            def expire(progress):
                if has_shrunk(progress) and not timer.expired():
                    timer.reschedule(0)

            await carve.reduce_async(SLOWLY, project, no_ray=True, progress=expire)

    with pytest.raises(TimeoutError):
        asyncio.run(main())
    assert_saved(Path("carve-out"))


def test_inside_a_program_that_uses_ray(project):
    program = f"""
import ray, carve
from carve.workers.ray import private
private.start()
answer = ray.put(42)
result = carve.reduce({FAILS!r}, {str(project)!r}, jobs=2)
print(result.verified, result.after.lines, ray.get(answer))
"""
    with Scratch() as home:
        # With private.start, these keep the program's own Ray on loopback.
        env = of_private_ray(home) | {"XDG_STATE_HOME": os.environ["XDG_STATE_HOME"]}
        done = subprocess.run(
            [sys.executable, "-c", program], env=env, capture_output=True, text=True, timeout=300
        )
    assert done.stdout.endswith("True 2 42\n"), done.stderr
