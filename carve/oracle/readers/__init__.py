"""Readers turn the plain output of one family of tools into Failures.

To add a tool, write a function from (text, tree) to Failures, and list it here with a piece of
text without which it need not be called.
"""

import re
from collections.abc import Callable, Iterable
from itertools import islice

from carve.oracle.readers import (
    build,
    diff,
    fallback,
    go,
    java,
    native,
    node,
    perl,
    pytest,
    python,
    rust,
    tap,
)
from carve.oracle.readers.common import Failure, Tree

MAX_FAILURES = 2000

_Readers = tuple[tuple[tuple[str, ...], Callable[[str, Tree], Iterable[Failure]]], ...]

# A runner's report quotes crashes and other programs' output, so it is read first, and alone.
_RUNNERS: _Readers = (
    (("FAILURES", "ERRORS", "short test summary", "loading conftest"), pytest.read),
    (("=" * 70,), python.read_unittest),
    (("●",), node.read_jest),
    (("⎯ Failed ",), node.read_vitest),
    (("✖",), node.read_spec),
    ((" failing\n",), node.read_mocha),
    (("not ok",), tap.read),
    (("--- FAIL: ",), go.read_tests),
    (("\nfailures:\n",), rust.read_tests),
    (("FAILURES!!!",), java.read_junit4),
    (("\nFailures (",), java.read_junit5),
    ((" <<< ",), java.read_surefire),
)
# What ends a process comes first, then what stops a build, then what a program may survive.
_PROGRAMS: _Readers = (
    (("Sanitizer: ",), native.read_sanitizer),
    (("Assertion `", "Assertion '", "Assertion failed: "), native.read_assertion),
    (("terminate called",), native.read_terminate),
    (("goroutine ",), go.read_panic),
    (("panicked at",), rust.read_panics),
    (("Fatal Python error",), python.read_fatal),
    (("Exception in thread",), java.read_uncaught),
    (("Node.js v",), node.read_uncaught),
    (('File "',), python.read_tracebacks),
    ((" called at ",), perl.read),
    ((" error: ", " error TS"), build.read_compiler),
    (("--> ",), build.read_rustc),
    ((".go:",), build.read_go),
    (("reference", "multiple definition", " symbol: "), build.read_linker),
    (("runtime error: ",), native.read_undefined),
    (("@@ -", "\n< ", "\n> "), diff.read),
)
# Errors that only say that a child process failed.
_RELAYS = ("subprocess.CalledProcessError", "Error: Command failed")
# A program may go on after these, so errors in the rest of its output count too. By tool, the
# lines that its reader has dealt with.
_SURVIVABLE = {
    "ubsan": r"(?m)^(?:.*runtime error: |SUMMARY: | +#\d+ ).*",
    "diff": r"(?m)^(?:[-+<> @\\]|diff ).*",
}


def read(stdout: str, stderr: str, tree: Tree) -> tuple[Failure, ...]:
    text = f"\n{stdout}\n{stderr}\n"
    if tests := _run(_RUNNERS, text, tree):
        return tuple(tests)
    found = _run(_PROGRAMS, text, tree)
    causes = [failure for failure in found if not failure.error.startswith(_RELAYS)]
    if not causes:
        if found:
            stdout, stderr = python.without_tracebacks(stdout), python.without_tracebacks(stderr)
        causes = fallback.read(stdout, stderr, tree) + found
    elif causes[0].tool == "python":
        sequel = python.sequel(stderr) or python.sequel(stdout)
        if sequel is None:  # it was caught and logged, and may be harmless
            causes += fallback.read(
                python.without_tracebacks(stdout), python.without_tracebacks(stderr), tree
            )
        else:
            causes += fallback.alarms(sequel, tree)
    elif causes[0].tool in _SURVIVABLE:
        causes += fallback.alarms(re.sub(_SURVIVABLE[causes[0].tool], "", text), tree)
    return tuple(dict.fromkeys(causes))[:MAX_FAILURES]


def _run(readers: _Readers, text: str, tree: Tree) -> list[Failure]:
    found: list[Failure] = []
    for markers, reader in readers:
        if any(marker in text for marker in markers):
            found += islice(reader(text, tree), MAX_FAILURES - len(found))
    return list(dict.fromkeys(found))
