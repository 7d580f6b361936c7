"""Flaky failures, runs that disturb each other, and stale build output."""

import shutil
import socket
import subprocess
import sys

import pytest
from reducing import FAIL, logged, needed, padding

# These need a long search, and know its result.
pytestmark = pytest.mark.smallest


def dice(log):
    """Sets $run to the number of this run, and $roll to a fixed pseudo-random 0 to 99 for it."""
    roll = "$(($(echo $run$run | cksum | cut -d' ' -f1) / 7 % 100))"
    # Runs side by side would count the same number of lines.
    number = f"$(grep -nx $$ {log} | tail -1 | cut -d: -f1)"
    return f"echo $$ >> {log}; export run={number}; export roll={roll}; "


def test_a_flaky_failure_is_refused(reduce, make_tree, log):
    source = make_tree({"t.sh": FAIL})
    command = dice(log) + "test $((run % 2)) = 0 || sh t.sh"
    reduce(source, "--", command).refused("flaky", "--allow-flaky")


def test_a_flake_that_shows_only_later_is_refused(reduce, make_tree, log):
    source = make_tree({"t.sh": needed(10)})
    command = dice(log) + "test $run -gt 6 -a $((run % 3)) != 0 -o -e REPRO.md || sh t.sh"
    reduce(source, "-j", "1", "--", command).refused("flaky")


def test_the_last_check_notices_a_cut_that_made_the_failure_flaky(reduce, make_tree, tmp_path):
    source = make_tree({"t.sh": FAIL, "seed": ""})
    # Without the seed, the probe and the first run of the written result fail, and no later run.
    lucky = f"test -e seed || mkdir {tmp_path}/lucky$(ls REPRO.md 2>&-) 2>&- || exit 0"
    command = f"test -e t.sh || exit 0; {lucky}; sh t.sh"
    done = reduce(source, "-j", "2", "--level", "files", "--", command).verified()
    assert done.files.keys() == {"t.sh", "seed"}


@pytest.mark.parametrize(("percent", "passing"), [(20, 0), (50, 8)])
def test_a_flaky_failure_is_reduced_if_allowed(reduce, make_tree, log, percent, passing):
    source = make_tree({"t.sh": padding(6) + FAIL, "unused": "x\n"})
    command = dice(log) + f"test $run -le {passing} -o $roll -ge {percent} || sh t.sh"
    done = reduce(source, "-j", "1", "--allow-flaky", "--", command).verified()
    assert done.files == {"t.sh": FAIL.encode()}
    for rate in (done.json["rate_before"], done.json["rate_after"]):
        assert percent / 2 < 100 * rate["hits"] / rate["runs"] < percent * 1.7


@pytest.mark.parametrize("options", [[], ["--verify", "12"]])
def test_the_rate_does_not_erode(reduce, make_tree, log, options):
    # With --verify, one lucky run accepts a cut, so only going back can save the rate.
    script = "p=$((p+10))\n" * 6 + f"test $roll -ge $((p)) || {{ {FAIL.strip()}; }}\n"
    source = make_tree({"t.sh": script})
    done = reduce(source, "-j", "1", "--allow-flaky", *options, "--", dice(log) + "sh t.sh")
    lines = done.verified().lines("t.sh")
    assert lines.count("p=$((p+10))") >= 3
    assert not options or "Going back" in done.stderr


def test_a_flaky_failure_that_needs_no_file_is_refused(reduce, make_tree, log):
    source = make_tree({"a": "a\n"})
    command = dice(log) + f"test $run = 4 -o $roll -lt 50 -a $run != 1 || {{ {FAIL} }}"
    reduce(source, "-j", "1", "--allow-flaky", "--", command).refused("empty directory")


def test_a_cut_that_makes_a_steady_failure_flaky_is_undone(reduce, make_tree, log):
    source = make_tree({"t.sh": padding(3) + f"seed=1\n{FAIL}"})
    # Without its seed, a tree fails the first time and then only in every other run.
    luck = f'k=$(cat * | cksum); echo $k >> {log}; test $(($(grep -c "$k" {log}) % 2)) = 1'
    command = f"if grep -q seed t.sh || {{ {luck} -a ! -e REPRO.md; }}; then sh t.sh; fi"
    done = reduce(source, "-j", "1", "--", command).verified()
    assert done.lines("t.sh") == ["seed=1", FAIL.strip()]
    assert "Going back" in done.stderr


def test_only_cuts_in_a_fragile_place_are_run_many_times(reduce, make_tree, log):
    # Unlike an unread variable, these lines do not look dead, so they go one by one.
    source = make_tree({"t.sh": needed(40).replace("\nx", "\ntest $n != "), "seed": "1\n" * 99})
    luck = f'k=$(cksum < t.sh); echo $k >> {log}; test $(($(grep -c "$k" {log}) % 2)) = 1'
    command = f"if test -e seed || {{ {luck}; }}; then sh t.sh; fi"
    done = reduce(source, "-j", "1", "--", command).verified()
    assert len(done.lines("t.sh")) == 41 and done.files["seed"] == b""
    assert "in that place" in done.stderr and done.json["runs"] <= 165


