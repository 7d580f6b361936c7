"""Having gdb or lldb read a core dump."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from carve.oracle.crash import function_name
from carve.workers.node.crashes.core import Core, LoadedModule

_DEPTH = 48
_SECONDS = 120
_START = "thread backtrace"  # Frames before this were printed without symbols.
_FRAME = re.compile(r"(?m)^[ *]*#\d+ +(0x[0-9a-f]+) in (?:\?\?|___lldb_unnamed.*)?(.*)")
# The instruction before a return address. It names a function of a library that has no symbols.
_CALL = re.compile(r"(?m)^ *(0x[0-9a-f]+)\b.*\b(?:call|bl)\b.*<(?!_Z)(\w+)@plt>")
_CALL_BYTES = 5 if os.uname().machine == "x86_64" else 4


class StackFrame(NamedTuple):
    address: int
    function: str  # Empty where there is no symbol.
    calls: str


def find_debugger(env: dict[str, str]) -> str | None:
    paths = (shutil.which(name, path=env.get("PATH")) for name in ("gdb", "lldb"))
    return next(filter(None, paths), None)


def backtrace(debugger: str, core: Core, folder: Path) -> list[StackFrame]:
    """From the innermost frame outwards. It is empty if the debugger fails."""
    (folder / "core").write_bytes(core.image)
    biases = {_lay_out(it, folder / f"module{n}"): it.bias for n, it in enumerate(core.modules)}
    arguments = _for_gdb(biases) if debugger.endswith("gdb") else _for_lldb(biases)
    try:
        # With none of the user's variables, it reads no settings and asks no debuginfod server.
        output = subprocess.run(
            [debugger, *arguments],
            cwd=folder,
            env={"PATH": os.defpath, "HOME": str(folder), "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired):
        return []
    calls = {int(at, 16) + _CALL_BYTES: name for at, name in _CALL.findall(output)}
    return [
        StackFrame(int(at, 16), function_name(name), calls.get(int(at, 16), ""))
        for at, name in _FRAME.findall(output.rpartition(_START)[2])
    ]


def _lay_out(module: LoadedModule, place: Path) -> str:
    """Put it under a plain name, which needs no quoting. One that has been removed is copied."""
    place.unlink(missing_ok=True)
    try:
        is_in_reach = os.path.samestat(os.stat(module.path), os.fstat(module.file.fileno()))
    except OSError:
        is_in_reach = False
    if is_in_reach:
        place.symlink_to(module.path)
    else:
        shutil.copyfile(f"/proc/self/fd/{module.file.fileno()}", place)
    return place.name


def _for_gdb(biases: dict[str, int]) -> list[str]:
    commands = [
        "set auto-load off",
        "set debuginfod enabled off",
        # The system's debug files are slow to read, and differ from node to node.
        "set debug-file-directory",
        "set print frame-arguments none",
        "set print frame-info location-and-address",
        # Without some program, gdb reads no instruction from any of the files.
        *(f"exec-file {name}" for name in list(biases)[:1]),
        "core-file core",
        *(f"add-symbol-file {name} -o {bias:#x}" for name, bias in biases.items()),
        f"echo {_START}\\n",
        f"backtrace {_DEPTH}",
        f"frame apply {_DEPTH} -q -s x/i $pc-{_CALL_BYTES}",
    ]
    return ["-nx", "-batch", *(word for command in commands for word in ("-ex", command))]


def _for_lldb(biases: dict[str, int]) -> list[str]:
    commands = [
        "settings set symbols.enable-external-lookup false",
        r'settings set frame-format "#${frame.index} ${frame.pc} in {${function.name}} ()\n"',
        "target create --core core",
    ]
    for name, bias in biases.items():
        commands += [f"image add {name}", f"image load --file {name} --slide {bias:#x}"]
    commands.append(f"{_START} --count {_DEPTH}")
    return ["--no-lldbinit", "--batch", *(word for it in commands for word in ("-o", it))]
