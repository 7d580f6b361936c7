import asyncio
import hashlib
import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from carve.commands.bundle.job import bundle
from carve.commands.trials.run import run
from carve.errors import CarveError
from carve.evidence.runs import load_run
from carve.options.requests import BundleRequest, RunRequest

FAILS = "#!/bin/sh\necho error: BOOM; exit 3\n"


def recorded(source, command, repeat=1, **options):
    return asyncio.run(run(RunRequest(command=command, cwd=source, repeat=repeat, **options)))


def bundled(source, *files, **options):
    return asyncio.run(bundle(BundleRequest(cwd=source, files=files, **options)))


def test_a_flaky_run_replays_elsewhere(make_tree, carve_json, replay, all_text, tmp_path):
    script = "#!/bin/sh\necho private log line | rev\n[ $FAILTRACE_TRIAL_INDEX = 2 ] || exit 0\n"
    source = make_tree({"t/flaky.sh": script + "echo BOOM >&2; exit 3\n", "unchosen": ""})
    made = recorded(source, [f"{source}/t/flaky.sh"], 4, stderr_contains="BOOM", concurrency=2)
    result = carve_json("bundle", made.id, "--file", "t/flaky.sh", cwd=source)
    assert (result["run_id"], Path(result["path"]).parent.name) == (made.id, "bundles")
    moved = Path(shutil.move(result["path"], tmp_path / "moved"))
    shutil.rmtree(source)
    assert str(tmp_path) not in all_text(moved)
    assert "private log line"[::-1] not in all_text(moved)
    listed = {it["path"]: it for it in json.loads((moved / "manifest.json").read_text())["files"]}
    files = {str(f.relative_to(moved)): f for f in moved.rglob("*") if f.is_file()}
    assert files.keys() - listed.keys() == {"manifest.json"}
    assert [path for path in files if path.startswith("source")] == ["source/t/flaky.sh"]
    for path in files.keys() & listed.keys():
        assert listed[path]["sha256"] == hashlib.sha256(files[path].read_bytes()).hexdigest()

    done = replay(moved)
    assert (done.returncode, "in 1 of 4 trials" in done.stdout) == (1, True)
    (artifacts,) = (moved / "replay-artifacts").iterdir()
    assert [trial.failed for trial in load_run(artifacts).trials] == [False, True, False, False]
    assert replay(moved, "--repeat", 1).returncode == 0
    load = "import runpy, sys; runpy.run_path(sys.argv[1])"
    assert subprocess.check_output([sys.executable, "-c", load, moved / "repro.py"]) == b""


def test_a_forgotten_file_does_not_pass_for_the_failure(make_tree, replay):
    source = make_tree({"fail.sh": FAILS})
    recorded(source, "sh fail.sh")
    empty = bundled(source)
    assert "no source" in empty.warnings[0]
    assert replay(empty.path).returncode == 2
    assert replay(bundled(source, "fail.sh").path).returncode == 1


def test_trials_in_place_see_what_earlier_ones_left(make_tree, replay):
    source = make_tree({"t.sh": "#!/bin/sh\nmkdir once\n"})
    recorded(source, "./t.sh", 2, expect_exit=1)
    made = bundled(source, "t.sh").path
    for _ in range(2):
        assert "in 1 of 2 trials" in replay(made).stdout


def test_an_editable_install_is_pointed_at_the_copy(make_tree, replay):
    source = make_tree({"src/shop.py": "raise KeyError('k')\n"})
    venv.create(source / ".venv", symlinks=True)
    (packages,) = source.glob(".venv/lib/*/site-packages")
    (packages / "shop.pth").write_text(f"{source}/src\n")
    recorded(source, [".venv/bin/python", "-c", "import shop"])
    made = bundled(source, "src/shop.py")
    (source / "src/shop.py").write_text("")
    assert made.prerequisites == (".venv",)
    assert replay(made.path, "--project", source).returncode == 1


def test_a_timeout_is_inconclusive(make_tree, replay):
    source = make_tree({"fail.sh": FAILS})
    recorded(source, "./fail.sh", timeout=0.3)
    done = replay(bundled(source, command="sleep 100").path)
    assert (done.returncode, "timeout" in done.stdout) == (2, True)


def test_a_test_report_is_read(make_tree, replay):
    report = '<testsuite><testcase name="t"><failure/></testcase></testsuite>'
    source = make_tree({"report.xml": report})
    recorded(source, ["cp", "report.xml", "{testReport}"], junit_test="t")
    assert replay(bundled(source, "report.xml").path).returncode == 1


