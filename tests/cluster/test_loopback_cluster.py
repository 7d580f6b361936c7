import asyncio
import json
import os
import socket
import subprocess
import sys

import pytest
from loopback import LoopbackCluster
from pools import sh, tree_of, until, wait_for
from projects import FILES, assert_verified_and_minimal, start_carve

import carve
from carve.errors import CarveError
from carve.options.groups import Placement
from carve.tree.blobs import Blobs
from carve.workers.pool.hosting import open_pool


@pytest.fixture(scope="module")
def shared_cluster():
    with LoopbackCluster() as cluster:
        cluster.add("a", cpus=2)
        cluster.add("b", cpus=2, num_gpus=2)
        yield cluster


@pytest.fixture
def cluster(shared_cluster, monkeypatch):
    for key, value in shared_cluster.client_env.items():
        monkeypatch.setenv(key, value)
    return shared_cluster


def ask_head(cluster, program):
    start = f"import json, ray; head = ray._raylet.GcsClient({cluster.address!r})\n"
    done = subprocess.run([sys.executable, "-c", start + program], capture_output=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


async def refusal(tmp_path, **placement):
    with pytest.raises(CarveError) as caught:
        async with open_pool(Placement(**placement), tmp_path, print) as pool:
            await pool.ready()
    return str(caught.value)


def test_a_reduction_survives_a_killed_node_and_shuns_a_broken_one(cluster, tmp_path, make_tree):
    cluster.add("doomed", cpus=2)
    cluster.add("broken", env={"BROKEN": "1"})
    # The doomed node holds on to its first cut, and the others dawdle till it is lost.
    script = f"""
        [ -z "$BROKEN" ] || no-such-tool || exit
        if [ "$(cat check.sh parts/* | wc -l)" != 203 ] && [ -e check.sh ]; then
            [ $NODE != doomed ] || {{ touch {tmp_path}/stuck; sleep 200; }}
            [ -e {tmp_path}/noticed ] || sleep 1
        fi 2>/dev/null
        sh check.sh
    """
    options = ("--address", cluster.address, "--timeout", "3m")
    with start_carve(tmp_path, make_tree(FILES), *options, "--", "sh", "-c", script) as run:
        wait_for(lambda: (tmp_path / "stuck").exists() or run.process.poll() is not None)
        cluster.kill("doomed")
        wait_for(lambda: "Lost node" in run.said() or run.process.poll() is not None)
        (tmp_path / "noticed").touch()
        result = run.result()
    cluster.remove("broken")
    assert_verified_and_minimal(result, tmp_path / "carve-out")
    assert "Lost node doomed" in run.said()
    assert "Node broken is set aside" in run.said() and "no-such-tool" in run.said()
    for name in ("a", "b", "broken", "doomed"):
        wait_for(lambda name=name: not list(cluster.scratch(name).glob("carve-*")))


def shop(operator):
    cost = f"def cost(price, count):\n    return price {operator} count\n"
    tests = [f"def test_{number}():\n    assert shop.free() == 0\n" for number in range(9)]
    tests += ["def test_cost():\n    assert shop.cost(3, 4) == 12\n"]
    return {
        "shop.py": "def free():\n    return 0\n" + cost,
        "test_shop.py": "import shop\n" + "".join(tests),
    }


@pytest.mark.parametrize("cause", ["kept", "proven"])
def test_a_suite_is_narrowed_and_joined_on_a_cluster_and_keeps_its_cause(
    cause, cluster, tmp_path, make_tree
):
    good = make_tree(shop("*"), "good") if cause == "proven" else None
    result = carve.reduce(
        [sys.executable, "-m", "pytest", "-q"],
        make_tree(shop("+")),
        address=cluster.address,
        good=good,
        one_file=True,
        output=tmp_path / "out",
    )
    assert (result.cause, result.verified) == (cause, True)
    script = (result.path / "repro.py").read_text()
    assert "free" not in script and " + " in script
    subprocess.run([sys.executable, "-c", script.replace(" + ", " * ", 1)], check=True)


async def test_slots_spread_wait_for_nodes_and_get_the_nodes_environment(
    cluster, tmp_path, make_tree, monkeypatch
):
    monkeypatch.setenv("PRIVATE", "the-users-secret")
    whole = tree_of(make_tree({"f": "x"}), Blobs(tmp_path / "blobs")).candidate()
    placement = Placement(jobs=3, address=cluster.address, cpus_per_run=2)
    async with open_pool(placement, tmp_path, print) as pool:
        await until(lambda: pool.width == 2)
        task = sh("env", env={"GIVEN": "yes"}, keep_output=True)
        runs = await asyncio.gather(pool.run(task, whole), pool.run(task, whole))
        assert {seen.node for seen in runs} == {"a", "b"}
        for seen in runs:
            env = seen.stdout.decode()
            assert f"NODE={seen.node}\n" in env and "GIVEN=yes" in env
            assert f"PYTHONPATH={cluster.scratch(seen.node)}/" in env  # The code that was shipped.
            assert cluster.token not in env and "the-users-secret" not in env
            assert not [line for line in env.splitlines() if line.lstrip("_").startswith("RAY_")]
            assert ("OMP_NUM_THREADS" in env) == ("OMP_NUM_THREADS" in os.environ)

        status = "from ray.autoscaler.v2.sdk import get_cluster_status as status\n"
        status += f"demands = status({cluster.address!r}).resource_demands.placement_group_demand\n"
        status += "print(json.dumps([b.bundle for d in demands for b in d.bundles_by_count]))"
        assert await asyncio.to_thread(ask_head, cluster, status) == [{"CPU": 2}]
        await asyncio.to_thread(cluster.add, "late", 2)
        await until(lambda: pool.width == 3)
        assert "late" in {node.name for node in pool.nodes}
    cluster.remove("late")
    for log in cluster.directory.glob("ray/session_*/logs/**/*"):
        assert not log.is_file() or b"the-users-secret" not in log.read_bytes()


async def test_each_slot_gets_its_own_gpu_and_a_dead_actor_is_replaced(cluster, tmp_path):
    placement, notes = Placement(address=cluster.address, resources={"GPU": 1}), []
    async with open_pool(placement, tmp_path, notes.append) as pool:
        await until(lambda: pool.width == 2)
        task = sh("printf $NODE$CUDA_VISIBLE_DEVICES", cwd="/")
        cluster.actor_on("b").kill()
        await until(lambda: notes and pool.width == 2)
        runs = await asyncio.gather(pool.run(task), pool.run(task))
        assert {seen.excerpt for seen in runs} == {"b0", "b1"}


async def test_it_gives_up_when_no_node_fits(cluster, tmp_path):
    said = await refusal(tmp_path, address=cluster.address, resources={"quantum": 1}, node_wait=1)
    assert "no usable node with 1 CPU, 1 quantum" in said


@pytest.mark.parametrize("token", ["0" * 64, None])
async def test_a_wrong_or_missing_token_is_named(cluster, tmp_path, monkeypatch, token):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_AUTH_TOKEN", token) if token else monkeypatch.delenv("RAY_AUTH_TOKEN")
    assert "RAY_AUTH_TOKEN" in await refusal(tmp_path, address=cluster.address)


async def test_a_version_mismatch_is_named(cluster, tmp_path):
    key = 'b"CLUSTER_METADATA"'
    swap = f"""
old = head.internal_kv_get({key}, b"cluster")
head.internal_kv_put({key}, json.dumps(json.loads(old) | %r).encode(), True, b"cluster")
print(old.decode())
"""
    real = ask_head(cluster, swap % {"ray_version": "2.9.0", "python_version": "3.10.4"})
    try:
        assert "Ray 2.9.0 on Python 3.10.4" in await refusal(tmp_path, address=cluster.address)
    finally:
        ask_head(cluster, swap % real)


async def test_a_wrong_address_is_named(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        assert "cannot reach" in await refusal(tmp_path, address=f"ray://{address}")
        assert "not the address" in await refusal(tmp_path, address=f"http://{address}")
    assert "needs --address" in await refusal(tmp_path, resources={"GPU": 1})
