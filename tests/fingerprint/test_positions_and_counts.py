"""What changes as a tree is cut, and so is no part of its failure."""

import subprocess

import pytest

from carve.oracle.criteria import Criteria, Outcome, Pattern
from carve.oracle.fingerprint import Failure, Fingerprint, find_failures, lock
from carve.oracle.normalise import Site, steady
from carve.oracle.observation import Ending, Observation
from carve.oracle.positions import essence


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("bad value: line 2 column 2 (char 5)", "bad value: line <n> column <n> (char <n>)"),
        ("can't decode byte 0xff in position 3", "can't decode byte 0xff in position <n>"),
        ("can't encode characters in position 3-4", "can't encode characters in position <n>"),
        ("unexpected EOF at offset 12", "unexpected EOF at offset <n>"),
        ("bad tag at byte 40", "bad tag at byte <n>"),
        ("SyntaxError: Unexpected token (3:5)", "SyntaxError: Unexpected token (<n>)"),
        ("Parse error at 0:1,5", "Parse error at <n>"),
        ("<stdin>:3:5: bad", "<stdin>: bad"),
        ("line 3:5 no viable input", "line <n> no viable input"),
        ("Unclosed group near index 3\nab(c\n   ^", "Unclosed group near index <n>"),
        ("lineNumber: 2; columnNumber: 3; bad", "lineNumber: <n>; columnNumber: <n>; bad"),
        ("sed: -e expression #1, char 7: bad", "sed: -e expression #1, char <n>: bad"),
        ("bad key\n  |\n1 | a = ?\n  |     ^\nexpected a value", "bad key\nexpected a value"),
        ("bad\n> 2 | f(1 2)\n    |     ^ unexpected integer\n  3 | g", "bad\nunexpected integer"),
        ("no attribute 'push'. Did you mean '.append'?", "no attribute 'push'"),
        ("no 'imag'. Did you mean '.a.imag' instead of '.imag'?", "no 'imag'"),
        ("no 'stat'. Did you mean: 'stats'? Or did you forget to import 'stat'?", "no 'stat'"),
        ('has no attribute "color"; maybe "colour"?  [attr]', 'has no attribute "color"  [attr]'),
        ("invalid choice: 'fo', maybe you meant 'foo'?", "invalid choice: 'fo'"),
        ("unknown option '--colr'\n(Did you mean --color?)", "unknown option '--colr'"),
        ('Global symbol "$y" (did you forget to declare "my $y"?)', 'Global symbol "$y"'),
        ("not a command\nThe most similar commands are\nstatus\nstage", "not a command"),
    ],
)  # fmt: skip
def test_positions_excerpts_and_suggestions_go(message, expected):
    assert essence(steady(message)) == expected == essence(expected)


@pytest.mark.parametrize(
    "message",
    [
        "ValueError: bad offset 12",
        "IndexError: no item at index 5",
        "ValueError: bad ratio (16:9)",
        "no train at 10:30",
        "AssertionError: assert 'bad at offset 3' == 'bad at offset 5'",
        "AssertionError: assert \"Did you mean 'x'?\" in ''",
        'Expected: "at byte 3"\nReceived: "at byte 4"',
        "got error at offset 3, want 4",
        "strictly equal:\n+ 'abc'\n- 'abd'\n^",
        "rows differ:\n1 | 7\n2 | 8",
    ],
)
def test_values_stay(message):
    assert essence(message) == message


def test_a_stored_offset_does_not_hide_a_failure_that_has_moved():
    stored = Fingerprint(Failure("output", "", "error: bad tag at offset 120", ""))
    assert stored.matches(find_failures("", "error: bad tag at offset 7\n", Site("/a"), stored))
    assert not stored.matches(find_failures("", "error: bad key at offset 7\n", Site("/a"), stored))


def observed(status, stdout, stderr=""):
    failures = find_failures(stdout, stderr, Site("/a"))
    return Observation(Ending.EXITED, status, failures=failures)


def pinned(seen):
    return Criteria().pinned(seen, lock([seen.failures]))


def perl(*statements):
    script = ";".join(["use Test::More", *statements, "done_testing"])
    done = subprocess.run(["perl", "-e", script], capture_output=True, text=True)
    return observed(done.returncode, done.stdout, done.stderr)


def mocha(count):
    entries = "".join(f"  {n + 1}) t{n}:\n     Error: broken\n\n" for n in range(count))
    return observed(min(count, 255), f"  {count} failing\n\n{entries}")


def test_the_status_of_test_more_may_fall_but_not_become_a_death():
    a, b, c = (f"is(7, 3, '{name}')" for name in "abc")
    criteria = pinned(perl(a, b))
    assert criteria.describe()[0] == "exit 2 or lower"
    assert criteria.judge(perl(a)) is Outcome.TARGET
    assert criteria.judge(perl(a, b, c)) is Outcome.TARGET
    assert criteria.judge(perl(b)) is Outcome.OTHER
    assert criteria.judge(perl(a, "$! = 0; die")) is Outcome.OTHER


@pytest.mark.parametrize("count", [3, 139, 300])
def test_the_status_of_mocha_may_fall(count):
    assert pinned(mocha(count)).judge(mocha(1)) is Outcome.TARGET
    expected = Criteria((Pattern("broken"),)).pinned(mocha(count))
    assert expected.judge(mocha(1)) is Outcome.TARGET


def test_a_status_that_the_user_gave_or_that_counts_nothing_stays():
    assert Criteria(exit_code=3).pinned(mocha(3)).judge(mocha(1)) is Outcome.OTHER
    assert pinned(observed(3, "error: bad\n")).judge(observed(1, "error: bad\n")) is Outcome.OTHER
    report = "FAIL adds\n  got 7\n"
    assert pinned(observed(139, report)).judge(observed(1, report)) is Outcome.OTHER
