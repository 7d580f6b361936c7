"""Pointing a command at its slot, where it would otherwise reach the original directory."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

# Python imports `sitecustomize` from here as it starts.
HOOK_DIRECTORY = str(Path(__file__).with_name("hook"))

_PYTHONPATH_ASSIGNMENT = re.compile(r"(?<!\w)PYTHONPATH=(?=\S)")
# Caches outside the slot that are keyed by timestamps. Unset, they fall inside it.
_OUTSIDE_CACHES = ("PYTHONPYCACHEPREFIX", "CARGO_TARGET_DIR")


@functools.cache
def _spelling(origins: tuple[str, ...]) -> re.Pattern[str]:
    """The directory as a whole path, glued to an option as in `-I/src`, or in `${DIR:-/src}`."""
    names = "|".join(map(re.escape, sorted(origins, key=len, reverse=True)))
    start = r"(?<![\w.~+@*)}-])|(?<=-[A-Za-z])|(?P<default>\$\{\w+:?-)"
    return re.compile(rf"(?:{start})(?:{names})(?![\w.~+-])")


def redirect(text: str, origins: tuple[str, ...], root: str) -> str:
    return (
        _spelling(origins).sub(lambda it: (it["default"] or "") + root, text) if origins else text
    )


def redirect_bytes(data: bytes, origins: tuple[str, ...], root: str) -> bytes:
    return os.fsencode(redirect(os.fsdecode(data), origins, root))


def redirect_argv(argv: Sequence[str], origins: tuple[str, ...], root: str) -> tuple[str, ...]:
    def keep_hook(assignment: re.Match[str]) -> str:
        return f"{assignment[0]}{HOOK_DIRECTORY}:"

    # The hook's path may land in a shell command, where it cannot be quoted.
    plain = re.fullmatch(r"[\w./+-]+", HOOK_DIRECTORY)
    words = (redirect(word, origins, root) for word in argv)
    return tuple(_PYTHONPATH_ASSIGNMENT.sub(keep_hook, word) if plain else word for word in words)


def redirect_env(env: Mapping[str, str], origins: tuple[str, ...], root: str) -> dict[str, str]:
    result = {
        key: redirect(value, origins, root) if "/" in value else value
        for key, value in env.items()
        if key not in _OUTSIDE_CACHES
    }
    search_path = filter(None, (HOOK_DIRECTORY, result.get("PYTHONPATH")))
    result["PYTHONPATH"] = os.pathsep.join(search_path)
    result["CARVE_TREE"] = "\n".join((root, *(origins or [root])))
    return result
