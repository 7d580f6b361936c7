import asyncio
import contextlib
import ipaddress
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from pools import sh, tree_of, until, wait_for
from projects import FILES, assert_verified_and_minimal, start_carve

from carve.options.groups import Placement
from carve.tree.blobs import Blobs
from carve.workers.pool.hosting import open_pool
from carve.workers.ray import environment

needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
CALLS = "trace=bind,connect,sendto,sendmsg,sendmmsg,execve"
STRACE = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", CALLS, "-e", "signal=none", "-o"]


def addresses_in(trace):
    """Every IP address that a traced process bound, connected or sent to."""
    spelled = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace)
    addresses = map(ipaddress.ip_address, spelled)
    return {getattr(address, "ipv4_mapped", None) or address for address in addresses}


def beyond_loopback(trace):
    return {str(address) for address in addresses_in(trace) if not address.is_loopback}


def find(name, under=None):
    for process in psutil.Process(under).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if name in " ".join(process.cmdline()[:1]):
                return process
    return None


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE or not process.is_running()
    except psutil.NoSuchProcess:
        return True


@needs_strace
def test_the_loopback_check_sees_other_addresses(tmp_path):
    program = "import socket; socket.socket().bind(('0.0.0.0', 0))"
    subprocess.run([*STRACE, tmp_path / "trace", sys.executable, "-c", program], check=True)
    assert beyond_loopback((tmp_path / "trace").read_text()) == {"0.0.0.0"}
    text = 'connect(9, {sa_family=AF_INET6, inet_pton(AF_INET6, "::ffff:192.0.2.1", &sin6_addr)}'
    assert beyond_loopback(text) == {"192.0.2.1"}


@needs_strace
def test_a_default_run_stays_on_loopback_prints_nothing_and_leaves_nothing(tmp_path, make_tree):
    """With all that could lead Ray astray: the user's modules, settings and a long TMPDIR."""
    source = make_tree(FILES)
    shadows = make_tree(
        {"filelock.py": "raise SystemExit", "msgpack.py": "raise SystemExit"}, "cwd"
    )
    (shadows / "lib").mkdir()
    shutil.copy(shadows / "filelock.py", shadows / "lib")
    home, temporary = tmp_path / "home", tmp_path / ("long" * 15)
    home.mkdir(), temporary.mkdir()
    env = os.environ | {"HOME": str(home), "TMPDIR": str(temporary), "RAY_ADDRESS": "nonsense"}
    env |= {"PYTHONPATH": str(shadows / "lib"), "RAY_USAGE_STATS_ENABLED": "1"}
    # strace returns only when every process that carve started has ended.
    prefix = [*STRACE, str(tmp_path / "trace")]
    with start_carve(shadows, source, "--", "sh", "check.sh", prefix=prefix, env=env) as run:
        assert_verified_and_minimal(run.result(), shadows / "carve-out")
    trace = (tmp_path / "trace").read_text()
    assert "raylet" in trace and addresses_in(trace)
    assert not beyond_loopback(trace)
    # carve's own lines name the failure or, on a slow machine, show progress.
    said = run.said().splitlines()
    assert [line for line in said if "four needles" not in line and " · " not in line] == []
    assert not [*home.iterdir(), *temporary.iterdir()]
    assert not Path(re.search(r"/tmp/carve-ray-\w+", trace)[0]).exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
async def test_the_actor_takes_over_and_is_replaced(tmp_path, make_tree, request):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    request.addfinalizer(lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits))
    resource.setrlimit(resource.RLIMIT_NOFILE, (777, limits[1]))
    whole = tree_of(make_tree({"f": "", "node_modules/m/i": ""}), Blobs(tmp_path / "b")).candidate()
    setup = f"sleep 200 & echo $! >>{tmp_path}/service"
    world = sh(
        "env | sort; nice; ulimit -n; umask; cat /proc/self/oom_score_adj; "
        "grep -E 'Sig(Blk|Ign)' /proc/self/status; stat -c '%i %z' f node_modules/m/i",
        keep_output=True,
    )
    service_lives, notes = sh(f"kill -0 $(cat {tmp_path}/service)"), []
    async with open_pool(Placement(jobs=1, setup=setup), tmp_path, notes.append) as pool:
        in_process = await pool.run(world, whole)
        await pool.ready()
        actor = find("ray::Actor")
        assert (await pool.run(world, whole)).stdout.splitlines() == in_process.stdout.splitlines()

        script = f"mkdir {tmp_path}/first || exit 7; echo $$ >{tmp_path}/pid; exec sleep 200"
        interrupted = asyncio.create_task(pool.run(sh(script), whole))
        await until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        command = psutil.Process(int((tmp_path / "pid").read_text()))
        actor.kill()
        assert (await interrupted).status == 7
        await until(lambda: is_gone(command))
        assert find("ray::Actor").pid != actor.pid
        assert (await pool.run(service_lives, whole)).status == 0
        assert not notes

        find("raylet").parent().kill()
        await until(lambda: notes)
        assert "--no-ray" in notes[0]
        assert (await pool.run(service_lives, whole)).status == 0
    (service,) = (tmp_path / "service").read_text().split()
    assert not psutil.pid_exists(int(service))


@pytest.mark.parametrize("when", ["gcs_server", "ray::Actor"])
def test_nothing_outlives_a_killed_carve(tmp_path, make_tree, when):
    with start_carve(tmp_path, make_tree(FILES), "--", "sleep", "200") as run:
        ray_process = wait_for(lambda: find(when, run.process.pid))
        directory = Path(ray_process.environ()["RAY_TMPDIR"])
        session = os.getsid(ray_process.pid)
        started = psutil.Process(run.process.pid).children(recursive=True)
        run.process.send_signal(signal.SIGKILL)
    wait_for(lambda: all(map(is_gone, started)) and not directory.exists())
    for process in psutil.process_iter():
        with contextlib.suppress(ProcessLookupError):
            assert os.getsid(process.pid) != session or is_gone(process)


# Stands where Ray is looked for. It loads the real one, but that can never start.
OTHER_RAY = """
import os, sys
sys.path.remove(os.path.dirname(__path__[0]))
del sys.modules["ray"]
import ray
ray.init = lambda **_: open({marker!r}, "w").close()
{change}
"""


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("del ray._private.node.Node.start_api_server", "no ray._private.node.Node.start_api"),
        ("os.write(2, b'a broken wheel'); os._exit(1)", "after printing: a broken wheel"),
    ],
)
async def test_a_ray_that_cannot_be_kept_quiet_is_not_started(
    tmp_path, make_tree, monkeypatch, change, said
):
    program = OTHER_RAY.format(marker=str(tmp_path / "started"), change=change)
    path = make_tree({"ray/__init__.py": program}, "lib")
    monkeypatch.setenv("PYTHONPATH", str(path))
    monkeypatch.setattr(environment, "_ray_directory", lambda: path / "ray")
    notes = []
    async with open_pool(Placement(jobs=1), tmp_path, notes.append) as pool:
        await pool.ready()
        assert (await pool.run(sh("exit 7", cwd="/"))).status == 7
    assert said in notes[0] and "--no-ray" in notes[0]
    assert not (tmp_path / "started").exists()


def test_only_one_module_uses_rays_private_names():
    files = Path(environment.__file__).parents[2].rglob("*.py")
    users = [it.name for it in files if re.search(r"\bray\._[a-z]|\b_temp_dir", it.read_text())]
    assert users == ["private.py"]


def test_carve_itself_never_imports_ray():
    modules = "carve.commands.reduce.job, carve.workers.pool.hosting"
    program = f"import sys, {modules}; assert 'ray' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
