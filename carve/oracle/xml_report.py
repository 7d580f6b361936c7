"""Finding one test in a JUnit or NUnit 3 report."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from carve.oracle.criteria import WantedTest
from carve.oracle.observation import TestState

MAX_REPORT_BYTES = 16 << 20
_MAX_DEPTH = 200
_NAMES_SHOWN, _NAME_LENGTH = 5, 200
_ROOTS = {"junit": ("testsuites", "testsuite"), "nunit": ("test-run", "test-suite")}
# Surefire's `flaky` elements are failures that a retry hid, which is how a flake shows there.
_JUNIT_FAULTS = ("failure", "error", "flakyFailure", "flakyError", "rerunFailure", "rerunError")


class _Unusable(Exception):
    """The report does not say how the test went. The message says why."""


@dataclass(slots=True)
class _Element:
    tag: str
    attributes: dict[str, str]
    children: list["_Element"] = field(default_factory=list)
    text: list[str] = field(default_factory=list)  # Its own, without its children's.

    def get(self, name: str) -> str:
        return self.attributes.get(name, "")

    def all(self, *tags: str) -> Iterator["_Element"]:
        for child in self.children:
            if child.tag in tags:
                yield child
            elif child.children:
                yield from child.all(*tags)


@dataclass(frozen=True, slots=True)
class _Case:
    group: str  # The class, module or file.
    name: str
    element: _Element

    @property
    def id(self) -> str:
        return f"{self.group}.{self.name}" if self.group else self.name


def read_report(path: str) -> tuple[bytes | None, str]:
    """The report, or why there is none."""
    if not os.path.isfile(path):
        return None, "the command wrote no test report to {testReport} or $CARVE_TEST_REPORT"
    if os.path.getsize(path) > MAX_REPORT_BYTES:
        return None, f"the test report is larger than {MAX_REPORT_BYTES >> 20} MiB"
    try:
        with open(path, "rb") as file:
            return file.read(), ""
    except OSError as error:
        return None, f"cannot read the test report: {error.strerror}"


def state_of(wanted: WantedTest, report: bytes | None, problem: str) -> tuple[TestState, str]:
    """How the test went, or UNKNOWN and the reason."""
    if report is None:
        return TestState.UNKNOWN, problem
    try:
        root = _parse(report)
        _require_format(root.tag, wanted.format)
        messages = (_nunit if wanted.format == "nunit" else _junit)(root, wanted.name)
    except _Unusable as unusable:
        return TestState.UNKNOWN, str(unusable)
    if not messages:
        return TestState.PASSED, ""
    said = any((wanted.message or "") in message for message in messages)
    return TestState.FAILED if said else TestState.FAILED_OTHERWISE, ""


def _parse(report: bytes) -> _Element:
    from xml.parsers import expat  # Few runs have a report, and every slot imports this file.

    stack = [_Element("", {})]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > _MAX_DEPTH:
            raise _Unusable(f"the test report is nested more than {_MAX_DEPTH} deep")
        stack.append(_Element(tag.rpartition(":")[2], attributes))
        stack[-2].children.append(stack[-1])

    def refuse_doctype(*_: object) -> None:
        # Entities are declared there, and they can expand without bound or name other files.
        raise _Unusable("the test report has a DOCTYPE, which carve does not read")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _tag: stack.pop()
    parser.CharacterDataHandler = lambda text: stack[-1].text.append(text)
    try:
        parser.Parse(report, True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # The last two: its encoding.
        why = f"is not well-formed XML: {error}" if report else "is empty"
        raise _Unusable(f"the test report {why}") from error
    return stack[0].children[0]


def _require_format(root: str, format: str) -> None:
    if root not in _ROOTS[format]:
        hints = [f": use --{other}-test" for other, roots in _ROOTS.items() if root in roots]
        name = "NUnit 3" if format == "nunit" else "JUnit"
        raise _Unusable(
            f"the test report starts with <{root[:_NAME_LENGTH]}>, so it is not {name}"
            + "".join(hints)
        )


def _nunit(root: _Element, name: str) -> list[str]:
    """The messages that the test failed with: none if it passed."""
    cases = [_Case("", case.get("fullname"), case) for case in root.all("test-case")]
    found = [case.element for case in cases if case.name == name]
    if not found:
        raise _absent(name, cases)
    if len(found) > 1:
        raise _Unusable(f"the test report has {len(found)} tests named {name}")
    (case,) = found
    result, label, site = case.get("result"), case.get("label"), case.get("site")
    if result == "Passed":
        return []
    # With these labels and sites, the test's own body did not run to a verdict.
    if result != "Failed" or label in ("Invalid", "Cancelled") or site in ("Parent", "SetUp"):
        state = " ".join(filter(None, (result or "no result", label, site and f"in {site}")))
        raise _Unusable(f"the test {name} neither passed nor failed by itself: {state}")
    parts = case.all("failure", "assertion")
    return ["".join(message.text) for part in parts for message in part.all("message")] or [""]


def _junit(root: _Element, name: str) -> list[str]:
    cases = list(_junit_cases(root))
    ran = [case.element for case in _select(name, cases) if not _skipped(case.element)]
    if not ran:
        raise _Unusable(f"the test {name} was skipped")
    messages = [_fault_text(fault) for case in ran for fault in case.all(*_JUNIT_FAULTS)]
    return messages or ["" for case in ran if case.get("status") in ("fail", "failed")]


def _junit_cases(suite: _Element) -> Iterator[_Case]:
    for child in suite.children:
        if child.tag == "testcase":
            # Node's runner calls every class `test`, and names the suite instead.
            group = child.get("classname")
            if group in ("", "test") and suite.tag == "testsuite":
                group = suite.get("name") or group
            yield _Case(group, child.get("name"), child)
        elif child.tag in _ROOTS["junit"]:
            yield from _junit_cases(child)


def _skipped(case: _Element) -> bool:
    if any(case.all(*_JUNIT_FAULTS)):
        return False
    states = {case.get("status"), case.get("result")}
    return any(case.all("skipped")) or bool(states & {"notrun", "disabled", "skipped"})


def _fault_text(fault: _Element) -> str:
    body = "".join(text for part in (fault, *fault.all("stackTrace")) for text in part.text)
    # pytest's body quotes the test's source, where any message can stand. `E` marks the real one.
    body = "\n".join(re.findall(r"(?m)^E {3,}(.*)", body)) or body
    return f"{fault.get('type')}: {fault.get('message')}\n{body}"


def _select(name: str, cases: list[_Case]) -> list[_Case]:
    """The entries of one test, which are several after a retry or with parameters."""
    wanted = _dotted(name)
    ids = [_dotted(case.id) for case in cases]
    bare = [re.sub(r"[\[(].*", "", found, flags=re.DOTALL).rstrip(".") for found in ids]

    def ends_alike(found: str, case: _Case) -> bool:
        # The runner's root directory may lie above or below the one that the id starts from.
        longer = bool(case.group) and wanted.endswith(f".{found}")
        return longer or f".{found}".endswith(f".{wanted}")

    # From the strictest reading to the loosest, each with what tells two tests apart.
    readings: list[tuple[list[str], Callable[[str, _Case], bool]]] = [
        (ids, lambda _, case: name == case.id),
        (ids, lambda found, case: wanted == found or name == case.name),
        (ids, ends_alike),
        (bare, ends_alike),
    ]
    for keys, fits in readings:
        chosen = [(key, case) for key, case in zip(keys, cases, strict=True) if fits(key, case)]
        distinct = {key if keys is bare else case.id: case for key, case in chosen}
        if len(distinct) > 1:
            names = _some([case.id for case in distinct.values()])
            raise _Unusable(f"{name} fits {len(distinct)} tests in the report. Name one: {names}")
        if chosen:
            return [case for _, case in chosen]
    raise _absent(name, cases)


def _dotted(test: str) -> str:
    """One spelling for `a/b.py::C::d[x]`, `a.b.C#d()`, `d (a.b.C)` and `a > b`."""
    if unittest := re.fullmatch(r"(test\w*) \(([\w.]+)\)", test):
        method, place = unittest.groups()
        return f"{place.removesuffix('.' + method)}.{method}"
    path, bracket, parameters = test.removeprefix("./").removesuffix("()").partition("[")
    return re.sub(r"\.py(?=::)::|::|[/#$]| > | ", ".", path) + bracket + parameters


def _absent(name: str, cases: list[_Case]) -> _Unusable:
    last = re.split(r"\W+", re.split(r"[\[(]", name)[0].strip())[-1]
    near = [case.id for case in cases if last in case.name] or [case.id for case in cases]
    others = f"It has {_some(near)}" if near else "It has no tests at all"
    return _Unusable(f"the test report has no test {name}. {others}")


def _some(names: list[str]) -> str:
    shown = ", ".join(name[:_NAME_LENGTH] for name in names[:_NAMES_SHOWN])
    return shown + (", …" if names[_NAMES_SHOWN:] else "")
