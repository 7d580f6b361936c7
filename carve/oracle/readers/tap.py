"""The Test Anything Protocol, as node --test, tape, Test::More and bats write it."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, before, failure, sections
from carve.oracle.readers import node

_VALUES = ("name", "error", "message", "expected", "actual", "found", "wanted", "signal")


def explanations(text: str) -> Iterator[tuple[str, str]]:
    """Test::More explains its failures on stderr, away from the results."""
    for heading, body in sections(r"^ *#   Failed test(?: '(.*)'$|(?= at ))", text):
        first, _, rest = body.removeprefix("\n").partition("\n")
        yield heading[1], f"{first}\n" + before(r"^(?! *#  | *# *$)| *#   Failed ", rest)


def read(text: str, sources: Sources) -> Iterator[Failure]:
    explained = {test: before(r"^(?! *#  )", body) for test, body in explanations(text)}
    for result, body in sections(r"^( *)(not )?ok\b(?: \d+)?(?: -)? ?(.*)\n", text):
        indent, failed, test = result.groups()
        if not failed or re.search(r"(?i)# (?:todo|skip)", test):
            continue
        if not body.startswith(f"{indent}  ---\n"):
            comments = before(r"^(?! *#)| *# (?:Looks like|Subtest|tests \d)", body)
            error = re.sub(r"(?m)^ *#(?: +Failed test '.*)?", "", explained.get(test, comments))
            yield failure("tap", test, error)
            continue
        block = before(rf"^{indent}  \.\.\.$", body)
        # Producers differ in how far they indent the keys.
        first_key = re.search(r"(?m)^( +)\w+:", block)
        fields = {
            key[1]: re.sub(r"^ ?[|>]-?\n", "", value).strip()
            for key, value in sections(rf"^{first_key[1] if first_key else ''}(\w+):", block)
        }
        if node.is_bystander(fields.get("error", "")):
            continue
        error = "\n".join(
            f"{key}: {node.tidy(fields[key])}" if key not in ("name", "error") else fields[key]
            for key in _VALUES
            if fields.get(key, "~") != "~"
        )
        error = re.sub(r"^'(\w+)'\n", r"\1: ", error) or before(r"^ *(stack|at):", block)
        if "at" in fields and (title := text.rfind("\n# ", 0, result.start()) + 1):
            # tape names the assertion here, and the test in the last comment.
            test = f"{text[title + 2 : text.index(chr(10), title)]}: {test}"
        yield failure(
            "tap", test, error, sources.place(node.frames(fields.get("stack", "")), error)
        )
