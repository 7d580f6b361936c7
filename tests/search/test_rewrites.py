"""What the rewrites leave, and how few runs they take."""

import contextlib
import json
import random
import re
import sqlite3

import pytest

from carve.languages import language_of
from carve.search.reading.syntax import syntax_errors
from carve.search.reading.view import View
from carve.search.rewrites.inlining import inlinings
from carve.search.rewrites.source import Syntax
from carve.search.settings import Level

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")
INPUT = {"level": Level.CHARS, "keep_files": True}


def raises(message):
    def oracle(files):
        try:
            exec(files.get("a.py", b""), {})
        except Exception as error:
            return repr(error) == message
        return False

    return oracle


def parses_with(path, *texts):
    def oracle(files):
        data = files[path]
        return all(it in data for it in texts) and not syntax_errors(View(path, data, ()))

    return oracle


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "x = a + b\nf(x * 2)\n", "f((a + b) * 2)\n"),
        ("a.py", "def f(y):\n    x = g(y)\n    x = h(x)\n", "def f(y):\n    x = h(g(y))\n"),
        ("a.py", "N = 3\nf(N, N=N, m=a.N)\n", "f(3, N=3, m=a.N)\n"),
        ("a.py", "class A:\n  N = 3\n  b = self.N\n", "class A:\n  b = 3\n"),
        ("a.py", "def f(a, b=2):\n  return g(b, a)\nx = f(1)\n", "x = g(2, 1)\n"),
        (
            "a.py",
            "def f(a):\n  if a:\n    g(a)\n  return 1\nwhile b:\n  h(f(a=c))\n",
            "while b:\n  if c:\n    g(c)\n  h(1)\n",
        ),
        ("a.py", "class A:\n  x\n  def f(self):\n    self.g()\nb.f()\n", "class A:\n  x\nb.g()\n"),
        (
            "a.py",
            "class A(C):\n  def f(): 1\n  def g(): 2\nclass B(A):\n  def f(): 3\n",
            "class B(C):\n  def g(): 2\n  def f(): 3\n",
        ),
        ("a.py", "def f(**k):\n  return k\nf(a=1)\n", "dict(a=1)\n"),
        (
            "a.py",
            "class A:\n  def __init__(self, a, b): b\nA(1, 2)\n",
            "class A:\n  def __init__(self, b): b\nA(2)\n",
        ),
        (
            "a.c",
            "int *f(int a, int b);\nint *f(int a, int b) { a; }\nint c = f(1, 2);\n",
            "int *f(int a);\nint *f(int a) { a; }\nint c = f(1);\n",
        ),
        ("a.c", "int f(void);\nint a = f();\nint f(void) { return 1; }\n", "int a = 1;\n"),
        ("a.js", "const n = 0;\nwhile (n) f();\n", "while (0) f();\n"),
        ("a.js", "function f(a) { return a.b; }\ng(f(c), f(d));\n", "g(c.b, d.b);\n"),
        (
            "a.js",
            "class A {\n  f() {}\n}\nclass B extends A {\n  g() {}\n}\n",
            "class B {\n  f() {}\n  g() {}\n}\n",
        ),
        ("a.js", "const f = (a) => {\n  return a.b\n}\ng(f(c))\n", "g(c.b)\n"),
        ("a.js", "const f = (a) => a.b;\ng(f(c));\n", "g(c.b);\n"),
        ("a.ts", "type T = string;\nlet a: T;\n", "let a: string;\n"),
        ("a.c", "typedef unsigned long size;\nsize a;\n", "unsigned long a;\n"),
        ("a.c", "#define N 4\nint a[N];\n", "int a[4];\n"),
        ("a.c", "int f(int *p) { return *p; }\nint a = f(b);\n", "int a = *b;\n"),
        ("a.cpp", "using T = long;\nT a;\n", "long a;\n"),
        ("a.rs", "fn f() {\n  let a = g();\n  h(a);\n}\n", "fn f() {\n  h(g());\n}\n"),
        ("a.rs", "fn f(a: u8) -> u8 { a + 1 }\nconst B: u8 = f(2);\n", "const B: u8 = 2 + 1;\n"),
        ("a.go", "func f() {\n\ta := g()\n\th(a)\n}\n", "func f() {\n\th(g())\n}\n"),
        ("A.java", "class A { void f() { int a = 1; g(a); } }", "class A { void f() { g(1); } }"),
        ("a.rb", "a = 1\nputs(a)\n", "puts(1)\n"),
    ],
)
def test_a_definition_gives_way_to_its_text(path, before, after):
    syntax, results = Syntax(before.encode(), before, language_of(path)), []
    for inlining in inlinings(syntax):
        gone = syntax.deletions(inlining.definition)[0]
        results.append(syntax.changed([gone, *inlining.changes]).decode())
    assert after in results


PROGRAM = """\
class Table:
    def find(self, key):
        return self.rows[key]
class Users(Table):
    rows = {}
def lookup(
    table,
    name,
):
    wanted = name.lower()
    return table.find(wanted)
DEFAULT = "Root"
print(lookup(Users(), DEFAULT))
"""


@pytest.mark.parametrize("slots", [1, 16])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_rewrites_and_deletion_alternate(reduce_files, slots, newline):
    source = {"a.py": PROGRAM.replace("\n", newline)}
    result, score = reduce_files(source, raises("KeyError('root')"), slots, **INPUT)
    assert result["a.py"] == b'{}["Root".lower()]'
    assert score.rounds <= (170 if slots == 1 else 40)


