import asyncio
import os
import random

import pytest
from pools import open_farm, sh, tree_of, until

from carve.errors import CarveError
from carve.oracle.observation import Ending
from carve.tree.delta import Delta
from carve.workers.pool import shipping
from carve.workers.pool.node import stopped_run


async def test_cancelled_runs_give_their_slots_back_and_no_slot_is_shared(tmp_path, make_tree):
    chance = random.Random(1)
    async with open_farm(tmp_path) as farm:
        pool, whole = farm.pool, tree_of(make_tree({"a": "x"}), farm.blobs).candidate()
        farm.add("a", 2), farm.add("b", 3)
        claim = f"{tmp_path}/claim-$CARVE_SLOT"
        task = sh(f"mkdir {claim} && sleep 0.01", teardown=f"rmdir {claim}")
        runs = [asyncio.create_task(pool.run(task, whole)) for _ in range(80)]
        for run in chance.sample(runs, 40):
            await asyncio.sleep(chance.random() / 100)
            pool.limit = chance.choice([None, None, 2])
            run.cancel()
        await asyncio.wait(runs)
        assert {run.result().status for run in runs if not run.cancelled()} == {0}
        assert pool.busy == 0
        assert sorted(slot for node in pool.nodes for slot in node.free) == [0, 1, 2, 3, 4]


