"""--one-file, from the command line to a result that runs by itself."""

import re
import shutil
import subprocess
import sys
import tomllib

import pytest

UNITTEST = (sys.executable, "-B", "-m", "unittest", "tests.test_cart")
WRONG, RIGHT = "    return price + count\n", "    return price * count\n"


def shop(line=WRONG):
    return {
        "shop/__init__.py": "from .cart import total\n",
        "shop/cart.py": "from . import prices\n\n\ndef total(count):\n"
        "    return prices.cost(3, count)\n",
        "shop/prices.py": f"# Prices.\n\n\ndef cost(price, count):\n{line}",
        "tests/test_cart.py": "import unittest\nimport shop\n\n\nclass Cart(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(shop.total(4), 12)\n",
    }


def test_the_default_keeps_the_cause_in_one_file(reduce, make_tree):
    files = {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in shop().items()}
    done = reduce(make_tree(files), "--one-file", "--", *UNITTEST).verified()
    assert (list(done.files), done.json["cause"]) == (["repro.py"], "kept")
    assert done.json["command"] == [sys.executable, "repro.py"]
    assert done.json["one_file"]["command_before"] == list(UNITTEST)
    assert done.json["before"]["files"] == 4
    assert "AssertionError: 7 != 12" in done.replay(*done.json["command"]).stderr
    assert done.replay("sh", ".carve/repro.sh").returncode == 1
    assert "-m unittest tests.test_cart`" in (done.out / "REPRO.md").read_text()
    assert "from shop/prices.py" in (done.out / ".carve/report.html").read_text()
    text = done.files["repro.py"].decode()
    (done.out / "repro.py").write_text(text.replace(WRONG, RIGHT))
    assert done.replay(*done.json["command"]).returncode == 0


def test_a_proof_carries_over(reduce, make_tree):
    source, good = make_tree(shop()), make_tree(shop(RIGHT), "good")
    done = reduce(source, "--one-file", "--good", good, "--", *UNITTEST).verified()
    assert (list(done.files), done.json["cause"]) == (["repro.py"], "proven")
    assert "a/shop/prices.py" in (done.out / ".carve/cause.patch").read_text()
    assert done.replay("sh", ".carve/repro.sh", "--passing").returncode == 0


@pytest.mark.smallest
def test_the_header_names_the_packages_that_are_still_needed(reduce, make_tree):
    files = {
        "lib.py": "import click\ndef parse():\n    click.INT.convert('x', None, None)\n",
        "test_it.py": "import lib\ndef test_it():\n    lib.parse()\n",
    }
    command = (sys.executable, "-m", "pytest", "-q")
    expect = ("--expect", r"(?s)valid integer.*FAILED \S+::test_it")  # Only the runner prints it.
    done = reduce(make_tree(files), "--one-file", *expect, "--", *command).verified()
    header = re.match(r"# /// script\n((?:# .*\n)+)# ///\n", done.files["repro.py"].decode())
    needs = tomllib.loads(header[1].replace("# ", ""))
    assert [it.partition("==")[0] for it in needs["dependencies"]] == ["click"]
    assert re.search(r"not a valid integer.*repro.py in parse", done.json["conditions"][-1])


@pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("make")), reason="needs gcc, make")
def test_c_files_join_without_their_makefile(reduce, make_tree):
    files = {
        "Makefile": "run: app\n\t./app\napp: app.o get.o\n",
        "get.h": b"int get(int *at); /* caf\xe9 */\n",
        "get.c": '#include "get.h"\nint get(int *at) { return *at; }\n',
        "app.c": '#include "get.h"\nint main(void) { return get(0); }\n',
    }
    done = reduce(make_tree(files), "--one-file", "--level", "files", "--", "make", "-s").verified()
    assert list(done.files) == ["repro.c"]
    assert b"caf\xe9" in done.files["repro.c"]
    assert done.replay(*done.json["command"]).returncode == -11


def test_a_data_file_stays_beside(reduce, make_tree):
    files = {
        "main.py": "import lib\nlib.load()\n",
        "lib.py": "def load():\n    return int(open('data/n.txt').read())\n",
        "data/n.txt": "seven",
    }
    done = reduce(make_tree(files), "--one-file", "--", sys.executable, "-B", "main.py").verified()
    assert sorted(done.files) == ["data/n.txt", "repro.py"]
    assert done.json["one_file"]["beside"] == ["data/n.txt"]


@pytest.mark.parametrize(
    ("files", "options", "why"),
    [
        ({}, ["--keep", "lib.py"], "lib.py must stay as it is"),
        ({".gitignore": "lib.py\n"}, [], "lib.py is private"),
        ({"lib.py": "def fail():\n    raise KeyError(__name__)\n"}, [], "KeyError: '__main__'"),
        ({}, ["--must-pass", "test -f lib.py"], "--must-pass fails"),
    ],
)
def test_what_cannot_be_joined_stays_a_tree(reduce, make_tree, files, options, why):
    plain = {"main.py": "import lib\nlib.fail()\n", "lib.py": "def fail():\n    1 / 0\n"}
    command = [sys.executable, "-B", "main.py"]
    done = reduce(make_tree(plain | files), "--one-file", *options, "--", *command).verified()
    assert (sorted(done.files), done.json["command"]) == (["lib.py", "main.py"], command)
    assert why in done.json["one_file"]["why_not"]
    assert "were not joined" in (done.out / "REPRO.md").read_text()


@pytest.mark.smallest
def test_a_budget_leaves_room_for_joining_and_resume_goes_on_in_the_file(reduce, make_tree):
    steps = "".join(f"    n += {number}\n    x = {number}\n" for number in range(1, 12))
    files = {"main.py": "import lib\nlib.f(0)\n", "lib.py": f"def f(n):\n{steps}    {{}}[n]\n"}
    arguments = (make_tree(files), "--one-file", "--", sys.executable, "-B", "main.py")
    first = reduce("--max-runs", 30, *arguments).verified("limit_reached")
    assert (list(first.files), first.json["runs"] <= 30) == (["repro.py"], True)
    second = reduce("--resume", *arguments).verified()
    assert second.stderr.count("Resuming from") == 2
    assert second.files["repro.py"].count(b"# /// script") == 1
    run = subprocess.run(second.json["command"], cwd=second.out, capture_output=True, text=True)
    assert "KeyError: 66" in run.stderr
