"""REPRO.md names the software that the failing run used, and no other."""

import json
import platform
import shutil
import subprocess
import sys

import pytest

import carve
from carve.workers.node.packages import raised_in

SITE = "env/lib/python3/site-packages"


def installed(name, version, path, text=""):
    info = f"{SITE}/{name}-{version}.dist-info"
    return {
        f"{SITE}/{path}": text,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/RECORD": f"{path},,\n",
    }


def module(name, version, text=""):
    manifest = json.dumps({"name": name, "version": version})
    return {f"node_modules/{name}/package.json": manifest, f"node_modules/{name}/index.js": text}


PACKAGES = {
    "env/pyvenv.cfg": "",
    **installed("Fine-Prices", "2.1", "prices.py", "import json\ndef read(x): json.loads(x)\n"),
    **installed("space-a", "1.0", "space/a.py"),
    **installed("space-b", "3.0", "space/b.py"),
    **installed("only-for-others", "4.0", "others.py"),
    **module("@shop/prices", "5.0.1", "exports.read = (text) => JSON.parse(text);\n"),
    **module("unused", "1.0.0"),
}


@pytest.fixture
def reduce(make_tree, tmp_path):
    def run(files, command, **options):
        options |= {"no_ray": True, "jobs": 1, "output": tmp_path / "out", "smallest": True}
        result = carve.reduce(command, make_tree(PACKAGES | files), **options)
        return result, (result.path / "REPRO.md").read_text()

    return run


def test_python_packages_of_the_result_and_the_one_that_raised(reduce):
    files = {"app.py": "import others\nimport space.a, prices\nprices.read('{')\n"}
    result, page = reduce(files, [sys.executable, "-s", "app.py"], env={"PYTHONPATH": SITE})
    versions = result.versions
    assert versions.python_packages in (("Fine-Prices==2.1",), ("Fine-Prices==2.1", "space-a==1.0"))
    assert ("space" in (result.path / "app.py").read_text()) == ("space-a==1.0" in page)
    assert versions.programs == (f"Python {platform.python_version()}",)
    assert page.startswith("# Reproduction of an error inside `Fine-Prices==2.1`\n")
    assert "(in Fine-Prices==2.1, called at app.py in <module>)" in result.conditions[1]
    assert platform.machine() in page and "others" not in page


def test_a_crash_loses_no_package(reduce):
    files = {"app.py": "import os, space.b\nprint('error: boom', flush=True)\nos._exit(3)\n"}
    result, page = reduce(
        files, [sys.executable, "app.py"], env={"PYTHONPATH": SITE}, level="files"
    )
    assert (result.versions.python_packages, result.versions.raised_in) == (("space-b==3.0",), None)
    assert page.startswith("# Reproduction\n")


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_node_packages_and_programs(reduce, make_tree, tmp_path, monkeypatch):
    tools = make_tree(
        {"mine": f"#!/bin/sh\necho $1 >>{tmp_path}/calls\n", "idle": "#!/bin/sh\n"}, "bin"
    )
    monkeypatch.setenv("PATH", str(tools), prepend=":")
    files = {
        "app.js": "require('@shop/prices').read('{');\n",
        "t.sh": "mine work | cat\nnode app.js\n",
    }
    result, _ = reduce(files, "sh t.sh", level="files")
    node = subprocess.check_output(["node", "-p", "process.versions.node"], text=True).strip()
    assert result.versions.programs == ("mine", f"node {node}")
    assert result.versions.node_packages == (result.versions.raised_in,) == ("@shop/prices==5.0.1",)
    assert set((tmp_path / "calls").read_text().split()) == {"work"}


PRICES = f"{SITE}/prices.py"


@pytest.mark.parametrize(
    ("output", "error", "package"),
    [
        (
            f"app.py:3: in test_a\n{PRICES}:2: in read\nE   KeyError: 1\n===\n",
            "KeyError: 1",
            "Fine",
        ),
        (f"app.py:3: \nE   KeyError: 1\n\n{PRICES}:2: KeyError\n", "KeyError: 1", "Fine"),
        (f"{PRICES}:2: in read\nE   KeyError: 1\n\napp.py:3: KeyError\n", "KeyError: 1", None),
        (f'  File "{PRICES}", line 2\n  File "app.py", line 1\nKeyError: 1\n', "KeyError: 1", None),
        (f'  File "{PRICES}", line 2\nAssertionError: 1 != 2\n', "AssertionError: 1 != 2", None),
        (
            "Error: x\n    at f (app.py:1:1)\n    at g (node_modules/unused/index.js:1:1)\n",
            "Error: x",
            None,
        ),
        (
            "/var/lib/gems/3.1.0/gems/rake-x-13.0.6/lib/a.rb:3:in `f': no (KeyError)\n",
            "no",
            "rake-x==13.0.6",
        ),
        (
            "thread 'a' panicked at /c/registry/src/io-1/itoa-1.0.9/src/lib.rs:3:1:\nno\n",
            "",
            "itoa==1.0.9",
        ),
    ],
)
def test_only_the_innermost_frame_is_blamed(make_tree, monkeypatch, output, error, package):
    monkeypatch.chdir(root := make_tree(PACKAGES | {"app.py": ""}))
    assert raised_in(output, error, str(root)) == (
        "Fine-Prices==2.1" if package == "Fine" else package
    )
