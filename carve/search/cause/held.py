"""What stays as it is in the failing tree, so that "the test was added" is never the cause."""

import re
from collections.abc import Callable, Collection, Iterable

from carve.languages.language import Part
from carve.search.cause.changes import Change, split
from carve.search.clues import view_of
from carve.search.reading.names import WORD, stem_of
from carve.search.reading.read import read
from carve.search.settings import Settings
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
        free, added = [], set()
        for change in changes:
            path, is_added = change.path, change.entry is None
            is_script = path in named and (is_added or _TEST_SCRIPT.search(path))
            if not (is_script or path in self._files or is_test_path(path) or self._is_kept(path)):
                free.append(change)
            elif is_added and not self._is_kept(path):
                added.add(stem_of(path))
        # A line of a Makefile or a script that names a new test is what makes that test run.
        words = {word for word in (self._name, *added) if len(word) > len("tests")}
        return [part for change in free for part in self._outside_tests(change, words)]

    def _outside_tests(self, change: Change, words: set[str]) -> list[Change]:
        tree, path = self._tree, change.path
        if path not in tree.layout or not tree.lines(path):
            return [change]
        if words.isdisjoint(WORD.findall((view := view_of(tree, path)).text)):
            return [change]
        # Rust and Zig keep tests beside the code that they test.
        tests = [
            top.span
            for top in read(view, Settings()).root.children
            if any(
                unit.part is Part.FUNCTION and self._name in unit.names
                for unit in (top, *top.descendants())
            )
        ]
        parts = split(tree, change)
        inside = {it for it in parts if any(a <= (it.start or a) < b for a, b, _ in tests)}
        # A diff may match the test's last bracket, and list as new the one before the test.
        hunks = {it.hunk for it in inside}
        inside.update(it for it in parts if it.hunk in hunks and not it.new)

        def adds_test(it: Change) -> bool:
            old, new = (set(WORD.findall(text.decode("latin-1"))) for text in (it.old, it.new))
            return not words.isdisjoint(old - new)

        return [it for it in parts if it not in inside and not adds_test(it)]
