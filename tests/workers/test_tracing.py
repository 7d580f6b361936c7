"""The hook and Node's coverage, on every interpreter that this machine has."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from carve.workers.node import tracing
from carve.workers.node.redirect import HOOK_DIRECTORY, redirect_env

PROGRAM = {
    "main.py": "import threading\nimport lib\nthread = threading.Thread(target=lib.used)\n"
    "thread.start()\nthread.join()\nleft = lib.Late()\n",
    "src/lib.py": "def used():\n    return 1\ndef unused():\n    return 2\n"
    "class Late(object):\n    def __del__(self):\n        pass\n",
}


def pythons():
    """One of each release, from PATH and from pyenv."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    folders = [*pyenv.glob("versions/*/bin"), *map(Path, os.get_exec_path())]
    found = {
        file.name: str(file)
        for folder in folders
        if folder.name != "shims"
        for file in folder.glob("python*")
        if re.fullmatch(r"python\d\.\d+", file.name)
    }
    return found | {"this": sys.executable}


each_python = pytest.mark.parametrize("python", pythons().values(), ids=list(pythons()))


@pytest.fixture
def traced(make_tree, tmp_path):
    def run(files, *argv, **env):
        root, notes = make_tree(files, "a slot é"), tmp_path / "notes"
        env = redirect_env({**os.environ, **env}, (str(tmp_path / "origin"),), str(root))
        env |= tracing.begin(notes, str(root), files) | {"PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(argv, cwd=root, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout, tracing.collect(notes, str(root), list(files)).executed

    return run


@each_python
def test_the_hook_is_silent_and_follows_an_editable_install(python, traced, make_tree, tmp_path):
    origin = make_tree({"src/lib.py": "raise SystemExit('the original')\n"}, "origin")
    ask = [python, "-m", "site", "--user-site"]
    base = {"PYTHONUSERBASE": str(tmp_path / "user")}
    site = subprocess.run(ask, env=os.environ | base, capture_output=True, text=True)
    if site.returncode:
        pytest.skip("a virtual environment has no user's site")
    make_tree({f"{site.stdout.strip()}/lib.pth": f"{origin}/src\n"})
    said, executed = traced(PROGRAM, python, "-W", "error", "main.py", **base)
    assert said == ""
    assert set(executed["main.py"]) == {1, 2, 3, 4, 5, 6}
    assert set(executed["src/lib.py"]) - {7} == {1, 2, 3, 5, 6}


@each_python
def test_the_users_own_sitecustomize_still_runs(python, traced, make_tree):
    own = make_tree({"sitecustomize.py": "print('mine')\n"}, "own")
    files = {"main.py": "import gc\ngc.collect()\ndef f():\n    pass\nf()\n"}
    said, executed = traced(files, python, "main.py", PYTHONPATH=str(own))
    assert (said, executed) == ("mine\n", {"main.py": (1, 2, 3, 4, 5)})


@each_python
def test_lines_are_counted_up_to_three(python, traced):
    files = {"main.py": "for n in range(9):\n    if n < 2:\n        x = n\nx = 0\n"}
    assert traced(files, python, "main.py")[1] == {"main.py": (1, 1, 1, 2, 2, 2, 3, 3, 4)}


def test_another_tracer_does_not_displace_the_hook(traced):
    files = {"main.py": "import sys\nsys.settrace(None)\ndef f():\n    pass\nf()\n"}
    assert traced(files, sys.executable, "main.py")[1] == {"main.py": (1, 2, 3, 4, 5)}


def test_the_hook_has_only_syntax_that_python_2_shares():
    source = Path(HOOK_DIRECTORY, "sitecustomize.py").read_text("ascii")
    shared = """Module Expr Constant Import ImportFrom alias Assign Name Load Store If IfExp For Try
        ExceptHandler Raise With withitem Return Break FunctionDef arguments arg Call keyword
        Attribute Subscript Slice Tuple List Dict ListComp GeneratorExp comprehension BinOp Add
        BitOr BoolOp And Or UnaryOp Not Compare Eq NotEq LtE GtE In NotIn Is IsNot Pass""".split()  # noqa: SIM905
    # Of the syntax that has no node of its own, this refuses what came after Python 3.4.
    for node in ast.walk(ast.parse(source, feature_version=(3, 4))):
        assert type(node).__name__ in shared, ast.unparse(node)
        for newer in ("annotation", "returns", "kwonlyargs", "cause"):
            assert not getattr(node, newer, None), ast.unparse(node)
        assert getattr(node, "module", None) != "__future__"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize("start", ["", "\ufeff"], ids=["plain", "byte order mark"])
def test_typescript_that_node_strips_has_coverage(start, traced):
    if subprocess.run(["node", "-e", "process.exit(+!process.features.typescript)"]).returncode:
        pytest.skip("this Node.js does not strip types")
    body = start + "function f(n: number): string {\r\n  if (n) {\r\n    return '😀'\r\n  }\r\n"
    body += "  return ''\r\n}\r\nf(0)\r\n"
    files = {"a.mts": body, "b.cts": body, "c.cts": body}
    files["main.ts"] = "import './a.mts?again'\nimport './b.cts'\n"
    files["b.cts"] += "require('./c.cts')\n"
    executed = traced(files, "node", "--no-warnings", "main.ts")[1]
    assert executed["main.ts"] == (1, 2)
    for path in ("a.mts", "b.cts", "c.cts"):
        assert {2, 5, 7} <= set(executed[path]) and 3 not in executed[path]
