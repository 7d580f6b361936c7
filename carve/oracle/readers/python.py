"""Python's tracebacks."""

import re
from collections.abc import Callable, Iterator

from carve.oracle.failure import Failure, Frame, Sources, before, caused_by, failure, sections
from carve.oracle.readers import fallback

Link = tuple[str, list[Frame]]  # one exception: its message, and its frames, outermost first

TRACEBACK = "Traceback (most recent call last):\n"
TEST_FILES = r"(?:^|/)(?:test[^/]*|[^/]*_test)\.py$"

_SCRIPT_ENTRIES = ("<module>", "_run_module_as_main")
_ENTRIES = (*_SCRIPT_ENTRIES, "_bootstrap", "_bootstrap_inner")
_MISSES = ("KeyError", "IndexError", "AttributeError", "StopIteration")
_FRAME = r'^[ |]*File "([^"\n]+)", line \d+(?:, in (.+))?$'
_START = r"^(?:[ +]*Exception Group )?Traceback \(most recent call last\):\n"
_CHAINED = r"\n(?:During handling of the above exception|The above exception was the direct cause)"
_EXCEPTION = r"^[A-Za-z_][\w.<>]*(?::|$)"
_SPEECHLESS = r"AssertionError(?:: False is not true|: True is not false)?"
# What follows a message and is not part of it.
_END = (
    r"^(?:-{70}$|={70}$|Std(?:out|err):$|g?make(?:\[\d+\])?: |npm |Exception ignored"
    r"|\S+: \w+Warning: |\[?(?:\d{4}-\d\d-\d\d|INFO|DEBUG|WARNING|ERROR)\b)"
)


def read_tracebacks(text: str, sources: Sources) -> Iterator[Failure]:
    """The last first: the earlier ones were caught, or ended only a thread or a child."""
    chains: list[list[str]] = []
    for heading, body in sections(_START, text):
        if chains and re.search(_CHAINED, chains[-1][-1][-100:]):
            chains[-1].append(heading[0] + body)
        elif not re.search(
            r"Exception ignored.*\n\Z", text[max(0, heading.start() - 300) : heading.start()]
        ):
            chains.append([heading[0] + body])
    if not chains and (start := re.search(r'^  File "[^"\n]+", line \d+$', text, re.MULTILINE)):
        chains.append([text[start.start() :]])  # the main script does not compile
    tracebacks = ["".join(links) for links in chains]
    for index in reversed(range(len(tracebacks))):
        error, place = explain(tracebacks[index], sources)
        # Nothing marks the end of a message, so what was printed next may have joined it.
        first, *rest = error.split("\n")
        error = "\n".join([first, *(line for line in rest if not fallback.is_filler(line))])
        if index and _ended_child(tracebacks[index - 1], tracebacks[index]):
            error = caused_by(error, *explain(tracebacks[index - 1], sources))
        yield failure("python", "", error, place)


def _ended_child(earlier: str, later: str) -> bool:
    """Whether the earlier traceback ended a thread or another script, which the later one ran."""
    child, parent = (re.search(_FRAME, each, re.MULTILINE) for each in (earlier, later))
    return bool(child and parent and child[2] in _ENTRIES and child[1] != parent[1])


def sequel(stream: str) -> str | None:
    """What follows the last traceback, or None unless that one looks as if it ended its process."""
    earlier, start, traceback = stream.rpartition(TRACEBACK)
    if not start:
        return "\n" if '  File "' in stream else None
    if not earlier.endswith("| "):  # else it is a member of an exception group
        outermost = re.search(_FRAME, traceback, re.MULTILINE)
        if not outermost or outermost[2] not in _SCRIPT_ENTRIES:
            return None
    return traceback[len(before(_END, traceback)) :] + "\n"


def without_tracebacks(stream: str) -> str:
    return re.sub(f"(?m){_START}(?: .*\n)*.*|^(?:{_CHAINED[2:]}).*", "", stream)


def read_fatal(text: str, sources: Sources) -> Iterator[Failure]:
    """The stack that faulthandler prints when the interpreter crashes."""
    for heading, body in sections(r"Fatal Python error: .+$", text):
        stack = body.rpartition("Current thread ")[2]
        frames = re.findall(r'(?m)^  File "([^"\n]+)", line \d+ in (.+)$', stack)
        yield failure("python", "", heading[0], sources.place(frames))


def explain(
    traceback: str, sources: Sources, read_link: Callable[[str], Link] | None = None
) -> tuple[str, str]:
    """The error and place of a traceback, which may be a chain of exceptions.

    The first of a chain counts too: a wrapper often says the same whatever went wrong inside it.
    """
    parts = re.split(_CHAINED + ".*\n", traceback)
    read_link = read_link or _link
    error, frames = read_link(parts[-1])
    place = sources.place(reversed(frames), error)
    if len(parts) == 1:
        return error, place
    cause, origin = read_link(parts[0])
    # A lookup that missed, and a handler that called the code that then failed: no wrapper.
    incidental = (
        cause.startswith(_MISSES)
        and "was the direct cause" not in traceback
        and sources.place(origin) != place
    )
    if not incidental:
        error = caused_by(error, cause, sources.place(reversed(origin), cause))
    return error, place


def tidy(message: str) -> str:
    """Drop the parts of a message that depend on chance or on unrelated code."""
    if message.startswith("RecursionError: maximum recursion depth exceeded"):
        return "RecursionError: maximum recursion depth exceeded"
    # The order of a set's strings changes from one process to the next.
    message = re.sub(
        r"(?<=\{)'[^'\n{]*'(?:, '[^'\n{]*')+(?=\})",
        lambda items: ", ".join(sorted(items[0].split(", "))),
        message,
    )
    return re.sub(r"(?m)\. Did you (?:mean:|forget to import) '.{1,200}\?$", "", message)


def _link(traceback: str) -> Link:
    if "Exception Group Traceback" in traceback:
        traceback = re.sub(r"(?m)^ +\| ", "", traceback)
        members = re.split(r"(?m)^ +\+[-+]+ (?:\d+|\.\.\.) -+\n", traceback)
        if len(members) > 1:  # the group itself only counts its members
            traceback = before(r"^ +\+-", members[-1] if len(members) == 2 else members[1])
    first = re.search(_FRAME, traceback, re.MULTILINE)
    stack = traceback[first.start() :] if first else traceback
    start = re.search(_EXCEPTION, stack, re.MULTILINE)
    split = start.start() if start else len(stack)
    message = tidy(before(_END, stack[split:]))
    frames: list[Frame] = re.findall(_FRAME, stack[:split], re.MULTILINE)
    if re.fullmatch(_SPEECHLESS, message.strip()):
        # Only its condition tells this assertion from the others in the function.
        statements = re.findall(r"(?m)^    ((?:self\.)?assert.*)", stack[:split])
        message += "".join(statement.partition(" #")[0] for statement in statements[-1:])
    return message, frames
