"""A runner names a failed test before it ends, in what real ones printed."""

import json
from pathlib import Path

import pytest

from carve.oracle.normalise import Site, plain
from carve.oracle.selecting import report_so_far

CAPTURED = Path(__file__).parents[1] / "fingerprint/fixtures/captured"
CASES = {
    "ctest": ("c_runners", "ctest+wrong/plain", "adds"),
    "go": ("go", "test/plain", "TestTotal"),
    "node": ("node", "runner/spec", "adds"),
    "jest": ("node", "jest/colour", "cart > adds"),
    "mocha": ("node", "mocha/plain", "adds"),
    "vitest": ("node", "vitest/plain", "cart > adds"),
    "rspec": ("ruby", "rspec+wrong/documentation", "adds"),
    "cargo": ("rust", "test/plain", "adds"),
}


@pytest.mark.parametrize("runner", CASES)
def test_the_first_failed_test_is_named(runner):
    family, case, name = CASES[runner]
    run = json.loads((CAPTURED / f"{family}.json").read_text())[case]["baseline"][0]
    report = report_so_far(plain(run["stdout"] + run["stderr"], Site(run["root"])))
    assert (report.runner, report.failed[0].name) == (runner, name)
