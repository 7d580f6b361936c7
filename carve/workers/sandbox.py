"""How far a command is kept from the rest of its machine."""

import enum
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass


class Access(enum.IntEnum):
    """What a command may use besides its copy. Each level includes those before it."""

    PRIVATE = 0  # A loopback of its own, and private layers over caches and /tmp.
    NETWORK = 1  # The machine's network.
    CACHES = 2  # The real caches of tools, and the real /tmp.
    MACHINE = 3  # All but the source. Only an untouched tree gets this.
    ALL = 4


class Mechanism(enum.StrEnum):
    """What a node confined a run with."""

    NAMESPACES = "namespaces"
    LANDLOCK = "landlock"
    NONE = "none"


@dataclass(frozen=True)
class Sandbox:
    """What a job asks for. Each node comes as near to it as its kernel allows."""

    writable: tuple[str, ...] = ()  # Absolute paths.
    access: Access = Access.PRIVATE
    own_path: bool = True  # Mount the copy over the source. This takes namespaces.
    private_tmpdir: bool = True  # Its path is longer than that of the user's TMPDIR.


NO_SANDBOX = Sandbox(access=Access.ALL, own_path=False)

# sudo and ssh need other users, which an ordinary user's namespace lacks.
NEEDS_PRIVILEGES = re.compile(
    "sudo: |no new privileges|must be setuid|bad owner or permissions", re.IGNORECASE
)
DENIED = re.compile(
    r"read-only file ?system|EROFS|permission denied|EACCES|AccessDenied", re.IGNORECASE
)
# A path in quotes, or else one that starts a word.
_PATH = re.compile(
    r"""(?<=['"`\u2018])(?:/|\.\./)[^'"`\u2019]+|(?<![\w./])(?:/|\.\./)[^\s'"`:,)]+"""
)


def denied_path(output: str, cwd: str) -> str | None:
    """The last path to which, going by its output, a command was not allowed to write."""
    lines = output.splitlines()
    for at in reversed([at for at, line in enumerate(lines) if DENIED.search(line)]):
        for line in reversed(lines[max(0, at - 3) : at + 1]):  # The reason may stand by itself.
            paths = [os.path.normpath(os.path.join(cwd, it)) for it in _PATH.findall(line)]
            # A program starts its complaint with its own name.
            if paths := [it for it in paths if os.path.isdir(it) or not os.access(it, os.X_OK)]:
                return paths[-1]
    return None


def writable_paths(given: Iterable[str] = ()) -> tuple[str, ...]:
    """From `--writable` and its variable. Colons separate paths, unless the whole is one."""
    texts = map(os.path.expanduser, (*given, os.environ.get("CARVE_WRITABLE", "")))
    paths = (it for text in texts for it in ([text] if os.path.exists(text) else text.split(":")))
    return tuple(dict.fromkeys(os.path.abspath(os.path.expanduser(it)) for it in paths if it))
