"""Runs inside the user's Python as it starts in a slot.

It points editable installs at the slot and, in a traced run, records the lines that execute.
Whatever it printed or raised would become part of the failure, so it keeps to what Python 2.7 and
every Python 3 share. That is why its types are in comments.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType  # noqa: F401
    from typing import Any  # noqa: F401

    Recorder = Callable[[int], bool]  # It says whether the line needs no more watching.

# The ids of sys.monitoring that are not set aside for debuggers, coverage tools and profilers.
_SPARE_TOOLS = (4, 3)
_MOST_HITS = 3  # As in carve.oracle.observation, which cannot be imported here.
_fsencode = getattr(os, "fsencode", str)  # type: Callable[[str], Any]
_fsdecode = getattr(os, "fsdecode", str)  # type: Callable[[bytes], str]


def _point_at_slot(root, origins, trace):
    # type: (str, list[str], str | None) -> None
    def inside(path):
        # type: (str) -> str | None
        """What follows the original directory in a path that leads into it."""
        for origin in origins:
            if (path + "/").startswith(origin + "/"):
                # A linked environment is used where it lies.
                is_inside = (sys.prefix + "/").startswith(origin + "/")
                if is_inside and (path + "/").startswith(sys.prefix + "/lib"):
                    break
                return path[len(origin) :]
        return None

    def moved(path):
        # type: (str) -> str
        rest = inside(path)
        return path if rest is None else root + rest

    before = list(sys.path)
    # On a node that lacks the original directory, Python has skipped these.
    for directory in before:
        if directory.endswith("-packages") and not os.path.isdir(origins[0]):
            for name in os.listdir(directory) if os.path.isdir(directory) else ():
                if name.endswith(".pth"):
                    with open(os.path.join(directory, name), "rb") as file:
                        paths = _fsdecode(file.read()).splitlines()
                    sys.path.extend(path for path in paths if moved(path) != path)
    # The slot may be mounted at the original's own path. What the command names is no install.
    given = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    given = given if root in origins else []
    pointed = [moved(path) for path in sys.path if inside(path) is not None and path not in given]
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
            if inside(place) is not None:
                pointed.append(os.path.dirname(table[package].replace("/__init__.py", "")))
    if trace and pointed:
        with open(os.path.join(trace, "import-paths"), "ab") as log:
            log.writelines(_fsencode(os.path.relpath(path, root)) + b"\n" for path in pointed)


def _record_lines(root, trace):
    # type: (str, str) -> None
    # Each line is written as it runs, so a crash, a hang or a fork loses nothing.
    # No file is held open, since the program may close it, and it may mock `os` as well.
    log, flags = os.path.join(trace, "python-lines"), os.O_WRONLY | os.O_APPEND | os.O_CREAT
    open_file, write, close = os.open, os.write, os.close
    recorders = {}  # type: dict[str, Recorder | None]

    def new_recorder(path):
        # type: (str) -> Recorder
        ending = b" " + _fsencode(path) + b"\n"
        hits = {}  # type: dict[int, int]

        def record(line):
            # type: (int) -> bool
            hits[line] = count = hits.get(line, 0) + 1
            if count <= _MOST_HITS:
                try:
                    file = open_file(log, flags, 0o666)
                    write(file, str(line).encode() + ending)
                    close(file)
                except OSError:
                    pass
            return count >= _MOST_HITS

        return record

    def recorder_of(code):
        # type: (CodeType) -> Recorder | None
        name = code.co_filename
        if name not in recorders:
            path = os.path.abspath(name)
            is_own = not name.startswith("<") and path.startswith(root + "/")
            recorders[name] = new_recorder(path[len(root) + 1 :]) if is_own else None
        return recorders[name]

    if not _monitor(recorder_of):
        _set_trace(recorder_of)


def _monitor(recorder_of):
    # type: (Callable[[CodeType], Recorder | None]) -> bool
    """From 3.12 on. A line soon costs nothing, and no coverage tool can displace this."""
    if not hasattr(sys, "monitoring"):
        return False
    import atexit

    monitoring = sys.monitoring
    tool = next((tool for tool in _SPARE_TOOLS if not monitoring.get_tool(tool)), None)
    if tool is None:
        return False

    def on_start(code, _offset):
        # type: (CodeType, int) -> object
        if recorder_of(code):
            monitoring.set_local_events(tool, code, monitoring.events.LINE)
        return monitoring.DISABLE

    def on_line(code, line):
        # type: (CodeType, int) -> object
        record = recorder_of(code)
        return None if record and not record(line) else monitoring.DISABLE

    monitoring.use_tool_id(tool, "carve")
    monitoring.register_callback(tool, monitoring.events.PY_START, on_start)
    monitoring.register_callback(tool, monitoring.events.LINE, on_line)
    monitoring.set_events(tool, monitoring.events.PY_START)
    atexit.register(monitoring.set_events, tool, 0)
    return True


def _set_trace(recorder_of):
    # type: (Callable[[CodeType], Recorder | None]) -> None
    import atexit
    import threading

    def on_event(frame, event, _argument):
        # type: (FrameType, str, object) -> Any
        record = recorder_of(frame.f_code)
        if record and event == "line":
            record(frame.f_lineno or 0)
        return record and on_event

    threading.settrace(on_event)
    sys.settrace(on_event)
    # What runs while Python shuts down would find this module's names gone.
    atexit.register(sys.settrace, None)


def _record_crash(path):
    # type: (str) -> None
    """To a file, since on stderr the stack would change what the command prints."""
    try:
        import faulthandler

        if not faulthandler.is_enabled():
            file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
            faulthandler.enable(file, all_threads=False)
    except Exception:  # Python 2 has no such module.
        pass


def _record_modules(log):
    # type: (str) -> None
    """This Python's version, and the file of each module from an installed package."""
    open_file, write, close = os.open, os.write, os.close

    def note(line):
        # type: (str) -> None
        try:
            file = open_file(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
            write(file, _fsencode(line) + b"\n")
            close(file)
        except OSError:
            pass

    def note_file(name):
        # type: (object) -> None
        if isinstance(name, str) and "-packages/" in name:
            note(os.path.abspath(name))

    def on_event(event, arguments):
        # type: (str, tuple[Any, ...]) -> None
        if event == "exec":
            note_file(getattr(arguments[0], "co_filename", None))
        elif event == "import":
            note_file(arguments[1])  # Only an extension module has one by now.

    def on_exit():
        # type: () -> None
        for name, module in list(sys.modules.items()):
            if name not in before:
                note_file(getattr(module, "__file__", None))

    note(("PyPy " if "PyPy" in sys.version else "Python ") + sys.version.split()[0])
    if hasattr(sys, "addaudithook"):  # From 3.8 on. With this, a crash or a hang loses nothing.
        sys.addaudithook(on_event)
    else:
        before = set(sys.modules)
        __import__("atexit").register(on_exit)


def _main():
    # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    if sys.hexversion >= 0x3070000 and os.path.isfile(os.environ.get("CARVE_TESTS", "")):
        __import__("carve_tests").install()
    sys.path[:] = [path for path in sys.path if path != here]
    places = os.environ.get("CARVE_TREE", "").split("\n")
    root, origins = places[0], places[1:]
    trace = os.environ.get("CARVE_TRACE")
    if origins:
        _point_at_slot(root, origins, trace)
    # This file hides the user's own sitecustomize, if there is one.
    this = sys.modules.pop("sitecustomize")
    _main.__dict__["module"] = this  # Python 2 empties a module that nothing refers to.
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if not str(error).rstrip("'").endswith("sitecustomize"):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)
    if trace:
        _record_lines(root, trace)
    if os.environ.get("CARVE_LOADED"):
        _record_modules(os.environ["CARVE_LOADED"])
    if "CARVE_CRASH" in os.environ:
        _record_crash(os.environ["CARVE_CRASH"])


if __name__ == "sitecustomize":
    _main()
