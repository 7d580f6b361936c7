"""Turns the plain output of a command into Failures.

Output is offered to the readers of particular runners, then to those that know a report by its
shape, then to those for programs and compilers, and last to the fallback, which picks lines.
Each is listed with a piece of text without which it need not be called.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from carve.oracle.failure import MAX_FAILURES, Failure, Sources, failure
from carve.oracle.readers import (
    block,
    build,
    diff,
    fallback,
    go,
    java,
    lint,
    native,
    node,
    perl,
    python,
    reports,
    rust,
    scripts,
    tap,
    verdicts,
)
from carve.oracle.runners import (
    cargo,
    ctest,
    go_test,
    jest,
    junit,
    mocha,
    node_test,
    pytest,
    unittest,
    vitest,
)

_MAX_REMARKS = 100
_MAX_CHILD_LINES = 4

_Readers = tuple[tuple[tuple[str, ...], Callable[[str, Sources], Iterable[Failure]]], ...]

# A runner's report quotes crashes and other programs' output, so it is read first, and alone.
_RUNNERS: _Readers = (
    (("FAILURES", "ERRORS", "short test summary", "loading conftest"), pytest.read),
    (("=" * 70,), unittest.read),
    (("●",), jest.read),
    (("⎯ Failed ",), vitest.read),
    (("✖",), node_test.read),
    ((" failing\n",), mocha.read),
    (("not ok",), tap.read),
    (("--- FAIL: ",), go_test.read),
    (("\nfailures:\n",), cargo.read),
    (("FAILURES!!!",), junit.read_junit4),
    (("\nFailures (",), junit.read_junit5),
    ((" <<< ",), junit.read_surefire),
)
_CRASHES: _Readers = (
    (("Sanitizer: ",), native.read_sanitizer),
    (("Assertion `", "Assertion '", "Assertion failed: "), native.read_assertion),
    (("terminate called",), native.read_terminate),
    (("goroutine ",), go.read_panic),
    (("panicked at",), rust.read_panics),
    (("Fatal Python error",), python.read_fatal),
    (("Exception in thread",), java.read_uncaught),
    (("Node.js v",), node.read_uncaught),
)
# What ends a process comes first, then what stops a build, then what a program may survive.
_PROGRAMS: _Readers = (
    *_CRASHES,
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


_Shapes = tuple[tuple[tuple[str, ...], Callable[[str], reports.Blocks]], ...]
_TAP_REPORTS: _Shapes = ((("#   Failed test",), reports.commented), (("not ok",), reports.tap))
_REPORTS: _Shapes = (
    *_TAP_REPORTS,
    (("[ RUN ",), reports.bracketed),
    (("Failed example:",), reports.doctests),
    (("✘ [fail]: ",), reports.ava),
    ((" @ ",), reports.busted),
    (("ASSERT:",), reports.shunit),
    ((":F:", ":E:", "Failure in TEST", 'error: in "'), reports.located),
    (("1) ", "2) ", "Failed tests:"), reports.numbered),
    (("Failure:\n", "Error:\n"), reports.rails),
    ((" Scenario",), reports.scenarios),
    ((": FAILED", "ERROR: "), reports.ruled),
)
_TYPE_CHECKERS: _Readers = (((" - error TS", ": error:"), lint.read_types),)
# The tools that `_read_by_shape` gives.
BY_SHAPE = (block.REPORT, scripts.UNCAUGHT, lint.LINTER, lint.TYPE_CHECKER)


def read(stdout: str, stderr: str, sources: Sources, by_shape: bool = True) -> tuple[Failure, ...]:
    text = f"\n{stdout}\n{stderr}\n"
    tests = _run(_RUNNERS, text, sources)
    if not tests:
        found = by_shape and _read_by_shape(stdout, stderr, sources)
        found = found or _read_program(stdout, stderr, sources)
    elif by_shape and tests[0].tool == "tap":  # each of many tools writes it in its own way
        found = _read_report(_TAP_REPORTS, text, sources) or tests
    elif by_shape and (not tests[0].error or "\nPHPUnit " in text):  # the real report is inside
        found = _read_by_shape(stdout, stderr, sources) or tests
    else:
        found = tests
    if found is tests and not tests[0].error:
        found = _with_remarks(tests, stdout, stderr, sources)
    return tuple(dict.fromkeys(found))[:MAX_FAILURES]


def _read_by_shape(stdout: str, stderr: str, sources: Sources) -> list[Failure]:
    text = f"\n{stdout}\n{stderr}\n"
    if found := list(islice(_read_wrapped(text, sources), MAX_FAILURES)):
        return found
    endings = (stream for stream in (stdout, stderr) if python.TRACEBACK in stream)
    if _run(_CRASHES, text, sources) or any(map(python.sequel, endings)):
        return []
    if found := _read_report(_REPORTS, text, sources) or _run(_TYPE_CHECKERS, text, sources):
        return found
    if _run(_PROGRAMS, text, sources):
        return []
    for reader in (verdicts.read, scripts.read, lint.read):
        (found, out), (more, err) = (reader(fallback.clip(s), sources) for s in (stdout, stderr))
        if found or more:
            return _with_remarks([*found, *more][:MAX_FAILURES], out, err, sources)
    return []


def _with_remarks(
    found: list[Failure], stdout: str, stderr: str, sources: Sources
) -> list[Failure]:
    """These failures may not tell it all, so errors in the rest of the output count too."""
    told = "\n".join(each.error for each in found)
    return found + [
        line
        for line in fallback.remarks(stdout, stderr, sources)[:_MAX_REMARKS]
        if re.search(r"[^\W\d]", line.error)
        and not line.error.startswith(("not ok", "--- FAIL: ", "FAIL\t"))
        and line.error not in told
    ]


def _read_report(shapes: _Shapes, text: str, sources: Sources) -> list[Failure]:
    for markers, shape in shapes:
        if any(marker in text for marker in markers):
            blocks = islice(shape(text), MAX_FAILURES)
            found = (block.report(test, body, sources) for test, body in blocks)
            if explained := [each for each in found if each.error]:
                return explained
    return []


def _read_wrapped(text: str, sources: Sources) -> Iterator[Failure]:
    if '"Action":"output"' in text:
        inner = go_test.read(go_test.without_json(text), sources)
        yield from (replace(each, tool=block.REPORT) for each in inner)
    for test, ending, output in ctest.children(text):
        found = read(output, "", sources)
        lines = [each.error for each in found if each.tool == fallback.OUTPUT]
        lines = [line for line in lines if not block.is_tally(line)] or lines
        del lines[_MAX_CHILD_LINES - 1 : -1]
        known = [each for each in found if each.tool != fallback.OUTPUT]
        for each in known or [Failure("", "", "", "")]:
            name = f"{test} {each.test}".strip()
            yield failure(block.REPORT, name, [ending, each.error, *lines], each.place)


def _read_program(stdout: str, stderr: str, sources: Sources) -> list[Failure]:
    text = f"\n{stdout}\n{stderr}\n"
    found = _run(_PROGRAMS, text, sources)
    causes = [failure for failure in found if not failure.error.startswith(_RELAYS)]
    if not causes:
        if found:
            stdout, stderr = python.without_tracebacks(stdout), python.without_tracebacks(stderr)
        causes = fallback.read(stdout, stderr, sources) + found
    elif causes[0].tool == "python":
        sequel = python.sequel(stderr) or python.sequel(stdout)
        if sequel is None:  # it was caught and logged, and may be harmless
            causes += fallback.read(
                python.without_tracebacks(stdout), python.without_tracebacks(stderr), sources
            )
        else:
            causes += fallback.alarms(sequel, sources)
    elif causes[0].tool in _SURVIVABLE:
        causes += fallback.alarms(re.sub(_SURVIVABLE[causes[0].tool], "", text), sources)
    return causes


def _run(readers: _Readers, text: str, sources: Sources) -> list[Failure]:
    found: list[Failure] = []
    for markers, reader in readers:
        if any(marker in text for marker in markers):
            found += islice(reader(text, sources), MAX_FAILURES - len(found))
    return list(dict.fromkeys(found))
