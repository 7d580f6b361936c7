import json
import os
import signal
import stat
import subprocess
import sys
import time

import pytest

from carve.commands.trials import limits as trial_limits
from carve.errors import CarveError
from carve.evidence.runs import load_run, open_run

COPIES = {"jobs": 2, "no_ray": True}


def test_counts_groups_and_exit_status(carve_json, project):
    status, run = carve_json("run", "--", "./check")
    assert (status, run["trials"], run["matched"], run["failed"]) == (1, 10, 3, 3)
    assert run["match_interval"] == pytest.approx([0.108, 0.603], abs=0.001)
    (group,) = run["groups"]
    assert (group["trials"], group["failures"]) == ([3, 6, 9], ["error: checkout failed"])
    assert not subprocess.check_output(["git", "status", "--porcelain", "--ignored"], cwd=project)


@pytest.mark.parametrize(
    "words",
    [["exit 3"], ["--command", "exit 3"], ["--exec", "sh", "--arg", "-c", "--arg", "exit 3"]],
)
def test_ways_to_give_the_command(carve_json, words):
    status, run = carve_json("run", "--repeat=1", "--exit-code", "3", *words)
    assert (status, run["matched"]) == (1, 1)


def test_different_failures_are_kept_apart_and_noise_is_not(record):
    script = """i=$CARVE_TRIAL_INDEX; case $i in
        1|2) echo "error: HTTP 404";; 3) echo "error: HTTP 500";;
        *) echo "error: port 80$i is taken";; esac; exit 1"""
    groups = record(script, repeat=8).groups
    assert [(group.count, *group.failures) for group in groups] == [
        (5, "error: port * is taken"),
        (2, "error: HTTP 404"),
        (1, "error: HTTP 500"),
    ]


@pytest.mark.parametrize(
    ("command", "options", "matched", "failed", "status"),
    [
        ("true", {}, 0, 0, 0),
        ("exit 4", {"stderr_contains": ["boom"]}, 0, 0, 0),
        ("echo boom", {"stdout_contains": ["boom"]}, 1, 1, 1),
        ("echo boom", {"stderr_contains": ["boom"]}, 0, 0, 0),
        ("true", {"expect_exit": 0}, 1, 1, 1),
        ("kill -SEGV $$", {"expect_exit": 139}, 1, 1, 1),
        ("kill -SEGV $$", {"stderr_contains": ["boom"]}, 0, 1, 1),
        ("echo boom; sleep 60", {"timeout": 0.2, "signature": ["boom"]}, 0, 1, 1),
        ("sleep 60", {"timeout": 0.1, "expect_timeout": True}, 1, 1, 1),
        ("exit 1", {"require_stdout_contains": ["ran"]}, 0, 1, 2),
        ("echo ran", {"require_stdout_contains": ["ran"]}, 0, 0, 0),
        ("echo '<oops' > {testReport}", {"junit_test": "t"}, 0, 1, 2),
    ],
)
def test_verdicts(record, command, options, matched, failed, status):
    run = record(command, repeat=1, **options)
    assert (run.matched, run.failed, run.exit_status) == (matched, failed, status)


def test_concurrent_trials_overlap_in_the_real_directory(record, project):
    meet = "touch at-$CARVE_SLOT; until [ -e at-0 -a -e at-1 -a -e at-2 ]; do sleep 0.01; done"
    run = record(meet, repeat=3, concurrency=3, timeout=60)
    assert (run.trials, run.failed) == (3, 0)
    assert (project / "at-2").exists()


def test_copies_are_fresh_and_leave_the_project_alone(record, project):
    run = record("test ! -e mark && touch mark && ./check", **COPIES)
    assert (run.where, run.trials, run.matched) == ("copies", 6, 2)
    assert not (project / "mark").exists()


