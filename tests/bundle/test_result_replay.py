"""Every reduction's result replays from .carve/."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import carve as package
from carve.commands.bundle.job import bundle
from carve.commands.reduce.job import reduce
from carve.commands.reduce.output import Destination
from carve.errors import CarveError
from carve.options.requests import BundleRequest, ReduceRequest

FAILS = "#!/bin/sh\necho BOOM; exit 3\n"


def reduced(source, command, signature="BOOM", **options):
    options |= {"jobs": 1, "no_ray": True, "level": "files", "output": source.with_name("out")}
    request = ReduceRequest(command, source, signature=signature, **options)
    result = asyncio.run(reduce(request))
    assert result.verified
    return result.path


def test_it_replays_again_and_again_once_the_source_is_gone(make_tree, replay, all_text, tmp_path):
    script = "#!/bin/sh\nbasename $PWD; pwd; cat $1 && rm $1 && exit 3\n"
    source = make_tree({"fail.sh": script, "data/a": "error: BOOM\n", "other": "x\n"})
    out = reduced(source, [f"{source}/fail.sh", f"{source}/data/a"], None)
    assert str(tmp_path) not in all_text(out)
    assert "slot-0" not in all_text(out)
    shutil.rmtree(source)
    moved = out.rename(tmp_path / "moved to here")
    (moved / "fail.sh").chmod(0o644)  # As a zip archive would leave it.
    before = all_text(moved)
    for _ in range(2):
        done = replay(moved / ".carve")
        assert done.returncode == 1, done.stdout
        assert "\nproject\n" in done.stdout
    assert all_text(moved) == before
    env = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    assert subprocess.run(["sh", "repro.sh"], cwd=moved / ".carve", env=env).returncode == 1

    with zipfile.ZipFile(moved / ".carve/engine.zip") as engine:
        for name in ("carve/oracle/criteria.py", "carve/workers/node/process.py"):
            assert engine.read(name) == (Path(package.__file__).parents[1] / name).read_bytes()


def test_changed_files_are_refused_until_allowed(make_tree, replay):
    out = reduced(make_tree({"fail.sh": FAILS}), "./fail.sh")
    (out / "fail.sh").write_text("#!/bin/sh\n. ./fix\n")
    done = replay(out / ".carve")
    assert (done.returncode, "fail.sh has changed" in done.stdout) == (2, True)
    with pytest.raises(CarveError, match="has changed"):
        asyncio.run(bundle(BundleRequest(run=out)))
    assert replay(out / ".carve", "--allow-changes").returncode == 2
    (out / "fix").write_text("true\n")
    assert replay(out / ".carve", "--allow-changes").returncode == 0
    with (out / ".carve/engine.zip").open("ab") as engine:
        engine.write(b"x")
    done = replay(out / ".carve", "--allow-changes")
    assert (done.returncode, "engine.zip" in done.stdout) == (2, True)


def test_values_and_the_home_directory_stay_out(make_tree, replay, all_text, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone-private")
    source = make_tree({"fail.sh": '#!/bin/sh\necho "error: $TOKEN not in $HOME/keys"; exit 3\n'})
    out = reduced(source, "./fail.sh", None, env=["TOKEN=opensesame"])
    assert "opensesame" not in all_text(out)
    assert "someone-private" not in all_text(out)
    done = replay(out / ".carve")
    assert (done.returncode, "set TOKEN" in done.stdout) == (2, True)
    assert replay(out / ".carve", TOKEN="mine", HOME="/home/other").returncode == 1


def test_must_pass_and_teardown_run(make_tree, replay, tmp_path):
    source = make_tree({"fail.sh": FAILS, "feature": ""})
    guard = 'test -f feature && test -z "$BROKEN"'
    out = reduced(source, "./fail.sh", must_pass=guard, teardown='echo >> "${LOG:-/dev/null}"')
    allowed = ("--writable", tmp_path)
    assert replay(out / ".carve", *allowed, LOG=str(tmp_path / "log")).returncode == 1
    assert (tmp_path / "log").read_text() == "\n\n"
    done = replay(out / ".carve", BROKEN="1")
    assert (done.returncode, "must pass" in done.stdout) == (2, True)


def test_a_flaky_failure_is_tried_until_it_shows(make_tree, replay, tmp_path, monkeypatch):
    monkeypatch.delenv("CARVE_WRITABLE")  # A result remembers only the option.
    count = tmp_path / "count"
    script = f"#!/bin/sh\necho >> {count}\n[ $(($(wc -l < {count}) % 3)) = 0 ] || exit 0\n"
    source = make_tree({"fail.sh": script + "echo BOOM; exit 3\n"})
    out = reduced(source, "./fail.sh", allow_flaky=True, writable=[str(tmp_path)])
    count.unlink()
    done = replay(out / ".carve")
    assert (done.returncode, "in 1 of 3 trials" in done.stdout) == (1, True)


def test_a_hang_replays_and_an_interrupt_still_tears_down(make_tree, replay, tmp_path):
    source = make_tree({"hang.sh": '#!/bin/sh\necho > "${STARTED:-/dev/null}"; sleep 100\n'})
    teardown = 'echo >> "${LOG:-/dev/null}"'
    out = reduced(source, "./hang.sh", None, expect_timeout=True, timeout=0.15, teardown=teardown)
    assert replay(out / ".carve").returncode == 1
    os.mkfifo(started := tmp_path / "started")
    env = os.environ | {"STARTED": str(started), "LOG": str(tmp_path / "log")}
    command = [sys.executable, out / ".carve/repro.py", "--timeout", "100s"]
    with subprocess.Popen(command, env=env) as process:
        started.read_text()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 143
    assert (tmp_path / "log").exists()


def test_a_missing_prerequisite_does_not_pass_for_the_failure(make_tree, replay):
    script = "#!/bin/sh\ncat node_modules/dep/text; exit 1\n"
    source = make_tree({"fail.sh": script, "node_modules/dep/text": "BOOM\n"})
    out = reduced(source, "./fail.sh", None, expect_exit=1)
    done = replay(out / ".carve")
    assert (done.returncode, "node_modules is missing" in done.stdout) == (2, True)
    done = replay(out / ".carve", "--project", source)
    assert (done.returncode, "BOOM" in done.stdout) == (1, True)
    assert replay(out.rename(source / "carve-out") / ".carve").returncode == 1


def test_a_file_that_names_the_source_is_pointed_at_the_copy(make_tree, replay, tmp_path):
    script = f"#!/bin/sh\ncat {tmp_path}/project/link; exit 3\n"
    source = make_tree({"fail.sh": script, "text": "BOOM\n"})
    (source / "link").symlink_to("text")
    out = reduced(source, "./fail.sh")
    made = asyncio.run(bundle(BundleRequest(run=out, include_evidence=True))).path
    shutil.rmtree(source)
    assert replay(out / ".carve").returncode == 1
    shutil.rmtree(out)
    assert replay(made).returncode == 1
    assert (made / "logs/report.html").exists()


def test_a_link_that_escapes_is_not_bundled(make_tree, tmp_path):
    (tmp_path / "private").write_text("BOOM\n")
    source = make_tree({"fail.sh": "#!/bin/sh\ncat link; exit 3\n"})
    (source / "link").symlink_to("../private")
    with pytest.raises(CarveError, match="leads outside"):
        asyncio.run(bundle(BundleRequest(run=reduced(source, "./fail.sh"))))


def test_resume_replaces_only_a_result_that_was_not_completed(make_tree):
    source = make_tree({"fail.sh": FAILS})
    out = reduced(source, "./fail.sh")
    with pytest.raises(CarveError, match="completed result"):
        Destination.checked(source, out, False, False, None, resume=True)
    assert Destination.checked(source, out, True, False, None, resume=True).tree == out
    record = json.loads((out / ".carve/result.json").read_text())
    record["result"]["status"] = "limit_reached"
    (out / ".carve/result.json").write_text(json.dumps(record))
    assert Destination.checked(source, out, False, False, None, resume=True).tree == out
    with pytest.raises(CarveError, match="earlier result"):
        Destination.checked(source, out, False, False, None)
