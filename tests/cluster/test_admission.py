import asyncio

import pytest
from pools import open_farm, sh, tree_of, until

from carve.coordinator.admission import admit_others, first_run
from carve.oracle.criteria import Criteria, Pattern

BEHAVIOURS = {
    "sound": "echo 'error: the total is wrong'; exit 1",
    "toolless": "no-such-tool",
    "passing": "true",
    "moduleless": "echo \"ModuleNotFoundError: No module named 'yaml'\"; exit 1",
    "outdated": "echo 'error: unknown option --fast'; exit 1",
}
TASK = sh('eval "$DOES"')
LOCKED = sh('eval "$DOES"', criteria=Criteria((Pattern("total is wrong"),), exit_code=1))


def add(farm, kind):
    return farm.add(f"{kind}-{len(farm.workers)}", DOES=BEHAVIOURS[kind])


@pytest.mark.parametrize(
    "kinds",
    [
        "toolless sound",
        "toolless toolless toolless sound",
        "passing passing sound",
        "moduleless moduleless sound",
        "outdated sound sound",
        "sound outdated sound",
    ],
)
async def test_the_first_run_is_not_a_broken_nodes(tmp_path, make_tree, kinds):
    async with open_farm(tmp_path) as farm:
        whole = tree_of(make_tree({"a": "x"}), farm.blobs).candidate()
        for kind in kinds.split():
            add(farm, kind)
        seen = await first_run(farm.pool, TASK, whole)
        assert "total is wrong" in seen.excerpt
        assert [node.name for node in farm.pool.nodes] == [seen.node]


async def test_it_waits_for_a_node_that_is_about_to_be_ready(tmp_path, make_tree):
    async with open_farm(tmp_path) as farm:
        whole = tree_of(make_tree({"a": "x"}), farm.blobs).candidate()
        broken, farm.pool.arriving = add(farm, "toolless"), 1
        first = asyncio.create_task(first_run(farm.pool, TASK, whole))
        await until(lambda: broken.finished)
        farm.pool.arriving = 0
        add(farm, "sound")
        assert (await first).node == "sound-1"


@pytest.mark.parametrize(("task", "kind", "runs"), [(LOCKED, "sound", 1), (TASK, "passing", 3)])
async def test_a_clear_answer_needs_few_runs(tmp_path, make_tree, task, kind, runs):
    async with open_farm(tmp_path) as farm:
        for _ in range(6):
            add(farm, kind)
        await first_run(farm.pool, task, tree_of(make_tree({"a": "x"}), farm.blobs).candidate())
        assert farm.pool.runs == runs


async def test_other_nodes_count_once_the_failure_reproduces_on_them(tmp_path, make_tree):
    async with open_farm(tmp_path) as farm:
        pool, whole = farm.pool, tree_of(make_tree({"a": "x"}), farm.blobs).candidate()
        for kind in ("sound", "outdated", "sound"):
            add(farm, kind)
        await first_run(pool, LOCKED, whole)
        admit_others(pool, LOCKED, whole, tries=2)
        add(farm, "toolless"), add(farm, "sound")
        farm.add("flaky", DOES=f"mkdir {tmp_path}/once || {{ {BEHAVIOURS['sound']}; }}")
        assert pool.width == 1
        await until(lambda: not pool.standby)
        assert {node.name for node in pool.nodes} == {"sound-0", "sound-2", "sound-4", "flaky"}
        outdated, toolless = sorted(farm.notes)
        assert "outdated-1" in outdated and "unknown option --fast" in outdated
        assert "exit 127" in toolless and "no-such-tool" in toolless


async def test_a_node_that_agreed_stands_in_for_the_first(tmp_path, make_tree):
    async with open_farm(tmp_path) as farm:
        pool, whole = farm.pool, tree_of(make_tree({"a": "x"}), farm.blobs).candidate()
        for kind in ("passing", "sound", "sound"):
            add(farm, kind)
        await first_run(pool, TASK, whole)
        pool.nodes[0].host.lost.set_result(None)
        assert (await pool.run(TASK, whole)).node == "sound-2"
