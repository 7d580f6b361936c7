import shutil
import subprocess
import sys

import pytest

from carve.oracle.criteria import WantedTest
from carve.oracle.xml_report import MAX_REPORT_BYTES, read_report, state_of

PYTEST_FILE = """
import pytest

def test_same(): assert True

def test_message():
    assert True, "never said"
    assert False, "checkout failed"

@pytest.mark.parametrize("path", ["a/b.py", "c d"])
def test_each(path): assert path == "c d"

@pytest.mark.skip
def test_skipped(): pass

@pytest.fixture
def leaky():
    yield
    raise OSError("in teardown")

def test_twice(leaky): assert False

class TestCart:
    def test_same(self): assert False
"""


def state(report, name, message=None, format="junit"):
    data = report.encode() if isinstance(report, str) else report
    found, problem = state_of(WantedTest(format, name, message), data, "")
    return problem or found


@pytest.fixture(scope="module")
def pytest_report(tmp_path_factory):
    root = tmp_path_factory.mktemp("suite")
    (root / "tests").mkdir()
    (root / "tests/test_shop.py").write_text(PYTEST_FILE)
    argv = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--junitxml=report.xml"]
    subprocess.run(argv, cwd=root, capture_output=True)
    return (root / "report.xml").read_bytes()


@pytest.mark.parametrize(
    ("name", "message", "expected"),
    [
        ("tests/test_shop.py::test_same", None, "passed"),
        ("./tests/test_shop.py::TestCart::test_same", None, "failed"),
        ("backend/tests/test_shop.py::TestCart::test_same", None, "failed"),
        ("test_shop.py::test_same", None, "passed"),
        ("tests.test_shop.TestCart.test_same", None, "failed"),
        ("TestCart::test_same", None, "failed"),
        ("test_same (tests.test_shop.TestCart)", None, "failed"),
        ("tests/test_shop.py::test_each[a/b.py]", None, "failed"),
        ("test_each[c d]", None, "passed"),
        ("tests/test_shop.py::test_each", None, "failed"),
        ("test_twice", "in teardown", "failed"),
        ("test_message", "checkout failed", "failed"),
        ("test_message", "never said", "failed_otherwise"),
    ],
)
def test_ids_in_a_report_of_pytest(pytest_report, name, message, expected):
    assert state(pytest_report, name, message) == expected


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("test_same", "fits 2 tests"),
        ("test_skipped", "was skipped"),
        ("tests/test_other.py::test_message", "It has tests.test_shop.test_message"),
        ("test_mess", "has no test"),
        ("test_each[e]", "has no test"),
    ],
)
def test_ids_that_name_no_single_result(pytest_report, name, problem):
    assert problem in state(pytest_report, name)


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_run_with_a_report_of_node(record, project):
    (project / "cart.test.js").write_text(
        "const { describe, it } = require('node:test');\n"
        "describe('cart', () => it('adds up', () => {\n"
        "  if (process.env.FAILTRACE_TRIAL_INDEX == 2) throw new Error('off by one'); }));\n"
    )
    reporter = ["node", "--test", "--test-reporter=junit"]
    if b"<testsuites>" not in subprocess.run(reporter, cwd=project, capture_output=True).stdout:
        pytest.skip("this node has no JUnit reporter")
    command = [*reporter, "--test-reporter-destination={testReport}"]
    run = record(command, repeat=2, junit_test="cart > adds up", junit_message="off by one")
    assert (run.passed, run.matched) == (1, 1)


def test_each_trial_needs_a_fresh_report(record):
    report = '<testsuite><testcase name="t"><failure/></testcase></testsuite>'
    command = f"[ $CARVE_TRIAL_INDEX = 2 ] || echo '{report}' > $FAILTRACE_TEST_REPORT"
    run = record(command, repeat=2, junit_test="t")
    assert (run.matched, run.inconclusive) == (1, 1)
    assert (run.path / "trials/001/report.xml").read_text().strip() == report


@pytest.mark.parametrize(
    ("case", "name", "expected"),
    [
        ('classname="a.CartTest" name="adds()"><error/>', "CartTest#adds", "failed"),
        ('classname="a.CartTest" name="adds"><flakyFailure/>', "a.CartTest.adds", "failed"),
        ('classname="a.Cart$Empty" name="adds(int)[1]">', "Cart.Empty.adds", "passed"),
        ('classname="x.io/pkg" name="TestAdd/empty"><failure/>', "TestAdd/empty", "failed"),
        ('classname="a.test.ts" name="cart &gt; adds">', "a.test.ts > cart > adds", "passed"),
        ('classname="Cart" name="Adds" status="notrun">', "Cart.Adds", "was skipped"),
        ('classname="adds" name="adds" status="fail">', "adds", "failed"),
        ('name="adds"><system-out>&lt;failure/&gt;</system-out>', "adds", "passed"),
    ],
)
def test_other_dialects(case, name, expected):
    report = (
        f'<testsuites xmlns="urn:x"><testsuite><testcase {case}</testcase></testsuite></testsuites>'
    )
    assert state(report, name).endswith(expected)


FAILURE = "<failure><message><![CDATA[café <1>]]></message><stack-trace>Run</stack-trace></failure>"


def nunit(attributes, copies=1):
    case = f'<test-case fullname="Shop.Adds(1)" {attributes}>{FAILURE}</test-case>'
    return f"<test-run><test-suite>{case * copies}</test-suite></test-run>"


@pytest.mark.parametrize(
    ("report", "message", "expected"),
    [
        (nunit('result="Passed"'), None, "passed"),
        (nunit('result="Failed"'), "café <1>", "failed"),
        (nunit('result="Failed" label="Error"').encode("utf-16"), "café", "failed"),
        (nunit('result="Failed"').encode("utf-8-sig"), "Run", "failed_otherwise"),
        (nunit('result="Failed" label="Invalid"'), None, "Failed Invalid"),
        (nunit('result="Failed" site="Parent"'), None, "in Parent"),
        (nunit('result="Skipped"'), None, "Skipped"),
        (nunit('result="Warning"'), None, "Warning"),
        (nunit('result="Passed"', copies=2), None, "2 tests named Shop.Adds(1)"),
        ("<test-run/>", None, "no tests at all"),
        ("<testsuites/>", None, "use --junit-test"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_nunit(report, message, expected):
    assert state(report, "Shop.Adds(1)", message, "nunit").endswith(expected)


ENTITY = '<!DOCTYPE a [<!ENTITY e "t">]><testsuite><testcase name="&e;"/></testsuite>'


@pytest.mark.parametrize(
    ("report", "problem"),
    [
        ("", "is empty"),
        ('<testsuite><testcase name="t"/>', "not well-formed"),
        ('<?xml version="1.0" encoding="nonsense"?><testsuite/>', "not well-formed"),
        (ENTITY, "DOCTYPE"),
        (ENTITY.encode("utf-16"), "DOCTYPE"),
        ("<testsuite>" * 5000, "nested"),
        ("<html/>", "not JUnit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_reports(report, problem):
    assert problem in state(report, "t")


def test_an_oversized_report_is_not_read(tmp_path):
    with open(tmp_path / "report.xml", "wb") as file:
        file.truncate(MAX_REPORT_BYTES + 1)
    assert read_report(str(tmp_path / "report.xml")) == (
        None,
        "the test report is larger than 16 MiB",
    )
