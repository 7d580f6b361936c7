"""Following a command's processes with ptrace, to catch one as it crashes.

A debugger around the whole command would slow every compiler and test runner in it. Here a process
stops only when it forks, execs or gets a signal, and a debugger starts only for a run that counts.
"""

import contextlib
import ctypes
import os
import re
import signal
import struct
import sys
import time
from pathlib import Path
from typing import NamedTuple

from carve.oracle.crash import MOST_CRASHES, NULL_POINTER, STACK_OVERFLOW, Crash
from carve.oracle.failure import Sources
from carve.oracle.normalise import Site
from carve.workers.node.crashes.core import Core, LoadedModule, dump
from carve.workers.node.crashes.debugger import backtrace, find_debugger

_TRACEME, _CONT, _SETOPTIONS, _GETSIGINFO, _GETREGSET = 0, 7, 0x4200, 0x4202, 0x4204
_FOLLOW_FORKS_CLONES_AND_EXECS = 0x1E
_CRASHES = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT}
_CRASHES |= {signal.SIGTRAP, signal.SIGSYS}
_NEAR = 64 << 10
_CLOCK_SECONDS = 1  # The times of files may lag behind the clock by so much.
# The standard library's code, which templates and static linking put into the tree's programs.
_STANDARD = re.compile(r"(?:std|core|alloc)::|__|_start$")
_PYTHON_CRASH = re.compile(r"(?m)^Fatal Python error: (.*)")
_PYTHON_FRAME = re.compile(r'(?m)^  File "(.*)", line \d+ in (.*)')


class _Fault(NamedTuple):
    signal: int
    kind: str
    registers: bytes
    stack_pointer: int


class CrashWatch:
    """Owns the crashes of one run. Its caller reaps the command, and passes on what it is told.

    Where there is no debugger, or ptrace is refused, it finds only what Python's faulthandler says.
    """

    def __init__(self, folder: str, root: str, env: dict[str, str]) -> None:
        self._folder, self._root, self._started = Path(folder), root, time.time()
        self._sources = Sources(Site(root))
        self._debugger = find_debugger(env) if sys.platform == "linux" else None
        self._ptrace = ctypes.CDLL(None).ptrace
        self._ptrace.argtypes = [ctypes.c_long] * 2 + [ctypes.c_void_p] * 2
        self._followed: set[int] = set()
        self._handled: dict[int, _Fault] = {}
        self._dumps: list[tuple[_Fault, Core]] = []
        self._files = contextlib.ExitStack()
        self._folder.mkdir(exist_ok=True)
        self.env = {"CARVE_CRASH": f"{folder}/python-crash"}  # For the hook.

    def enter(self) -> None:
        """Call this in the command's process, just before its exec."""
        if self._debugger:
            self._ptrace(_TRACEME, 0, None, None)

    def notice(self, pid: int, status: int) -> bool:
        """Take the news from `wait`. Say whether it is only that of a process that is followed."""
        is_known = pid in self._followed
        if not os.WIFSTOPPED(status):
            self._followed.discard(pid)
            self._handled.pop(pid, None)
            return is_known
        number = os.WSTOPSIG(status)
        if not is_known:  # A process starts with a stop that is ptrace's own.
            self._followed.add(pid)
            self._ptrace(_SETOPTIONS, pid, None, _FOLLOW_FORKS_CLONES_AND_EXECS)
        is_event = status >> 16 or (not is_known and number in (signal.SIGTRAP, signal.SIGSTOP))
        if not is_event and number in _CRASHES and len(self._dumps) <= MOST_CRASHES:
            with contextlib.suppress(
                OSError, ValueError, StopIteration
            ):  # It was killed meanwhile.
                self._examine(pid, number)
        self._ptrace(_CONT, pid, None, 0 if is_event else number)
        return True

    def crashes(self) -> tuple[Crash, ...]:
        found = *(self._native(*it) for it in self._dumps), *self._python()
        return tuple(crash for crash in found if crash.place)

    def close(self) -> None:
        self._files.close()

    def _examine(self, pid: int, number: int) -> None:
        information, registers = ctypes.create_string_buffer(128), ctypes.create_string_buffer(1024)
        vector = (ctypes.c_size_t * 2)(ctypes.addressof(registers), len(registers))
        self._ptrace(_GETSIGINFO, pid, None, information)
        self._ptrace(_GETREGSET, pid, 1, vector)
        code, address = struct.unpack_from("8xi4xQ", information)
        stack_pointer = int(Path(f"/proc/{pid}/syscall").read_text().split()[-2], 16)
        is_raised, kind = code <= 0, ""
        # A code of 128 comes without an address.
        if number == signal.SIGSEGV and 0 < code < 128:
            is_overflow = abs(address - stack_pointer) < _NEAR
            kind = NULL_POINTER if address < _NEAR else STACK_OVERFLOW if is_overflow else ""
        fault = _Fault(number, kind, registers.raw[: vector[1]], stack_pointer)
        masks = re.findall(rb"Sig(?:Ign|Cgt):\s(\w+)", Path(f"/proc/{pid}/status").read_bytes())
        if any(int(mask, 16) >> (number - 1) & 1 for mask in masks):
            self._handled[pid] = fault
            return
        # A handler that raises the signal again stands on top of the fault that matters.
        if is_raised and (first := self._handled.get(pid)) and first.signal == number:
            fault = first
        self._dumps.append((fault, dump(pid, fault.registers, fault.stack_pointer, self._files)))

    def _native(self, fault: _Fault, core: Core) -> Crash:
        assert self._debugger
        foreign: list[str] = []
        own: list[str] = []
        is_in_libc = True
        for frame in backtrace(self._debugger, core, self._folder):
            module = core.module_at(frame.address)
            if module is None:
                continue
            name = os.path.basename(module.path)
            if self._is_own(module) and not _STANDARD.match(frame.function):
                if not own:
                    # How a library reaches the fault is its own affair, and depends on the CPU.
                    foreign = [frame.calls] if frame.calls and foreign else foreign[-1:]
                own.append(frame.function or name)
            elif not own:
                was_in_libc, is_in_libc = is_in_libc, is_in_libc and name.startswith("libc.")
                if is_in_libc:
                    foreign = [frame.function or name]
                else:
                    foreign = [frame.calls] if was_in_libc and foreign and frame.calls else foreign
                    foreign.append(frame.function or f"{name}+{frame.address - module.bias:#x}")
        return Crash.at(signal.Signals(fault.signal).name, fault.kind, foreign, own)

    def _is_own(self, module: LoadedModule) -> bool:
        """Whether it lies in the tree, or was built from it in this run."""
        is_new = os.fstat(module.file.fileno()).st_mtime >= self._started - _CLOCK_SECONDS
        return bool(self._own(module.path.lstrip("/") if is_new else module.path))

    def _own(self, path: str) -> str:
        return self._sources.own(path.removeprefix(self._root + "/"))

    def _python(self) -> list[Crash]:
        try:
            with open(self.env["CARVE_CRASH"], errors="replace") as file:
                parts = _PYTHON_CRASH.split(file.read(1 << 20))
        except FileNotFoundError:
            return []
        found = []
        for error, stack in zip(parts[1::2], parts[2::2], strict=True):
            frames = [
                f"{function} ({own})"
                for path, function in _PYTHON_FRAME.findall(stack)
                if (own := self._own(path))
            ]
            found.append(Crash.at(error, "", (), frames))
        return found
