"""Reading the user's command, to make one for the joined file."""

import fnmatch
import os
import re
import shlex
from collections.abc import Sequence

from carve.display import SHELL

_OPERATOR = re.compile(r"[;&|()<>]+")


def steps(argv: Sequence[str]) -> list[list[str]]:
    """The words of each simple command in it, without redirections."""
    is_shell = len(argv) == 3 and argv[1] == "-c" and argv[0].endswith("sh")
    return shell_steps(argv[2]) if is_shell else [list(argv)]


def shell_steps(text: str) -> list[list[str]]:
    found: list[list[str]] = [[]]
    lexer = shlex.shlex(re.sub(r"\d?>>?&?\s*\S+", "", text), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        for word in lexer:
            if _OPERATOR.fullmatch(word):
                found.append([])
            elif word != "exec":
                found[-1].append(word)
    except ValueError:  # An open quote.
        return []
    return [step for step in found if step]


def split_at(argv: Sequence[str], program: str) -> tuple[list[str], list[str]] | None:
    """The last step that runs a program of this pattern: what comes before that, and the rest."""
    for step in reversed(steps(argv)):
        for at, word in enumerate(step):
            if re.fullmatch(program, os.path.basename(word)):
                # The search path led to modules that are now in the file.
                before = [it for it in step[:at] if not re.match("(PYTHON|NODE_)PATH=", it)]
                if before[:1] == ["env"]:
                    del before[0]
                return ["env"] * bool(before and "=" in before[0]) + before, step[at:]
    return None


def retargeted(argv: tuple[str, ...], paths: Sequence[str], new: str) -> tuple[str, ...]:
    """The same command, with `new` in place of the first word that names one of the paths."""
    is_used = False

    def replace(word: str) -> str | None:
        nonlocal is_used
        if not _names_any(word, paths):
            return word
        was_used, is_used = is_used, True
        return None if was_used else new

    if argv[:2] == SHELL:
        return *SHELL, re.sub(r"[^\s;&|'\"]+", lambda word: replace(word[0]) or "", argv[2])
    return tuple(word for word in map(replace, argv) if word is not None)


def _names_any(word: str, paths: Sequence[str]) -> bool:
    """Whether it is one of them, or a directory with one in it."""
    path = os.path.normpath(word.partition("::")[0]) if word else ""
    return any(fnmatch.fnmatch(it, path) or it.startswith(path + "/") for it in paths)
