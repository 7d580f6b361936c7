"""What release 0.1.0 stored still opens whole. fixtures/record.sh made the archive."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import carve
from carve.plain import to_plain

RECORDED_IN = "/tmp/stored"
HERE = {"no_ray": True, "jobs": 1}


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The archive's content, as if it had been recorded in this test's directory."""
    with tarfile.open(Path(__file__).parent / "fixtures/0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    for record in (*tmp_path.glob("store/**/*.json"), *tmp_path.glob("answers/*.json")):
        record.write_text(record.read_text().replace(RECORDED_IN, str(tmp_path)))
    monkeypatch.setenv("CARVE_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path


@pytest.fixture
def answer(root):
    def read(name):
        found = json.loads((root / f"answers/{name}.json").read_text())
        del found["schema_version"]
        return found

    return read


def as_far_as(old, new):
    """`new` without the keys that have been added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old.keys() & new.keys()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new, strict=True))
    return new


def assert_tells_the_same(old, result):
    assert as_far_as(old, to_plain(result)) == old


def replay(home):
    return subprocess.run(
        [sys.executable, "-IS", home / "repro.py"], capture_output=True
    ).returncode


@pytest.mark.parametrize("name", ["run", "copies", "verify", "bisect", "minimize"])
def test_every_kind_of_run_is_inspected(answer, name):
    assert_tells_the_same(answer(f"inspect-{name}"), carve.inspect(answer(name)["id"]))


def test_output_is_read_and_compared(answer):
    one, other = answer("run")["id"], answer("copies")["id"]
    assert_tells_the_same(answer("inspect-trial"), carve.inspect(one, trial=3))
    assert_tells_the_same(answer("compare"), carve.compare(one, other, trial_b=2))


def test_the_store_is_listed(answer, root):
    listing = subprocess.check_output([sys.executable, "-m", "carve", "artifacts", "--json"])
    old, new = (
        {it["id"]: (it["kind"], it["status"], it["command"], it["refers_to"]) for it in entries}
        for entries in (answer("artifacts")["entries"], json.loads(listing)["entries"])
    )
    assert new == old


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_run_is_a_baseline(answer, root):
    def verify(**options):
        return carve.verify(["./check"], answer("run")["id"], env={"MODE": "strict"}, **options)

    assert verify().status == "target_observed"
    (root / "project/ledger.txt").write_text("settled\n")
    assert "source changed (ledger.txt)" in verify().reasons[0]
    assert verify(allow_change="source:the fix").status == "target_not_observed"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("name", ["copies", "bisect", "minimize"])
def test_a_run_is_bundled_and_replays(answer, name, monkeypatch):
    monkeypatch.delenv("TZ", raising=False)
    files = ["check"] if name == "minimize" else ["check", "ledger.txt"]
    assert replay(carve.bundle(answer(name)["id"], files=files).path) == 1


@pytest.mark.parametrize("home", ["run-bundle", "result-bundle", "result/.carve"])
def test_what_was_shared_replays(root, home):
    assert replay(root / home) == 1


def test_a_result_is_bundled_with_its_guard(root):
    bundle = carve.bundle(root / "result").path
    assert replay(bundle) == 1
    assert "test -s entries.txt" in (bundle / "README.md").read_text()


def test_a_reduction_goes_on_from_the_stored_tree(answer, root):
    def reduce(**options):
        return carve.reduce((root / "command").read_text(), root / "tree", **HERE, **options)

    stored = answer("unfinished")["after"]["lines"]
    # So few runs get nowhere near the stored tree by themselves.
    assert reduce(max_runs=8, output=root / "fresh", store=root / "other").after.lines > 2 * stored
    assert reduce(max_runs=8, output=root / "unfinished", resume=True).after.lines <= stored
    finished = reduce(output=root / "unfinished", resume=True)
    assert (finished.status, finished.verified, finished.after.lines) == ("completed", True, 4)
