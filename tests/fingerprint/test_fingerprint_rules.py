"""Normalising, locking and the limits, on output that is made up for each rule."""

import random
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

import carve
from carve.oracle.fingerprint import Failure, find_failures, lock
from carve.oracle.normalise import Site, normalise

SITE = Site("/srv/slot-1", ("/srv/private-1",))


def on_stderr(text, site=SITE):
    return find_failures("", text, site)


def locked(*texts):
    return lock([on_stderr(text) for text in texts])


def traceback(error, function="lookup"):
    return (
        "Traceback (most recent call last):\n"
        '  File "/srv/slot-1/main.py", line 9, in <module>\n'
        f'  File "/srv/slot-1/shop.py", line 3, in {function}\n{error}\n'
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\x1b[31mred\x1b[0m\r\n", "red\n"),
        ("/srv/slot-1/a.py:12:3 in /srv/slot-1", "a.py in ."),
        ("/srv/slot-10/a", "/srv/slot-10/a"),
        ("file:///srv/slot-1/a.mjs:3", "a.mjs"),
        ("/private/srv/slot-1/a", "a"),
        ("/srv/private-1/tmpab_3k9x1/out", "<tmp>/<name>/out"),
        ("/tmp/ccAb12Cd.o", "<tmp>/<name>.o"),
        ("<Box at 0x7f3a2c1b0d90>", "<Box at <address>>"),
        ("flags 0x1f, hash 0xdeadbeefcafebabe", "flags 0x1f, hash 0xdeadbeefcafebabe"),
        ("3 passed in 0.12s (12 ms)", "3 passed in <time> (<time>)"),
        ("==4242==ERROR pid 17", "==<pid>==ERROR pid <pid>"),
        ("at 2024-05-01T10:11:12.5Z: 7 == 3", "at <when>: 7 == 3"),
        ("Main.java:[3,5] a.ts(1,2) line 4", "Main.java a.ts line <n>"),
    ],
)
def test_normalise(text, expected):
    assert normalise(text, SITE) == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("AssertionError: 5s != 3s", "AssertionError: 0s != 3s"),
        ("AssertionError: '10:00:00' != '11:00:00'", "AssertionError: '00:00:00' != '11:00:00'"),
        ("ValueError: bad flag 0x10", "ValueError: bad flag 0x20"),
        ("ValueError: first\nsecond 7", "ValueError: first\nsecond 0"),
        (f"ValueError: {'x' * 5000}7{'x' * 5000}", f"ValueError: {'x' * 5000}0{'x' * 5000}"),
    ],
    ids=["duration", "time", "hexadecimal", "second line", "middle of a long message"],
)
def test_values_are_kept(one, other):
    fingerprint = locked(traceback(one))
    assert fingerprint.matches(on_stderr(traceback(one)))
    assert not fingerprint.matches(on_stderr(traceback(other)))


NOISE = {
    "port": lambda r: r.randrange(1024, 65536),
    "signed": lambda r: r.randint(-(10**6), 10**6),
    "float": lambda r: r.random() / 10 ** r.randrange(7),
    "hex": lambda r: r.randbytes(4).hex(),
    "uuid": lambda r: uuid.UUID(bytes=r.randbytes(16), version=4),
    "name": lambda r: "job-" + "".join(r.choices("abcdefghijklmnopqrstuvwxyz0123456789_", k=8)),
    "token": lambda r: "".join(r.choices("ABCDEFGHJKabcdefghjk0123456789-", k=22)),
}


@pytest.mark.parametrize("kind", NOISE)
def test_three_samples_of_noise_generalise_and_stable_values_stay(kind):
    generator = random.Random(kind)

    def sample(value=7):
        return traceback(f"OSError: cannot use '{NOISE[kind](generator)}', limit={value}")

    for _ in range(30):
        fingerprint = locked(sample(), sample(), sample())
        for _ in range(5):
            assert fingerprint.matches(on_stderr(sample())), fingerprint
            assert not fingerprint.matches(on_stderr(sample(0)))


def test_a_masked_number_is_still_a_number():
    fingerprint = locked(*(traceback(f"ValueError: got {n}") for n in (12, 345)))
    assert fingerprint.describe() == "ValueError: got * (at shop.py in lookup)"
    assert not fingerprint.matches(on_stderr(traceback("ValueError: got None")))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (traceback("KeyError: 'a'"), traceback("IndexError: 'a'")),
        (traceback("KeyError: 'a'", "step1"), traceback("KeyError: 'a'", "step2")),
        (traceback("OSError: the disk is full"), traceback("OSError: no route to host")),
        ("not ok 1 - adds\n", "not ok 1 - weighs\n"),
        ("quota exceeded\n", "lost the lock\n"),
        ("", "boom\n"),
    ],
    ids=["type", "place", "message", "test", "unknown tool", "silence"],
)
def test_different_failures_do_not_lock(one, other):
    assert locked(one, other) is None
    assert locked(other, one) is None


def test_locks_onto_the_test_that_fails_every_time():
    fingerprint = locked("not ok 1 - flaky\nnot ok 2 - steady\n", "ok 1\nnot ok 2 - steady\n")
    assert fingerprint.describe() == "steady"


