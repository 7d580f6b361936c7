"""Commands that reach for the original directory, or beyond it."""

import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest
from reducing import FAIL, padding, state_of

from carve.tree.blobs import Blobs
from carve.tree.scan import file_entry
from carve.tree.snapshot import Entry, Kind
from carve.workers.node.redirect import redirect

LIBRARY = "unused = 1\ndef boom():\n    raise KeyError('id')\n"
REDUCED = ["def boom():", "    raise KeyError('id')"]
HATCH_HOOK = "[tool.hatch.build.targets.wheel]\ndev-mode-exact = true\n"


@pytest.mark.parametrize("route", ["argument", "variable", "path", "script", "link", "alias"])
@pytest.mark.smallest
def test_an_absolute_path_is_pointed_at_the_slot(reduce, make_tree, tmp_path, route):
    source = given = make_tree({"bin/fail": f"#!/bin/sh\n{padding(3)}{FAIL}"})
    program = source / "bin/fail"
    (source / "start.sh").write_text(f"exec {program}\n")
    (source / "link").symlink_to(program)
    if route == "alias":
        (given := tmp_path / "alias").symlink_to(source)
    command = {
        "argument": [program],
        "variable": ['exec "$PROGRAM"'],
        "path": ["fail"],
        "script": ["sh", "start.sh"],
        "link": ["./link"],
        "alias": [given / "bin/fail"],
    }[route]
    env = {"PROGRAM": str(program), "PATH": f"{source}/bin:{os.environ['PATH']}"}
    done = reduce(given, "--no-sandbox", "--", *command, env=env).verified()
    assert done.lines("bin/fail")[-1:] == [FAIL.strip()] and "x1=1" not in done.lines("bin/fail")
    if route == "link":
        assert (done.out / "link").resolve() == done.out / "bin/fail"
    if route == "argument":
        assert str(source) not in (done.out / "REPRO.md").read_text()


def test_a_short_source_path_is_told_from_a_route(tmp_path):
    def names_origin(text):
        return file_entry(text.encode(), blobs, Entry(Kind.FILE), ["/usr"]).names_origin

    blobs = Blobs(tmp_path / "pack")
    assert names_origin("run /usr/bin\n") and names_origin("cd /usr\n")
    assert not any(map(names_origin, ['get("/usr")\n', '"/usr/42"\n', "${ROOT}/usr/bin\n"]))
    blobs.close()
    assert redirect("-I/usr $(TOP)/usr /usrs", ("/usr",), "/s") == "-I/s $(TOP)/usr /usrs"


def install_editable(source, environment, backend):
    """Install the wheel that the backend makes for `pip install -e`, with no network."""
    for module in ("hatchling", "editables") if "hatch" in backend else ("setuptools",):
        if not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}")
    if "setuptools" in backend and int(importlib.metadata.version("setuptools").split(".")[0]) < 71:
        pytest.skip("needs a setuptools that builds wheels by itself")
    venv.create(environment, symlinks=True)
    build = f"import sys, {backend} as backend; backend.build_editable(sys.argv[1])"
    subprocess.run([sys.executable, "-c", build, environment], cwd=source, check=True)
    (packages,) = environment.glob("lib/*/site-packages")
    with zipfile.ZipFile(next(environment.glob("*.whl"))) as wheel:
        wheel.extractall(packages)
    if "hatch" in backend:
        place = importlib.util.find_spec("editables").submodule_search_locations[0]
        shutil.copytree(place, packages / "editables")


@pytest.mark.parametrize(
    ("backend", "package", "settings", "place", "ray"),
    [
        ("setuptools.build_meta", "src/shop", "", ".venv", True),
        ("setuptools.build_meta", "shop", "", "../venv", False),
        ("hatchling.build", "src/shop", "", "../venv", False),
        ("hatchling.build", "shop", HATCH_HOOK, ".venv", False),
    ],
)
def test_an_editable_install(reduce, make_tree, backend, package, settings, place, ray):
    source = make_tree(
        {
            "pyproject.toml": f'[project]\nname = "shop"\nversion = "1"\n{settings}',
            f"{package}/__init__.py": LIBRARY,
            "tests/check.py": "import shop\nshop.boom()\n",
        }
    )
    install_editable(source, source / place, backend)
    before = state_of(source)
    command = (f"{place}/bin/python", "tests/check.py")
    where = ["--no-sandbox"] * (package == "shop")  # At another path, the hook must do the work.
    done = reduce(source, *where, "--", *command, ray=ray, env={"PYTHONPATH": ""}).verified()
    assert sorted(done.files) == sorted([f"{package}/__init__.py", "tests/check.py"])
    assert done.lines(f"{package}/__init__.py") == REDUCED
    assert done.json["prerequisites"] == ([place] if place == ".venv" else [])
    assert "PYTHONPATH=" in (done.out / "REPRO.md").read_text()
    assert state_of(source) == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_an_install_that_cannot_be_redirected_is_refused(reduce, make_tree, tmp_path):
    source = make_tree({"src/shop.py": LIBRARY, "check.py": "import shop\nshop.boom()\n"})
    venv.create(tmp_path / "venv", symlinks=True)
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "shop.pth").write_text(f"{source}/src\n")
    command = (tmp_path / "venv/bin/python", "-E", "check.py")
    subprocess.run(command, cwd=source, capture_output=True)  # From now on it reads only bytecode.
    reduce(source, "--no-sandbox", "--", *command).refused("src/shop.py in the original")


def test_a_script_of_an_activated_environment(reduce, make_tree):
    source = make_tree({"shop.py": LIBRARY + "boom()\n"})
    venv.create(source / ".venv", symlinks=True)
    make_tree({".venv/bin/tool": f"#!{source}/.venv/bin/python\nexec(open('shop.py').read())\n"})
    before = state_of(source)
    done = reduce(source, "--", "tool", env={"PATH": f"{source}/.venv/bin:{os.defpath}"})
    assert done.verified().lines("shop.py") == [*REDUCED, "boom()"]
    assert state_of(source) == before


def test_a_file_beside_the_source_is_not_mistaken_for_the_failure(reduce, make_tree, tmp_path):
    source = make_tree({"t.sh": f"set -e\ncat ../settings.ini\n{FAIL}"})
    (tmp_path / "settings.ini").touch()
    assert reduce(source, "--", "sh", "t.sh").verified().json["conditions"][-1] == "error: boom"


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.smallest
def test_node_modules_are_shared_and_workspaces_are_cut(reduce, make_tree):
    source = make_tree(
        {
            "app/main.js": "require('@my/lib')(require('dep'))\n",
            "lib/index.js": "let unused\nmodule.exports = (n) => { throw new Error('got ' + n) }\n",
            "node_modules/dep/index.js": "module.exports = 7\n",
        }
    )
    (source / "node_modules/@my").mkdir()
    (source / "node_modules/@my/lib").symlink_to("../../lib")
    above = reduce(source / "app", "--stdout", "--", "node", "main.js").verified()
    assert "Error: got 7" in above.json["conditions"][-1]
    done = reduce(source, "--", "node", "app/main.js").verified()
    assert sorted(done.files) == ["app/main.js", "lib/index.js"]
    assert len(done.lines("lib/index.js")) == 1
    assert "node_modules" in (done.out / "REPRO.md").read_text()
