"""Each real test runner is held to the failing test, from behind a shell."""

import json

import pytest
from narrowing.suites import SUITES


@pytest.fixture
def check(make_tree, carve, tmp_path):
    def run(name, polluted):
        suite, log = SUITES[name], tmp_path / "log"
        if not suite.is_installed:
            pytest.skip(f"needs {suite.needs}")
        project = make_tree(suite.project(log, polluted))
        done = carve("check", project, "--json", "-j", 1, "--", suite.command)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout), log.read_text().split()

    return run


@pytest.mark.parametrize("name", SUITES)
def test_the_suite_runs_once(check, name):
    result, started = check(name, polluted=False)
    assert "sums" in result["tests"]["failing"]
    assert started.count("sums") >= 3
    assert [started.count(other) for other in ("early", "tardy", "far")] == [1, 1, 1]


@pytest.mark.parametrize("name", ["pytest", "unittest", "mocha", "node", "go", "rspec"])
def test_the_polluter_is_named(check, name):
    result, _ = check(name, polluted=True)
    (polluter,) = result["tests"]["needs"]
    assert polluter.endswith("fouls")
    assert result["tests"]["passes_alone"]
