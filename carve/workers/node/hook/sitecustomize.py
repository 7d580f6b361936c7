"""Runs inside the user's Python, of any version from 3.7, as it starts in a slot.

It points editable installs at the slot and, in a traced run, records the lines that execute.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any


def _point_at_slot(root: str, origins: list[str], trace: str | None) -> None:
    def moved(path: str) -> str:
        for origin in origins:
            if (path + "/").startswith(origin + "/"):
                # A linked environment is used where it lies.
                is_inside = (sys.prefix + "/").startswith(origin + "/")
                if is_inside and (path + "/").startswith(sys.prefix + "/lib"):
                    break
                return root + path[len(origin) :]
        return path

    before = list(sys.path)
    # On a node that lacks the original directory, Python has skipped these.
    for directory in before:
        if directory.endswith("-packages") and not os.path.isdir(origins[0]):
            for name in os.listdir(directory) if os.path.isdir(directory) else ():
                if name.endswith(".pth"):
                    with open(os.path.join(directory, name), errors="replace") as file:
                        sys.path.extend(p for p in file.read().splitlines() if moved(p) != p)
    pointed = [moved(path) for path in sys.path if moved(path) != path]
    sys.path[:] = map(moved, sys.path)

    # Import hooks that map each package to its place: those of setuptools and of `editables`.
    tables = [getattr(finder, "_redirections", None) for finder in sys.meta_path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            tables.append(getattr(module, "MAPPING", None))
            for places in getattr(module, "NAMESPACES", {}).values():
                places[:] = map(moved, places)
    for table in filter(None, tables):
        for package, place in table.items():
            table[package] = moved(place)
            if table[package] != place:
                pointed.append(os.path.dirname(table[package].replace("/__init__.py", "")))
    if trace and pointed:
        with open(os.path.join(trace, "import-paths"), "ab") as log:
            log.writelines(os.fsencode(os.path.relpath(path, root)) + b"\n" for path in pointed)


def _record_lines(root: str, trace: str) -> None:
    import threading

    # Each line is written when it is first seen, so a crash, a hang or a fork loses nothing.
    log = open(os.path.join(trace, "python-lines"), "ab", buffering=0)  # noqa: SIM115
    tracers: dict[str, Any] = {}

    def tracer_for(filename: str) -> Any:
        path = os.path.abspath(filename)
        if filename.startswith("<") or not path.startswith(root + "/"):
            return None
        name, seen = os.fsencode(path[len(root) + 1 :]), set()

        def on_line(frame: FrameType, event: str, _argument: object) -> Any:
            if event == "line" and frame.f_lineno not in seen:
                seen.add(frame.f_lineno)
                log.write(b"%d %s\n" % (frame.f_lineno or 0, name))
            return on_line

        return on_line

    def on_call(frame: FrameType, _event: str, _argument: object) -> Any:
        filename = frame.f_code.co_filename
        if filename not in tracers:
            tracers[filename] = tracer_for(filename)
        return tracers[filename]

    threading.settrace(on_call)
    sys.settrace(on_call)
    import atexit

    atexit.register(sys.settrace, None)


def _main() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [path for path in sys.path if path != here]
    root, *origins = os.environ.get("CARVE_TREE", "").split("\n")
    trace = os.environ.get("CARVE_TRACE")
    if origins:
        _point_at_slot(root, origins, trace)
    # This file hides the user's own sitecustomize, if there is one.
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)
    if trace:
        _record_lines(root, trace)


if __name__ == "sitecustomize":
    _main()
