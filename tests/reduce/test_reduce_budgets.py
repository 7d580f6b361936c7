"""Budgets, signals, resuming, and progress."""

import os
import pty
import signal
import subprocess
from collections import Counter

import pytest
from reducing import CARVE, FAIL, logged, needed, processes_under, wait_for

from carve.cli import foreground
from carve.commands.progress import Progress
from carve.tree.tree import Size

# These need a long search, and know its result.
pytestmark = pytest.mark.smallest


@pytest.mark.parametrize("budget", [2, 3, 5, 12])
def test_every_run_counts_against_max_runs(reduce, make_tree, log, budget):
    source = make_tree({"t.sh": needed(20)})
    done = reduce(source, "--max-runs", budget, "--", f"echo >> {log}; sh t.sh")
    assert len(logged(log)) <= done.verified("limit_reached").json["runs"] <= budget
    assert done.replay("sh", "t.sh").stderr == "error: sum 210\n"


def test_a_flaky_failure_stays_within_max_runs(reduce, make_tree, log):
    source = make_tree({"t.sh": needed(20)})
    command = f"echo >> {log}; test $(($(wc -l < {log}) % 2)) = 1 || sh t.sh"
    done = reduce(source, "-j", "1", "--allow-flaky", "--max-runs", 60, "--", command)
    assert len(logged(log)) == done.verified("limit_reached").json["runs"] <= 60


def test_the_time_budget_leaves_room_for_the_final_check(reduce, make_tree):
    source = make_tree({"t.sh": needed(200)})
    done = reduce(source, "--time-budget", "4s", "--", "sleep 0.3; sh t.sh")
    assert done.verified("limit_reached").json["runs"] < 2 * 4 / 0.3


def pausing(log, after):
    """A command that logs its tree once it has run it. Some runs in, it waits to be released."""
    wait = (
        f"test $(wc -l < {log}) -lt {after} || test -e {log}.go || {{ : > {log}.held; sleep 99; }}"
    )
    log.touch()
    return f"{wait}; sh t.sh; s=$?; echo $(ls; cat t.sh | cksum) >> {log}; exit $s"


@pytest.mark.parametrize(
    ("number", "ray"), [(signal.SIGINT, True), (signal.SIGTERM, False), (signal.SIGKILL, False)]
)
def test_a_stopped_reduction_goes_on_without_repeating(reduce, make_tree, log, number, ray):
    source = make_tree({"t.sh": needed(10), "unused": "x\n"})
    args = (source, "-j", "1", "--timeout", "100s", "--", pausing(log, 11))
    process = reduce.start(*args, ray=ray)
    wait_for(log.with_suffix(".held").exists)
    process.send_signal(number)
    if number == signal.SIGKILL:
        process.communicate()
        wait_for(lambda: not processes_under(reduce.temporary) and not os.listdir(reduce.temporary))
    else:
        stopped = reduce.finish(process)
        assert (stopped.code, stopped.json["status"]) == (128 + number, "interrupted")
        assert list(stopped.files) == ["t.sh"]
        assert stopped.replay("sh", "t.sh").stderr == "error: sum 55\n"
        assert "--resume" in reduce(*args).json["error"]
    before = logged(log)
    log.with_suffix(".go").touch()
    done = reduce("--resume", *args).verified()
    assert len(done.lines("t.sh")) == 11 and "Resuming" in done.stderr
    repeated = Counter(run for run in logged(log)[len(before) :] if run in before[1:])
    del repeated[before[0]]  # The baseline is run again.
    assert len(repeated) <= 1  # And perhaps the best tree, as a check.


def test_a_signal_during_the_baseline_leaves_nothing(reduce, make_tree, log):
    process = reduce.start(make_tree({"t.sh": FAIL}), "--", pausing(log, 0))
    wait_for(log.with_suffix(".held").exists)
    process.send_signal(signal.SIGINT)
    done = reduce.finish(process)
    assert (done.code, done.json["status"], done.out.exists()) == (130, "interrupted", False)


@pytest.mark.parametrize("change", ["source", "command", "oracle", "environment"])
def test_verdicts_are_not_reused_after_a_change(reduce, make_tree, change):
    source = make_tree({"t.sh": "n=$START\n" + needed(8)})
    options, command, env = [], ["sh", "t.sh"], {"START": "1"}
    reduce(source, "--max-runs", 10, "--", *command, env=env).verified("limit_reached")
    if change == "source":
        (source / "t.sh").write_text(needed(9))
    options += ["--signature", "sum"] if change == "oracle" else []
    command += ["more"] if change == "command" else []
    env |= {"START": "2"} if change == "environment" else {}
    done = reduce(source, "--resume", *options, "--", *command, env=env).verified()
    assert "Starting afresh" in done.stderr and "Resuming" not in done.stderr
    if change != "oracle":
        original = subprocess.run(command, cwd=source, env=os.environ | env, capture_output=True)
        assert done.replay(*command, env=os.environ | env).stderr == original.stderr.decode()


def test_a_terminal_shows_size_runs_and_slots(make_tree, tmp_path):
    source = make_tree({"t.sh": needed(3)})
    reader, terminal = pty.openpty()
    command = [*CARVE, source, "--no-ray", "-j", "2", "--", "sleep 0.1; sh t.sh"]
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(command, cwd=tmp_path, stdout=terminal, stderr=terminal, env=env):
        os.close(terminal)
        screen = b""
        with open(reader, "rb", buffering=0) as stream, pytest.raises((OSError, EOFError)):
            while chunk := stream.read(4096):
                screen += chunk
            raise EOFError
    assert all(text in screen for text in (b"reducing", b"lines", b"/2 slots busy", b"% gone"))
    assert screen.rfind(b"\x1b[?25h") > screen.rfind(b"\x1b[?25l")  # The cursor is back.


def test_a_log_gets_a_plain_line_now_and_then(monkeypatch, capsys):
    clock = iter(range(1000))
    monkeypatch.setattr(foreground, "time", type("Time", (), {"monotonic": lambda: next(clock)}))
    with foreground._log(quiet=False) as listener:
        for runs in range(25):
            listener(Progress("reducing", runs, None, 1, 2, Size(30, 2, 99)))
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 2
    assert lines[0].startswith("reducing · 2 files, 30 lines · 9 runs · 1/2 slots busy")


def test_a_resumed_tree_still_gets_the_time_to_build(reduce, make_tree):
    # With its build product the command is so quick that a build outlasts the derived timeout.
    source = make_tree({"t.sh": FAIL, "build/done": "x\n"})
    command = "sh t.sh; s=$?; test $s != 3 -o -d build || sleep 2.5; exit $s"
    args = (source, "-j", "1", "--level", "files", "--time-budget", "40s", "--", command)
    assert list(reduce("--max-runs", 6, *args).verified("limit_reached").files) == ["t.sh"]
    assert "Going back" not in reduce("--resume", *args).verified().stderr