def test_values_are_shared_only_when_asked(make_tree, replay, all_text, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "opensesame")
    monkeypatch.setenv("PASSED", "passed-on-by-name")
    source = make_tree({"t.sh": '#!/bin/sh\n[ -z "$ABSENT" ] && echo "error: $TOKEN" && exit 3\n'})
    recorded(source, "./t.sh", capture_env=["TOKEN,ABSENT"], env=["PASSED", "SET=set-in-words"])
    plain = bundled(source, "t.sh")
    assert plain.required_env == ("PASSED", "SET", "TOKEN")
    for value in ("opensesame", "passed-on-by-name", "set-in-words"):
        assert value not in all_text(plain.path)
    done = replay(plain.path, SET="")
    assert (done.returncode, "set PASSED, TOKEN" in done.stdout) == (2, True)

    values = tmp_path / "env.json"
    values.write_bytes(b'\xef\xbb\xbf{"SET": null}\r\n')
    shared = bundled(source, "t.sh", include_env=["TOKEN", "PASSED"], env_file=values)
    assert replay(shared.path, ABSENT="here").returncode == 1

    logs = bundled(source, include_evidence=True).path / "logs"
    assert (logs / "trials/001/stdout.txt").read_text() == "error: **********\n"


@pytest.mark.parametrize("variable", ["$FAILTRACE_INPUT", "$CARVE_INPUT_DIR/a"])
def test_an_input_is_relocated(make_tree, replay, variable):
    source, inputs = make_tree({}), make_tree({"a": "BOOM\n"}, "inputs")
    recorded(source, f'cat "{variable}"', signature=["BOOM"])
    made = bundled(source, input=inputs if "DIR" in variable else inputs / "a").path
    shutil.rmtree(inputs)
    assert replay(made).returncode == 1


def test_bad_requests_are_refused_and_leave_nothing(make_tree, tmp_path):
    source = make_tree({"fail.sh": FAILS, "d/big": "x" * 300_000, "list": "[]", "n": '{"A": 1}'})
    (tmp_path / "outside").write_text("private")
    (source / "link").symlink_to("fail.sh")
    (source / "d/up").symlink_to(tmp_path)
    os.mkfifo(source / "fifo")
    recorded(source, "./fail.sh")
    parent = tmp_path / "bundles"
    (parent / "empty").mkdir(parents=True)
    for options, cause in [
        ({"files": ["../outside"]}, "without `..`"),
        ({"files": [str(tmp_path / "outside")]}, "inside"),
        ({"files": ["link"]}, "is a link"),
        ({"files": ["d/up/outside"]}, "is a link"),
        ({"files": ["d"]}, "not a regular file"),
        ({"files": ["fifo"]}, "not a regular file"),
        ({"files": ["absent"]}, "does not exist"),
        ({"input": Path("d")}, "is a link"),
        ({"input": Path("absent")}, "does not exist"),
        ({"files": ["d/big"], "max_bundle_bytes": 299_999}, "max-bundle-bytes"),
        ({"max_bundle_bytes": 1000}, "max-bundle-bytes"),
        ({"include_env": ["HOME"]}, "no value"),
        ({"env_file": Path("fail.sh")}, "line 2: expected NAME=VALUE"),
        ({"env_file": Path("list")}, "JSON object"),
        ({"env_file": Path("n")}, "not a string"),
        ({"output": parent / "empty"}, "overwrites nothing"),
        ({"run": "no/such/run"}, "not a run"),
        ({"command": " "}, "no command"),
    ]:
        with pytest.raises(CarveError, match=cause):
            asyncio.run(bundle(BundleRequest(cwd=source, **{"output": parent / "new"} | options)))
        assert [path.name for path in parent.rglob("*")] == ["empty"]


def test_a_manifest_that_escapes_is_refused(make_tree, replay):
    source = make_tree({"fail.sh": FAILS})
    recorded(source, "./fail.sh")
    made = bundled(source, "fail.sh").path
    manifest = json.loads((made / "manifest.json").read_text())
    manifest["files"].append({"path": "source/../../escaped", "mode": 0o40755, "sha256": ""})
    (made / "manifest.json").write_text(json.dumps(manifest))
    done = replay(made)
    assert (done.returncode, "leads outside" in done.stdout) == (2, True)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_bisect_candidate_is_read_from_its_commit(make_tree, carve_json, replay):
    source = make_tree({"app/t.sh": "#!/bin/sh\n"})

    def commit(text):
        (source / "app/t.sh").write_text(text)
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "change"]):
            subprocess.run(["git", *words], cwd=source, check=True)

    commit("#!/bin/sh\n")
    commit("#!/bin/sh\ncat built; exit 3\n")
    app = source / "app"
    options = ["--good", "HEAD~", "--bad", "HEAD", "--no-ray", "-j1", "--min-failures", "1"]
    found = carve_json(
        "bisect", *options, "--setup", "echo error: X > built", "--", "./t.sh", cwd=app
    )
    commit("#!/bin/sh\n# fixed\n")
    (app / "untracked").touch()
    candidate = Path(found["path"]) / "runs" / found["first_bad"][:16]
    made = bundled(app, "t.sh", run=candidate)
    assert made.commit == found["first_bad"]
    with pytest.raises(CarveError, match="is not in commit"):
        bundled(app, "untracked", run=candidate)
    shutil.rmtree(source / ".git")
    with pytest.raises(CarveError, match="no longer holds"):
        bundled(app, "t.sh", run=candidate)
    assert replay(made.path).returncode == 1
