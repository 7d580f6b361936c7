"""Any runner or script that prints a verdict such as `FAIL name`, with the details beside it."""

import re
from dataclasses import dataclass, field, replace

from carve.oracle.failure import MAX_FAILURES, Failure, Sources, before, indent
from carve.oracle.readers import block, fallback

_SUSPECT = r"FAIL|Fail|fail\)|Error| => |ERROR in|PANIC|An error|[✗✘✕\u00d7]"
_FAILED = (
    r"(?:[\[(] *(?:FAIL(?:ED)?|fail) *[\])]|(?:--- )?FAIL(?:ED|URE)?\b:?|PANIC:"
    r"|[✗✘✕\u00d7]) +(?=\S*\w)(.+)",
    r"(.+?)(?: \.\.\.|:)? +[|\[]? ?FAIL(?:ED)?(?: ?[|\]]| \(.*\))?",
    r"(?:── )?(?:Failure|Error) \(.+:\d+'?\): (.+?)(?: ─+)?",
    r"(?:Failure|Error|ERROR) in (\w+\.\w+\.[\w.]+|\(.+\))",
    r"(An error occurred (?:while loading|in a) .+)",
    rf"(.+) => {block.LOCATION}:\d+",
)
_FAILED_UNDER_RULE = r"(?:Failure|Error): (.+)"
_PASSED = (
    r"(?:[\[(] *)?(?:ok|OK|PASS(?:ED)?|pass\)|skip\)|SKIP(?:PED)?|✓|✔)(?!\w).*"
    r"|.*\W(?:ok|OK|PASS(?:ED)?)\W*"
)
_RULE = r"([-=*_~─━═])\1{19,}|(?:ERRORS|FAILURES|FAIL)!?"
_MAX_FLAT = 60  # lines under a verdict, if nothing but their place says that they belong to it


@dataclass
class _Entry:
    """A line that starts something new, with the lines up to the next one."""

    test: str = ""  # empty unless it is the verdict on a failed test
    message: str = ""
    depth: int = 0
    lines: list[str] = field(default_factory=list)


def read(stream: str, sources: Sources) -> tuple[list[Failure], str]:
    """The failures, and the rest of the stream. None are found unless one has details."""
    if not re.search(_SUSPECT, stream):
        return [], stream
    entries = _entries(stream)
    failed = [index for index, entry in enumerate(entries) if entry.test]
    texts = ["\n".join(entry.lines) for entry in entries]
    is_runner = "--- FAIL: " in stream or any(map(block.is_tally, stream.split("\n")[-40:]))
    details = {
        index: _details(texts[index], entries[index].depth, is_runner, sources) for index in failed
    }
    places = {}
    if failed and not details[failed[-1]].strip():  # some runners give the verdict last
        above = {index: block.explain(texts[index - 1], sources) for index in failed}
        alarms = {index: fallback.from_alarm(error) for index, (error, _) in above.items()}
        if all(text and not block.is_tally(text) for text in alarms.values()):
            details, places = alarms, {index: place for index, (_, place) in above.items()}
            texts = [text if index + 1 not in above else "" for index, text in enumerate(texts)]
    if not any(map(str.strip, details.values())):
        return [], stream
    found = []
    for index, text in details.items():
        each = block.report(entries[index].test, f"{entries[index].message}\n{text}", sources)
        found.append(replace(each, place=places.get(index, each.place)))
    rest = (text.replace(details.get(index, ""), "", 1) for index, text in enumerate(texts))
    # A runner may name a failed test several times, and explain it once.
    explained = {failure.test for failure in found if failure.error}
    found = [failure for failure in found if failure.error or failure.test not in explained]
    return sorted(found, key=lambda failure: not failure.error), "\n".join(rest)


def _entries(stream: str) -> list[_Entry]:
    entries = [_Entry()]
    inside = None  # the depth of the verdict, while its indented details last
    is_under_rule, failed = False, 0
    for line in stream.split("\n"):
        entry, bare = entries[-1], line.strip()
        if not bare or (inside is not None and indent(line) > inside):
            entry.lines.append(line)
            continue
        inside = None
        is_rule = re.fullmatch(_RULE, bare) is not None
        if heading := _heading(bare, is_under_rule):
            entries.append(replace(heading, depth=indent(line)))
        elif is_rule or re.fullmatch(_PASSED, bare):
            entries.append(_Entry())
        else:
            if entry.test and indent(line) > entry.depth and not any(map(str.strip, entry.lines)):
                inside = entry.depth
            entry.lines.append(line)
        is_under_rule = is_rule
        failed += bool(heading)
        if failed > MAX_FAILURES:
            return entries[:-1]
    return entries


def _heading(line: str, is_under_rule: bool) -> _Entry | None:
    if len(line) > 2000 or not re.search(_SUSPECT, line) or block.is_tally(line):
        return None
    for pattern in (*_FAILED, _FAILED_UNDER_RULE) if is_under_rule else _FAILED:
        if match := re.fullmatch(pattern, line):
            test, _, message = match[1].partition(": ")
            return _Entry(test, message)
    return None


def _details(text: str, depth: int, is_runner: bool, sources: Sources) -> str:
    if block.is_tally(text.lstrip().partition("\n")[0]):
        return ""
    indented = before(rf"^ {{0,{depth}}}\S", text) if block.is_indented(text, depth) else ""
    if block.explain(indented, sources)[0]:
        return indented
    text = block.until_footer(text)
    error = block.explain(text, sources)[0]
    is_telling = is_runner or fallback.from_alarm(error)
    return text if is_telling and error.count("\n") <= _MAX_FLAT else ""
