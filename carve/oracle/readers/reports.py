"""The reports of test runners, known by how they head a failure.

Each function yields a test's name and the text about one of its failures. `block` does the rest.
"""

import re
from collections.abc import Iterator

from carve.oracle.failure import before, sections
from carve.oracle.readers.block import LOCATION, is_indented, until_footer
from carve.oracle.readers.tap import explanations

Blocks = Iterator[tuple[str, str]]

_NUMBERED = r"^( {0,4})\d+\) (.+)$"
_LIST_TITLE = (
    r"(?m)^((?:Failures|Pending|Warnings):.*|(?:There (?:was|were) \d+ .*|Failed tests"
    r"|Tests with errors):)$"
)
_NOT_FAILED = r"(?i)pending|skipped|incomplete|risky|warning|deprecat|notice"
_NEXT_EXPECTATION = r"(?m)^ ++(?:Message:$|\d+\.\d+\) |Got \d+ failures?\b.*)"
_RULE = r"^(?:={40,}|-{40,}|\*{40,})$"
_FAILED_AT = rf"^{LOCATION}: (?=FAILED\b|(?:FATAL )?ERROR\b|Failure$)"
_LOCATED = (
    r"^[^\s:(]++(?::\d+:[FE]:(\S+?):\d+:|:\d+: error: Failure in (TEST.*)"
    r'|\(\d+\): (?:fatal )?error: in "(.+?)":)'
)
_TAP_NOISE = ("at", "source", "stack", "duration_ms", "time", "location", "tapCaught")


def numbered(text: str) -> Blocks:
    """`1) name`, as in RSpec, minitest, PHPUnit and Jasmine."""
    parts = re.split(_LIST_TITLE, text)
    if len(parts) == 1 and not re.search(r"\b[1-9]\d* (?:failure|error|failed)", text):
        return
    for title, listed in zip(["", *parts[1::2]], parts[::2], strict=True):
        if re.search(_NOT_FAILED, title.partition(":")[0]):
            continue
        for heading, body in sections(_NUMBERED, listed):
            test, body = heading[2], until_footer(body)
            if test in ("Failure:", "Error:", "Skipped:"):  # the name is under it
                if re.match(_NOT_FAILED, test):
                    continue
                test, _, body = body.lstrip("\n").partition("\n")
            elif not title and not is_indented(body, len(heading[1])):
                continue  # a list of something else
            yield from ((test, part) for part in re.split(_NEXT_EXPECTATION, body))


def rails(text: str) -> Blocks:
    """Rails reports each of minitest's failures at once, and ends it with a command to rerun."""
    for heading, body in sections(r"^(?:Failure|Error):\n([\w:]+#.+):$", text):
        yield heading[1], before(r"^(?:bin/)?rails test ", until_footer(body))


def bracketed(text: str) -> Blocks:
    """`[ RUN ] name` and `[ FAILED ] name`, as in GoogleTest and cmocka."""
    failed = []
    for heading, body in sections(r"^\[ RUN +\] (.+)$", text):
        ending = re.search(r"\[ +(OK|FAILED|SKIPPED|ERROR) +\] (?!---)", body)
        if not ending:  # the program died, which matters more than the tests before
            return
        if ending[1] == "FAILED":
            failed.append((heading[1], body[: ending.start()]))
    # cmocka explains on stderr, in the same order.
    apart = re.findall(r"(?ms)^\[  ERROR   \] --- (.*?)(?=^\[ [ A-Z]{8} \]|\Z)", text)
    for index, (test, body) in enumerate(failed):
        parts = [part for _, part in _failures_at(body)]
        yield from ((test, p) for p in parts or [apart[index] if len(apart) == len(failed) else ""])


def ruled(text: str) -> Blocks:
    """A name between rules, then `file:line: FAILED`, as in Catch2."""
    previous = ""
    for _, body in sections(_RULE, text):
        lines = before(_FAILED_AT, body).split("\n")
        names = [line for line in lines if re.search(r"\w", line) and not re.match(LOCATION, line)]
        for _, part in _failures_at(body):
            yield " ".join(names) or previous, part
        previous = body


