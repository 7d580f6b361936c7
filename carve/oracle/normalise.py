"""Removes from a command's output what differs between two runs that mean the same.

Patterns here and in the readers are strings, which `re` compiles on first use: a run needs few
of them, and importing stays quick. Each starts at a literal or a boundary, so a search is linear.
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Site:
    """Where one run happened."""

    root: str  # the absolute directory that the command ran in
    moving: tuple[str, ...] = ()  # other absolute directories that differ between runs


ELSEWHERE = "<tmp>"

_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>78M])"
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
_PATH_END = r"(?![\w-]|\.\w)"
_NUMBER = r"\d{1,12}(?:\.\d{1,12})?"
_DURATION = rf"(?:\d{{1,4}}[hm]){{0,2}}{_NUMBER} ?(?:[nuµm]?s|(?:milli)?sec(?:ond)?s?)\b"

# Each rule is (a piece of text without which it cannot apply, pattern, replacement).
_Rules = tuple[tuple[str, str, str], ...]
_ALWAYS: _Rules = (
    ("/", r"(?<![\w./>-])(?:/private)?(?:/tmp|/var/tmp|/var/folders/[^/\s]+/[^/\s]+/T)/", "<tmp>/"),
    ("<tmp>/", r"<tmp>/pytest-of-[^/\s]+/pytest-\d+(?:/popen-gw\d+)?/([^/\s'\"]*?)\d{1,6}\b",
     r"<tmp>/\1"),
    ("<tmp>/", r"<tmp>/(?:\.?tmp[\w.]{6,}|cc\w{6}\b|go-build\d+|rustc\w{6}\b)", "<tmp>/<name>"),
    # Shorter and longer hexadecimal numbers are far more often values than addresses.
    ("0x", r"\b0x(?:0000)?[0-9a-fA-F]{9,12}\b", "<address>"),
    ("0x", r"\b(at |address |addr=|pc[ =]|\+)0x[0-9a-fA-F]+\b", r"\1<address>"),
    ("@", r"(?<=[\w;])@[0-9a-f]{6,8}\b(?!\.\w)", "@<address>"),
    ("==", r"==\d+==", "==<pid>=="),
    ("", r"\b((?:pid|PID|Pid|tid|process|Process|goroutine)[ :=#]{1,3}|\(node:)\d+", r"\1<pid>"),
    ("thread '", r"(thread '[^'\n]{0,300}') \(\d+\)", r"\1"),
    ("line ", r"(line \d+:) +\d+ (?=[A-Z])", r"\1 "),
    (":", r"(\.[A-Za-z][\w+]{0,7}|[Mm]akefile|<anonymous>|\[eval\])"
     r"(?<!\.com|\.org|\.net)(?::\d+){1,2}\b", r"\1"),
    (",", r"(\.[A-Za-z]\w{0,7})(?:\(\d+,\d+\)|:\[\d+,\d+\])", r"\1"),
    ("sh: ", r"sh: \d+: ", "sh: "),
    ("", r"\b([Ll]ine|lineno|[Cc]olumn|col|\(char|at position)[ :=]{1,2}\d+", r"\1 <n>"),
    ("s", rf"(\b(?:in|took|after|elapsed|[Tt]ime|[Dd]uration):? ){_DURATION}", r"\1<time>"),
    ("duration_ms", rf"(duration_ms:? ){_NUMBER}", r"\1<time>"),
    (":", r"(?m)^(\[?)\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?Z?", r"\1<when>"),
)  # fmt: skip
_CLOCK: _Rules = (
    (":", r"\b(?:\d{4}[-/]\d\d[-/]\d\d[T ]|(?:[A-Z][a-z]{2},? +){1,2}\d\d? )?"
     r"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?", "<when>"),
    ("s", rf"(?<![\w.%]){_DURATION}", "<time>"),
)  # fmt: skip
_COMPARISON = r"[=!]= |[Ee]xpected|\bwant|\bgot\b|\bleft:|\+ actual"


def normalise(text: str, site: Site) -> str:
    """Drop colours, slot and temp paths, addresses, durations, pids, line numbers and times."""
    return _apply(_ALWAYS + _CLOCK, plain(text, site))


def plain(text: str, site: Site) -> str:
    """Drop terminal codes, and make paths relative to the tree. Readers work on this."""
    if "\x1b" in text:
        text = re.sub(_ESCAPE, "", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = re.sub(_CONTROL, "\ufffd", text)
    root = site.root.rstrip("/")
    # Longest first, since one directory may lie inside another.
    for directory in sorted({root, *(d.rstrip("/") for d in site.moving)}, key=len, reverse=True):
        if not directory or directory not in text:
            continue
        # macOS shows its temporary directories under both names.
        for prefix in ("file:///private", "/private", "file://"):
            text = text.replace(prefix + directory, directory)
        if directory == root:
            text = text.replace(directory + "/", "")
        text = re.sub(
            re.escape(directory) + _PATH_END, "." if directory == root else ELSEWHERE, text
        )
    return text


def steady(message: str) -> str:
    """Normalise an error message that is already plain.

    A time that a message compares is one of its values and stays. If it varies, the baseline
    runs show that.
    """
    if not re.search(r"\d|tmp|/var/", message):
        return message
    message = _apply(_ALWAYS, message)
    return message if re.search(_COMPARISON, message) else _apply(_CLOCK, message)


def _apply(rules: _Rules, text: str) -> str:
    for needed, pattern, replacement in rules:
        if needed in text:
            text = re.sub(pattern, replacement, text)
    return text
