"""Joining Python modules."""

import contextlib
import os
import re
import shutil
from collections.abc import Mapping

from carve.joining import command
from carve.joining.joined import Joined, Line, NeedsRunner, Subject, function_of
from carve.joining.module import only_root
from carve.joining.python.driver import Driver
from carve.joining.python.flatten import Flattener, Project, Variable

_FILE = "repro.py"
_PYTHON = r"(?:python|pypy)[\d.]*"
_RUNNERS = ("pytest", "unittest")


def join(subject: Subject) -> list[Joined]:
    texts = subject.sources("python")
    python, arguments = _interpreter(subject.argv)
    tool = subject.failure.tool
    if tool in _RUNNERS and (tests := _test_file(texts, subject.failure.test)):
        runner = ("pytest", _FILE) if tool == "pytest" else ("unittest", _FILE.removesuffix(".py"))
        ways = [_join(subject, tests, (*python, "-m", *runner), is_test=True)]
        with contextlib.suppress(NeedsRunner):
            ways.insert(0, _join(subject, tests, (*python, _FILE), is_test=True, drives=True))
        return ways
    paths = list(texts)
    for at, word in enumerate(arguments):
        stem = os.path.normpath(word) if arguments[at - 1] != "-m" else word.replace(".", "/")
        for ending in (stem, f"{stem}.py", f"{stem}/__main__.py"):
            for path in paths:
                if path == ending or path.endswith("/" + ending):
                    options = [it for it in arguments[:at] if it != "-m"]
                    return [_join(subject, path, (*python, *options, _FILE, *arguments[at + 1 :]))]
    # Some other program starts it, or only reads it.
    entry = only_root(map(_project(subject, "").module, texts)).path
    same = command.retargeted(subject.argv, paths, _FILE)
    return [_join(subject, entry, argv) for argv in ((*python, _FILE), same)]


def _join(
    subject: Subject, entry: str, argv: tuple[str, ...], is_test: bool = False, drives: bool = False
) -> Joined:
    texts = subject.sources("python")
    project = _project(subject, entry)
    setups = [
        project.module(path)
        for path in sorted(texts, key=len)
        if is_test and os.path.basename(path) == "conftest.py"
        if entry.startswith(os.path.dirname(path))
    ]
    main = project.module(entry)
    place = subject.failure.place.partition(" in ")[0]
    raising = (
        Variable(project.module(place), function_of(subject.failure.place))
        if place in texts
        else None
    )
    keep = raising if raising and raising.name in raising.module.scope.bound else None
    packages = project.packages_of(entry) if is_test or "-m" in subject.argv else []
    flat = Flattener(project, [*packages, *setups, main], keep)
    calls = Driver(project, flat, main, setups).lines() if drives else []
    paths = frozenset(module.path for module in flat.modules)
    return Joined(
        _FILE, [*flat.lines(), *map(Line, calls)], argv, paths, drives, flat.namespace.renamed
    )


def _project(subject: Subject, entry: str) -> Project:
    texts = subject.sources("python")
    home = os.path.dirname(entry)
    while home and f"{home}/__init__.py" in texts:
        home = os.path.dirname(home)
    given = re.findall(r"PYTHONPATH=(\S+)", " ".join(subject.argv))
    paths = [os.path.normpath(path) for value in given for path in value.split(":")]
    return Project(texts, [home, "", *paths, *subject.import_paths, "src"])


def _interpreter(argv: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The words that start the command's Python, and the arguments that it was given."""
    if found := command.split_at(argv, _PYTHON):
        before, (program, *arguments) = found
        return [*before, program], arguments
    before, (program, *arguments) = command.split_at(argv, r"py\.?test|.*\.py") or ([], [""])
    if program.endswith(".py"):
        arguments, program = [program, *arguments], ""
    name = "python" if "/" in program or shutil.which("python") else "python3"
    return [*before, os.path.join(os.path.dirname(program), name)], arguments


def _test_file(texts: Mapping[str, str], test: str) -> str | None:
    words = re.findall(r"\w+", test.partition("[")[0])
    names = "|".join(word for word in words if word.startswith("test"))
    defining = [path for path, text in texts.items() if re.search(rf"def (?:{names})\(", text)]
    return max(defining, key=lambda path: os.path.basename(path)[:-3] in words, default=None)
