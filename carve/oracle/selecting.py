"""The test runners that carve can hold to some tests, and what their output says of those."""

import re
from collections.abc import Sequence

from carve.oracle.failure import Failure
from carve.oracle.runners import (
    cargo,
    ctest,
    go_test,
    jest,
    junit,
    mocha,
    node_test,
    pytest,
    rspec,
    unittest,
    vitest,
)
from carve.oracle.suite import SuiteReport, TestId, TestRunner

RUNNERS = {
    runner.name: runner
    for runner in (
        *(ctest.RUNNER, pytest.RUNNER, unittest.DJANGO, unittest.RUNNER, jest.RUNNER),
        *(vitest.RUNNER, mocha.RUNNER, node_test.RUNNER, go_test.RUNNER, cargo.RUNNER),
        *(junit.RUNNER, rspec.RUNNER),
    )
}
_MOST_IDENTIFIED = 200


def report_of(name: str, failures: Sequence[Failure], output: str) -> SuiteReport:
    """Read a finished run. With no `name`, the runner is the one that knows its first failure."""
    named = (r for r in RUNNERS.values() if failures and r.identify(failures[0], output))
    if not (runner := RUNNERS.get(name) or next(named, None)):
        return SuiteReport()
    failed = tuple(runner.identify(each, output) for each in failures[:_MOST_IDENTIFIED])
    counts = (match.groups("1") for match in re.finditer(runner.passed, output, re.MULTILINE))
    passed = sum(int(count[0]) if count else 1 for count in counts)
    return SuiteReport(runner.name, failed, passed, _order(runner, output))


def report_so_far(output: str) -> SuiteReport:
    """Read a run that is under way. Most runners name a failed test long before they explain."""
    for runner in RUNNERS.values():
        notices = re.finditer(runner.notice, output, re.MULTILINE) if runner.notice else ()
        found = (TestId(it.groupdict().get("file") or "", it["name"]) for it in notices)
        if failed := tuple(TestId(file, name.replace(" \u203a ", " > ")) for file, name in found):
            return SuiteReport(runner.name, failed, order=_order(runner, output))
    return SuiteReport()


def _order(runner: TestRunner, output: str) -> tuple[str, ...]:
    seed = runner.seed and re.search(runner.seed[0], output, re.MULTILINE)
    return (f"{runner.seed[1]}={seed[1]}",) if runner.seed and seed else ()