@pytest.mark.parametrize(("hanging", "concurrency"), [(2, 1), (1, 2)])
def test_a_finished_trial_bounds_a_hang(record, monkeypatch, hanging, concurrency):
    monkeypatch.setattr(trial_limits, "_SHORTEST_TIMEOUT", 0.5)
    monkeypatch.setattr(trial_limits, "derived_timeout", lambda *_: 0)
    command = f"[ $CARVE_TRIAL_INDEX != {hanging} ] || sleep 600"
    run = record(command, repeat=2, concurrency=concurrency)
    assert [(group.ending, group.trials) for group in run.groups] == [("timeout", (hanging,))]
    assert "--timeout" in run.warnings[0]


def test_a_slow_setup_does_not_count_against_the_first_trials(record, monkeypatch):
    monkeypatch.setattr(trial_limits.Patience, "allow", lambda *_: 2)
    assert record("sleep 0.$CARVE_TRIAL_INDEX", repeat=2, setup="sleep 2", **COPIES).failed == 0


def test_output_budgets_stop_the_run(record):
    run = record("yes", max_output_bytes=1000)
    assert (run.status, run.trials, run.matched, run.exit_status) == ("limit_reached", 1, 0, 2)
    assert (run.path / "trials/001/stdout.txt").read_text() == "y\n" * 500
    run = record("printf 0123456789", max_total_output_bytes=25)
    assert (run.trials, "--max-total-output-bytes" in run.reason) == (3, True)
    assert sum(path.stat().st_size for path in run.path.glob("trials/*/*.txt")) == 25
    assert record("printf 0123456789", max_total_output_bytes=60).status == "completed"


def test_a_runaway_regex_ends_the_run(record):
    run = record(f"echo {'a' * 60}b", expect=["(a+)+$"])
    assert (run.trials, run.exit_status) == (1, 2)
    assert "(a+)+$" in run.reason


def test_only_chosen_values_are_stored_and_only_for_the_user(record, monkeypatch):
    for name in ("SHOWN", "PASSED", "OTHER"):
        monkeypatch.setenv(name, f"value-of-{name}")
    run = record(capture_env=["SHOWN,UNSET"], env=["PASSED"])
    assert load_run(run.path).recipe.captured_env == {"SHOWN": "value-of-SHOWN", "UNSET": None}
    store = run.path.parents[1]
    for path in (store, *store.rglob("*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
        assert path.is_dir() or not any(w in path.read_text() for w in ("-PASSED", "-OTHER"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeat": 0}, "--repeat 0"),
        ({"repeat": 10**9}, "out of range"),
        ({"concurrency": 2, **COPIES}, "one or the other"),
        ({"expect_timeout": True}, "needs --timeout"),
        ({"command": ["no-such-program"]}, "no such command"),
        ({"context_input": ["missing.json"]}, "does not exist"),
        ({"context_source": ["sub"]}, "not a regular file"),
        ({"capture_env": ["A=1"]}, "takes names"),
        ({"exclude": ["sub"]}, "add -j"),
        ({"setup": "true"}, "need -j"),
    ],
)
def test_bad_requests(record, options, message):
    with pytest.raises(CarveError, match=message):
        record(**options)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_a_readable_run(project, number):
    wait = "echo half; echo $$ > pid.new; mv pid.new pid; sleep 600"
    command = f"[ $CARVE_TRIAL_INDEX -lt 3 ] || {{ {wait}; }}"
    argv = [sys.executable, "-m", "carve", "run", "--json", "--timeout", "5m", command]
    with subprocess.Popen(argv, cwd=project, stdout=subprocess.PIPE) as process:
        while not (project / "pid").exists():
            assert process.poll() is None
            time.sleep(0.01)
        assert open_run("latest", project).header.status == "running"
        process.send_signal(number)
        printed = process.stdout.read()
    stored = open_run("latest", project)
    verdicts = [trial.verdict for trial in stored.trials]
    if number == signal.SIGKILL:
        assert (stored.header.status, verdicts) == ("crashed", ["passed", "passed"])
        return
    assert (process.returncode, json.loads(printed)["status"]) == (128 + number, "interrupted")
    assert verdicts == ["passed", "passed", "interrupted"]
    assert (stored.path / "trials/003/stdout.txt").read_text() == "half\n"
    with pytest.raises(ProcessLookupError):
        os.kill(int((project / "pid").read_text()), 0)
