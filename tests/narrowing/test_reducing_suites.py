"""Whole reductions and bisections from the command that runs all of a project's tests."""

import asyncio
import json
import sys

import pytest
from bisection.histories import make_history
from reduce.reducing import needed

from carve.commands import session
from carve.commands.reduce import job
from carve.coordinator.journal import Journal
from carve.options.requests import ReduceRequest

UNITTEST = (sys.executable, "-m", "unittest")


def suite(log, tests, name="Cart"):
    """A file for unittest, which starts sooner than pytest. Each test logs its name."""
    methods = (
        f"    def test_{test}(self):\n        note('{test}')\n        {body}\n"
        for test, body in tests.items()
    )
    return (
        "import os, random, time, unittest\nimport shop\n"
        f"def note(name):\n    with open('{log}', 'a') as log: log.write(name + '\\n')\n"
        f"class {name}(unittest.TestCase):\n{''.join(methods)}"
    )


def passing(prefix, count):
    return {f"{prefix}{n:02}": "self.assertEqual(shop.weigh(1), 2)" for n in range(count)}


SHOP = "RATES = [1]\ndef total(n):\n    return n * sum(RATES)\ndef weigh(n):\n    return n + 1\n"
WRONG, RIGHT = "self.assertEqual(shop.total(7), 3)", "self.assertEqual(shop.total(3), 3)"


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").touch()
    return tmp_path / "log"


@pytest.fixture
def reduce(make_tree, carve, tmp_path):
    def run(files, *options, command=UNITTEST, jobs=1):
        project = make_tree({"shop.py": SHOP} | files)
        options = "--json", "--no-ray", "-j", jobs, "--verify", 1, *options
        done = carve(project, *options, "--", *command)
        result = json.loads(done.stdout)
        assert result.get("verified"), done.stdout + done.stderr
        return result | {
            "notes": done.stderr,
            "page": (tmp_path / "carve-out/REPRO.md").read_text(),
        }

    return run


def test_a_result_that_is_cut_short_has_no_other_test(reduce, log, tmp_path):
    files = {
        "test_a.py": suite(log, passing("a", 30) | {"sum": WRONG, "z": "self.fail()"}),
        "test_b.py": suite(log, passing("b", 30) | {"y": "self.fail()"}, "Shelf"),
    }
    result = reduce(files, "--max-runs", 8)
    assert result["status"] == "limit_reached"
    assert "3 tests fail, with 3 distinct failures" in result["notes"]
    assert "Ran 1 test " in result["page"]
    assert result["tests"]["command"][-2:] == ["-k", "test_a.Cart.test_sum"]
    assert "-k test_a.Cart.test_sum" in result["page"]
    assert not (tmp_path / "carve-out/test_b.py").exists()
    assert log.read_text().split().count("a00") == 1
    assert reduce(files, "--max-runs", 9, "--resume")["tests"] == result["tests"]
    assert log.read_text().split().count("a00") == 1


def test_another_failure_can_be_chosen(reduce, log):
    files = {"test_a.py": suite(log, {"a": "shop.nothing", "b": "pass", "sum": WRONG})}
    result = reduce(files, "--signature", "7 != 3", "--level", "files")
    assert result["tests"]["failing"] == "test_a.Cart.test_sum"


def test_without_narrowing_no_cut_breaks_another_test(reduce, log):
    files = {"test_a.py": suite(log, passing("a", 2) | {"sum": WRONG})}
    result = reduce(files, "--no-narrow", "--smallest", "--keep", "test_a.py")
    assert result["tests"] is None
    assert "FAILED (failures=1)" in result["page"]
    assert "def weigh" in result["page"]


def test_must_pass_is_not_narrowed(reduce, log):
    files = {"test_a.py": suite(log, {"a": "pass", "sum": WRONG})}
    files["test_b.py"] = suite(log, passing("b", 1), "Shelf")
    result = reduce(
        files,
        "--must-pass",
        f"{sys.executable} -m unittest test_b.Shelf.test_b00",
        "--level",
        "files",
    )
    assert "def test_b00" in result["page"]


@pytest.mark.parametrize("count", [1, 2])
def test_polluters_are_found_and_the_victim_still_passes_alone(reduce, log, tmp_path, count):
    polluters = dict.fromkeys(["a07", "a21"][:count], "shop.RATES.append(1)")
    victim = f"self.assertLess(shop.total(1), {count + 1})"
    files = {"test_a.py": suite(log, passing("a", 30) | polluters | {"sum": victim})}
    result = reduce(files, *(["--smallest"] if count == 1 else ["--level", "files"]), jobs=2)
    assert result["tests"]["needs"] == [f"test_a.Cart.test_{name}" for name in polluters]
    assert "test_a.Cart.test_a07" in result["page"].split("\n")[2]
    assert log.read_text().split().count("a29") <= 4 * count
    assert "RATES = [1]" in result["page"]


