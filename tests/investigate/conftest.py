import asyncio
import json
import subprocess

import pytest

from carve.commands.trials.run import run
from carve.options.requests import RunRequest

# Fails in every third trial.
FLAKY = """#!/bin/sh
echo "start in $TMPDIR"
if [ $((CARVE_TRIAL_INDEX % 3)) = 0 ]; then echo "error: checkout failed" >&2; exit 1; fi
echo done
"""


@pytest.fixture
def git():
    def call(directory, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *args], cwd=directory, check=True, capture_output=True)

    return call


@pytest.fixture
def project(make_tree, git):
    """A repository with one commit, whose ./check is flaky."""
    root = make_tree({"check": FLAKY, "cases.json": "[]", "sub/note": ""})
    git(root, "init")
    git(root, "add", ".")
    git(root, "commit", "-m", "start")
    return root


@pytest.fixture
def record(project):
    """Make a run in the project."""

    def make(command=("./check",), **options):
        options = {"cwd": project, "repeat": 6} | options
        return asyncio.run(run(RunRequest(command=command, **options)))

    return make


@pytest.fixture
def carve_json(carve, project):
    """The exit status and the JSON of a subcommand that is run in the project."""

    def call(subcommand, *args):
        done = carve(subcommand, "--json", *args, cwd=project)
        return done.returncode, json.loads(done.stdout)

    return call
