"""A stdout or a stderr that takes nothing costs no result, and brings no traceback."""

import os
import shlex
import subprocess
import sys

import pytest

REDUCE = "reduce project --no-ray -j 1 --level files -- sh t.sh"


@pytest.fixture
def shell(make_tree, tmp_path):
    make_tree({"t.sh": "echo 'error: boom'; exit 1\n", "other": ""})

    def run(words, redirection, **options):
        line = f"exec {shlex.quote(sys.executable)} -m carve {words} {redirection}"
        done = subprocess.run(["sh", "-c", line], cwd=tmp_path, stderr=subprocess.PIPE, **options)
        return done.returncode, done.stderr.decode().splitlines()[-1:]

    return run


@pytest.mark.parametrize(
    ("words", "redirection", "why"),
    [
        ("--help", ">/dev/full", "No space left on device"),
        ("run --json --repeat 1 -- true", ">/dev/full", "No space left on device"),
        ("inspect --json", ">/dev/full", "No space left on device"),
        ("artifacts", ">&-", "Bad file descriptor"),
    ],
)
def test_a_stdout_that_takes_nothing_is_an_error(shell, words, redirection, why):
    assert shell(words, redirection) == (2, [f"carve: cannot write to stdout: {why}"])


def test_a_reader_that_has_left_is_not_remarked_on(shell):
    reader, writer = os.pipe()
    os.close(reader)
    assert shell("artifacts", "", stdout=writer) == (2, [])
    os.close(writer)


@pytest.mark.parametrize(
    ("redirection", "status"), [("2>/dev/full", 0), ("2>&- <&-", 0), (">&- 2>&-", 2)]
)
def test_the_result_is_written_all_the_same(shell, tmp_path, redirection, status):
    assert shell(REDUCE, redirection) == (status, [])
    assert sorted(os.listdir(tmp_path / "carve-out")) == [".carve", "REPRO.md", "t.sh"]
