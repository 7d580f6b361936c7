"""The fingerprint on what real tools printed. fixtures/capture.py describes the projects."""

import json
import tomllib
from pathlib import Path

import pytest

from carve.oracle.fingerprint import find_failures, lock
from carve.oracle.normalise import Site

FIXTURES = Path(__file__).parent / "fixtures"


def cases():
    for source in sorted(FIXTURES.glob("projects/*.toml")):
        captured = json.loads((FIXTURES / "captured" / f"{source.stem}.json").read_text())
        for title, project in tomllib.loads(source.read_text()).items():
            for name in project["commands"]:
                key = f"{title}/{name}"
                yield pytest.param(project, name, captured[key], id=f"{source.stem}/{key}")


@pytest.mark.parametrize(("project", "name", "runs"), list(cases()))
def test_keeps_the_failure_and_nothing_else(project, name, runs, tmp_path):
    def failures(run):
        # Readers ask which files exist, so lay them out, in a directory for each run.
        root = tmp_path / Path(run["root"]).name
        for path in project["files"]:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).touch()
        out, err = (run[stream].replace(run["root"], str(root)) for stream in ("stdout", "stderr"))
        return find_failures(out, err, Site(str(root)))

    baseline = [failures(run) for run in runs["baseline"]]
    fingerprint = lock(baseline)
    assert fingerprint is not None, baseline
    for text in project.get(f"shows_{name}", project["shows"]):
        assert text in fingerprint.words
    assert all(map(fingerprint.matches, baseline))
    reduced = failures(runs["reduced"])
    assert fingerprint.matches(reduced), (fingerprint, reduced)
    for label, run in runs["different"].items():
        assert not fingerprint.matches(failures(run)), (label, fingerprint)
