"""pytest's report, in every --tb style."""

import re
import shlex
from collections.abc import Iterator

from carve.oracle.failure import (
    MAX_NAME,
    Failure,
    Frame,
    Sources,
    before,
    caused_by,
    failure,
    sections,
)
from carve.oracle.readers import python
from carve.oracle.suite import Steering, TestChoice, TestId, TestRunner

_BANNER = (
    r"^=+ (X?FAILURES|ERRORS|X?PASSES|warnings summary|short test summary info|tests coverage"
    r"|slowest .*|\d+ \w+.* in \d.*) =+$"
)
_TEST = r"^_+ (?!_ )(.+) _+$"
# An error in the repr of a result object, such as a finished process.
_HELD_ERROR = r"(?:\\n|\b)([A-Z]\w*(?:Error|Exception)(?:: |\().*)"
_CAPTURED = r"^-+ (?:Captured |generated xml|coverage:)"
# In the long style a frame's source comes before its location, in the short style after it.
_LOCATION = r"(?m)^(?!E )([^\s:>][^:\n]*):\d+:(?: in (\S+)| [\w.]*|)$"


_SUMMARY = r"(?m)^(FAILED|ERROR) ((?:\[[^\[\]\n]*\]|.)+?)(?: - (.*))?$"
_SUBTEST = r"(?m)^SUBFAILED([\[(].*?[\])]) (\S+::.*)$"
# A test whose subtests failed is reported too, but only counts them.
_PARENT = r"contains \d+ failed subtests?"


def read(text: str, sources: Sources) -> Iterator[Failure]:
    if sources.as_stored:
        return _read(text, sources)
    found = _read(re.sub(_SUBTEST, _as_test, text), sources)
    return (each for each in found if not re.fullmatch(_PARENT, each.error))


def _as_test(subtest: re.Match[str]) -> str:
    """The summary's line for a subtest, with its label after the name as in the headings."""
    line = re.match(_SUMMARY, f"FAILED {subtest[2]}")
    assert line
    return f"FAILED {line[2]} {subtest[1]} - {line[3] or ''}"


def _read(text: str, sources: Sources) -> Iterator[Failure]:
    parts = [(heading[1], body) for heading, body in sections(_BANNER, text)]
    summary = [
        entry
        for title, body in parts
        if title == "short test summary info"
        for entry in re.findall(_SUMMARY, body)
    ]
    failed = [
        test
        for kind, test, why in summary
        if kind == "FAILED" and (sources.as_stored or not re.fullmatch(_PARENT, why))
    ]
    reported = False
    for wanted in ("FAILURES", "ERRORS"):
        for title, body in parts:
            if title == wanted:
                for found in _report(body, failed, sources):
                    reported = True
                    yield found
    if not reported:
        # With --tb=no this is all there is. The message is cut, but better than none.
        for _, test, message in summary:
            yield failure("pytest", test, _message([message]))
    for heading, body in sections(r"^\w+ while loading conftest '.+'\.$", text):
        yield failure("pytest", heading[0], *_explain(body, sources))


def _report(body: str, failed: list[str], sources: Sources) -> Iterator[Failure]:
    headed = False
    for heading, section in sections(_TEST, body):
        headed = True
        report = before(_CAPTURED, section)
        error, place = _explain(report, sources)
        # A status of 1 or 500 says little. The child's or the server's traceback says why.
        captured = re.sub(f"(?m){_CAPTURED}.*", "-" * 70, section[len(report) :])
        if inner := next(python.read_tracebacks(captured, sources), None):
            error = caused_by(error, inner.error, inner.place)
        yield failure("pytest", _unnumbered(heading[1], report), error, place)
    if not headed:  # --tb=line: one location for each failed test, in the summary's order
        lines = re.findall(r"(?m)^([^\s:][^:\n]*):\d+: (.+)$", body)
        tests = failed if len(failed) == len(lines) else [""] * len(lines)
        for test, (path, message) in zip(tests, lines, strict=True):
            yield failure("pytest", test, _message([message]), sources.own(path))


def _unnumbered(test: str, section: str) -> str:
    """A parameter that has no short form is named after its argument and its position."""
    name, bracket, parameters = test[:MAX_NAME].partition("[")
    for argument in re.findall(r"(?<!\w)([A-Za-z_]+)\d+[-\]]", parameters):
        if re.search(rf"\b{argument}\b", section):
            parameters = re.sub(rf"\b{argument}\d+", f"{argument}<n>", parameters)
    return name + bracket + parameters


