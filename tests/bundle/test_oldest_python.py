"""What a bundle carries runs on its receiver's Python, from 3.11 on."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import carve as package
from carve.commands.reduce.job import reduce
from carve.options.requests import ReduceRequest

ROOT = Path(package.__file__).parents[1]


@pytest.fixture
def oldest():
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for folder in (*os.get_exec_path(), *pyenv.glob("versions/3.11*/bin")):
        python = shutil.which("python3.11", path=folder)
        if python and not subprocess.run([python, "-V"], capture_output=True).returncode:
            return python
    pytest.skip("needs Python 3.11")


@pytest.fixture
def home(make_tree, tmp_path):
    source = make_tree({"fail.sh": "echo 'error: boom'; exit 3\n"})
    options = {"jobs": 1, "no_ray": True, "level": "files", "output": tmp_path / "out"}
    return asyncio.run(reduce(ReduceRequest(["sh", "fail.sh"], source, **options))).path / ".carve"


def modules_in(home):
    with zipfile.ZipFile(home / "engine.zip") as engine:
        return [name for name in engine.namelist() if name.endswith(".py") and engine.read(name)]


def test_every_module_loads_and_the_replay_works(home, oldest, tmp_path):
    """Before 3.14, annotations are evaluated at once, so a forward reference is a NameError."""
    shutil.unpack_archive(home / "engine.zip", tmp_path / "engine")
    names = [name.removesuffix(".py").replace("/", ".") for name in modules_in(home)]
    code = f"import sys; sys.path[:0] = ['engine']; import {', '.join(names)}"
    subprocess.run([oldest, "-IS", "-c", code], cwd=tmp_path, check=True)
    done = subprocess.run([oldest, "-IS", home / "repro.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")


def test_ruff_keeps_newer_syntax_out_of_every_module(home, make_tree):
    """Its formatter and its fixes would otherwise bring in what only 3.14 reads."""
    with_code = {name for name in modules_in(home) if (ROOT / name).read_text().count("\n") > 1}
    files = dict.fromkeys([*with_code, "carve/cli/main.py"], "type Alias = int\n")
    copy = make_tree(files | {"pyproject.toml": (ROOT / "pyproject.toml").read_text()}, "copy")
    ruff = [sys.executable, "-m", "ruff", "check", "--output-format", "concise"]
    found = subprocess.run(ruff, cwd=copy, capture_output=True, text=True).stdout
    assert set(re.findall(r"^(.*?):.*invalid-syntax", found, re.MULTILINE)) == with_code


@pytest.mark.parametrize("name", ["python3.15", "python3.27", "python"])
def test_the_launcher_finds_any_python_that_is_new_enough(home, make_tree, name):
    programs = make_tree({"python3": "#!/bin/sh\nexit 1\n"}, "my bin")
    for tool in ("sh", "dirname", "rm"):
        (programs / tool).symlink_to(shutil.which(tool))

    def launch():
        return subprocess.run(["sh", home / "repro.sh"], env={"PATH": str(programs)}).returncode

    assert launch() == 2
    (programs / name).symlink_to(os.path.realpath(sys.executable))
    assert launch() == 1
