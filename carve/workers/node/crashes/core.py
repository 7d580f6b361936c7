"""A small core dump, taken from a process that ptrace has stopped.

The kernel's own would go wherever `core_pattern` sends it, which only root can change. This one
holds one thread's registers and stack, which is all that a backtrace needs.
"""

import bisect
import contextlib
import os
import struct
from dataclasses import dataclass
from typing import BinaryIO

_STACK_BYTES = 512 << 10
_PAGE = 4096
_ELF64 = b"\x7fELF\x02\x01\x01"
_ET_DYN, _ET_CORE, _PT_LOAD, _PT_NOTE, _NT_PRSTATUS = 3, 4, 1, 4, 1


@dataclass(frozen=True)
class LoadedModule:
    """A program or library. It is held open, since the command may remove it before it ends."""

    path: str
    file: BinaryIO
    start: int
    end: int
    bias: int  # Added to the addresses in the file.


@dataclass(frozen=True)
class Core:
    image: bytes
    modules: tuple[LoadedModule, ...]

    def module_at(self, address: int) -> LoadedModule | None:
        return next((it for it in self.modules if it.start <= address < it.end), None)


def dump(pid: int, registers: bytes, stack_pointer: int, files: contextlib.ExitStack) -> Core:
    with open(f"/proc/{pid}/maps", "rb") as listing:
        rows = [os.fsdecode(line).rstrip("\n").split(maxsplit=5) for line in listing]
    maps = [
        (int(start, 16), int(end, 16), row[1], row[5:])
        for row in rows
        for start, end in [row[0].split("-")]
    ]
    # After an overflow the stack pointer lies below the stack. Leaf functions write below it too.
    low, high = next(row[:2] for row in maps if row[1] > stack_pointer and row[2][0] == "r")
    low = max(low, (stack_pointer - _PAGE) // _PAGE * _PAGE)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        stack = os.pread(memory.fileno(), min(high - low, _STACK_BYTES), low)
    with open(f"/proc/{pid}/exe", "rb") as program:
        machine = program.read(20)[18:]

    spans: dict[str, tuple[int, int]] = {}
    for start, end, permissions, names in maps:
        for path in names:
            first, last = spans.get(path, (start, start))
            spans[path] = first, end if "x" in permissions else last
    # A debugger is slow to read a large library, so it gets only those that could be on the stack.
    words = sorted(memoryview(registers + stack).cast("Q"))
    modules = []
    for path, (start, end) in spans.items():
        if bisect.bisect_left(words, start) < bisect.bisect_left(words, end):
            with contextlib.suppress(OSError):
                file = files.enter_context(open(path, "rb"))  # noqa: SIM115
                if (header := file.read(17)).startswith(_ELF64):
                    modules.append(
                        LoadedModule(path, file, start, end, start * (header[16] == _ET_DYN))
                    )
    return Core(_image(pid, machine, registers, low, stack), tuple(modules))


def _image(pid: int, machine: bytes, registers: bytes, address: int, stack: bytes) -> bytes:
    # struct elf_prstatus, of which the signal, the pid and the registers are filled in.
    status = struct.pack("<12xh18xi76x", 11, pid) + registers + bytes(8)
    note = struct.pack("<III8s", 5, len(status), _NT_PRSTATUS, b"CORE") + status
    note += struct.pack("<III8s", 6, 0, 0, b"LINUX")  # lldb tells the system by this.
    head = struct.pack("<16sH2sIQQQIHHH6x", _ELF64, _ET_CORE, machine, 1, 0, 64, 0, 0, 64, 56, 2)
    segment = struct.Struct("<IIQQQQQQ")
    head += segment.pack(_PT_NOTE, 0, 64 + 2 * segment.size, 0, 0, len(note), 0, 4)
    head += segment.pack(_PT_LOAD, 6, _PAGE, address, 0, len(stack), len(stack), _PAGE)
    return (head + note).ljust(_PAGE, b"\0") + stack
