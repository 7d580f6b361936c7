"""refuse.py namespaces|both COMMAND...: run a command as in a container that forbids these."""

import ctypes
import errno
import os
import platform
import struct
import sys

UNSHARE = {"x86_64": 272, "aarch64": 97}.get(platform.machine())
LANDLOCK_CREATE_RULESET = 444
_LOAD, _IF_EQUAL, _RETURN, _FAIL, _ALLOW = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
_NO_NEW_PRIVILEGES, _SET_SECCOMP, _FILTER = 38, 22, 2


def refuse(calls):
    program = [(_LOAD, 0, 0, 0)]
    for number, error in calls.items():
        program += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _FAIL | error)]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *it) for it in program))
    libc = ctypes.CDLL(None)
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    assert libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0) == 0
    assert libc.prctl(_SET_SECCOMP, _FILTER, header, 0, 0) == 0


if __name__ == "__main__":
    landlock = {LANDLOCK_CREATE_RULESET: errno.ENOSYS} if sys.argv[1] == "both" else {}
    refuse({UNSHARE: errno.EPERM} | landlock)
    os.execvp(sys.argv[2], sys.argv[2:])
