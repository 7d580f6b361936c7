"""Small programs in which each line says whether the slice must keep it."""

import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import carve

GOES = " #goes"
QUEUE = """\
class Queue:
    def __init__(self):
        self.items = []
    def put(self, item):
        self.items.append(item)
    def get(self):
        return self.items.pop(0)
"""
PYTHON = f"{sys.executable} -S main.py"

CASES = {
    "the steps before a check, and not those of another": {
        "lib.py": QUEUE,
        "main.py": """\
from lib import Queue
other = Queue() #goes
other.put(1) #goes
assert other.get() == 1 #goes
noise = 2 * 3 #goes
print("starting", noise) #goes
q = Queue()
q.put("a")
q.put("b")
assert q.get() == "b"
assert len(q.items) == 1
q.put("later") #goes
""",
    },
    "a change through another name": {
        "lib.py": QUEUE,
        "main.py": """\
from lib import Queue
q = Queue()
items = q.items
q.put("a")
items.append("b")
assert q.get() == "b"
""",
    },
    "the check after a crash, and what it calls": {
        "lib.py": "def parse(text):\n    return int(text)\ndef show(n):\n    return f'{n}!'\n",
        "main.py": "from lib import parse, show\nn = parse('0x1')\nassert show(n) == '1!'\n",
    },
    "a call that does nothing, and one that writes shared state": {
        "lib.py": """\
NAMES = []
def start():
    pass
def remember(name):
    NAMES.append(name)
    return name
def count():
    return len(NAMES)
""",
        "main.py": """\
import lib
lib.start()
unused = lib.remember("a")
assert lib.count() == 2
""",
    },
    "a call that should have thrown": {
        "lib.py": "def parse(value):\n    return int(value)\n",
        "main.py": """\
from lib import parse
try:
    parse(1.5)
except ValueError:
    raise SystemExit(0)
raise SystemExit("error: accepted")
""",
    },
    "an override that gives the inherited answer": {
        "main.py": """\
class Money:
    def __eq__(self, other):
        return self is other
    def unused(self): #goes
        return 1 #goes
assert Money() == Money()
""",
    },
    "what only a type checker reads": {
        "lib.py": """\
from typing import TYPE_CHECKING #goes
if TYPE_CHECKING: #goes
    from decimal import Decimal #goes
def half(n):
    part: Decimal = n // 2
    return part
""",
        "main.py": "from lib import half\nassert half(3) == 2\n",
    },
    "assignments that were meant for another variable": {
        "main.py": """\
class Cart:
    def __init__(self):
        self.count = 0
    def add(self, price):
        total = 0
        count = 1
        totl = total + price
        junk = price * 2 #goes
        return total
assert Cart().add(3) == 3
""",
    },
    "a handler that is filed under the wrong name": {
        "registry.py": """\
HANDLERS = {}
def handles(name):
    def register(function):
        HANDLERS[name] = function
        return function
    return register
""",
        "plugins.py": "from registry import handles\n@handles('jsn')\ndef load():\n    return 1\n",
        "main.py": "import plugins\nfrom registry import HANDLERS\nHANDLERS['json']()\n",
    },
    "a module and a file that only the fix would open": {
        "late.py": "def rate():\n    return open('rate.txt').read()\nidle = 1 #goes\n",
        "rate.txt": "7\n",
        "unrelated.txt": "1 #goes\n",
        "main.py": """\
def price(n):
    if n < 10:
        from late import rate
        return rate()
    return n
assert price(20) == "7"
""",
    },
    "output that the test reads": {
        "lib.py": "def greet():\n    print('helo')\n",
        "main.py": """\
import contextlib, io
from lib import greet
out = io.StringIO()
with contextlib.redirect_stdout(out):
    greet()
assert "hello" in out.getvalue()
""",
    },
    "statements inside one line": {
        "main.py": """\
def settle(table, flag):
    if flag: table["a"] = 1
    shown = table["b"] = 2
    return table
assert len(settle({}, True)) == 3
""",
    },
    "both sides of a comparison": {
        "in.txt": "b\na\nc\nd\ne\nf\n",
        "expected.txt": "a\nb\nc\nd\ne\nf\n",
        "main.py": """\
got = sorted(open("in.txt"), reverse=True)
assert got == list(open("expected.txt"))
""",
    },
}


@pytest.fixture
def sliced(make_tree, tmp_path_factory):
    def run(files, command=PYTHON, **options):
        home = tmp_path_factory.mktemp("slice")
        options = {"no_ray": True, "jobs": 1, "verify": 1, "output": home / "out"} | options
        result = carve.reduce(command, make_tree(files, home.name), **options)
        assert result.verified
        left = {name: result.path / name for name in files}
        return result, {name: file.read_text() for name, file in left.items() if file.exists()}

    return run


