"""No failure that only a copy has is taken for the user's, wherever the copy lies."""

import contextlib
import os
import shutil
import socket
import socketserver
import subprocess
import sys
import threading

import pytest
from test_confinement import FAIL, commit, markers

everywhere = pytest.mark.parametrize("kind", ["user", "landlock", "none"])
both = pytest.mark.parametrize("kind", ["user", "landlock"])


def error_of(result):
    return result["failure"]["error"]


@contextlib.contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("kind", ["namespaces", "user"])
def test_the_copy_lies_at_the_projects_path(machine, make_tree, kind):
    source = make_tree({"t.sh": "x=1\nb=$(cat where)\n", "node_modules/m/f": ""})
    (source / "where").write_bytes(b"\0" + os.fsencode(source))  # As in a tool's state file.
    command = (
        'test "$(pwd -P)" = "$(tr -d "\\0" <where)" && test ! -L node_modules/m && '
        f'grep -q b= "$HOME/../project/t.sh" && {{ {FAIL} }}'
    )
    assert machine.carve("reduce", source, "--smallest", "--", command)["verified"]
    assert (machine.out / "t.sh").read_text() == "b=$(cat where)\n"


@everywhere
def test_neighbours_are_there(machine, make_tree, kind):
    make_tree({"rates.py": "raise KeyError('b')\n"}, "shared")
    (machine.directory / "group").mkdir()
    main = "import sys\nsys.path.insert(0, '../../shared')\nimport rates\n"
    source = make_tree({"main.py": main}, "group/project")
    result = machine.carve("check", source, "--", sys.executable, "-B", "main.py")
    assert error_of(result) == "KeyError: 'b'"


@everywhere
def test_every_route_to_the_source_leads_to_the_copy(machine, make_tree, tmp_path, kind):
    source = make_tree({"data/f": "", "node_modules/a/node_modules/f": ""})
    (tmp_path / "alias").symlink_to(source)
    links = {"via": "../alias/data", "node_modules/a/node_modules/b": source / "data"}
    links["node_modules/a/node_modules/c"] = "../../../data"
    for path, target in links.items():
        (source / path).symlink_to(target)
    places = [*links, f"${{UNSET:-{source}/data}}", f"${{UNSET-{source}/data}}"]
    writes = "".join(f"echo >>{place}/marker\n" for place in places)
    (source / "t.sh").write_text(f'{writes}echo "Error: $(wc -l <data/marker)" >&2; exit 1\n')
    assert error_of(machine.carve("check", source, "--", "sh", "t.sh")) == "Error: 5"
    assert not markers(source / "data")


@pytest.mark.parametrize("kind", ["landlock"])
def test_a_route_that_landlock_cannot_turn_is_refused(machine, make_tree, kind):
    source = make_tree({"t.sh": f"echo >>$HOME/../project/marker\n{FAIL}"})
    assert "project/marker" in machine.carve("check", source, "--", "sh t.sh", status=2)["error"]
    assert not markers(source)


@pytest.mark.parametrize(("kind", "room"), [("landlock", 80), ("user", 102)])
def test_a_socket_that_fits_in_tmp(machine, make_tree, kind, room):
    program = f"""
import os, socket, tempfile
path = tempfile.gettempdir() + "/" + f"carve-test-{{os.getpid()}}".ljust({room}, "s")
socket.socket(socket.AF_UNIX).bind(path)
os.unlink(path)
raise ValueError("busy")
"""
    result = machine.carve("check", make_tree({"m.py": program}), "--", sys.executable, "m.py")
    assert error_of(result) == "ValueError: busy"


def test_a_command_that_cannot_live_with_mounts_runs_at_the_copys_path(machine, make_tree):
    program = "import os, tempfile\nos.rename(tempfile.mkstemp()[1], 'made')\nraise KeyError('k')\n"
    result = machine.carve("check", make_tree({"m.py": program}), "--", sys.executable, "m.py")
    assert (error_of(result), result["sandbox"]) == ("KeyError: 'k'", "landlock")


class Reader(socketserver.StreamRequestHandler):
    """A daemon that reads the file that it is told of."""

    def handle(self):
        with contextlib.suppress(OSError), open(self.rfile.readline().strip(), "rb") as file:
            self.wfile.write(file.read())


ASK_DAEMON = """
import os, socket, sys
daemon = socket.socket(socket.AF_UNIX)
daemon.connect(os.environ["DAEMON"])
daemon.sendall(os.path.abspath("input").encode() + b"\\n")
sys.exit("Error: bad input" if b"bad" in daemon.makefile("rb").read() else 0)
"""


