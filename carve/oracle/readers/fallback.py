"""Picks the lines that tell of a failure out of the output of a tool that no reader knows."""

import re
from collections.abc import Iterator

from carve.oracle.failure import Failure, Sources, failure, indent
from carve.oracle.readers import java, node

OUTPUT = "output"
CHECK = "check"  # one of the failed checks of a home-made test script

_WINDOW = 256 * 1024  # read of each end of a stream
_HEAD = 1000  # of a line, enough to tell what kind it is
_MAX_DETAIL = 40

# Words that tell of an error. Inside a path or a name they do not count.
_STEMS = (
    "error", "exception", "fail", "fatal", "panic", "critical", "abort", "assert", "cannot",
    "can't", "could not", "couldn't", "unable", "invalid", "illegal", "denied", "expected",
    "mismatch", "not found", "no such", "missing", "unbound", "undefined", "corrupt", "wrong",
    "refused", "timed out", "segmentation fault", "killed", "double free", "smashing", "differ",
    "✗", "✘", "✕",
)  # fmt: skip
_ALARM = (
    rf"(?i)(?<![\w/.-])(?:\w*(?:error|exception)|(?:un)?(?:{'|'.join(_STEMS)})"
    r"(?:s|k?ed|ure|ing|ion)?)(?![\w/-]|\.\w)"
)
_CHECK = r"\W{0,8}(?:FAIL(?:ED)?\b|[✗✘✕] )|.{1,200}[.:] +FAIL(?:ED)?\b"
_VALUE = r"(?i)\s*+(?:got|actual|but|want(?:ed)?|received|found|left|right|reason|caused by)\b"
_FRAME = r"\s++(?:at|from|#\d+) "

# Never the message: compilers' warnings, echoed source and commands, logs, checks that passed.
_CHATTER = (
    r"\S+:\d+: (?:\w*[Ww]arning|note):|\S+: (?:In (?:\w+ ){0,2}function|In instantiation|At top)"
    r"|In file included from |\s++from \S+[:,]$|\s*+(?:\d+ +)?\||\s++(?:-->|= note:|= help:) "
    r"|\d+ warnings? generated|\++ |\(Use `node |npm (?:warn|WARN|notice)|> \S+@\S+ |\./\S+$"
    r"|(?:\S*/)?(?:cc|gcc|g\+\+|c\+\+|clang|clang\+\+|ar|ranlib|rm|mkdir|javac|rustc) +[^:]*$"
    r"|g?make(?:\[\d+\])?: (?:Entering|Leaving|Nothing|\*\*\* Waiting|.* is up to date)"
    r"|(?:[^a-z]{0,40}|\S+ - \S+ - )\b(?:INFO|DEBUG|TRACE)\b|\[?(?:info|debug)[:\]]"
    r"|\s*+(?:\[ *)?(?:ok|OK|PASS(?:ED)?|SKIP(?:PED)?|✓|✔)(?!\w)|.*[.:] ?(?i:ok|passed)$|\W*$"
)
# The message only if nothing else is.
_WARNING = r"(?i:(?:\S+: )?\[?(?:warn(?:ing)?|note|hint)[:\]])|[^a-z]{0,40}\bWARN(?:ING)?\b"
_TALLY = (
    r"(?i)(?!.*(?:expected|got)\b)\W*+(?:(?:[a-z]+:? ++){0,3}\d+(?:/\d+| of \d+)? (?:\w+ )?"
    r"(?:tests?|checks?|passed|failed|failures?|errors?|warnings?|problems?)\b(?!: *[a-z])"
    r"|(?:tests?|pass(?:ed)?|fail(?:ed|ures)?|errors|total)(?: (?!is |was )\w+)?:? +\d+"
    r"(?:[,;]|$| \w+[,:]))"
)
_PROGRESS = (
    r"(?i)\W*+(?:(?:load|start|runn|build|compil|clean|check|read|writ|process|test|link|install"
    r"|download|fetch|generat|creat|remov|stopp|shutt|wait|connect|us|sett|tear|finish)ing\b"
    r"|(?:step|done|finished|started|loaded|processed|clean ?up|bye)\b|\d+/\d+|\d+%)"
    r"|.*(?:\.\.\.|…|\bdone\.?)$|\./\S+ (?!line)[^:]*$"
)
# Says that something failed, never what.
_VERDICT = (
    r"(?i)g?make(?:\[\d+\])?: (?:\*\*\* .*error \d+|target .* not remade)|npm (?:err!|error) "
    r"|ninja: build stopped|compilation terminated|.{0,80}exit(?:ed with)? (?:status|code) \d+\W*$"
    r"|\W*+(?:(?:error|fatal): )?(?:(?:the |some )?(?:build|tests?|step|job|command|run|checks?) )?"
    r"(?:fail(?:ed|ure)?|abort(?:ing)?|exiting|giving up)\W*$"
)


