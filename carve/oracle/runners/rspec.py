"""RSpec. Its report is read by its shape."""

import os
import re
import shlex

from carve.oracle.failure import Failure
from carve.oracle.suite import Steering, TestChoice, TestId, TestRunner


def _identify(failure: Failure, output: str) -> TestId | None:
    """The command to rerun an example names its file."""
    rerun = rf"(?m)^rspec '?(?:\./)?(.+?)(?::\d+|\[[\d:]+\])'? # {re.escape(failure.test)}$"
    found = re.search(rerun, output) if failure.test and "\nrspec " in output else None
    return TestId(found[1], failure.test) if found else None


def _examples(choice: TestChoice) -> list[str]:
    return [word for name in choice.names for word in ("--example", name)]


def _steer(choice: TestChoice, _root: str) -> Steering:
    names = ",".join(map(os.path.basename, choice.files))
    files = [f"--pattern=**/{{{names}}}"] if names else []
    return Steering({"SPEC_OPTS": shlex.join([*choice.order, *files, *_examples(choice)])})


RUNNER = TestRunner(
    name="rspec",
    command=("rspec",),
    files=r"_spec\.rb$",
    identify=_identify,
    arguments=lambda choice: [*choice.files, *_examples(choice)],
    steer=_steer,
    passed=r"^(\d+) examples?, 0 failures$",
    counts_passes=False,
    notice=r"^ ++(?P<name>.+) \(FAILED - 1\)$",
    seed=(r"^Randomized with seed (\d+)", "--seed"),
    separator=None,
)
