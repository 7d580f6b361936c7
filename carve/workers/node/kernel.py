"""Linux's two ways for an ordinary process to confine itself: namespaces, and Landlock.

Neither can be undone, so a process that does nothing else enters them, and then starts commands.
"""

import contextlib
import ctypes
import fcntl
import functools
import os
import socket
import stat
import struct
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from carve.tree import disk

_libc = ctypes.CDLL(None, use_errno=True)

# These system calls have the same numbers on every architecture, and older libcs lack them.
_CALLS = {
    "open_tree": 428,
    "move_mount": 429,
    "fsopen": 430,
    "fsconfig": 431,
    "fsmount": 432,
    "mount_setattr": 442,
    "landlock_create_ruleset": 444,
    "landlock_add_rule": 445,
    "landlock_restrict_self": 446,
}
_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_AT_CWD, _AT_EMPTY_PATH, _AT_RECURSIVE = -100, 0x1000, 0x8000
_TREE_CLONE, _MOVE_FROM_DESCRIPTOR, _READ_ONLY, _SLAVE = 1, 4, 1, 1 << 19
_SET_FLAG, _SET_STRING, _CREATE = 0, 1, 6
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_NO_NEW_PRIVILEGES = 38
# Landlock's rights: to write and truncate a file, and to make, remove and move entries.
_FILE_RIGHTS, _DIRECTORY_RIGHTS = 0x4002, 0x3FF0
_RIGHTS_BY_VERSION = {1: 0x1FFF, 2: 0x3FFF}


def _call(name: str, *arguments: int | str | bytes | None) -> int:
    encoded = (os.fsencode(it) if isinstance(it, str) else it for it in arguments)
    typed = [ctypes.c_long(it) if isinstance(it, int) else it for it in encoded]
    if name in _CALLS:
        result: int = _libc.syscall(ctypes.c_long(_CALLS[name]), *typed)
    else:
        result = getattr(_libc, name)(*typed)
    if result < 0:
        raise OSError(number := ctypes.get_errno(), f"{name}: {os.strerror(number)}")
    return result


class Mount(NamedTuple):
    """`source`, shown at `target`. With `lowers`, it holds the layer that takes their writes."""

    target: str
    source: str
    writable: bool = True
    lowers: tuple[str, ...] = ()  # The topmost first.
    optional: bool = False


@dataclass(frozen=True)
class Namespaces:
    """A view of the machine. Every source is taken from the machine as it really is."""

    mounts: tuple[Mount, ...]
    read_only: bool = False  # Said of all that no mount covers.
    own_network: bool = False
    version: object = None  # Differs once a path stands for another file.

    def enter(self) -> None:
        user, group = os.geteuid(), os.getegid()
        try:
            # A real root stays out of a user namespace, where other users' files would be closed.
            _call("unshare", _NEW_MOUNTS)
        except PermissionError:
            _call("unshare", _NEW_USER | _NEW_MOUNTS)
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
            Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        _set_attributes(_AT_CWD, "/", propagation=_SLAVE)
        detached = []
        for mount in sorted([*self.mounts, *self._sockets()], key=lambda it: len(it.target)):
            with contextlib.suppress(OSError) if mount.optional else contextlib.nullcontext():
                detached.append((mount, _overlay(mount) if mount.lowers else _bind(mount)))
        if self.read_only:
            _set_attributes(_AT_CWD, "/", add=_READ_ONLY)
        for mount, descriptor in detached:
            with contextlib.suppress(OSError) if mount.optional else contextlib.nullcontext():
                _call("move_mount", descriptor, "", _AT_CWD, mount.target, _MOVE_FROM_DESCRIPTOR)
            os.close(descriptor)
            if mount.target == "/":  # Joining the namespace anew moves this process onto it.
                with open("/proc/self/ns/mnt") as namespace:
                    _call("setns", namespace.fileno(), _NEW_MOUNTS)
        with contextlib.suppress(PermissionError):  # Programs set up their own sandboxes there.
            _set_attributes(_AT_CWD, "/proc", clear=_READ_ONLY, flags=0)
        if self.own_network:
            _new_network()

    def _sockets(self) -> list[Mount]:
        """No server can be reached through an overlay, so sockets near its top are bound again."""
        layered = {mount.target for mount in self.mounts if mount.lowers == (mount.target,)}
        rows = os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()
        paths = {Path(row.split(maxsplit=7)[-1]) for row in rows if " /" in row}
        near = (str(it) for it in paths if layered.intersection(map(str, it.parents[:2])))
        return [Mount(path, path, optional=True) for path in near]


