"""What the command's output and traces suggest. Nothing here ever decides."""

import bisect
import itertools
import re
from dataclasses import dataclass, field

from carve.oracle.observation import Trace
from carve.search import tuning
from carve.search.edit import Edit
from carve.search.reading.names import WORD
from carve.search.reading.view import View
from carve.search.settings import Hint
from carve.tree.delta import covers
from carve.tree.tree import Tree

_PLACE = re.compile(r"""(?<![\w./@+-])([\w./@+-]+\.\w++)(?:", line |:| line )(\d+)""")
_COMPLAINT = re.compile(
    r"error|undefined|not defined|no such|not found|can't|cannot|missing|no rule", re.IGNORECASE
)
_NAMED = re.compile(
    r"""[`'"‘]([\w./-]+)['"’`]"""  # noqa: RUF001
    r"""|(?<![\w.])([\w.]++) is not (?:defined|a \w+)|undefined(?: \w+)?:? &?([\w:]+)"""
    r"""|(?<![\w./-])([\w./-]++): (?:No such|not found|command not found)""",
    re.IGNORECASE,
)
_SUGGESTION = re.compile(r"did you mean.*|'\w+'(?= (object )?has no attr)", re.IGNORECASE)


@dataclass(frozen=True)
class Blame:
    missing: set[str] = field(default_factory=set)  # Names that it says are not there.
    words: set[str] = field(default_factory=set)  # All else in its messages.
    paths: dict[str, float] = field(default_factory=dict)  # The files in its stack trace.

    def weight(self, edit: Edit) -> float:
        """How many times likelier than the others this edit is to be the needed one."""
        if not self.missing.isdisjoint(edit.names):
            return tuning.BLAME_MISSING
        # A framework may register a class under its name in lower case.
        if not self.missing.isdisjoint(map(str.lower, edit.names)):
            return tuning.BLAME_MISSING / 2
        is_said = not self.words.isdisjoint(edit.names)
        return (tuning.BLAME_WORD if is_said else 1) * self.paths.get(edit.path, 1)


def view_of(tree: Tree, path: str) -> View:
    lineage = tree.lineage if tree.lineage and not tree.lineage.generation.moves_text else None
    return View(path, tree.sliceable(path), tree.layout[path], lineage)


class Clues:
    def __init__(self, hints: frozenset[Hint], failure: str, command: str) -> None:
        self.hints = hints
        follows_output = Hint.OUTPUT in hints
        # An escape such as \b or \n in a regex is no part of the word beside it.
        self.failure = set(WORD.findall(re.sub(r"\\.", " ", failure))) if follows_output else set()
        self.command_text = command
        self.command = set(WORD.findall(command))
        self.output: set[str] = set()
        self.opened: set[str] | None = None
        self.wanted: set[str] = set()  # Names that are used in some way that no text shows.
        self._lines: set[str] = set()
        # Both hold sorted original offsets.
        self._shown: dict[str, list[int]] = {}
        self._executed: dict[str, list[int]] = {}

    def read_output(self, tree: Tree, output: str) -> None:
        """Note the names and places in the output of a tree that reproduced."""
        self._lines = set(output.splitlines())
        if Hint.OUTPUT not in self.hints:
            return
        self.output = set(WORD.findall(output))
        places: dict[str, list[int]] = {}
        for path, line in _PLACE.findall(output)[-tuning.MAX_PLACES :]:
            path = path.removeprefix("file://").removeprefix("./")
            entry = tree.snapshot.entries.get(path)
            if (
                entry
                and entry.lines
                and entry.size < tuning.MAX_VIEWED_BYTES
                and path in tree.layout
            ):
                places.setdefault(path, []).append(int(line))
        self._shown = {path: _anchors(tree, path, lines) for path, lines in places.items()}

    def read_trace(self, tree: Tree, trace: Trace) -> None:
        if Hint.OPENED in self.hints:
            self.opened = None if trace.opened is None else {*trace.opened, *trace.executed}
        if Hint.COVERAGE in self.hints:
            self._executed = {
                path: _anchors(tree, path, list(lines))
                for path, lines in trace.executed.items()
                if path in tree.layout and 0 < tree.lines(path) <= tuning.MAX_OUTLINED_LINES
            }

    def follow(self, tree: Tree) -> None:
        """Move every offset to where it lies once this tree is a snapshot of its own."""
        for places in (self._shown, self._executed):
            for path in places.keys() & tree.layout.keys():
                spans = tree.layout[path]
                ends = [end for _, end, _ in spans]
                gone = [0, *itertools.accumulate(end - at - len(text) for at, end, text in spans)]
                left = (at for at in places[path] if not covers(spans, at, at + 1))
                places[path] = sorted(at - gone[bisect.bisect(ends, at)] for at in left)

    def forget_trace(self) -> None:
        self.opened, self._executed = None, {}

    @property
    def has_coverage(self) -> bool:
        return bool(self._executed)

    def ran(self, path: str, start: int, end: int) -> bool | None:
        offsets = self._executed.get(path)
        return None if offsets is None else _any_between(offsets, start, end)

    def shows(self, path: str, start: int, end: int) -> bool:
        """Whether the output points into this range, as a stack trace does."""
        return path in self._shown and _any_between(self._shown[path], start, end)

    def blame(self, output: str) -> Blame:
        """What a wrong failure complains of."""
        if Hint.BLAME not in self.hints:
            return Blame()
        new = [line for line in output.splitlines() if line not in self._lines]
        complaints = [line for line in new if _COMPLAINT.search(line)]
        missing: set[str] = set()
        for groups in _NAMED.findall("\n".join(_SUGGESTION.sub("", line) for line in complaints)):
            name = "".join(groups)
            # The last word of a dotted name, or the stem of a file's.
            missing.update(WORD.findall(name)[-2 if re.search(r"/|\.\w{1,4}$", name) else -1 :])
        words = set(WORD.findall(" ".join(complaints[-3:]))) - self.output
        paths = [path for path, _ in _PLACE.findall("\n".join(new)) if not path.startswith("/")]
        weights = dict.fromkeys(paths[-3:], float(tuning.BLAME_FILE))
        return Blame(missing, words, weights | dict.fromkeys(paths[-1:], tuning.BLAME_LAST_FILE))


def _anchors(tree: Tree, path: str, lines: list[int]) -> list[int]:
    view = view_of(tree, path)
    return sorted(anchor for anchor in map(view.anchor, lines) if anchor is not None)


def _any_between(offsets: list[int], start: int, end: int) -> bool:
    at = bisect.bisect_left(offsets, start)
    return at < len(offsets) and offsets[at] < end
