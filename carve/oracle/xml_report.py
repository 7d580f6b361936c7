"""Finding one test in a JUnit or NUnit 3 report."""

import os

from carve.oracle.criteria import WantedTest
from carve.oracle.observation import TestState

MAX_REPORT_BYTES = 16 << 20


def read_report(path: str) -> tuple[bytes | None, str]:
    """The report, or why there is none."""
    if not os.path.isfile(path):
        return None, "the command wrote no test report to {testReport} or $CARVE_TEST_REPORT"
    if os.path.getsize(path) > MAX_REPORT_BYTES:
        return None, f"the test report is larger than {MAX_REPORT_BYTES >> 20} MiB"
    with open(path, "rb") as file:
        return file.read(), ""


def state_of(wanted: WantedTest, report: bytes | None, problem: str) -> tuple[TestState, str]:
    from xml.etree import ElementTree  # Few runs have a report, and every slot imports this file.

    if report is None:
        return TestState.UNKNOWN, problem
    try:
        root = ElementTree.fromstring(report)
    except ElementTree.ParseError as error:
        return TestState.UNKNOWN, f"the test report is not well-formed XML: {error}"
    if wanted.format == "nunit":
        cases = [case for case in root.iter("test-case") if case.get("fullname") == wanted.name]
    else:
        cases = [
            case
            for case in root.iter("testcase")
            if wanted.name in (case.get("name"), f"{case.get('classname')}.{case.get('name')}")
        ]
    if len(cases) != 1:
        return TestState.UNKNOWN, f"the test report has {len(cases)} tests named {wanted.name}"
    (case,) = cases
    if case.find("skipped") is not None or case.get("result") in ("Skipped", "Inconclusive"):
        return TestState.UNKNOWN, f"the test {wanted.name} was skipped"
    faults = [*case.findall("failure"), *case.findall("error")]
    if not faults and case.get("result") != "Failed":
        return TestState.PASSED, ""
    said = "\n".join(fault.get("message", "") + "".join(fault.itertext()) for fault in faults)
    return TestState.FAILED if (wanted.message or "") in said else TestState.FAILED_OTHERWISE, ""
