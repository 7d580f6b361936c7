"""Each real test runner is held to the failing test, from behind a shell."""

import json
import shutil
import subprocess
import sys

import pytest
from runners.suites import SUITES


@pytest.fixture
def check(make_tree, carve, tmp_path):
    def run(name, polluted, command=None):
        suite, log = SUITES[name], tmp_path / "log"
        if not suite.is_installed:
            pytest.skip(f"needs {suite.needs}")
        project = make_tree(suite.project(log, polluted))
        done = carve("check", project, "--json", "-j", 1, "--", command or suite.command)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout), log.read_text().split()

    return run


@pytest.mark.parametrize("name", SUITES)
def test_the_suite_runs_once(check, name):
    result, started = check(name, polluted=False)
    assert "sums" in result["tests"]["failing"]
    assert started.count("sums") >= 3
    assert [started.count(other) for other in ("early", "tardy", "far")] == [1, 1, 1]


@pytest.mark.parametrize("name", [name for name in SUITES if " " not in name or "jest" in name])
def test_the_polluter_is_named(check, name):
    result, _ = check(name, polluted=True)
    (polluter,) = result["tests"]["needs"]
    assert polluter.endswith("fouls")
    assert result["tests"]["passes_alone"]


# The environment that has Django also has pytest-randomly, which would shuffle carve's own tests.
PLUGGED = (shutil.which("django-admin") or "").rpartition("/")[0] + "/pytest"
SHUFFLED = {
    "pytest": (PLUGGED + " -q", "--randomly-seed="),
    "django": (SUITES["django"].command + " --shuffle", "--shuffle="),
    "jest behind npm": ("jest --randomize", "--seed="),
    "vitest": ("vitest run --globals --sequence.shuffle", "--sequence.seed="),
    "node": ("node --test --test-randomize", "--test-random-seed="),
    "go": ("go test -shuffle=on", "-shuffle="),
    "rspec": ("rspec --order rand", "--seed="),
}


@pytest.mark.parametrize("name", SHUFFLED)
def test_a_shuffled_order_is_held_fixed(make_tree, carve, tmp_path, name):
    suite, log, (command, option) = SUITES[name], tmp_path / "log", SHUFFLED[name]
    if not suite.is_installed or (name == "pytest" and not shutil.which(PLUGGED)):
        pytest.skip(f"needs {name}")
    project = make_tree(suite.project(log))
    done = carve(
        project, "--json", "--no-ray", "-j", 1, "--keep", "*", "--max-runs", 9, "--", command
    )
    assert json.loads(done.stdout)["verified"], done.stdout + done.stderr
    assert option in (tmp_path / "carve-out/REPRO.md").read_text()

    def order():
        return [test for test in log.read_text().split() if "far" not in test][:5]

    first = order()
    log.write_text("")
    assert subprocess.run([sys.executable, tmp_path / "carve-out/.carve/repro.py"]).returncode == 1
    assert order() == first


def test_a_polluter_under_xdist(check):
    result, _ = check("pytest", True, f"{sys.executable} -m pytest -n 2 --dist loadfile")
    assert result["tests"]["needs"] == ["test_cart.py::test_fouls"]
    assert "-n0" in result["tests"]["command"]


def test_the_other_cases_of_the_failing_test_go_first(make_tree, carve, tmp_path):
    test = (
        "import pytest, shop\n"
        "@pytest.mark.parametrize('cart', [{}, {'a': 1}, {'b': 7}, {'c': 3}])\n"
        "def test_total(cart):\n    assert shop.total(cart) < 5\n"
    )
    shop = "def total(cart):\n    if not cart:\n        return 0\n    return sum(cart.values())\n"
    project = make_tree({"test_a.py": test, "shop.py": shop})
    done = carve(
        project, "--no-ray", "-j", 1, "--max-runs", 14, "--", sys.executable, "-m", "pytest"
    )
    assert done.returncode == 0, done.stderr
    assert "[{'b': 7}]" in (tmp_path / "carve-out/test_a.py").read_text()
