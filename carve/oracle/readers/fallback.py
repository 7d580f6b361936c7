"""Picks the lines that tell of a failure out of the output of a tool that no reader knows."""

import re

from carve.oracle.readers.common import Failure, failure

OUTPUT = "output"
CHECK = "check"  # one of the failed checks of a home-made test script

_WINDOW = 128 * 1024  # read of each end of a stream
_MAX_LINE = 4000
_MAX_DETAIL = 12

# The word lists are searched in lower case. A word inside a path or a name does not count.
_ALARM = (
    r"(?<![\w/.-])(?:\w*(?:error|exception)|fail(?:ed|ure|s)?|fatal|panic(?:ked)?|critical|err!"
    r"|abort(?:ed|ing)?|assert(?:ion)?|cannot|can't|could ?n[o']t|unable|invalid|illegal|denied"
    r"|(?:un)?expected|mismatch|not found|no such|missing|unbound|undefined|corrupt\w*|wrong"
    r"|refused|timed out|segmentation fault|bus error|killed|double free|smashing|differs?)"
    r"(?![\w/-]|\.\w)"
)
# Lines that are never the message: logs, warnings, echoed commands and source, passes, tallies.
_CHATTER = (
    r"(?:[\[(]?[\d\s:.,/tz+-]{6,40}[\])]? *)?[\[(]?(?:info|debug|trace|notice|note|hint|warn(?:ing)?)\b"
    r"|\S{0,300} ?(?:\w*warning|note):|.{0,40}\b(?:info|debug|warn(?:ing)?)(?:\]| +[-|] )"
    r"|\S{1,300}: (?:in function|in member|at top level|in instantiation)|in file included from "
    r"|\s*\d* +\||\s+from \S+[:,]$|\++ |\(use `node |npm (?:warn|notice)|> \S+@\S+ "
    r"|(?:\S*/)?(?:cc|gcc|g\+\+|c\+\+|clang|clang\+\+|ar|ranlib|rm|mkdir|javac|rustc) +-?[^\s:]+(?: |$)"
    r"|g?make(?:\[\d+\])?: (?:entering|leaving|nothing|\*\*\* waiting|.* is up to date)"
    r"|\s*(?:\[ *)?(?:ok|pass(?:ed)?|skip(?:ped)?|✓|✔)(?!\w)|.*\s(?:ok|passed)$"
    r"|\W*(?:[a-z]+:? ){0,3}\d+(?:/\d+| of \d+)? (?:\w+ )?"
    r"(?:tests?|checks?|passed|failed|failures?|errors?|warnings?|problems?)\b(?!: *[a-z])"
    r"|\W*(?:tests?|passed|failed|failures|errors|total)(?: \w+)?: *\d+(?:[,;]| *$| \w+[,:])"
    r"|\W*$"
)
# Lines that say that something failed, never what.
_VERDICT = (
    r"g?make(?:\[\d+\])?: (?:\*\*\* .*error \d+|target .* not remade)|npm (?:err!|error) "
    r"|ninja: build stopped|compilation terminated|.{0,80}exit(?:ed with)? (?:status|code) \d+\W*$"
    r"|\W*(?:(?:error|fatal): )?(?:\w+ ){0,2}(?:fail(?:ed|ure)?|abort(?:ing)?|exiting|giving up)\W*$"
)
_PROGRESS = (
    r"\W*(?:[a-z]{2,}ing\b|step\b|done\b|finished\b|started\b|loaded\b|processed\b|clean ?up\b"
    r"|\d+/\d+|\d+%|bye\b)|.*(?:\.\.\.|…|\bdone\.?)$|\./\S+(?: |$)"
)
_NEVER_MESSAGE = rf"{_VERDICT}|\./\S+(?: |$)"
_CHECK = r"\W{0,8}(?:FAIL(?:ED)?\b|[✗✘✕] )|.{1,200}[.:] +FAIL(?:ED)?\b"
_VALUE = r"\s*(?:got|actual|but|want(?:ed)?|received|found|left|right|reason|caused by)\b"
_FRAME = r"\s+(?:at|from|#\d+) "


def read(stdout: str, stderr: str) -> list[Failure]:
    """One Failure for each line that is part of the message. Empty if there is none."""
    out, err = _lines(stdout), _lines(stderr)
    verdicts = [line for line in err + out if re.match(_VERDICT, line.lower())]
    messages = _alarms(err) + _alarms(out)
    # The last word counts even if it sounds harmless: an alarm may be an old log line.
    last = _last(err) or ("" if messages else _last(out))
    if last and not any(last in message for message in messages):
        messages.insert(0, last)
    if not messages:  # what looks like progress may be the message after all
        messages = [line for line in out + err if not re.match(_NEVER_MESSAGE, line.lower())][-1:]
    checks = [message for message in messages if re.match(_CHECK, message)]
    others = [message for message in messages if not re.match(_CHECK, message)]
    return [failure(CHECK, "", message) for message in checks] + [
        failure(OUTPUT, "", message) for message in others or ([] if checks else verdicts[-1:])
    ]


def is_filler(line: str) -> bool:
    """Whether a line only reports progress, or that something failed."""
    return bool(re.match(f"{_VERDICT}|{_PROGRESS}", line.lower()))


def alarms(text: str) -> list[Failure]:
    """Only the lines that plainly tell of an error."""
    return [failure(OUTPUT, "", message) for message in _alarms(_lines(text))]


def _lines(text: str) -> list[str]:
    if len(text) > 2 * _WINDOW:
        text = text[:_WINDOW].rpartition("\n")[0] + "\n" + text[-_WINDOW:]
    chatter = re.compile(_CHATTER).match
    lines = (line[:_MAX_LINE].rstrip() for line in text.split("\n"))
    return [line for line in lines if not chatter(line.lower())]


def _alarms(lines: list[str]) -> list[str]:
    """The lines that sound like errors, each with the details under it."""
    alarm = re.compile(_ALARM).search
    found: list[list[str]] = []
    room = 0
    for line in lines:
        lower = line.lower()
        if room and _continues(found[-1], line):
            room -= 1
            if not re.match(_FRAME, line):
                found[-1].append(line)
        elif alarm(lower) and not re.match(_VERDICT, lower):
            found.append([line])
            room = _MAX_DETAIL
        else:
            room = 0
    return ["\n".join(message) for message in found]


def _continues(message: list[str], line: str) -> bool:
    deeper = len(line) - len(line.lstrip()) > len(message[0]) - len(message[0].lstrip())
    return deeper or message[-1].endswith(":") or bool(re.match(_VALUE, line.lower()))


def _last(lines: list[str]) -> str:
    telling = (line for line in reversed(lines) if not is_filler(line))
    return next((line for line in telling if not re.match(_FRAME, line)), "")
