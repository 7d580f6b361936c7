"""Properties of slots, and of the messages that workers are sent."""

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pools import open_farm, sh, tree_of
from strategies import values_of

from carve.commands.warm import warm_patterns
from carve.oracle.observation import Observation
from carve.tree.blobs import Blobs
from carve.tree.delta import Delta
from carve.tree.snapshot import Kind, Snapshot
from carve.workers.node import stamps
from carve.workers.node.slot import Slot
from carve.workers.wire import Base, Probe, WorkerSettings, pack, unpack

FILES = dict.fromkeys(["f", "g", "a/f", "a/b/f", "a/b/g", "c/f"], "one\ntwo\nsix\n")
PATHS = [*FILES, "a", "a/b", "c", "empty", "link"]
SPANS = st.sampled_from([((0, 4, b""),), ((4, 8, b"ten\n"),), ((0, 4, b""), (8, 12, b""))])
DELTAS = st.builds(
    Delta,
    st.lists(st.sampled_from(PATHS), max_size=2).map(tuple),
    st.dictionaries(st.sampled_from(list(FILES)), SPANS),
)


def rewrite_unseen(path):
    before = path.stat()
    path.write_bytes(path.read_bytes().upper())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def remove(path):
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


DAMAGE = [
    rewrite_unseen,
    remove,
    lambda path: path.chmod(0o700),
    lambda path: path.rename(path.with_name("moved")),
    lambda path: (path / "new").mkdir(),
    lambda path: (remove(path), path.mkdir()),
    lambda path: (remove(path), path.touch()),
    lambda path: (remove(path), path.symlink_to(".")),
]
RUNS = st.lists(st.tuples(st.sampled_from(DAMAGE), st.sampled_from(PATHS)), max_size=3)


def on_disk(root):
    def facts(path):
        mode = path.lstat().st_mode
        is_file, is_link = stat.S_ISREG(mode), stat.S_ISLNK(mode)
        return mode, is_file and path.read_bytes(), is_link and path.readlink()

    return {str(path.relative_to(root)): facts(path) for path in Path(root).rglob("*")}


@pytest.mark.parametrize("find_from", [0, 10**9])
@given(steps=st.lists(st.tuples(DELTAS, RUNS), min_size=2, max_size=5))
def test_a_patched_slot_equals_a_fresh_copy(make_tree, tmp_path, monkeypatch, find_from, steps):
    monkeypatch.setattr(stamps, "_FIND_FROM", find_from)
    source, home = make_tree(FILES), Path(tempfile.mkdtemp(dir=tmp_path))
    with contextlib.suppress(FileExistsError):
        (source / "empty").mkdir()
        (source / "link").symlink_to("a")
    with contextlib.closing(Blobs(home / "blobs")) as blobs:
        whole = tree_of(source, blobs)
        used, fresh = (Slot(Path(tempfile.mkdtemp(dir=home)), blobs) for _ in range(2))
        for delta, run in steps:
            tree = whole.candidate(delta).tree
            fresh.empty()
            for slot in (used, fresh):
                slot.hold(tree.snapshot, tree.layout, "")
            found = on_disk(used.root)
            assert found == on_disk(fresh.root) and found.keys() == tree.layout.keys()
            for path in found:
                if tree.snapshot.entries[path].kind is Kind.FILE:
                    assert found[path][1] == tree.read(path)
            for damage, path in run:
                with contextlib.suppress(OSError):
                    damage(Path(used.root, path))


@pytest.mark.parametrize(
    ("globs", "left"),
    [
        (["out/"], "out/a.o out/deep/b.log out/deep/b.o"),
        (["out/", "!*.log"], "out/a.o out/deep/b.o"),
        (["out/*", "!b.o"], "out/a.o out/deep/b.log"),
        (["*.o", "!out/deep/"], "c.o out/a.o"),
        (["*.o", "!out/", "b.o"], "c.o out/deep/b.o"),
    ],
)
async def test_the_last_warm_pattern_that_matches_decides(tmp_path, make_tree, globs, left):
    async with open_farm(tmp_path) as farm:
        farm.add("a")
        whole, warm = tree_of(make_tree({"f": ""}), farm.blobs).candidate(), warm_patterns(globs)
        build = "mkdir -p out/deep; touch c.o out/a.o out/deep/b.o out/deep/b.log"
        await farm.pool.run(sh(build, warm=warm), whole)
        seen = await farm.pool.run(sh("find * -type f -name '*.*' | sort", warm=warm), whole)
        assert seen.excerpt.split() == left.split()


@pytest.mark.parametrize("kind", [Probe, Base, WorkerSettings, Observation, Snapshot])
@settings(max_examples=25)
@given(data=st.data())
def test_a_message_survives_a_round_trip(kind, data):
    message = data.draw(values_of(kind))
    assert repr(unpack(kind, pack(message))) == repr(message)
