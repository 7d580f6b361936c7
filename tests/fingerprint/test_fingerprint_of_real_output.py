"""The fingerprint on what real tools printed. fixtures/capture.py describes the projects."""

import json
import runpy
from pathlib import Path

import pytest

from carve.oracle.fingerprint import Failure, Fingerprint, find_failures, lock
from carve.oracle.normalise import Site
from carve.plain import from_plain

FIXTURES = Path(__file__).parent / "fixtures"


def load():
    projects = runpy.run_path(FIXTURES / "capture.py")["projects"]
    for source in sorted(FIXTURES.glob("projects/*.toml")):
        captured = json.loads((FIXTURES / "captured" / f"{source.stem}.json").read_text())
        for title, project in projects(source):
            for name in project["commands"]:
                yield f"{source.stem}/{title}/{name}", (project, name, captured[f"{title}/{name}"])


CASES = dict(load())
# As carve stored them before it knew reports by their shape.
STORED = json.loads((FIXTURES / "stored.json").read_text())
# As carve 0.1 stored them, with offsets, excerpts and suggestions.
WITH_POSITIONS = json.loads((FIXTURES / "stored_with_positions.json").read_text())


@pytest.fixture
def read(case, tmp_path):
    def failures(run, wanted=None):
        # Readers ask which files exist, so lay them out, in a directory for each run.
        root = tmp_path / Path(run["root"]).name
        for path in CASES[case][0]["files"]:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).touch()
        out, err = (run[stream].replace(run["root"], str(root)) for stream in ("stdout", "stderr"))
        return find_failures(out, err, Site(str(root)), wanted)

    return failures


@pytest.mark.parametrize("case", CASES)
def test_keeps_the_failure_and_nothing_else(case, read):
    project, name, runs = CASES[case]
    baseline = [read(run) for run in runs["baseline"]]
    fingerprint = lock(baseline)
    assert fingerprint is not None, baseline
    for text in project.get(f"shows_{name}", project["shows"]):
        assert text in fingerprint.words
    assert all(map(fingerprint.matches, baseline))
    for run in (runs["reduced"], *runs.get("same", {}).values()):
        assert fingerprint.matches(read(run, fingerprint)), (fingerprint, read(run))
    for label, run in runs["different"].items():
        assert not fingerprint.matches(read(run, fingerprint)), (label, fingerprint)


@pytest.mark.parametrize("case", STORED)
def test_a_stored_fingerprint_is_still_found(case, read):
    first, *also = (Failure(**fields) for fields in STORED[case])
    stored, run = Fingerprint(first, tuple(also)), CASES[case][2]["baseline"][0]
    assert not stored.matches(read(run))
    assert stored.matches(read(run, stored))


@pytest.mark.parametrize("case", WITH_POSITIONS)
def test_a_fingerprint_that_was_stored_with_its_positions_is_still_found(case, read):
    stored = from_plain(Fingerprint, WITH_POSITIONS[case])
    assert stored.matches(read(CASES[case][2]["baseline"][0], stored))