def test_the_locked_test_is_found_among_hundreds():
    def report(names):
        return "".join(f"not ok - {name}\n# got {len(name)}\n" for name in names)

    others = [f"other {n}" for n in range(900)]
    assert locked(report(["adds"])).matches(on_stderr(report([*others, "adds"])))


def test_a_relative_path_of_a_compiled_library_is_not_the_place(tmp_path):
    (tmp_path / "shop.py").touch()
    text = traceback('  File "lib/_table.pyx", line 1, in get\nKeyError: 1')
    (found,) = on_stderr(text.replace(SITE.root, str(tmp_path)), Site(str(tmp_path)))
    assert found.place == "shop.py in lookup"


@pytest.mark.parametrize(
    "message",
    [
        "string too long",
        "warning: 3 files are stale",
        "Checking sums: 7",
        "expected 3 errors, got 7",
    ],
)
def test_a_lone_message_is_required_however_harmless_it_looks(message):
    fingerprint = locked(message + "\n")
    assert message in fingerprint.words
    assert not fingerprint.matches(on_stderr(""))


def test_silence_matches_only_silence():
    assert locked("").matches(on_stderr(""))
    assert not locked("").matches(on_stderr("a.c:1:2: warning: unused\n"))


def test_the_message_is_found_after_16_mb_of_other_output():
    noise = "row 12 has the value 84\n" * 700_000
    assert on_stderr(noise + traceback("KeyError: 1")) == on_stderr(traceback("KeyError: 1"))
    assert on_stderr(noise + "boom\n") == (Failure("output", "", "boom", ""),)


def test_scrambled_output_of_real_tools_gives_bounded_failures_that_match_themselves():
    generator = random.Random(0)
    captured = sorted(Path(__file__).parent.glob("fixtures/captured/*.json"))
    lines = [line for path in captured for line in path.read_text().split("\\n")]
    for _ in range(500):
        start = generator.randrange(len(lines))
        kept = [line for line in lines[start : start + 60] if generator.random() < 0.8]
        text = "\n".join(kept).replace('\\"', '"').replace("\\t", "\t")
        failures = on_stderr(text[: generator.randrange(len(text) + 1)])
        assert all(len(failure.error) < 2000 for failure in failures)
        assert lock([failures, failures]).matches(failures), text


def test_needs_only_the_standard_library():
    code = "import sys; sys.path.insert(0, sys.argv[1]); import carve.oracle.fingerprint"
    root = Path(carve.__file__).parents[1]
    subprocess.run([sys.executable, "-I", "-S", "-c", code, root], check=True)


def tape(test, actual, number=54):
    return (
        f"# {test}\nnot ok {number} should be strictly equal\n  ---\n    operator: equal\n"
        f"    expected: 'a=c%2Cd'\n    actual:   {actual}\n"
        f"    at: Test.<anonymous> (/srv/slot-1/test/a.js:{number}:17)\n  ...\n"
    )


def test_tape_keeps_its_test_and_values():
    fingerprint = locked(tape("commas", "'a=c,d'"))
    assert fingerprint.matches(on_stderr(tape("commas", "'a=c,d'", number=1)))
    assert not fingerprint.matches(on_stderr(tape("commas", "undefined")))
    assert not fingerprint.matches(on_stderr(tape("sparse arrays", "'a=c,d'")))


def test_a_tap_block_with_unknown_keys_is_kept_whole():
    block = "not ok 1 - adds\n  ---\n  got: {}\n  ...\n"
    assert not locked(block.format(7)).matches(on_stderr(block.format(0)))


def test_an_unknown_runner_keeps_its_error_and_not_its_tallies():
    def report(value, others):
        blocks = [
            f"FAIL case {n}\nCheckError: got {value if n == 0 else n}\n" for n in range(others)
        ]
        return "".join(blocks) + f" Test Files  {others} failed\n"

    fingerprint = locked(report(7, 6))
    assert not fingerprint.matches(on_stderr(report(0, 6)))
    assert "Test Files" not in fingerprint.describe()


@pytest.mark.parametrize(
    ("stdout", "stderr"),
    [
        ("FAIL adds\n  see the log\n", "adds: the sum is {}\n"),
        ("error: got {}\nFAIL adds\n  see above\n", ""),
        ("FAIL adds\n  FAIL step\n    sum {}\n", ""),
        ("Failures:\n\n1) adds\n  differs:\n  0: {}\n  1: 4\n", ""),
        ("Failures:\n\n1) adds\n  differs:\n  1 | {}\n", ""),
        ("not ok 1 - adds\n", "the sum is {}\n"),
        ("error: it went wrong\nerror {}\n", ""),
        ("total is {}\n", ""),
        ("error in adds\nwrong sum {}\nerror in b\nerror in c\nerror in d\n", "halted\n"),
    ],
)
def test_a_value_is_kept_wherever_a_report_puts_it(stdout, stderr):
    def failures(value):
        return find_failures(stdout.format(value), stderr.format(value), SITE)

    assert lock([failures(7)]).matches(failures(7))
    assert not lock([failures(7)]).matches(failures(0))


def test_a_number_that_varies_in_a_verdict_is_noise():
    report = "FAIL job on port {}\n  got 7\n".format
    assert locked(report(4001), report(5273)).matches(on_stderr(report(6111)))