def check(sliced, files, command=PYTHON):
    _, left = sliced({name: text.replace(GOES, "") for name, text in files.items()}, command)
    wanted = {
        name: "".join(line for line in text.splitlines(True) if GOES not in line)
        for name, text in files.items()
    }
    assert left == {name: text for name, text in wanted.items() if text}


@pytest.mark.parametrize("case", CASES)
def test_exactly_these_lines_stay(case, sliced):
    check(sliced, CASES[case])


def test_a_class_loses_its_unused_arrows_aliases_and_signatures(sliced):
    source = """\
class Base {}
class Box<T> extends Base {
  static make = <U>(item: U): Box<U> => { #goes
    return new Box(); #goes
  }; #goes
  again = this.size; #goes
  size(): number; #goes
  size(scale = 1): number {
    return 2 * scale;
  }
}
if (new Box().size() !== 3) throw new Error("wrong size");
"""
    check(sliced, {"main.ts": source}, "node main.ts")


def test_a_very_long_word_in_the_code_and_the_output(sliced):
    """A pattern that went back over each of its letters would take hours."""
    lib = f'def load():\n    return bytes.fromhex("""\n{"ab" * 200_000}""").hex()\n'
    unused = "def unused():\n    return 0\n"
    main = "import lib\nprint('error:', lib.load())\nassert not lib.load()\n"
    _, left = sliced({"lib.py": lib + unused, "main.py": main})
    assert left["lib.py"] == lib


def test_python_that_ignores_the_hook_is_traced_by_marks(sliced):
    files = CASES["an override that gives the inherited answer"]
    check(sliced, files, f"env -i {sys.executable} -I -S main.py")


def test_a_shell_script_keeps_its_commands_and_their_status(sliced):
    script = """\
unused=1 #goes
echo starting #goes
mkdir out
sh make.sh >out/result
status=$?
grep -q done out/result || { echo "FAIL: status $status"; exit 1; }
echo passed #goes
"""
    check(sliced, {"main.sh": script, "make.sh": "echo dnoe\nexit 4\n"}, "sh main.sh")


def test_data_is_cut_while_the_same_lines_run(sliced):
    rows = [f"{n}\n" for n in range(200)]
    rows[50], rows[120] = "#\n", "oops\n"
    main = "for row in open('rows'):\n    if row[0] == '#':\n        continue\n    int(row)\n"
    _, left = sliced({"main.py": main, "rows": "".join(rows)})
    assert left["main.py"] == main
    assert [row.strip("0123456789") for row in sorted(left["rows"].split())] == [
        "#",
        "",
        "",
        "oops",
    ]


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize("command", ["gcc -fsyntax-only a.c", "sh build.sh"])
def test_a_compilers_input_is_cut_as_far_as_it_goes(command, sliced):
    source = "int f(int n) {\n  n += 1;\n  n *= 2;\n  missing;\n}\nint main() {\n  f(1);\n}\n"
    _, left = sliced({"a.c": source, "build.sh": "gcc -fsyntax-only a.c\n"}, command)
    assert left["a.c"] == "int f(int n) {\n  missing;\n}\n"


def test_the_data_of_other_tests_goes_although_a_helper_reads_it(sliced):
    files = {f"tests/cases/{name}.txt": "1\n2 3\n" for name in "abcdefgh"} | {
        "parser.py": "def parse(text):\n    raise ValueError('bad token at line 2, column 1')\n",
        "tests/conftest.py": (
            "import pathlib\n"
            "def pytest_generate_tests(metafunc):\n"
            "    for file in pathlib.Path('tests').rglob('*.txt'):\n"
            "        file.read_text()\n"
        ),
        "tests/test_it.py": "import parser\ndef test_it():\n    assert parser.parse('x') == 1\n",
    }
    _, left = sliced(files, f"{sys.executable} -m pytest -q -p no:cacheprovider")
    assert sum(path.endswith(".txt") for path in left) <= 1


def test_a_tools_input_is_no_running_code(sliced):
    source = "def f(n):\n    n += 1\n    return BAD\nf(1)\n"
    _, left = sliced({"a.py": source}, "grep -q BAD a.py && echo 'error: bad name' && exit 3")
    assert left["a.py"].split() == ["return", "BAD"]


# With so many lines that run, a slice no longer keeps all that its names lead to.
PADDING = "".join(f"    total += {n}\n" for n in range(400))


def nested(depth, statements, indent=1):
    arms = "".join(f"{'    ' * (indent + at)}if total > {at}:\n" for at in range(depth))
    return arms + "".join(f"{'    ' * (indent + depth)}{it}\n" for it in statements)


