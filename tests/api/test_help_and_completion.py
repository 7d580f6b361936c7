import json
import os
import shutil
import subprocess
import sys

import pytest

from carve.cli.main import COMMANDS

# What bash does at a Tab. `compopt` works only inside a real completion.
COMPLETE = """
eval "$(_CARVE_COMPLETE=bash_source carve)"
compopt() { echo "<$2>"; }
COMP_WORDS=(carve "$@") COMP_CWORD=$#
$(complete -p carve | sed 's/.*-F //; s/ .*//') carve
printf '%s\\n' "${COMPREPLY[@]}"
"""
FILES = ["<default>"]


@pytest.fixture
def complete(make_tree, tmp_path):
    new_enough = "(( BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404 ))"
    if not shutil.which("bash") or subprocess.run(["bash", "-c", new_enough]).returncode:
        pytest.skip("needs bash 4.4")
    programs = make_tree({"carve": f'#!/bin/sh\nexec "{sys.executable}" -P -m carve "$@"\n'}, "bin")
    env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}

    def offers(line):
        argv = ["bash", "-c", COMPLETE, "bash", *line.split(" ")]
        return subprocess.check_output(argv, cwd=tmp_path, env=env, text=True).split()

    return offers


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("b", ["bisect", "bundle"]),
        ("--time-", ["--time-budget"]),
        ("run --rep", ["--repeat"]),
        (". --time-", ["--time-budget"]),
        ("-j 2 --level l", ["lines"]),
        ("artifacts p", ["prune"]),
        ("minimize --input ", FILES),
        ("run -- ./", FILES),
    ],
)
def test_bash_completes(complete, line, offered):
    assert complete(line) == offered


def test_bash_completes_runs(complete, carve):
    name = carve("run", "--repeat", 1, "false").stdout.split()[1][-12:-4]
    assert complete("verify ") == ["latest", name]
    assert complete(f"compare latest {name[:3]}") == [name]
    assert complete("bundle ./") == FILES


@pytest.mark.parametrize("words", [*COMMANDS, "artifacts prune"])
def test_help_has_an_example(carve, words):
    _, _, rest = carve(*words.split(), "--help").stdout.partition("Example")
    assert "carve" in rest.partition("Options:")[0]


@pytest.mark.parametrize(
    ("line", "hint"),
    [("bisec --good v1", "Did you mean `carve bisect`?"), ("-j 2 run -- true", "put run before")],
)
def test_a_subcommand_that_was_taken_for_a_directory_is_named(carve, line, hint):
    done = carve(*line.split())
    assert (done.returncode, hint in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "key"),
    [("reduce", "verified"), ("run", "matched"), ("bisect", "first_bad"), ("bundle", "path")],
)
def test_a_usage_error_has_the_keys_that_scripts_read(carve, name, key):
    answer = json.loads(carve(name, "--json", "--no-such-option").stdout)
    assert (answer["status"], bool(answer[key])) == ("refused", False)
