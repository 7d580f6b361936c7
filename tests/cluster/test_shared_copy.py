"""A node's copy of the prerequisites: every run sees it as the source has it."""

import asyncio
import sys

import pytest
from pools import open_farm, sh, tree_of, until

from carve.workers.inotify import Inotify
from carve.workers.node import stamps

PACKAGES = {"node_modules/a/lib/f": "one\n", "node_modules/b/f": "two\n", "env/pyvenv.cfg": ""}
LOOK = "find -L node_modules env -name __pycache__ -prune -o -type f -print | sort | xargs cksum"
MAPPED = "import mmap; f = open('node_modules/b/f', 'r+b'); mmap.mmap(f.fileno(), 0)[0] = 65"


@pytest.fixture(params=["inotify", "find"])
def watcher(request, monkeypatch):
    if request.param == "find":
        monkeypatch.setattr(Inotify, "watch", lambda *_: False)
        monkeypatch.setattr(stamps, "_FIND_FROM", 0)


@pytest.mark.parametrize(
    "write",
    [
        "echo eno > node_modules/a/lib/f",
        "mv node_modules/a/lib node_modules/a/old",
        "mkdir env/new; touch env/new/f",
        "rm -r env/*",
        f'{sys.executable} -S -c "{MAPPED}"',
    ],
)
async def test_a_write_is_undone(tmp_path, make_tree, watcher, write):
    async with open_farm(tmp_path) as farm:
        farm.add("a")
        whole = tree_of(make_tree(PACKAGES), farm.blobs).candidate()
        clean = (await farm.pool.run(sh(LOOK), whole)).excerpt
        for _ in range(2):
            assert (await farm.pool.run(sh(f"{write}; {LOOK}"), whole)).excerpt != clean
            assert (await farm.pool.run(sh(LOOK), whole)).excerpt == clean


async def test_a_run_beside_a_write_is_made_again(tmp_path, make_tree):
    async with open_farm(tmp_path) as farm:
        farm.add("a", 2)
        whole = tree_of(make_tree(PACKAGES), farm.blobs).candidate()
        wait = f"until [ -e {tmp_path}/written ]; do sleep 0.02; done"
        reader = sh(f"touch {tmp_path}/started; {wait}; cat node_modules/b/f")
        reading = asyncio.create_task(farm.pool.run(reader, whole))
        await until((tmp_path / "started").exists)
        await farm.pool.run(sh(f"echo x > node_modules/b/f; touch {tmp_path}/written"), whole)
        assert (await reading).excerpt == "two\n"
        assert farm.pool.runs == 4


async def test_bytecode_and_locks_are_no_writes(tmp_path, make_tree, watcher):
    async with open_farm(tmp_path) as farm:
        farm.add("a")
        whole = tree_of(make_tree(PACKAGES | {"env/.lock": ""}), farm.blobs).candidate()
        task = sh("mkdir -p env/__pycache__; echo >> env/__pycache__/m.pyc; : <> env/.lock")
        for _ in range(2):
            assert (await farm.pool.run(task, whole)).status == 0
        assert (farm.pool.runs, farm.notes) == (2, [])


async def test_a_slot_keeps_only_the_bytecode_of_untouched_modules(tmp_path, make_tree):
    async with open_farm(tmp_path) as farm:
        farm.add("a")
        whole = tree_of(make_tree(PACKAGES | {"env/a.py": "", "env/b.py": ""}), farm.blobs)
        script = (
            "cd env; echo >> b.py; mkdir -p __pycache__; cd __pycache__; touch a.pyc b.pyc c.pyc"
        )
        await farm.pool.run(sh(script), whole.candidate())
        assert (
            await farm.pool.run(sh("ls env/__pycache__"), whole.candidate())
        ).excerpt == "a.pyc\n"


async def test_what_the_setup_installs_is_kept(tmp_path, make_tree):
    async with open_farm(tmp_path, setup="echo installed > env/tool") as farm:
        farm.add("a")
        whole = tree_of(make_tree(PACKAGES), farm.blobs).candidate()
        assert (await farm.pool.run(sh("cat env/tool"), whole)).excerpt == "installed\n"
        assert not farm.notes
        for _ in range(2):
            seen = await farm.pool.run(sh("cat env/tool; rm env/tool"), whole)
            assert seen.excerpt == "installed\n"