def test_one_hiccup_in_the_final_check_costs_no_result(reduce, make_tree, log):
    source = make_tree({"t.sh": needed(3)})
    command = f"test -e REPRO.md && mkdir {log} && exit 0; sh t.sh"
    assert len(reduce(source, "--", command).verified().lines("t.sh")) == 4


def test_runs_that_share_a_port(reduce, make_tree):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = f"import socket, time; s = socket.create_server(('127.0.0.1', {port})); time.sleep(.08)"
    source = make_tree({"t.sh": needed(3)})
    done = reduce(
        source, "--no-sandbox", "-j", "4", "--", f'{sys.executable} -S -c "{serve}" && sh t.sh'
    ).verified()
    assert len(done.lines("t.sh")) == 4 and "CARVE_SLOT" in done.stderr


def test_runs_that_share_a_lock_only_later(reduce, make_tree, log):
    source = make_tree({"t.sh": needed(6)})
    hold = "import fcntl, time; fcntl.flock(0, fcntl.LOCK_EX | fcntl.LOCK_NB); time.sleep(0.05)"
    lock = f"{sys.executable} -S -c '{hold}' < {log} || exit 9"
    command = dice(log) + f"if test $run -gt 4; then {lock}; fi; sh t.sh"
    done = reduce(source, "--", command).verified()
    assert len(done.lines("t.sh")) == 7 and "CARVE_SLOT" in done.stderr


def test_runs_that_borrow_each_others_file(reduce, make_tree, log):
    source = make_tree({"t.sh": needed(5)})
    done = reduce(source, "-j", "3", "--", f"cat t.sh > {log}; sleep 0.04; sh {log}").verified()
    # Now and then no run is misled, and carve then has nothing to say about it.
    assert done.replay("sh", "t.sh").stderr == "error: sum 15\n"
    assert len(done.lines("t.sh")) == 6


def test_each_running_probe_has_its_own_slot_number(reduce, make_tree, log):
    source = make_tree({"t.sh": needed(4)})
    own = f"{log}.$CARVE_SLOT"
    done = reduce(source, "-j", "3", "--", f"cat t.sh > {own}; sleep 0.02; sh {own}").verified()
    assert len(done.lines("t.sh")) == 5 and "CARVE_SLOT" not in done.stderr


@pytest.mark.parametrize("built", [{}, {"cache/deps/old": "x\n"}])
def test_warm_output_stays_between_probes(reduce, make_tree, log, built):
    source = make_tree({"t.sh": needed(30)} | built)
    build = f"test -d cache/deps || {{ echo >> {log}; mkdir -p cache/deps; }}"
    done = reduce(source, "--warm", "deps", "--", f"mkdir stray && {{ {build}; }} && sh t.sh")
    assert len(done.verified().lines("t.sh")) == 31
    assert len(logged(log)) < done.json["runs"] / 3


def test_stale_warm_output_is_rolled_back(reduce, make_tree):
    source = make_tree({"t.sh": needed(4)})
    command = "test -s t.sh && { test -e built || cp t.sh built; sh built; }"
    done = reduce(source, "-j", "1", "--warm", "built", "--", command).verified()
    assert len(done.lines("t.sh")) == 5 and "--warm is now off" in done.stderr


def test_a_budget_never_hands_back_a_tree_that_failed_its_check(reduce, make_tree):
    source = make_tree({"t.sh": needed(4)})
    command = "test -s t.sh && { test -e built || cp t.sh built; sh built; }"
    done = reduce(source, "-j", "1", "--warm", "built", "--max-runs", 14, "--", command)
    assert done.verified("limit_reached").json["runs"] <= 14
    assert done.replay("sh", "t.sh").stderr == "error: sum 10\n"


@pytest.mark.skipif(not (shutil.which("make") and shutil.which("cc")), reason="needs make and cc")
def test_sources_are_kept_rather_than_current_build_products(reduce, make_tree):
    source = make_tree(
        {
            "Makefile": "run: app\n\t@./app\napp: app.o\napp.o: app.c\n",
            "app.c": 'int puts(const char*);\nint unused;\nint main(){puts("bad: x");return 3;}\n',
        }
    )
    subprocess.run(["make", "app"], cwd=source, check=True, capture_output=True)
    done = reduce(source, "--time-budget", "40s", "--", "make", "run").verified()
    assert sorted(done.files) == ["Makefile", "app.c"] and b"unused" not in done.files["app.c"]
    assert "bad: x" in done.replay("make", "run").stdout
