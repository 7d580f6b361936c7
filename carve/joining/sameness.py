"""Whether a joined file shows the error that the tree did, though another program reports it."""

import re

from carve.joining.joined import Joined, function_of
from carve.oracle.crash import Crash
from carve.oracle.failure import Failure

_QUALIFIER = re.compile(r"(?<![\w.])(?:[A-Za-z_]\w*\.)+(?=[A-Za-z_])")
_PYTEST_ASSERT = re.compile(r"(?:AssertionError: )?assert (.*)")
# What pytest shortens, and what it spells out between the values.
_NOT_A_VALUE = re.compile(r"(?<!\w)\w*+\.\.\.\w*|\b(?:in|is|not)\b")


def is_same_error(old: Failure, new: Failure, joined: Joined) -> bool:
    """One message may say more than the other, as runners add to it, but nothing else."""
    function = function_of(new.place)
    if function_of(old.place) not in ("", function, joined.renamed.get(function)):
        return False
    before, after = _words(old.error, joined), _words(new.error, joined)
    if old.tool == "pytest" and joined.drops_runner and (shown := _PYTEST_ASSERT.match(old.error)):
        if not new.error.startswith("AssertionError: ("):  # It compares nothing.
            return new.error.startswith("AssertionError")
        return _words(_NOT_A_VALUE.sub(" ", shown[1]), joined) <= after
    if before == after or not joined.drops_runner:
        return before == after
    return len(before & after) > 1 and (before < after or after < before)


def is_same_crash(old: Crash, new: Crash, joined: Joined) -> bool:
    def place(crash: Crash) -> tuple[str, ...]:
        # A Python frame names its file too.
        names = (name.partition(" ")[0] for name in crash.place)
        return crash.signal, crash.fault, *(joined.renamed.get(name, name) for name in names)

    return place(old) == place(new)


def _words(message: str, joined: Joined) -> set[str]:
    for path in (*joined.replaces, joined.path):
        message = message.replace(path, " ")
    text = _QUALIFIER.sub("", re.sub(r"\[ERR_\w+\]|\\n", " ", message))
    return {joined.renamed.get(word, word) for word in re.findall(r"-?\w+", text)}
