"""Tidies the text that any tool prints about one failure.

Everything stays unless it is known not to matter, so an unknown tool errs on the side of keeping.
"""

import re
from itertools import takewhile

from carve.oracle.failure import MAX_NAME, Failure, Frame, Sources, failure, indent
from carve.oracle.normalise import steady
from carve.oracle.readers import java, node

REPORT = "report"
LOCATION = r"[^\s:]++(?::\d+|(?<=\d\)))"

_PATH = r"(?P<path>[^\s:()\[\]'\"]+\.[A-Za-z]\w{0,7})"
_POSITION = r":\d+(?::\d+)?"
_BARE_FRAME = rf"(?:at |[#\u203a] )?{_PATH}{_POSITION}:?"
# Lines of stacks that run from the innermost call outwards.
_FRAMES = (
    _BARE_FRAME,
    rf"(?:# |from )?{_PATH}:\d+:in [`'](?:block (?:\(\d+ levels\) )?in )?(?P<name>.*)'",  # Ruby
    rf"{_PATH}:\d+: in (?:main chunk|\w+ (?:'(?P<name>.+)'|<.*>))",  # Lua
    rf"(?:\(.+?\) )?{_PATH}:\d+: (?:\(test\)|(?:anonymous fn/\d+ in )?(?P<name>\S+)/\d+)",  # Elixir
)
_CALL = (
    rf"at .*(?:{_POSITION}\)?|\((?:<anonymous>|native|index \d+|Native Method|Unknown Source)\))"
)
_PYTHON_FRAME = r'(?m)^( *)File "([^"\n]+)", line \d+, in (.+)\n(?:\1 .*\n)*'
_NOISE = (
    r"[\^~ ]*\^[\^~ ]*|@@ .*@@|at <\w+>|\.\.\. \d+ more|\[C\]: .*|Did you mean\? .*"
    r"|▆|[✔✓] .*|\d+\. [ │]*[├└]─.*"
    r"|(?i:stack(?: ?trace(?:back)?)?:|backtrace:|traceback \(most recent call last\):)"
)
# Numbered lines are source only beside a pointer or under a location. Elsewhere they are values.
_LISTING = r"(?m)(?:^ *+(?:> *+)?\d+ *\|.*\n|^ *+\|? *+\^[\^~]* *\n)+"
_QUOTE = rf"(?m)(^ *+[^\s:]++{_POSITION}(?::in .*)?\n\n?)(?: *+(?:=> *)?\d+:(?: .*)?\n)+"
_COUNTED = (
    r"(?:test|spec|example|run|check|assert|assertion|case|scenario|step|feature|suite|file|call"
    r"|failure|error|problem|offense|warning|skip|pending|omission|todo|success|pass|fail)(?:e?s)?"
    r"|pass(?:ed|ing)|fail(?:ed|ing)|skipped|panicked|errored|ignored"
)
_GLUE = r"total|of|in|out|and|with|across|ran|found|expect|result|summary|ok|warn|m?s|sec(?:onds?)?"
_NAMED_BY_NUMBER = r"(?i)(?:error|failure|total|test|check|case|step|assertion|file)[\W_]*\d"
_FOOTER = (
    r"(?:--|[A-Z]+!|Finished in .*|Ran \d.*|Top \d+ slowest .*|Time: .*|g?make\b.*|rake aborted!)$"
)
_POSITIONAL = (
    rf" \[{LOCATION}\]| # time=.*|\.* *[(\[][\d.]+ ?(?:[mµ]?s|sec)[)\]]$|(?<=data set )#\d+"
    r"|(?<=#test_)\d{4}_|(?<=\w)/\d+(?=, where |$)"
)


def report(test: str, text: str, sources: Sources) -> Failure:
    """A test's failure. Its name loses its time, and its position in the file or the run."""
    name = re.sub(_POSITIONAL, "", test[: 4 * MAX_NAME].rstrip(": "))
    return failure(REPORT, " ".join(steady(name).split()), *explain(text, sources))


def explain(text: str, sources: Sources) -> tuple[str, str]:
    """The error and the place: the text without its stack and its echoed source."""
    text = re.sub(r"(?m)^ *│", "", text).strip("\n") + "\n"
    stack: list[Frame] = [frame[1:] for frame in reversed(re.findall(_PYTHON_FRAME, text))]
    text = re.sub(_QUOTE, r"\1", re.sub(_PYTHON_FRAME, "", text))
    text = re.sub(_LISTING, lambda lines: "" if re.search("[>^]", lines[0]) else lines[0], text)
    lines = text.split("\n")
    if re.fullmatch(_BARE_FRAME, lines[0].strip()):  # where the test is: the outermost frame
        lines.append(lines.pop(0))
    kept = []
    for line in lines:
        found = _frames(line, sources)
        stack += found or ()
        if found is None and not re.fullmatch(_NOISE, line.strip()[:200]):
            kept.append(line)
    error = "\n".join(kept).strip()
    return error, sources.place(stack, error)


def is_tally(line: str) -> bool:
    """Whether it only counts tests. A word that has nothing to do with that makes it a message."""
    if len(line) > 300:
        return False
    line = re.sub(r"<time>|[\d.]+ ?m?s\b", "", line)
    numbers = re.findall(r"\d[\d.]*", line)
    if len(numbers) == 1 and re.search(_NAMED_BY_NUMBER, line):
        return False
    words = re.findall(r"[^\W\d]+", re.sub(r"^\w+: (?=\d+ pass)", "", line.lower()))
    others = [word for word in words if not re.fullmatch(_COUNTED, word)]
    strange = [word for word in others if not re.fullmatch(_GLUE, word)]
    return bool(numbers) and others != words and len(strange) <= max(0, len(numbers) - 2)


def is_indented(body: str, depth: int) -> bool:
    first = re.search(r"(?m)^[ \t]*+\S", body)
    return first is not None and indent(first[0]) > depth


def until_footer(body: str) -> str:
    """The text under a heading. Only a new paragraph ends it: within one, any line is a value."""

    def belongs(paragraph: str) -> bool:
        line = paragraph.partition("\n")[0]
        return indent(line) > 2 or not (is_tally(line) or re.match(_FOOTER, line))

    first, *rest = re.split(r"(?<=\n\n)(?!\n)", body.lstrip("\n"))
    return "".join([first, *takewhile(belongs, rest)])


def _frames(line: str, sources: Sources) -> list[Frame] | None:
    """What a line of a stack names, or None if it is another line."""
    bare = line.strip().removesuffix(" {")
    if len(bare) > 1000:
        return None
    for pattern in _FRAMES if ":" in bare else ():
        if match := re.fullmatch(pattern, bare):
            return [(match["path"], match.groupdict().get("name") or "")]
    if re.fullmatch(_CALL, bare):
        return node.frames(line) or java.frames(line, sources)
    return None