def test_a_value_that_depends_on_order_is_not_taken_for_noise(make_tree, carve, log):
    tests = {"a": "pass", "b": "shop.RATES.append(1)", "sum": WRONG}
    project = make_tree({"shop.py": SHOP, "test_a.py": suite(log, tests)})
    result = json.loads(carve("check", project, "--json", "--", *UNITTEST).stdout)
    assert "14 != 3" in result["conditions"][1]
    assert result["tests"]["needs"] == ["test_a.Cart.test_b"]


def test_a_polluter_that_acts_only_sometimes(make_tree, carve, log):
    # Two times in three, by a count that outlives the run.
    sometimes = f"shop.RATES += [1] * bool(open('{log}').read().split().count('b') % 3)"
    tests = {"a": "pass", "b": sometimes, "c": "pass", "sum": RIGHT}
    project = make_tree({"shop.py": SHOP, "test_a.py": suite(log, tests)})
    done = carve("check", project, "--json", "-j", 1, "--allow-flaky", "--", *UNITTEST)
    assert json.loads(done.stdout)["tests"]["needs"] == ["test_a.Cart.test_b"]


def test_the_reduction_runs_beside_the_first_run(reduce, log):
    wait = f"while open('{log}').read().split().count('sum') < 5: time.sleep(0.1)"
    result = reduce(
        {"test_a.py": suite(log, {"sum": WRONG, "wait": wait})}, "--level", "files", jobs=2
    )
    assert result["tests"]["failing"] == "test_a.Cart.test_sum"
    assert log.read_text().split().count("wait") == 2  # The first run, and the last check.


def test_an_early_start_on_another_failure_is_taken_back(reduce, log):
    wait = f"while open('{log}').read().split().count('sum') < 3: time.sleep(0.1)"
    tests = {"a": "shop.RATES.append(1)", "sum": WRONG, "wait": wait}
    result = reduce({"test_a.py": suite(log, tests)}, "--level", "files", jobs=2)
    assert "Starting again" in result["notes"]
    assert "14 != 3" in result["conditions"][1]


def test_narrowing_ends_if_the_users_command_loses_the_failure(reduce, log):
    files = {"test_a.py": suite(log, passing("a", 1) | {"sum": WRONG})}
    result = reduce(files, "--keep", "test_a.py", "--smallest", command=(*UNITTEST, "--failfast"))
    assert "every run now uses that" in result["notes"]
    assert "def weigh" in result["page"]


def test_progress_tells_the_time_left(make_tree, monkeypatch, tmp_path, log):
    # A clock that counts runs, so that the machine's speed plays no part.
    log.touch()
    monkeypatch.setattr(Journal, "seconds", property(lambda _: log.stat().st_size))
    monkeypatch.setattr(session, "_TICKS_PER_GUESS", 1)
    monkeypatch.setattr(session, "_TICK_SECONDS", 0.005)
    project, shown = make_tree({"run.sh": needed(5)}), []
    options = {"output": tmp_path / "out", "smallest": True, "no_ray": True, "jobs": 1}
    request = ReduceRequest(f"echo >>{log}; sleep 0.02; sh run.sh", project, **options)
    asyncio.run(job.reduce(request, shown.append))
    guesses = [it.seconds_left for it in shown if it.seconds_left]
    assert 0 < guesses[-1] < max(guesses)


@pytest.mark.parametrize("polluted_from", [99, 3])
def test_bisect_runs_only_the_failing_test(carve, log, tmp_path, polluted_from):
    def files_at(number):
        spoils = "shop.RATES[0] = 2" if number >= polluted_from else "pass"
        tests = {"a": spoils, "old": "shop.nothing", "sum": RIGHT}
        shop = SHOP.replace("[1]", "[2]") if number >= 11 else SHOP
        return {"shop.py": shop, "test_a.py": suite(log, tests)}

    commits = make_history(tmp_path / "repo", 12, files_at)
    options = "--good", "v1", "--json", "--no-ray", "-j", 1, "--repeat", 1
    options += "--healthy-exit-code", 0, "--healthy-exit-code", 1
    done = carve("bisect", *options, "--", *UNITTEST, cwd=tmp_path / "repo")
    assert json.loads(done.stdout)["first_bad"] == commits[min(11, polluted_from)], done.stdout
    assert polluted_from < 11 or log.read_text().split().count("a") == 3
