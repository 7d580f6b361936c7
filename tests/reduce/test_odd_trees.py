"""Trees and paths that once ended in a traceback."""

import json
import os
import subprocess

import pytest

from carve.tree.scan import MAX_DEPTH

HERE = ("--no-ray", "-j", 1)
FAILS = "echo 'error: boom'; exit 1\n"


def test_a_very_deep_tree_is_refused(carve, make_tree):
    source = make_tree({"t.sh": FAILS})
    subprocess.run(["mkdir", "-p", "d/" * 3 * MAX_DEPTH], cwd=source, check=True)
    assert carve("run", "--repeat", 1, "sh t.sh", cwd=source).returncode == 1
    for words in (("reduce", *HERE, "--", "sh", "t.sh"), ("bundle", "--input", "d")):
        done = carve(*words, cwd=source)
        assert (done.returncode, f"over {MAX_DEPTH} directories deep" in done.stderr) == (2, True)


def test_a_source_path_need_not_be_utf8(carve, make_tree, tmp_path):
    try:
        source = make_tree({"text": "error: boom\n"}, os.fsdecode(b"caf\xe9"))
    except OSError:
        pytest.skip("the file system wants UTF-8")
    (source / "t.sh").write_bytes(b"cat '%s/text'; exit 1\n" % os.fsencode(source))
    done = carve(source, *HERE, "--json", "--report", "report.html", "--", "sh", "t.sh")
    assert json.loads(done.stdout)["verified"]
    assert "caf\\xe9/text" in (tmp_path / "carve-out/REPRO.md").read_text()
    assert carve("bundle", "carve-out").returncode == 0
    assert subprocess.run(["sh", tmp_path / "carve-out/.carve/repro.sh"]).returncode == 1
