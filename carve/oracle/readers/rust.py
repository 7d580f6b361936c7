"""cargo test, and Rust's panics."""

import re
from collections.abc import Iterator

from carve.oracle.readers.common import Failure, Tree, before, failure, sections

_PANIC = r"^thread '(.*)'(?: \(\d+\))? panicked at (?:(.+):\d+:\d+:$)?"
_END = (
    r"^(?:note: |stack backtrace:|failures:$|---- |error: test failed|test .* \.\.\. |FAILED$"
    r"|g?make(?:\[\d+\])?: )|\n\n"
)


def read_tests(text: str, tree: Tree) -> Iterator[Failure]:
    listed = re.findall(r"(?m)^failures:\n((?:    .+\n)+)", text)
    captured = {
        heading[1]: before(r"^failures:$", body)
        for heading, body in sections(r"^---- (.+) stdout ----$", text)
    }
    # With --nocapture, a panic is known by its thread, which is named after the test.
    uncaptured = dict(_panics(text, tree)) if listed and not captured else {}
    for test in (line.strip() for names in listed for line in names.splitlines()):
        output = captured.get(test, "")
        panics = [panic for _, panic in _panics(output, tree)]
        if panic := panics[0] if panics else uncaptured.get(test):
            error, place = panic.error, panic.place
        else:  # it returned an error, or did not panic when it should have
            error, place = "\n".join(re.findall(r"(?m)^(?:Error|note): .*", output)), ""
        # A doctest is named after its line.
        yield failure("cargo test", re.sub(r" \(line \d+\)", "", test), error, place)


def read_panics(text: str, tree: Tree) -> Iterator[Failure]:
    for _, panic in _panics(text, tree):
        yield panic


def _panics(text: str, tree: Tree) -> Iterator[tuple[str, Failure]]:
    for heading, body in sections(_PANIC, text):
        calls = re.findall(r"(?m)^ +\d+: +(?:0x\w+ - )?(.+)\n +at (.+):\d+:\d+$", body)
        frames = [(path, _function(name)) for name, path in calls]
        place = tree.place([*frames, (heading[2] or "", "")])
        yield heading[1], failure("rust", "", before(_END, body), place)


def _function(symbol: str) -> str:
    return re.sub(r"::(?:\{\{closure\}\}|\{closure#\d+\}|h[0-9a-f]{16})", "", symbol).split("::")[
        -1
    ]
