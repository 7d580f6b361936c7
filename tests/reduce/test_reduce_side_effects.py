"""Whatever a command does, it costs one probe and leaves nothing."""

import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest
from reducing import FAIL, logged, needed, padding, processes_under, wait_for

# These need a long search, and know its result.
pytestmark = pytest.mark.smallest

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
DAMAGE = {
    "files": 'echo x >> d/data; rm gone; mv d/e e; mkdir -p n/n; touch n/n/f ../f "$TMPDIR/f"',
    "modes": 'mkdir n; : > n/f; : > "$TMPDIR/f"; chmod 0 d/data d/e d n "$TMPDIR" .',
    "disguised": "cp -p d/data k; echo DATA > d/data; touch -r k d/data; rm k",
    "everything": 'rm -rf "$PWD"',
    "links": 'rm -r d; ln -s "$OUTSIDE" d; ln -sf "$OUTSIDE/data" gone',
    "depth": f'mkdir "$OUTSIDE.once" 2>&- && mkdir -p {"n/" * 1100}',
    "another user": "mkdir n; : > n/f; chown -R nobody n",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_slot_is_restored_between_probes(reduce, make_tree, log, unprivileged, damage):
    if damage == "another user" and os.geteuid():
        pytest.skip("needs root")
    source = make_tree({"t.sh": needed(2), "d/data": "data\n", "d/e/f": "", "gone": ""})
    outside = make_tree({"data": "mine\n"}, "outside")
    look = 'basename "$PWD"; ls -A "$TMPDIR"; ls -RF ../f d gone n 2>&-; cat d/data'
    look = f"echo $({look}) >> {log}"
    command = f"{look}; sh t.sh; s=$?; {DAMAGE[damage]}; exit $s"
    options = (source, "-j", "1", "--only", "t.sh", "--signature", "sum 3", "--", command)
    # Only at another path than the project's is the directory above the copy carve's own.
    options = ("--no-sandbox",) * (damage == "files") + options
    process = reduce.start(*options, prefix=unprivileged, env={"OUTSIDE": str(outside)})
    assert len(reduce.finish(process).verified().lines("t.sh")) == 3
    assert len(set(logged(log)) - {"project"}) == 1  # The exception is the empty tree.
    assert os.listdir(outside) == ["data"] and (outside / "data").read_text() == "mine\n"
    assert damage == "another user" or not os.listdir(reduce.temporary)


STRAYS = "(trap '' TERM; sleep 300) & setsid sh -c 'sleep 300 &' >&- 2>&-; "


@on_linux
def test_no_child_outlives_its_probe(reduce, make_tree, log):
    source = make_tree({"t.sh": padding(2) + FAIL})
    check = f"for p in $(cat {log}); do kill -0 $p 2>&- && echo $p >> {log}.alive; done"
    record = f"echo $! >> {log}; setsid sh -c 'sleep 300 & echo $! >> {log}' >&- 2>&-"
    log.touch()
    reduce(source, "-j", "1", "--", f"{check}; {STRAYS}{record}; sh t.sh").verified()
    assert len(logged(log)) > 8 and not log.with_suffix(".alive").exists()


@on_linux
def test_no_child_outlives_a_killed_carve_on_ray(reduce, make_tree, log):
    source = make_tree({"t.sh": needed(3)})
    stall = f"echo >> {log}; test $(wc -l < {log}) -lt 6 || {{ {STRAYS}: > {log}.held; wait; }}"
    process = reduce.start(source, "--timeout", "100s", "--", f"{stall}; sh t.sh", ray=True)
    wait_for(log.with_suffix(".held").exists)
    family = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.communicate()
    wait_for(lambda: not processes_under(reduce.temporary) and not os.listdir(reduce.temporary))
    wait_for(lambda: not any(map(is_alive, family)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


ENDLESS = {
    "loop": "trap '' TERM; while :; do :; done",
    "output": "yes",
    "memory": "tail /dev/zero",
    "disk": "yes > flood",
}


@on_linux
@pytest.mark.parametrize("kind", ENDLESS)
def test_an_endless_cut_costs_one_probe(reduce, make_tree, kind):
    source = make_tree({"t.sh": f"sane=1\n{FAIL}"})
    runaway = f"grep -q boom t.sh && ! grep -q sane t.sh && {{ {ENDLESS[kind]}; }}"
    # Nothing but its own limit can stop it.
    patience = [] if kind == "loop" else ["--timeout", "100s"]
    process = reduce.start(source, *patience, "--", f"{runaway}; sh t.sh")
    peaks = []
    while process.poll() is None:
        with open(f"/proc/{process.pid}/status") as status:
            peaks += [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
        time.sleep(0.02)
    assert reduce.finish(process).verified().lines("t.sh") == ["sane=1", FAIL.strip()]
    assert max(peaks) < 200 * 1024


@pytest.fixture
def small_disk(tmp_path):
    """The prefix for a command that sees a small tmpfs at a directory."""

    def prefix(directory, size):
        directory.mkdir(exist_ok=True)
        mount = f'mount -t tmpfs -o size={size} small {directory} && exec "$@"'
        words = ("unshare", "--mount", "sh", "-c", mount, "sh")
        if not shutil.which("unshare") or subprocess.run([*words, "true"]).returncode:
            pytest.skip("cannot mount a tmpfs")
        return words

    return prefix


@pytest.mark.parametrize("size", ["200k", "1500k"])
def test_a_scratch_disk_that_is_too_small(reduce, make_tree, small_disk, size):
    source = make_tree({"t.sh": FAIL, "big": os.urandom(1 << 20)})
    prefix = small_disk(reduce.temporary, size)
    reduce(source, "--", "sh", "t.sh", prefix=prefix).refused("is full", "TMPDIR")


def test_a_full_disk_is_not_taken_for_the_failure(reduce, make_tree, small_disk):
    source = make_tree({"t.sh": f"set -e\nhead -c 9000000 /dev/zero > built\n{FAIL}"})
    prefix = small_disk(reduce.temporary, "8m")
    reduce(source, "--", "sh", "t.sh", prefix=prefix).refused("is full", "TMPDIR")


def test_a_cut_that_fills_a_small_disk_is_only_rejected(reduce, make_tree, small_disk):
    source = make_tree({"t.sh": f"sane=1\n{padding(3)}{FAIL}"})
    command = "grep -q boom t.sh && ! grep -q sane t.sh && { yes > flood; exit; }; sh t.sh"
    done = reduce(source, "--", command, prefix=small_disk(reduce.temporary, "8m")).verified()
    assert done.lines("t.sh") == ["sane=1", FAIL.strip()]


def test_a_disk_that_fills_on_the_way_keeps_the_best_tree(reduce, make_tree, small_disk, log):
    source = make_tree({"t.sh": needed(10), "unused": "x\n"})
    fill = f"test $(wc -l < {log}) -lt 15 || yes > {reduce.temporary}/filler || exit"
    prefix = small_disk(reduce.temporary, "8m")
    done = reduce(source, "--", f"echo >> {log}; {fill}; sh t.sh", prefix=prefix)
    assert done.code == 2 and "is full" in done.json["stopped_by"]
    assert list(done.files) == ["t.sh"] and done.replay("sh", "t.sh").stderr == "error: sum 55\n"


def test_a_full_output_disk_loses_no_work(reduce, make_tree, small_disk, tmp_path):
    source = make_tree({"t.sh": needed(4)})
    reduce.out = tmp_path / "disk/out"
    args = (source, "-o", reduce.out, "--", "sh", "t.sh")
    reduce(*args, prefix=small_disk(tmp_path / "disk", "8k")).refused("disk is full", "--resume")
    done = reduce("--resume", *args).verified()
    # Only the baseline and the last check run again.
    assert len(done.lines("t.sh")) == 5 and done.json["runs"] <= 3 + 8
