import asyncio
import os
import time

import pytest

from carve.commands.trials.artifacts import artifacts, prune
from carve.evidence.folders import claim, new_folder, new_id, write_record
from carve.evidence.location import store_for
from carve.evidence.recorder import Recorder
from carve.evidence.records import Recipe
from carve.options.requests import ArtifactsRequest, PruneRequest

DAY = 24 * 3600


@pytest.fixture
def store(project):
    return store_for(project)


@pytest.fixture
def sweep(project):
    return lambda **options: asyncio.run(prune(PruneRequest(cwd=project, **options)))


def empty_run(directory):
    return Recorder(directory, Recipe(("true",), "/")).finish()


def holder(store, kind, **record):
    with new_folder(store, kind) as folder:
        write_record(folder / "result.json", record)
    return folder


def age(*folders):
    for folder in folders:
        for path in (folder, *folder.rglob("*")):
            os.utime(path, (0, time.time() - 40 * DAY), follow_symlinks=False)


def test_listing_and_budget(carve_json, record, store):
    assert carve_json("artifacts", "--max-bytes", "0")[0] == 0
    run = record()
    bundle = holder(store, "bundles", status="written", run=run.id)
    total = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
    status, listing = carve_json("artifacts", "--max-bytes", total)
    assert (status, listing["bytes"]) == (0, total)
    assert [(e["kind"], e["status"], e["referenced_by"]) for e in listing["entries"]] == [
        ("bundles", "written", []),
        ("runs", "completed", [bundle.name]),
    ]
    assert carve_json("artifacts", "--max-bytes", total - 1)[0] == 1


def test_prune_follows_references_from_what_stays(store, sweep):
    lone, baseline, stale = (empty_run(store / "runs" / new_id()).path for _ in range(3))
    bisection = holder(store, "bisects", baseline=baseline.name)
    nested = empty_run(bisection / "candidates/1")
    old_verification = holder(store, "verifications", baseline=stale.name)
    bundle = holder(store, "bundles", run=nested.header.id)
    age(lone, baseline, stale, bisection, old_verification)
    assert sweep(dry_run=True).removed == 3
    assert lone.exists()
    assert {entry.path for entry in sweep().entries} == {lone, stale, old_verification}
    assert set(store.glob("*/*")) == {baseline, bisection, bundle}


def test_prune_spares_what_is_in_use_and_the_newest(store, sweep):
    older, newer = (empty_run(store / "runs" / new_id()).path for _ in range(2))
    age(older, newer)
    reduction = store / "reductions" / ("0f" * 16)
    with claim(reduction), Recorder(holder(store, "bisects") / "1", Recipe(("x",), "/")):
        age(*store.glob("[rb][ei]*/*"))
        assert [entry.path for entry in sweep(keep=1).entries] == [older]
        assert [entry.path for entry in sweep().entries] == [newer]
    assert sweep(older_than=0).removed == 2


def test_prune_removes_nothing_that_is_not_carves(make_tree, sweep):
    mine = make_tree(
        {"runs/experiment-1/run.json": "{}", "bundles/app.js": "", "data/x": "1"}, "mine"
    )
    (mine / "runs" / new_id()).symlink_to(mine / "data")
    with new_folder(mine, "runs") as damaged:
        (damaged / "link").symlink_to(mine / "data")
    listing = asyncio.run(artifacts(ArtifactsRequest(store=mine)))
    assert sorted(entry.status for entry in listing.entries) == ["damaged", *["foreign"] * 3]
    before = set(mine.rglob("*"))
    sweep(store=mine, older_than=0)
    assert before - set(mine.rglob("*")) == {damaged, damaged / "lock", damaged / "link"}


def test_prune_from_the_command_line(carve, project, store, tmp_path):
    age(empty_run(store / "runs" / new_id()).path)
    assert "Removed 0" in carve("artifacts", "prune").stdout
    assert "Removed 0" in carve("artifacts", "prune", "--older-than", "41d", cwd=project).stdout
    assert "Would remove 1" in carve("artifacts", "--cwd", project, "prune", "--dry-run").stdout
    assert "Removed 1" in carve("artifacts", "prune", "--all-projects").stdout