def read(stdout: str, stderr: str, sources: Sources) -> list[Failure]:
    """One Failure for each part of the message. Empty if there is none."""
    out, err = clip(stdout), clip(stderr)
    messages = [*_alarms(err), *_alarms(out)]
    # The last word on stderr counts even if it sounds harmless: an alarm may be an old log line.
    last = _last(err) or ("" if messages else _last(out))
    if last and not any(last in message for message in messages):
        messages.insert(0, last)
    if not messages:
        messages = _last_resort(f"{out}\n{err}")
    found = [_failure(CHECK if _is(_CHECK, text) else OUTPUT, text, sources) for text in messages]
    return sorted(found, key=lambda each: each.tool != CHECK)


def alarms(text: str, sources: Sources) -> list[Failure]:
    """Only the lines that plainly tell of an error."""
    return [_failure(OUTPUT, message, sources) for message in _alarms(clip(text))]


def remarks(stdout: str, stderr: str, sources: Sources) -> list[Failure]:
    """The lines that plainly tell of an error, and the last word on stderr."""
    last = _last(clip(stderr))
    return alarms(f"{stderr}\n{stdout}", sources) + (
        [_failure(OUTPUT, last, sources)] if last else []
    )


def from_alarm(text: str) -> str:
    """The text from its first line that sounds like an error."""
    first = next(_alarms(clip(text)), "").partition("\n")[0]
    return text[text.find(first) :] if first else ""


def is_filler(line: str) -> bool:
    """Whether a line only reports progress, or that something failed."""
    return _is(_VERDICT, line) or _is(_PROGRESS, line)


def _failure(tool: str, message: str, sources: Sources) -> Failure:
    """An error that a program caught and printed may have a stack under it."""
    first, *details = message.split("\n")
    stack = "\n".join(line for line in details if _is(_FRAME, line))
    place = sources.place(node.frames(stack) + java.frames(stack, sources), first) if stack else ""
    return failure(tool, "", [first, *(line for line in details if not _is(_FRAME, line))], place)


def _is(kind: str, line: str) -> bool:
    return re.match(kind, line[:_HEAD].rstrip()) is not None


def _is_aside(line: str) -> bool:
    return any(_is(kind, line) for kind in (_CHATTER, _WARNING, _TALLY))


def clip(text: str) -> str:
    if len(text) <= 2 * _WINDOW:
        return text
    head, tail = text[:_WINDOW].rpartition("\n")[0], text[-_WINDOW:]
    return head + "\n" + (tail.partition("\n")[2] or tail)


def _alarms(text: str) -> Iterator[str]:
    """The lines that sound like errors, each with the details under it."""
    lower = text.lower()
    stems = [stem for stem in _STEMS if stem in lower]
    if not stems:
        return
    suspect = re.compile("|".join(stems)).search  # far quicker than the exact pattern
    message: list[str] = []
    for line, lowered in zip(text.split("\n"), lower.split("\n"), strict=True):
        if message and _continues(message, line):
            if len(message) <= _MAX_DETAIL and not _is_aside(line):
                message.append(line)
            continue
        if message:
            yield "\n".join(message)
        alarming = suspect(lowered) and re.search(_ALARM, line[:_HEAD])
        message = [line] if alarming and not _is_aside(line) and not _is(_VERDICT, line) else []
    if message:
        yield "\n".join(message)


def _continues(message: list[str], line: str) -> bool:
    deeper = indent(line) > indent(message[0])
    return deeper or message[-1].endswith(":") or _is(_VALUE, line)


def _last(text: str) -> str:
    for line in reversed(text.split("\n")):
        if line and not (_is_aside(line) or is_filler(line) or _is(_FRAME, line)):
            return line
    return ""


def _last_resort(text: str) -> list[str]:
    """What looks like a warning or like progress may be the message, if there is no other."""
    lines = [line for line in text.split("\n") if line and not _is(_CHATTER, line)]
    verdicts = [line for line in lines if _is(_VERDICT, line)]
    others = [
        re.sub(r"\d+", "<n>", line) if _is(_TALLY, line) else line
        for line in lines
        if not _is(_VERDICT, line)
    ]
    return others[-1:] + verdicts[-1:]