async def test_a_limit_narrows_the_pool_and_waiters_go_in_turn(tmp_path):
    async with open_farm(tmp_path) as farm:
        farm.add("a", 4)
        farm.pool.limit = 1
        tasks = [sh(f"echo {n} >>log; echo {n} >>log", cwd=str(tmp_path)) for n in range(6)]
        await asyncio.gather(*map(farm.pool.run, tasks))
        assert (tmp_path / "log").read_text().split() == [str(n // 2) for n in range(12)]


async def test_a_run_on_a_lost_node_is_made_elsewhere(tmp_path):
    async with open_farm(tmp_path) as farm:
        doomed = farm.add("doomed")
        task = sh("touch $NODE; [ $NODE = sound ] || sleep 100", cwd=str(tmp_path))
        run = asyncio.create_task(farm.pool.run(task))
        await until((tmp_path / "doomed").exists)
        doomed.host.lost.set_result(None)
        await until(lambda: not farm.pool.width)
        farm.add("sound")
        assert ((await run).node, (await run).status) == ("sound", 0)


async def test_a_run_that_kills_its_hosts_is_given_up_and_its_neighbours_are_not(tmp_path):
    async with open_farm(tmp_path) as farm:
        killer = asyncio.create_task(farm.pool.run(sh("touch kill; sleep 100", cwd=str(tmp_path))))
        innocent = sh("until [ -e over ]; do sleep 0.02; done", cwd=str(tmp_path))
        neighbours = asyncio.gather(*(farm.pool.run(innocent) for _ in range(2)))
        for attempt in range(3):
            node = farm.add(f"node-{attempt}", 3)
            if attempt == 2:
                (tmp_path / "over").touch()
            await until((tmp_path / "kill").exists)
            (tmp_path / "kill").unlink()
            node.host.lost.set_result(None)
            await node.gone.wait()
        assert (await killer).ending is Ending.LOST
        farm.add("last", 3)
        assert [seen.status for seen in await neighbours] == [0, 0]


@pytest.mark.parametrize("races", [True, False])
async def test_a_straggler_is_raced_only_if_the_job_allows(tmp_path, make_tree, races):
    async with open_farm(tmp_path) as farm:
        pool, whole = farm.pool, tree_of(make_tree({"a": "x"}), farm.blobs).candidate()
        farm.add("slow", PAUSE="100" if races else "3.5"), farm.add("quick", PAUSE="0")
        pool.races_stragglers = races
        for _ in range(3):
            await pool.run(sh("true"), whole)
        seen = await pool.run(sh("sleep $PAUSE"), whole)
        assert (seen.node, seen.status) == ("quick" if races else "slow", 0)
        await until(lambda: pool.busy == 0)
        assert (await pool.run(sh("true"), whole)).node == seen.node


async def test_a_failed_pool_raises_in_those_who_wait(tmp_path):
    async with open_farm(tmp_path) as farm:
        waiting = asyncio.create_task(farm.pool.run(sh("true")))
        await asyncio.sleep(0)
        farm.pool.fail(CarveError("no nodes"))
        for run in (waiting, farm.pool.run(sh("true")), farm.pool.ready()):
            with pytest.raises(CarveError, match="no nodes"):
                await run


async def test_setup_runs_once_a_node_in_the_tree_and_its_services_last(tmp_path, make_tree):
    setup = f"cat greeting >>{tmp_path}/$NODE.log; sleep 100 & echo $! >{tmp_path}/$NODE.pid"
    async with open_farm(tmp_path, setup) as farm:
        whole = tree_of(make_tree({"greeting": "hi\n"}), farm.blobs).candidate()
        farm.add("a", 2), farm.add("b", 2)
        task = sh(f"kill -0 $(cat {tmp_path}/$NODE.pid)")
        runs = await asyncio.gather(*(farm.pool.run(task, whole) for _ in range(8)))
        assert {(seen.node, seen.status) for seen in runs} == {("a", 0), ("b", 0)}
    for name in "ab":
        assert (tmp_path / f"{name}.log").read_text() == "hi\n"
        with pytest.raises(ProcessLookupError):
            os.kill(int((tmp_path / f"{name}.pid").read_text()), 0)


async def test_a_failed_setup_costs_its_node_or_else_the_job(tmp_path, make_tree):
    setup = "echo no disk on $NODE; [ $NODE = sound ]"
    async with open_farm(tmp_path, setup) as farm:
        whole = tree_of(make_tree({"a": "x"}), farm.blobs).candidate()
        for name in ("one", "two", "three", "sound"):
            farm.add(name)
        assert (await farm.pool.run(sh("true"), whole)).node == "sound"
        assert "no disk on one" in farm.notes[0]
    (tmp_path / "again").mkdir()
    async with open_farm(tmp_path / "again", setup) as farm:
        farm.add("one")
        with pytest.raises(CarveError, match=r"(?s)no node is left.*--setup.*no disk on one"):
            await farm.pool.run(sh("true"), whole)


async def test_a_blob_crosses_once_and_a_probe_is_a_small_delta(tmp_path, make_tree):
    big = random.Random(2).randbytes(9 << 20)
    async with open_farm(tmp_path) as farm:
        node = farm.add("a", 2)
        for version in "12":
            source = make_tree({"big": big, "twin": big, "note": f"{version}\nrest\n"})
            cut = tree_of(source, farm.blobs).candidate(Delta(cut={"note": ((2, 7, b""),)}))
            task = sh(f"cmp big {source}/../project/twin && cat note")
            seen = await farm.pool.run(task, cut)
            assert (seen.status, seen.excerpt) == (0, f"{version}\n")
        assert node.shipper.blob_bytes == len(big) + 14
        assert node.host.methods.count("receive") > 2
        assert node.probe_bytes < 2 * 4096


async def test_a_linked_path_that_a_node_lacks_is_sent(tmp_path, make_tree):
    source = make_tree({"data/set/one": "1\n", "data/run": "#!/bin/sh\ncat data/alias\n", "a": "x"})
    (source / "data/alias").symlink_to("set/one")
    async with open_farm(tmp_path) as farm:
        farm.add("a")
        whole = tree_of(source, farm.blobs, link=("data",)).candidate()
        await farm.pool.run(sh("true"), whole)
        source.rename(tmp_path / "out-of-reach")
        assert (await farm.pool.run(sh("data/run"), whole)).excerpt == "1\n"


async def test_snapshots_neither_pile_up_nor_thrash(tmp_path, make_tree, monkeypatch):
    monkeypatch.setattr(shipping, "_SNAPSHOTS_KEPT", 20)
    async with open_farm(tmp_path) as farm:
        node = farm.add("a", 4)
        commits = []
        for n in range(48):
            files = {"n": str(n), "node_modules/m/n": "m" * n}
            commits.append(tree_of(make_tree(files, f"commit-{n}"), farm.blobs).candidate())
        task = sh("cat n node_modules/m/n")
        for first in (0, 16, 32):
            numbers = list(range(first, first + 16)) * 2
            runs = await asyncio.gather(*(farm.pool.run(task, commits[n]) for n in numbers))
            assert [seen.excerpt for seen in runs] == [f"{n}{'m' * n}" for n in numbers]
        assert node.host.methods.count("add_snapshot") == 48
        assert len(list(tmp_path.glob("node-0/shared-*"))) <= 20 + 4
        assert (await farm.pool.run(task, commits[1])).excerpt == "1m"


async def test_any_of_many_bases_gives_its_own_content(tmp_path, make_tree):
    chance = random.Random(3)
    async with open_farm(tmp_path) as farm:
        farm.add("a", 3)
        trees = [tree_of(make_tree({"f": "abcdefghijklmnopqrstuvwxyz"}), farm.blobs)]
        for _ in range(30):
            at = chance.randrange(26)
            trees.append(
                chance.choice(trees).candidate(Delta(cut={"f": ((at, at + 1, b""),)})).tree
            )
        picked = chance.choices(trees, k=90)
        runs = await asyncio.gather(*(farm.pool.run(sh("cat f"), t.candidate()) for t in picked))
        assert [seen.excerpt.encode() for seen in runs] == [tree.read("f") for tree in picked]


async def test_a_stopped_run_keeps_its_output(tmp_path):
    async def run():
        try:
            await farm.pool.run(task)
        except asyncio.CancelledError as cancellation:
            return stopped_run(cancellation, 1)

    async with open_farm(tmp_path) as farm:
        farm.add("a")
        task = sh("echo so far; touch said; sleep 200", cwd=str(tmp_path), keep_output=True)
        running = asyncio.create_task(run())
        await until((tmp_path / "said").exists)
        running.cancel()
        seen = await running
        assert (seen.ending, seen.stdout) == ("cancelled", b"so far\n")
