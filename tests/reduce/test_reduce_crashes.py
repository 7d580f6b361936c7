"""A crash that prints nothing is known by its stack."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from carve.oracle.crash import function_name

pytestmark = pytest.mark.skipif(
    not (shutil.which("gcc") and shutil.which("gdb")), reason="needs gcc and gdb"
)

# Without `load`, it still ends by SIGSEGV, but in `first`.
TWO_CRASHES = """\
#include <string.h>
static const char *name;
static void load(void) { name = "a"; }
static int first(void) { return name[0]; }
static int second(const char *text) { return strlen(text); }
int main(void) {
  load();
  int sum = first();
  return second((char *)8 + (sum - sum));
}
"""
BUILD = "gcc -w a.c -o a && exec ./a"
STACK = "SIGSEGV (null pointer) in strlen < second < main"
RUNNER = """\
import subprocess, unittest
class Test(unittest.TestCase):
    def test_it(self):
        self.assertEqual(subprocess.run("./a").returncode, 0)
unittest.main()
"""


@pytest.fixture
def conditions(carve, make_tree):
    def check(files, command, **options):
        done = carve("check", "--json", make_tree(files), "--", command, **options)
        answer = json.loads(done.stdout)
        assert answer["runs"] == 4, answer  # As for any other failure.
        return answer["conditions"]

    return check


@pytest.fixture
def only(tmp_path):
    """An environment whose PATH has just these programs, and what gcc needs."""

    def make(*names):
        (folder := tmp_path / "-".join(("bin", *names))).mkdir()
        for name in ("gcc", "as", "ld", "dirname", *names):
            (folder / name).symlink_to(shutil.which(name))
        (folder / "python3").symlink_to(sys.executable)
        return {"PATH": str(folder)}

    return make


def test_a_silent_crash_stays_in_its_place(reduce, make_tree, only):
    source = make_tree({"a.c": TWO_CRASHES})
    done = reduce(source, "--", BUILD).verified()
    assert done.json["conditions"][-1] == STACK
    assert "strlen(text)" in done.files["a.c"].decode()
    assert STACK in (done.out / "REPRO.md").read_text()
    replay = [sys.executable, done.out / ".carve/repro.py"]
    assert subprocess.run(replay, env=only(), capture_output=True).returncode == 1


@pytest.mark.parametrize(
    "command",
    [
        "make -s",
        f"gcc -w a.c -o a && {sys.executable} test.py",
        "gcc -w -g a.c -o $TMPDIR/a && $TMPDIR/a",
        "gcc -w -no-pie a.c -o a && ./a",
    ],
)
def test_the_stack_is_taken_behind_other_programs(conditions, command):
    makefile = "check: a\n\t./a\n.INTERMEDIATE: a\n"  # make removes the program before it ends.
    files = {"a.c": TWO_CRASHES, "Makefile": makefile, "test.py": RUNNER}
    assert conditions(files, command)[-1] == STACK


def test_an_overflow_in_a_thread_is_placed_in_its_cycle(conditions):
    text = """#include <pthread.h>
        void *ping(void *); void *pong(void *it) { return ping(it); }
        void *ping(void *it) { return pong(it); }
        int main(void) { pthread_t t; pthread_create(&t, 0, pong, 0); pthread_join(t, 0); }"""
    assert conditions({"a.c": text}, BUILD)[-1] == "SIGSEGV (stack overflow) in ping < pong"


def test_a_handled_signal_is_no_crash_and_one_raised_again_is_the_first(conditions):
    text = """#include <signal.h>
        void skip(int number) {}
        void again(int number) { signal(number, SIG_DFL); raise(number); }
        int load(int *at) { return *at; }
        int main(void) { signal(SIGFPE, skip); raise(SIGFPE); signal(SIGSEGV, again); load(0); }"""
    assert conditions({"a.c": text}, BUILD)[2:] == ["SIGSEGV (null pointer) in load < main"]


def test_python_tells_its_stack_without_a_debugger(conditions, only):
    text = "import ctypes\ndef read():\n    ctypes.string_at(0)\nread()\n"
    assert conditions({"a.py": text}, "exec python3 a.py", env=os.environ | only()) == [
        "killed by SIGSEGV",
        "no output",
        "Segmentation fault in read (a.py) < <module> (a.py)",
    ]


@pytest.mark.skipif(not shutil.which("lldb"), reason="needs lldb")
def test_lldb_stands_in_for_gdb(conditions, only):
    found = conditions({"a.c": TWO_CRASHES}, BUILD, env=os.environ | only("lldb"))
    assert found[-1].endswith(" < second < main")


def test_without_a_debugger_a_crash_is_known_by_its_signal(conditions, only):
    found = conditions({"a.c": TWO_CRASHES}, BUILD, env=os.environ | only())
    assert found == ["killed by SIGSEGV", "no output"]


def test_a_command_that_cannot_be_traced_runs_unwatched(carve, make_tree):
    text = """#include <sys/ptrace.h>
        int main(void) { return ptrace(PTRACE_TRACEME, 0, 0, 0); }"""
    source = make_tree({"a.c": text})
    done = carve("check", "--json", source, "--", "gcc a.c -o a && ./a && exit 139")
    assert json.loads(done.stdout)["conditions"] == ["exit 139", "no output"]


@pytest.mark.parametrize(
    ("signature", "name"),
    [
        ("parse.constprop.0 ()", "parse"),
        ("shop::Cart<std::pair<int, int> >::add(int) const [clone .cold] ()", "shop::Cart::add"),
        ("int (anonymous namespace)::pick<char>(char*) ()", "pick"),
        ("demo::read::h0123456789abcdef ()", "demo::read"),
        ("total (n=...) at a.c:9", "total"),
    ],
)
def test_a_function_is_named_without_what_a_cut_can_change(signature, name):
    assert function_name(signature) == name
