"""Joining JavaScript and TypeScript modules."""

import contextlib
import os
import re

from carve.joining import command
from carve.joining.javascript.driver import unwrap_tests
from carve.joining.javascript.flatten import Linker, Package
from carve.joining.joined import Joined, NeedsRunner, Subject
from carve.joining.module import only_root

_LANGUAGES = ("javascript", "typescript", "tsx")
_RUNTIME = r"node(?:js)?|tsx|ts-node|bun|deno"
_HAS_TESTS = re.compile(r"\b(?:it|test)(?:\.\w+)?\(")


def join(subject: Subject) -> list[Joined]:
    texts = subject.sources(*_LANGUAGES)
    before, (runtime, *arguments) = command.split_at(subject.argv, _RUNTIME) or ([], ["node"])
    place = subject.failure.place.partition(" in ")[0]
    with_tests = [path for path in texts if subject.failure.test and _HAS_TESTS.search(texts[path])]
    named = [at for at, word in enumerate(arguments) if os.path.normpath(word) in texts]
    if with_tests:
        entry = place if place in with_tests else with_tests[0]
        options, rest = ["run"] * (runtime == "deno"), []
    elif named:
        at = named[-1]
        entry, options, rest = os.path.normpath(arguments[at]), arguments[:at], arguments[at + 1 :]
    else:
        entry, options, rest = only_root(map(Package(subject.texts).module, texts)).path, [], []

    def way(drives: bool, is_direct: bool) -> Joined:
        package = Package(subject.texts)
        if drives:
            unwrap_tests(package.module(entry))
        linker = Linker(
            package, package.module(entry), package.module(place) if place in texts else None
        )
        paths = [module.path for module in linker.modules]
        # A runner may find its tests by their names.
        stem = "repro.test" if with_tests and not drives else "repro"
        file = f"{stem}.{_suffix(paths, linker.is_esm, subject.package_type)}"
        argv = (*before, runtime, *options, file, *rest)
        if not is_direct:
            argv = command.retargeted(subject.argv, paths, file)
            if argv == subject.argv:  # The runner looks for it in its own folder.
                file = os.path.join(os.path.dirname(entry), file)
        return Joined(
            file, linker.lines(), argv, frozenset(paths), drives, linker.namespace.renamed
        )

    ways = []
    with contextlib.suppress(NeedsRunner):
        ways.append(way(drives=bool(with_tests), is_direct=True))
    return [*ways, way(drives=False, is_direct=False)]


def _suffix(paths: list[str], is_esm: bool, package_type: str) -> str:
    """By default the result lies in the project, whose package.json then says what `.js` means."""
    language = "ts" if any(re.search(r"\.[cm]?tsx?$", path) for path in paths) else "js"
    if any(path.endswith("x") for path in paths):
        return f"{language}x"
    is_contrary = package_type == ("commonjs" if is_esm else "module")
    return ("m" if is_esm else "c") * is_contrary + language