def _set_attributes(
    at: int,
    path: str,
    add: int = 0,
    clear: int = 0,
    propagation: int = 0,
    flags: int = _AT_RECURSIVE,
) -> None:
    attributes = struct.pack("4Q", add, clear, propagation, 0)
    _call("mount_setattr", at, path, flags | _AT_EMPTY_PATH, attributes, len(attributes))


def _bind(mount: Mount) -> int:
    descriptor = _call("open_tree", _AT_CWD, mount.source, _TREE_CLONE | _AT_RECURSIVE)
    if not mount.writable:
        _set_attributes(descriptor, "", add=_READ_ONLY)
    return descriptor


def _overlay(mount: Mount) -> int:
    upper, work = f"{mount.source}/upper", f"{mount.source}/work"
    disk.remove(f"{work}/work/incompat/volatile")  # It warns that an earlier mount did not sync.
    os.makedirs(work, exist_ok=True)
    os.makedirs(upper, exist_ok=True)
    os.chmod(upper, stat.S_IMODE(os.stat(mount.lowers[0]).st_mode))
    with contextlib.ExitStack() as stack:

        def short(path: str) -> str:
            """A name with no colon or comma, and that fits in an option."""
            stack.callback(os.close, descriptor := os.open(path, os.O_PATH))
            return f"/proc/self/fd/{descriptor}"

        stack.callback(os.close, context := _call("fsopen", "overlay", 0))
        lowers = ":".join(map(short, mount.lowers))
        options = {"lowerdir": lowers, "upperdir": short(upper), "workdir": short(work)}
        for key, value in (options | {"index": "off"}).items():
            _call("fsconfig", context, _SET_STRING, key, value, 0)
        # Without `volatile`, unmounting waits until the whole scratch disk has been written out.
        for flag in ("userxattr", "volatile"):
            _call("fsconfig", context, _SET_FLAG, flag, None, 0)
        _call("fsconfig", context, _CREATE, None, None, 0)
        return _call("fsmount", context, 0, 0)


def _new_network() -> None:
    _call("unshare", _NEW_NETWORK)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def renew_network() -> bool:
    """Call this after a run in its own network. Say whether it looked for something outside."""
    rows = [row.split() for row in Path("/proc/net/snmp").read_text().splitlines()]
    counts = {
        names[0] + name: int(value)
        for names, values in zip(rows[::2], rows[1::2], strict=True)
        for name, value in zip(names[1:], values[1:], strict=True)
    }
    # A suite that starts a server is refused a few times too, while it waits for that.
    was_refused = counts["Tcp:AttemptFails"] and not counts["Tcp:PassiveOpens"]
    missed = bool(counts["Ip:OutNoRoutes"] or counts["Udp:NoPorts"] or was_refused)
    if missed or counts["Tcp:ActiveOpens"]:  # A closed connection holds its port for a minute.
        _new_network()
    return missed


@functools.cache
def landlock_version() -> int:
    """Zero where there is no Landlock."""
    try:
        return _call("landlock_create_ruleset", None, 0, 1) if sys.platform == "linux" else 0
    except OSError:
        return 0


@dataclass(frozen=True)
class Landlock:
    """Files may be changed only at and below these paths, none of which is a link."""

    writable: tuple[str, ...]
    version: object = None

    def enter(self) -> None:
        known = _RIGHTS_BY_VERSION.get(landlock_version(), -1)
        handled = (_FILE_RIGHTS | _DIRECTORY_RIGHTS) & known
        rules = _call("landlock_create_ruleset", struct.pack("Q", handled), 8, 0)
        wanted = {"/dev": _FILE_RIGHTS, "/proc": _FILE_RIGHTS}
        for path, rights in (wanted | dict.fromkeys(self.writable, handled)).items():
            with contextlib.suppress(OSError):  # It is gone, or out of the user's reach.
                descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
                try:
                    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
                        rights &= _FILE_RIGHTS
                    rule = struct.pack("=Qi", rights & handled, descriptor)
                    _call("landlock_add_rule", rules, 1, rule, 0)
                finally:
                    os.close(descriptor)
        try:
            _call("landlock_restrict_self", rules, 0)
        except PermissionError:
            _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
            _call("landlock_restrict_self", rules, 0)
        os.close(rules)


Confinement = Namespaces | Landlock
