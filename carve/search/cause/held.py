"""What stays as it is in the failing tree, so that "the test was added" is never the cause."""

import os
import re
from collections.abc import Callable, Collection, Iterable

from carve.languages.language import Part
from carve.search.cause.changes import Change, split
from carve.search.clues import view_of
from carve.search.reading.names import WORD, stem_of
from carve.search.reading.read import read
from carve.search.settings import Settings
from carve.tree.delta import Span
from carve.tree.tree import Tree

# The names under which test runners look for tests, their helpers and their data.
_TEST_PATH = re.compile(
    r"(^|/)(tests?|t|specs?|__tests__|__snapshots__|__mocks__|e2e|test[_-]?data|fixtures)/"
    r"|(^|/|[._-])(conftest|tests?|specs?)(\d*[._-][^/]*)?$"
    r"|(^|/)Test[A-Z]\w*\.\w+$|\w(Tests?|Spec|IT)\.\w+$"
)
_TEST_SCRIPT = re.compile(r"test|spec|check|verify|repro", re.IGNORECASE)


def is_test_path(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


class HeldTests:
    """Owns the knowledge of which files and lines are the test."""

    def __init__(
        self, tree: Tree, test: str, files: Collection[str], is_kept: Callable[[str], bool]
    ) -> None:
        """`test` is the failing test's name, and `files` are known to be its own."""
        self._tree, self._files, self._is_kept = tree, files, is_kept
        self._name = "".join(WORD.findall(re.split(r"[\[(]", test)[0])[-1:])

    def leave_out(self, changes: Iterable[Change], named: Collection[str]) -> list[Change]:
        """The other changes. `named` has the files that the command line names."""
        free, names = [], {self._name}
        for change in changes:
            path, is_added = change.path, change.entry is None
            is_script = path in named and (is_added or _TEST_SCRIPT.search(path))
            is_own = path in self._files and (is_added or not self._inline_tests(path))
            if not (is_script or is_own or is_test_path(path) or self._is_kept(path)):
                free.append(change)
            elif is_added and not self._is_kept(path):
                names |= {path, stem_of(path)}
        # A line of a Makefile or a script that names a new test is what makes that test run.
        # Other words, such as the last of a test's title, may as well stand in the code.
        telling = [it for it in names if "." in it or re.search(r".test|test.", it, re.IGNORECASE)]
        either = b"|".join(re.escape(os.fsencode(it)) for it in telling)
        naming = re.compile(rb"\b(%s)\b" % (either or b"(?!)"))
        return [part for change in free for part in self._outside_tests(change, naming)]

    def _outside_tests(self, change: Change, naming: re.Pattern[bytes]) -> list[Change]:
        tree, path = self._tree, change.path
        if path not in tree.layout or not tree.lines(path):
            return [change]
        tests = self._inline_tests(path)
        if not (tests or naming.search(tree.read(path))):
            return [change]
        parts = split(tree, change)
        held = {it for it in parts if any(a <= (it.start or a) < b for a, b, _ in tests)}
        # A diff may match the test's last bracket, and list as new the one before the test.
        hunks = {it.hunk for it in held}
        held.update(it for it in parts if it.hunk in hunks and not it.new)
        held.update(it for it in parts if {*naming.findall(it.old)} - {*naming.findall(it.new)})
        return [it for it in parts if it not in held]

    def _inline_tests(self, path: str) -> list[Span]:
        """Rust keeps tests beside the code that they test."""
        if path not in self._files:
            return []
        return [
            top.span
            for top in read(view_of(self._tree, path), Settings()).root.children
            if any(
                unit.part is Part.FUNCTION and self._name in unit.names
                for unit in (top, *top.descendants())
            )
        ]
