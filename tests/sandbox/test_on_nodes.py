"""The project's own path on a node, which may have nothing at that path."""

import asyncio
import dataclasses
import os

import pytest
from cluster.pools import open_farm, sh, tree_of

from carve.coordinator.refusals import Untrustworthy, require_self_contained
from carve.oracle.observation import Ending, Observation
from carve.tree.tree import Tree
from carve.workers.sandbox import Access, Sandbox

PACKAGES = {"node_modules/a/lib/f": "one\n", "node_modules/b/f": "two\n", "env/pyvenv.cfg": ""}
LOOK = "find node_modules env -name __pycache__ -prune -o -printf '%p %m\n' | sort"


def on_a_node(tmp_path, source, work, setup=None, path=None, **selection):
    """`work` gets a way to run a script, on a node that takes the project to lie at `path`."""

    async def main():
        async with open_farm(tmp_path, setup) as farm:
            farm.add("a", HOME=str(tmp_path / "home"))
            tree = tree_of(source, farm.blobs, **selection)
            if path:
                tree = Tree.of(dataclasses.replace(tree.snapshot, origins=(path,)), farm.blobs)

            async def run(script, **sandbox):
                seen = await farm.pool.run(sh(script, sandbox=Sandbox(**sandbox)), tree.candidate())
                assert seen.sandbox == "namespaces"
                return seen.excerpt

            await work(run)

    asyncio.run(main())


@pytest.mark.parametrize("parent", ["/", "/tmp/", "{home}/"])
def test_a_missing_path_is_made_up(machine, make_tree, tmp_path, parent):
    top = f"{parent.format(home=machine.home)}carve-test-{os.getpid()}"
    source = make_tree(PACKAGES | {"data/f": "three\n"})
    (machine.home / "beside").write_text("four\n")

    async def work(run):
        script = f"pwd -P; cat {top}/p/node_modules/b/f data/f ~/beside; echo >>~/marker"
        for _ in range(2):
            assert (await run(script)).startswith(f"{top}/p\ntwo\nthree\nfour\n")

    on_a_node(tmp_path, source, work, path=f"{top}/p", link=("data",))
    assert not os.path.exists(top) and os.listdir(machine.home) == ["beside"]


def test_what_setup_makes_beside_a_missing_path_is_real(machine, make_tree, tmp_path):
    async def work(run):
        assert await run("cat ~/tools/new env/new") == "1\n2\n"

    setup = "mkdir ~/tools; echo 1 >~/tools/new; echo 2 >env/new"
    on_a_node(tmp_path, make_tree(PACKAGES), work, setup, f"{machine.home}/missing/p")
    assert os.listdir(machine.home) == ["tools"]


def test_every_write_to_a_prerequisite_is_undone_but_bytecode(machine, make_tree, tmp_path):
    writes = [
        "echo other >node_modules/a/lib/f",
        "unlink node_modules/b/f",
        "mkdir env/new node_modules/.vite",
        "unlink node_modules/b/f; rmdir node_modules/b; mkdir node_modules/b",
    ]

    async def work(run):
        look = f"{LOOK}; cat node_modules/*/f node_modules/a/lib/f"
        clean = await run(f"mkdir node_modules/a/lib/__pycache__; {look}")
        for write in writes:
            await asyncio.sleep(0.06)  # From now on it goes by the layer's times.
            assert await run(look) == clean
            assert await run(f"{write}; {look}") != clean
            assert await run(look, access=Access.NETWORK) == clean
        assert await run("ls node_modules/a/lib") == "__pycache__\nf\n"

    on_a_node(tmp_path, make_tree(PACKAGES), work)


def test_a_cache_keeps_what_runs_add_and_gets_back_what_they_remove(machine, make_tree, tmp_path):
    (machine.home / ".cache/tool/downloads").mkdir(parents=True)

    async def work(run):
        await run("touch ~/.cache/tool/built")
        assert await run("ls ~/.cache/tool; rmdir ~/.cache/tool/downloads") == "built\ndownloads\n"
        assert await run("ls ~/.cache/tool") == "downloads\n"

    on_a_node(tmp_path, make_tree({}), work)


def test_a_node_that_lacks_a_neighbour_is_not_mistaken_for_the_failure(make_tree, tmp_path):
    source = make_tree({"t.sh": ""})
    seen = Observation(Ending.EXITED, 1, excerpt="cat: ../settings.ini: No such file", root="/n/p")
    require_self_contained(str(source), seen)
    (tmp_path / "settings.ini").touch()
    with pytest.raises(Untrustworthy, match=r"settings\.ini.*outside.*cd project"):
        require_self_contained(str(source), seen)