def test_a_large_slice_stubs_what_is_far_from_all_that_ran(sliced):
    start = f"def add(flag):\n    total = 0\n{PADDING}    if flag:\n"
    end = "    return total\nassert not add(0)\n"
    deep = nested(8, [f"total -= {n}" for n in range(5)], indent=2)
    _, left = sliced({"main.py": start + deep + end})
    stubbed = nested(2, ['raise NotImplementedError("cut")'], indent=2)
    assert left["main.py"] == start + stubbed + end


# Each has what a module defines, and what a function does with that after it has crashed.
AFTER_THE_CRASH = {
    "arms that were never tested": ("def last(n):\n    return 7\n", nested(4, ["return last(1)"])),
    "an object that is called": (
        "class Rule:\n    def __call__(self):\n        return 7\nRULE = Rule()\n",
        "    return RULE()\n",
    ),
    "a method whose name is put together": (
        "class Walk:\n    def go(self, kind):\n        return getattr(self, 'visit_' + kind)()\n"
        "    def visit_leaf(self):\n        return 7\n",
        "    return Walk().go('le' + 'af')\n",
    ),
    "a method that a string names": (
        "class Walk:\n    def go(self, kind):\n        return getattr(self, kind)()\n"
        "    def leaf(self):\n        return 7\n",
        "    return Walk().go('leaf')\n",
    ),
    "a method that only a library calls": (
        "import json\nclass Seven(json.JSONEncoder):\n"
        "    def default(self, it):\n        return 7\n",
        "    return int(json.dumps(object(), cls=Seven))\n",
    ),
    "an import that only a list names": (
        "from math import floor\nEXPORTED = [\n    'floor',\n]\n",
        "    return eval(EXPORTED[0] + '(7.5)')\n",
    ),
}


@pytest.mark.parametrize("case", AFTER_THE_CRASH)
def test_a_large_slice_passes_with_the_fix_of_an_early_crash(case, sliced, tmp_path):
    definitions, rest = AFTER_THE_CRASH[case]
    unused = "def unused():\n    return 0\n"
    add = f"def add():\n    total = 0\n{PADDING}    total += int('x')\n{rest}"
    main = "from lib import add\nassert add() == 7\n"
    _, left = sliced({"lib.py": definitions + unused + add, "main.py": main})
    assert "unused" not in left["lib.py"]
    (fixed := tmp_path / "fixed").mkdir()
    for path, text in left.items():
        (fixed / path).write_text(text.replace("int('x')", "1"))
    subprocess.run(PYTHON, shell=True, cwd=fixed, check=True)


def test_smallest_says_that_the_cause_is_unchecked_also_when_it_is_resumed(make_tree, tmp_path):
    source = make_tree(CASES["the steps before a check, and not those of another"])
    options = {"no_ray": True, "jobs": 1, "output": tmp_path / "out"}
    first = carve.reduce(PYTHON, source, smallest=True, max_runs=14, **options)
    assert (first.status, first.cause) == ("limit_reached", "unchecked")
    assert first.after.lines < first.before.lines
    assert carve.reduce(PYTHON, source, resume=True, **options).cause == "unchecked"
    assert "The cause is unchecked" in (tmp_path / "out/REPRO.md").read_text()


def test_a_slice_that_is_resumed_ends_as_it_would_have(sliced, make_tree, tmp_path):
    main = "import sys\nnoise = 1\nfor row in open('rows'):\n    int(row)\n"
    files = {"main.py": main, "rows": "1\n" * 12 + "oops\n"}
    source, options = make_tree(files), {"no_ray": True, "jobs": 2, "output": tmp_path / "out"}
    assert carve.reduce(PYTHON, source, max_runs=12, **options).status == "limit_reached"
    result = carve.reduce(PYTHON, source, resume=True, **options)
    assert (result.status, result.cause) == ("completed", "kept")
    assert {name: (result.path / name).read_text() for name in files} == sliced(files)[1]


STEPS = st.sampled_from(
    ["{0}.put({2})", "{0}.put({1}.items[:])", "{0} = {1}", "{0} = Queue()", "{0}.items += [{2}]"]
)
NAMES = st.sampled_from("abc")


@settings(max_examples=4)
@given(st.lists(st.tuples(STEPS, NAMES, NAMES, st.integers(0, 9)), min_size=3, max_size=9))
def test_the_failing_check_sees_the_value_that_it_saw(sliced, steps):
    lines = [f"{name} = Queue()" for name in "abc"] + [step.format(*rest) for step, *rest in steps]
    main = "\n".join(["from lib import Queue", *lines, "assert a.items is None\n"])
    _, left = sliced({"lib.py": QUEUE, "main.py": main})

    def value(files):
        code = files["lib.py"] + files["main.py"].partition("\n")[2].replace("assert", "print(")
        run = [sys.executable, "-S", "-c", code.replace(" is None", ")")]
        return subprocess.check_output(run)

    assert value(left) == value({"lib.py": QUEUE, "main.py": main})
