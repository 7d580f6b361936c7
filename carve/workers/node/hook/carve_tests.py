"""Runs inside the user's Python: holds pytest and unittest to the chosen tests, and logs them.

It only ever leaves out tests that the command would have run. It steers the outermost runner alone,
and takes its variables out of the environment before the first test, which may start another.
"""

from __future__ import annotations

import json
import os
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A test may mock these.
_open, _write, _close, _getpid, _dumps = os.open, os.write, os.close, os.getpid, json.dumps
_NO_TESTS = 5

_asked: dict[str, Any] = {}  # What steering.py wrote.
_files: set[str] = set()


def _log(event: str, *values: object) -> None:
    try:
        log = _open(_asked["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        _write(log, (_dumps([_getpid(), event, *values]) + "\n").encode())
        _close(log)
    except OSError:
        pass


def _restore_environment() -> None:
    for name, added in _asked["added"].items():
        value = os.environ.pop(name, "").replace(added, "")
        if value:
            os.environ[name] = value


def _skips_file(path: str) -> bool:
    return bool(_files) and os.path.abspath(path) not in _files


def _first(**options: bool) -> Callable[[Any], Any]:
    """What `pytest.hookimpl(tryfirst=True)` does, without importing pytest."""

    def mark(hook: Any) -> Any:
        hook.pytest_impl = {"tryfirst": True, **options}
        return hook

    return mark


class _PytestPlugin:
    def __init__(self) -> None:
        self._ids: dict[str, tuple[str, str]] = {}

    @_first()
    def pytest_cmdline_main(self, config: Any) -> None:
        if _files and len(_asked["tests"]) == 1 and getattr(config.option, "numprocesses", None):
            config.option.numprocesses = 0  # Workers would take longer to start than the test.

    @_first()
    def pytest_collection(self, session: Any) -> None:
        os.environ.pop("CARVE_TESTS", None)  # The workers of xdist have started by now.
        if hasattr(session.config, "workerinput"):
            _log("xdist")
        option = vars(session.config.option)
        if isinstance(option.get("randomly_seed"), int):
            _log("order", f"--randomly-seed={option['randomly_seed']}")
        if option.get("random_order_enabled"):
            _log("order", "--random-order-seed=" + option["random_order_seed"].rpartition(":")[2])

    def pytest_itemcollected(self, item: Any) -> None:
        path = str(getattr(item, "path", None) or item.fspath)
        self._ids[item.nodeid] = path, item.nodeid.partition("::")[2]

    def select(self, items: list[Any]) -> None:
        chosen: set[tuple[str, str]] = set()
        present = {*self._ids.values(), *(("", name) for _, name in self._ids.values())}
        for file, name in _asked["tests"]:
            test = (file and os.path.join(_asked["root"], file), name)
            # A cut can renumber the parameters of a test. Then all of them run.
            chosen.add(test if test in present else (test[0], name.partition("[")[0]))

        def is_chosen(item: Any) -> bool:
            path, name = self._ids.get(item.nodeid, ("", ""))
            names = (name, name.partition("[")[0], "")
            return any((file, each) in chosen for file in (path, "") for each in names)

        items[:] = filter(is_chosen, items)

    @_first(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Any:
        yield  # Last of all, so that a shuffle gives the order that it gives the whole suite.
        if _asked["tests"]:
            self.select(items)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if nodeid in self._ids:  # The process that directs xdist's workers collects none.
            _log("started", *self._ids[nodeid])

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.nodeid in self._ids and (report.failed or report.when == "call"):
            _log(report.outcome, *self._ids[report.nodeid])

    def pytest_sessionfinish(self, session: Any) -> None:
        # A script may run pytest several times, and the test is in only one of them.
        if _asked["tests"] and session.exitstatus == _NO_TESTS:
            session.exitstatus = 0


def _steer_pytest(module: Any) -> None:
    prepare = module._prepareconfig

    def prepare_once(args: Any = None, plugins: Any = None, **options: Any) -> Any:
        module._prepareconfig = prepare
        _restore_environment()
        _log("runner", "pytest")
        args = [*(sys.argv[1:] if args is None else args), *_asked["arguments"]]
        return prepare(args, [*(plugins or ()), _PytestPlugin()], **options)

    module._prepareconfig = prepare_once


def _steer_collection(module: Any) -> None:
    """pytest asks a module for its tests even if the command names it, and only then imports it."""
    collect = module.Module.collect
    module.Module.collect = lambda self: [] if _skips_file(str(self.fspath)) else collect(self)


def _steer_unittest(module: Any) -> None:
    loader, result = module.TestLoader, module.TestResult
    list_names, match_path = loader.getTestCaseNames, loader._match_path
    # A name that was found in the source lacks its module, and a fixture's lacks a method.
    names = "|".join(re.escape(name) for _, name in _asked["tests"])
    is_chosen = re.compile(rf"(?:^|\.)(?:{names})(?:\.|$)").search
    outermost: list[object] = []

    def chosen_names(self: Any, case: type) -> list[str]:
        owner = f"{case.__module__}.{case.__qualname__}"
        return [name for name in list_names(self, case) if is_chosen(f"{owner}.{name}")]

    def logging(method: str, event: str) -> None:
        original = getattr(result, method)

        def logged(self: Any, test: Any, *details: Any) -> Any:
            if not outermost:
                outermost.append(self)
                loader.getTestCaseNames, loader._match_path = list_names, match_path
                os.environ.pop("CARVE_TESTS", None)
                _restore_environment()
                _log("runner", "unittest")
            if self is outermost[0] and details[-1:] != (None,):  # That is a subtest's success.
                file = getattr(sys.modules.get(type(test).__module__), "__file__", None)
                _log(event, file or "", test.id())
            return original(self, test, *details)

        setattr(result, method, logged)

    if _asked["names"] and _asked["runner"] != "pytest":
        loader.getTestCaseNames = chosen_names
        loader._match_path = lambda self, name, path, pattern: (
            not _skips_file(path) and match_path(self, name, path, pattern)
        )
    logging("startTest", "started")
    logging("addSuccess", "passed")
    for method in ("addFailure", "addError", "addSubTest"):
        logging(method, "failed")


class _AfterImport:
    """Changes a module once the program has imported it. Importing it here would be too soon."""

    def __init__(self, changes: dict[str, Callable[[Any], None]]) -> None:
        self._changes = changes

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        change = self._changes.get(name)
        if not change:
            return None
        finders = (it for it in sys.meta_path if it is not self and hasattr(it, "find_spec"))
        spec: Any = next(filter(None, (it.find_spec(name, path, target) for it in finders)), None)
        if spec is None or not hasattr(spec.loader, "path"):  # Other loaders are shared.
            return spec
        execute = spec.loader.exec_module

        def execute_and_change(module: Any) -> None:
            self._changes.pop(name, None)  # Not sooner: `python -m` looks for a module twice.
            execute(module)
            if name == "_pytest.config":
                self._changes.pop("unittest", None)
            try:
                change(module)
            except AttributeError:  # Another version of the runner. It runs all its tests.
                return

        spec.loader.exec_module = execute_and_change
        return spec


def install() -> None:
    with open(os.environ["CARVE_TESTS"], encoding="utf-8") as asked:
        _asked.update(json.load(asked))
    _files.update(os.path.join(_asked["root"], file) for file in _asked["files"])
    changes: dict[str, Callable[[Any], None]]
    changes = {"_pytest.config": _steer_pytest, "unittest": _steer_unittest}
    if _files:
        changes["_pytest.python"] = _steer_collection
    sys.meta_path.insert(0, _AfterImport(changes))
    if _asked["runner"] == "django" and "--shuffle" in sys.argv:
        sys.argv += _asked["arguments"]