def test_rewrites_alone_keep_names_and_layout(reduce_files):
    source = PROGRAM.replace("        return", "        for _ in key:\n           ")

    def oracle(files):
        return raises("KeyError('root')")(files) and b"in " in files["a.py"]

    result, _ = reduce_files({"a.py": source}, oracle, rewrites=True)
    assert result["a.py"] == b'key = "Root".lower()\nfor _ in key:\n    {}[key]\n'


def test_the_default_level_rewrites_nothing(reduce_files):
    result, _ = reduce_files({"a.py": PROGRAM}, raises("KeyError('root')"))
    assert set(result["a.py"].decode().splitlines()) <= set(PROGRAM.splitlines())


@pytest.mark.parametrize(
    ("path", "head", "opening", "closing", "tail"),
    [
        ("a.js", "f(", "[1, g(", ")]", ");"),
        ("a.c", "int a = ", "(1 + ", ")", ";"),
        ("a.json", "", '{"a": [', "]}", ""),
        ("a.lisp", "", "(car ", ")", ""),
        ("a.py", "", "[0, ", "]", ""),
    ],
)
def test_deep_nesting_is_halved(reduce_files, path, head, opening, closing, tail):
    source = head + opening * 90 + "777" + closing * 90 + tail + "\n"
    result, score = reduce_files({path: source}, parses_with(path, b"777"), **INPUT)
    assert len(result[path]) <= 10 and score.runs <= 45


def test_nesting_that_is_partly_needed_is_found_by_halves(reduce_files):
    source = "[" * 120 + "7" + "]" * 120

    def oracle(files):
        return json.loads(files["a.json"]) is not None and b"[" * 9 + b"7" in files["a.json"]

    result, score = reduce_files({"a.json": source}, oracle, structure_only=True, **INPUT)
    assert result["a.json"] == b"[" * 9 + b"7" + b"]" * 9 and score.runs <= 60


def test_a_name_is_shortened_in_every_file_at_once(reduce_files):
    files = {"a.py": "def helper():\n    pass\n", "b.py": "helper()\n"}

    def oracle(left):
        defined = re.match(rb"def (\w+)\(\):\s*\w", left["a.py"])
        return bool(defined and left["b.py"].startswith(defined[1] + b"()"))

    result, _ = reduce_files(files, oracle, **INPUT)
    assert result == {"a.py": b"def h():0", "b.py": b"h()"}


def test_only_a_tiny_result_loses_its_spaces(reduce_files):
    lines = [f"    total = total  +  {number}1  # {number}" for number in range(1, 30)]
    source = "def f(total):\n" + "\n".join(lines) + "\n"

    def oracle(files):
        data = files["a.py"]
        has_all = all(f"{number}1".encode() in data for number in range(1, 30))
        return (
            has_all
            and data.count(b"+") == 29 == data.count(b"=")
            and b"def" in data
            and parses_with("a.py")(files)
        )

    result, _ = reduce_files({"a.py": source}, oracle, 16, **INPUT)
    assert b"\n    t = 0 + 211\n" in result["a.py"]


@pytest.mark.parametrize("seed", range(8))
def test_every_rewrite_of_json_is_json(reduce_files, seed):
    chance = random.Random(seed)

    def value(depth):
        if depth > 3 or chance.random() < 0.2 * depth:
            return chance.choice([None, 1e16, 'é\\"', f"<{chance.randrange(4)}>", float("nan")])
        values = [value(depth + 1) for _ in range(chance.randint(1, 4))]
        return chance.choice([values, {f"k{at}": it for at, it in enumerate(values)}])

    def oracle(files):
        json.loads(files["a.json"])
        return all(leaf in files["a.json"] for leaf in (b"<a>", b"<b>"))

    source = json.dumps([value(0), {"a": ["<a>", value(2)]}, [["<b>"]]], indent=seed % 2 or None)
    slots = chance.choice([1, 3, 32])
    result, _ = reduce_files({"a.json": source}, oracle, slots, structure_only=True, **INPUT)
    assert result["a.json"] == b'["<a>","<b>"]'


def test_text_with_no_grammar_loses_members_clauses_and_long_names(reduce_files):
    source = """\
CREATE TABLE orders (id INTEGER, amount INTEGER DEFAULT 0); CREATE INDEX i ON orders (id);
INSERT INTO orders (id, amount) VALUES (1, 9223372036854775807), (2, 12), (1, 40);
SELECT round(sum(amount), 2) FROM orders WHERE id IN (SELECT id FROM orders) GROUP BY id;
"""

    def overflows(files):
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            try:
                database.executescript(files["a.sql"].decode())
            except sqlite3.Error as error:
                return str(error) == "integer overflow"

    result, _ = reduce_files({"a.sql": source}, overflows, **INPUT)
    assert len(result["a.sql"]) <= 110 and b"orders" not in result["a.sql"]


def test_a_very_long_list_on_one_line_loses_runs_of_members(reduce_files):
    source = f"int a[] = {{{','.join(map(str, range(2500)))}}};\n"
    result, score = reduce_files({"a.c": source}, parses_with("a.c", b"777,", b"1555"), **INPUT)
    assert result["a.c"].count(b",") == 1 and score.runs <= 120