def test_a_daemon_is_told_the_copys_path(machine, make_tree, tmp_path_factory):
    source = make_tree({"ask.py": ASK_DAEMON})
    commit(source, {"input": "good\n"})
    commit(source, {"input": "good\nbad\n"})
    env = {"DAEMON": f"/tmp/carve-test-{os.getpid()}.socket"}
    command = ("--", sys.executable, "-S", "ask.py")
    with serving(socketserver.ThreadingUnixStreamServer(env["DAEMON"], Reader)):
        try:
            machine.carve("reduce", source, "--smallest", "--only", "input", *command, env=env)
            found = machine.carve("bisect", "--good", "HEAD~", *command, env=env, cwd=source)
        finally:
            os.unlink(env["DAEMON"])
    assert (machine.out / "input").read_text() == "bad\n" and found["first_bad"]


@both
def test_an_editor_that_reads_the_source_is_no_reason_to_refuse(machine, make_tree, kind):
    source, done = make_tree({"t.sh": f"sleep 0.1\n{FAIL}", "notes": "x"}), threading.Event()

    def edit():
        while not done.wait(0.03):
            (source / "notes").read_text()

    threading.Thread(target=edit).start()
    try:
        assert machine.carve("check", source, "--", "sh", "t.sh")["runs"] == 4
    finally:
        done.set()


def test_git_finds_a_copy_as_clean_as_the_source(machine, make_tree):
    source = make_tree({"t.sh": "git diff-index --quiet HEAD || exit 4\n. ./f\n"})
    (source / "link").symlink_to("f")
    commit(source, {"f": "true\n"})
    commit(source, {"f": FAIL})
    assert machine.carve("bisect", "--good", "HEAD~", "--", "sh t.sh", cwd=source)["first_bad"]
    assert error_of(machine.carve("check", source, "--with-git", "--", "sh t.sh")) == "Error: boom"


def free_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return unused.getsockname()[1]


REDIS_SUITE = """
import subprocess, time, pytest

def ask(*words):
    done = subprocess.run(["redis-cli", "-p", "PORT", *words], capture_output=True, text=True)
    return done.stdout.strip()

@pytest.fixture
def redis():
    with subprocess.Popen(["redis-server", "--port", "PORT", "--save", ""]) as server:
        while ask("ping") != "PONG":
            time.sleep(0.02)
        yield
        server.terminate()

def test_count(redis):
    ask("incr", "visits")
    time.sleep(0.5)
    assert ask("get", "visits") == "2"
"""


@pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server")
@pytest.mark.parametrize("kind", ["user"])
def test_eight_slots_each_start_redis_on_one_port(machine, make_tree, kind):
    source = make_tree({"test_visits.py": REDIS_SUITE.replace("PORT", str(free_port()))})
    command = ("-j", 8, "--", sys.executable, "-m", "pytest", "-q")
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = machine.carve("check", source, "--verify", 10, *command, env=env)
    assert "assert '1' == '2'" in error_of(result) and "disturb" not in result["said"]
    assert "own ports" in result["sandbox_details"]


def test_trials_have_their_own_ports_unless_they_need_a_service(machine, make_tree):
    source, port = make_tree({}), free_port()
    python = ("-j", 3, "--repeat", 3, "--", sys.executable, "-S", "-c")
    listen = (
        f"import socket, time; s = socket.create_server(('127.0.0.1', {port})); time.sleep(0.3)"
    )
    assert machine.carve("run", *python, listen, cwd=source)["failed"] == 0
    connect = f"import socket; socket.create_connection(('127.0.0.1', {port}))"
    with socket.create_server(("127.0.0.1", port)):
        assert machine.carve("run", *python, connect, cwd=source)["failed"] == 0


def test_a_suite_that_needs_a_service_keeps_the_network(machine, make_tree):
    with socket.create_server(("127.0.0.1", 0)) as service:
        program = f"import socket\nsocket.create_connection({service.getsockname()})\n1 / 0\n"
        result = machine.carve("check", make_tree({"m.py": program}), "--", sys.executable, "m.py")
    assert "ZeroDivisionError" in error_of(result) and "shared network" in result["sandbox_details"]


@pytest.mark.skipif(not shutil.which("go"), reason="needs go")
@pytest.mark.parametrize("kind", ["user"])
def test_a_real_build_cache_takes_nothing_from_cut_trees(machine, make_tree, kind):
    cache = machine.home / ".cache/go-build"
    source = make_tree({"go.mod": "module m\n", "m.go": "package m\nvar A int\nvar B int = ``\n"})
    subprocess.run(["go", "build"], cwd=source, env=os.environ | {"GOCACHE": str(cache)})
    before = set(cache.rglob("*-a"))
    assert machine.carve("reduce", source, "--smallest", "--", "go", "build")["after"]["lines"] == 3
    assert len(set(cache.rglob("*-a")) - before) <= 2  # The untouched tree's, at another time.
