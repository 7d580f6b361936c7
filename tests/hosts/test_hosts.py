"""Real `ray start` hosts that share no files. This needs root, and takes minutes."""

import os
import shutil
import subprocess

import pytest
import yaml
from network import COMPOSE, DEPLOY, Network
from pools import wait_for
from projects import FILES, assert_verified_and_minimal, start_carve

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("ip"), reason="needs root and iproute2"
)


@pytest.fixture(scope="module")
def network():
    with Network() as network:
        network.start_node("head", "head")
        wait_for(lambda: network.is_up("head"), 180)
        network.add_host("laptop")
        yield network


def start_workers(network, *names):
    for name in names:
        network.start_node(name)
    wait_for(lambda: all(map(network.is_up, names)), 180)


@pytest.fixture(scope="module")
def worker(network):
    start_workers(network, "steady")


def place(network, host, name, files):
    """Write a project onto one host's disk, and return its path on that host."""
    for path, text in files.items():
        file = network.files(host) / name / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return network.disk / name


def carve_on(network, host, cwd, *args):
    return start_carve(cwd, *args, prefix=network.on(host), env=network.env(host))


def test_a_reduction_survives_a_killed_node_and_a_partition_and_uses_a_new_node(network, tmp_path):
    start_workers(network, "killed", "severed")
    source = place(network, "head", "faults", FILES)
    # On the first two hosts, probes stall after a while, so that both are lost mid-run.
    script = """
        echo >>~/probes
        [ $NODE = added ] || [ $(wc -l <~/probes) -le 10 ] || { touch ~/stalled; sleep 300; }
        sleep 0.1; sh check.sh
    """
    options = ("--address", "head:6379", "--timeout", "5m", "-o", network.disk / "out")
    options += ("--writable", network.disk / "home")
    with carve_on(network, "head", tmp_path, source, *options, "--", "sh", "-c", script) as run:
        stalls = [network.files(name) / "home/stalled" for name in ("killed", "severed")]
        wait_for(lambda: all(map(os.path.exists, stalls)) or run.process.poll() is not None, 180)
        network.kill("killed")
        network.cut_off("severed")
        wait_for(lambda: run.said().count("Lost node") == 2)
        start_workers(network, "added")
        result = run.result()
    assert_verified_and_minimal(result, network.files("head") / "out")
    assert "Lost node killed" in run.said() and "severed: it has not answered" in run.said()
    assert len((network.files("added") / "home/probes").read_text()) > 10
    assert not list(network.files("added").glob("tmp/carve-*"))
    for name in ("severed", "added"):
        network.kill(name)


def test_from_outside_with_a_link_a_setup_and_a_variable(network, worker, tmp_path):
    source = place(network, "laptop", "client", FILES | {"data/table": "rows\n"})
    address = COMPOSE["carve"]["environment"]["CARVE_ADDRESS"]
    options = ("--address", address, "-o", network.disk / "out", "--link", "data")
    options += ("--setup", "echo $NODE >>~/setups", "--env", "GIVEN=yes")
    script = '[ "$(cat data/table ~/setups | xargs) $GIVEN" = "rows steady yes" ] && sh check.sh'
    with carve_on(network, "laptop", tmp_path, source, *options, "--", "sh", "-c", script) as run:
        assert_verified_and_minimal(run.result(), network.files("laptop") / "out")


@pytest.mark.parametrize(
    ("address", "token", "said"),
    [
        ("head:6379", None, "no Ray node runs on this machine"),
        ("ray://head:6379", None, "10001"),
        ("ray://head:10001", "0" * 64, "RAY_AUTH_TOKEN"),
        ("auto", None, "no Ray node runs on this machine"),
    ],
)
def test_mistakes_from_outside_are_named(network, tmp_path, monkeypatch, address, token, said):
    source = place(network, "laptop", "mistaken", FILES)
    monkeypatch.setattr(network, "token", token or network.token)
    options = ("--address", address, "-o", network.disk / "unused")
    with carve_on(network, "laptop", tmp_path, source, *options, "--", "false") as run:
        result = run.result(status=2)
    assert result["status"] == "refused" and said in str(result)


@pytest.mark.parametrize("address", ["--address auto", ""])
def test_the_ray_jobs_entry_point(network, worker, address):
    """With the source as the job's working directory, which Ray puts on every PYTHONPATH."""
    steps = ("[ $$NODE = steady ]", "cd / && ! python -c 'import marker' 2>&-", "sh check.sh")
    files = FILES | {"Makefile": "test:\n" + "".join(f"\t@{s}\n" for s in steps), "marker.py": ""}
    source = place(network, "head", "job", files)
    entrypoint = yaml.safe_load((DEPLOY / "kuberay/rayjob.yaml").read_text())["spec"]["entrypoint"]
    entrypoint = entrypoint.replace("/project", ". --keep Makefile --expect 'four needles'")
    entrypoint = entrypoint.replace("--keep", "--smallest --keep")
    entrypoint = entrypoint.replace("--address auto", address)
    submit = ("ray", "job", "submit", "--address", "http://127.0.0.1:8265", "--working-dir", source)
    done = subprocess.run(
        network.on("head", *submit, "--", "sh", "-c", entrypoint),
        env=network.env("head"),
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "needle 7" in done.stdout and "hay" not in done.stdout
    assert network.token not in done.stdout + done.stderr