def _explain(section: str, sources: Sources) -> tuple[str, str]:
    if "\nE " not in section and "Traceback (most recent call last):" in section:
        error, place = python.explain(section, sources)
        return _message(error.split("\n")), place
    return python.explain(section, sources, _link)


def _link(section: str) -> python.Link:
    lines = re.findall(r"(?m)^E (.*)", section)
    if lines:
        message = _message(lines)
    else:  # a doctest, after its numbered source, or a bare message
        message = re.sub(r"(?m)^(?:\d{3,} .*|\d{3,}|\[gw\d+\] .*)$", "", section)
    frames: list[Frame] = []
    start = 0
    for location in re.finditer(_LOCATION, section):
        function = location[2] or _function(section[start : location.start()])
        frames.append((location[1], function))
        start = location.end()
    if "!!! Recursion detected" in section and frames:  # pytest stops after one turn of the cycle
        cycle = frames[frames.index(frames[-1]) :]
        return "RecursionError: maximum recursion depth exceeded", cycle * 2
    return message, frames


def _function(listing: str) -> str:
    """The function whose source a frame of the long style lists."""
    listing = listing.rpartition("_ _ _ _")[2]
    header = re.search(r"(?m)^([ >])( +)(?:async )?def (\w+)", listing)
    current = re.search(r"(?m)^>( +)", listing)
    # A module's listing may hold functions too, but the line that failed is not inside them.
    if header and current and (header[1] == ">" or len(current[1]) > len(header[2])):
        return header[3]
    return "<module>"


def _message(lines: list[str]) -> str:
    """The message, without the explanations that echo source or repeat the values."""
    lines = [re.sub(r" tblen=\d+", "", line.strip()) for line in lines]
    if lines and lines[0].startswith('File "'):  # a syntax error, after the source that it quotes
        lines = [line for line in lines if re.match(r"\w+Error: ", line)]
    kept: list[str] = []
    asserted = False
    for line in lines:
        if re.match(r"\+ +(?:where|and) ", line):
            if re.search(r"assert (?:False|None|not True)$", lines[0]):
                kept.append(line)  # the assertion itself shows no value
            elif inner := re.search(_HELD_ERROR, line):
                kept.append(inner[1])
        elif not asserted or not re.match(r"Use -v|\.\.\.Full output|Omitting \d|\? ", line):
            kept.append(line)
        asserted = asserted or bool(re.match(r"(?:AssertionError: )?assert ", line))
    # pytest shows the type before "assert" or not, depending on the explanations.
    return python.tidy(re.sub(r"^assert ", "AssertionError: assert ", "\n".join(kept)))


def _identify(failure: Failure, _output: str) -> TestId | None:
    if failure.tool != "pytest" or not failure.test or "loading conftest" in failure.test:
        return None
    if collecting := re.fullmatch(r"ERROR collecting (.+)", failure.test):
        return TestId(collecting[1], "")
    test = re.sub(r"^ERROR at \w+ of ", "", failure.test)
    # What follows the parameters is the label of a subtest.
    parts = re.match(r"(?:([^\[]+?)::)?([^\[ ]*)(\[.*?\](?= [\[(]|$))?", test)
    assert parts
    return TestId(parts[1] or "", parts[2].replace(".", "::") + (parts[3] or ""))


def _arguments(choice: TestChoice) -> list[str]:
    """A parameter that is named by its position has another name once its list is cut."""
    ids = ("::".join(filter(None, test)) for test in choice.tests)
    return [re.sub(r"\[(?:.*-)?[A-Za-z_]+\d+(?:-.*)?\]$", "", it) for it in ids]


def _steer(choice: TestChoice, _root: str) -> Steering:
    """Where the hook is out of reach, -k selects by the name of the function."""
    functions = dict.fromkeys(name.partition("[")[0].rpartition("::")[2] for name in choice.names)
    by_name = ["-k", " or ".join(functions)] if functions else []
    return Steering(
        {"PYTEST_ADDOPTS": shlex.join([*choice.order, *by_name])}, choice.order, "python"
    )


RUNNER = TestRunner(
    name="pytest",
    command=("python", "-m", "pytest"),
    files=python.TEST_FILES,
    identify=_identify,
    arguments=_arguments,
    steer=_steer,
    passed=r"\b(\d+) passed\b.* in \d",
    seed=(r"^Using --randomly-seed=(\d+)", "--randomly-seed"),
    separator="::",
    in_file="::",
)
