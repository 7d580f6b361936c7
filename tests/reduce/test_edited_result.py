"""--resume never costs what the user wrote into an unfinished result."""

import json
import os

import pytest

import carve

FAILS = "grep -qsx 7 a.txt && grep -qsx 40 a.txt && echo 'error: boom' && exit 1"


@pytest.fixture
def reduce(make_tree, tmp_path):
    source = make_tree({"a.txt": "".join(f"{n}\n" for n in range(60))})
    options = {"no_ray": True, "jobs": 1, "output": tmp_path / "out"}
    assert carve.reduce(FAILS, source, max_runs=8, **options).status == "limit_reached"
    return lambda **more: carve.reduce(FAILS, source, resume=True, **options | more)


@pytest.mark.parametrize("name", ["a.txt", "REPRO.md", ".carve/repro.json", ".carve/notes.txt"])
def test_an_edit_is_refused_until_it_has_a_place(reduce, tmp_path, name):
    with (tmp_path / "out" / name).open("a") as file:
        file.write("my own edit\n")
    with pytest.raises(carve.CarveError, match=f"{name} has changed"):
        reduce()
    assert reduce(output=tmp_path / "other", max_runs=8).verified
    assert "my own edit" in (tmp_path / "out" / name).read_text()


def test_an_edit_made_while_it_runs_is_kept_too(reduce, tmp_path):
    with pytest.raises(carve.CarveError, match="best tree is kept"):
        reduce(progress=lambda _: (tmp_path / "out/a.txt").write_text("mine\n"))
    assert (tmp_path / "out/a.txt").read_text() == "mine\n"
    assert reduce(force=True).after.lines == 2


def test_a_result_without_digests_goes_by_times(reduce, tmp_path):
    marker = tmp_path / "out/.carve/result.json"
    record = json.loads(marker.read_text())
    del record["digests"]
    marker.write_text(json.dumps(record))
    os.utime(tmp_path / "out/REPRO.md", (0, marker.stat().st_mtime + 5))
    with pytest.raises(carve.CarveError, match=r"REPRO\.md has changed"):
        reduce()