def located(text: str) -> Blocks:
    """A place and the test's name at the start of the message: Check, CppUTest, Boost.Test."""
    for heading, body in sections(_LOCATED, text):
        yield "".join(heading.groups("")), before(r"\n(?![ \t])", body)


def doctests(text: str) -> Blocks:
    for heading, body in sections(r'^\*{70}\nFile ".+", line \S+, in (.+)\nFailed example:$', text):
        yield heading[1], before(r"^(?:Trying:$|\*{70}$|\d+ items? )", body)


def tap(text: str) -> Blocks:
    """Results with indented details, but for those of `node --test` and tape, which `tap` reads."""
    if re.search(r"(?m)^ ++(?:failureType: '|operator: \w+$)", text):
        return
    subtests: dict[int, str] = {}
    for line, body in sections(
        r"^( *)(?:# Subtest: (.*)|(not )?ok\b(?: \d+)?(?: -)? ?(.*))$", text
    ):
        depth = len(line[1])
        if line[2]:
            subtests[depth] = line[2]
            continue
        is_summary = subtests.pop(depth, None) is not None
        if not line[3] or re.search(r"(?i)# (?:todo|skip)", line[4]):
            continue
        if not is_summary and is_indented(body, depth):
            names = [name for level, name in sorted(subtests.items()) if level < depth]
            yield ": ".join([*names, line[4]]), _without_yaml_noise(body, depth)


def ava(text: str) -> Blocks:
    """It lists the failed tests, and then heads each one's details with its bare name."""
    listed, _, details = text.partition("\n  ─\n")
    failed = re.findall(r"(?m)^  ✘ \[fail\]: (.+)", listed)
    starts = {" ".join(words[:end]) for words in map(str.split, failed) for end in range(1, 60)}
    for entry in re.split(r"\n{4}(?=  \S)", before(r"^  ─$", details)):
        test, _, body = entry.strip().partition("\n")
        if " ".join(test.split()[:59]) in starts:
            yield test, body


def busted(text: str) -> Blocks:
    for heading, body in sections(r"^(Failure|Error|Pending) (?:->|→) \S+ @ \d+\n(.+)$", text):
        if heading[1] != "Pending":
            yield heading[2], until_footer(body)


def scenarios(text: str) -> Blocks:
    """behave prints the error under the step that failed."""
    for heading, body in sections(
        r"^ +Scenario(?: Outline)?: (.+?)(?: -- @[\d.]+ .*| +# .*)?$", text
    ):
        start = r"(?m)^ {6}(?=(?i:assert(?:ion)? failed)|Traceback \(|ERROR: )"
        if error := re.search(start, body):
            yield heading[1], before(r"^(?:\S|  \S|    [A-Z])", body[error.start() :])


def commented(text: str) -> Blocks:
    """Test::More's explanations, which are all that `prove` shows."""
    for test, explanation in explanations(text):
        yield test or "unnamed test", re.sub(r"(?m)^ *#", "", explanation)


def shunit(text: str) -> Blocks:
    for heading, body in sections(r"^test\w+$", text):
        for _, message in sections(r"^ASSERT:", before(r"^\nRan \d", body)):
            yield heading[0], before(r"^shunit2:", message)


def _failures_at(body: str) -> Iterator[tuple[str, str]]:
    for where, part in sections(rf"{_FAILED_AT}|^unknown file: (?=Failure$)", body):
        yield where[0], f"{where[0].replace('unknown file:', '')}\n{part}"


def _without_yaml_noise(body: str, depth: int) -> str:
    body = before(rf"^ {{0,{depth}}}\S|^ {{{depth + 2}}}\.\.\.$", body)
    first = re.match(r"\n *---\n( +)", body)
    if not first:
        return body
    kept, stack = [], []
    for key, value in sections(rf"^{first[1]}(\w+) *:", body):
        if key[1] not in _TAP_NOISE:
            kept.append(key[0] + value)
        elif key[1] in ("at", "stack"):  # these know the place better than a message does
            calls = re.findall(r"(?m)^[ ']*+(?:at )?(.*:\d+:\d+\)?)'?$", value)
            stack += [f" at {call}\n" for call in calls]
    return "".join(stack + kept)
