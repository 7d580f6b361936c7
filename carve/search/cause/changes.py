"""The difference between two versions, as single changes that can be taken in any selection."""

import difflib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from carve.tree.delta import Span
from carve.tree.patch import Patch, split_lines
from carve.tree.snapshot import Entry, Kind
from carve.tree.text import is_wide
from carve.tree.tree import Tree

# difflib is quadratic at worst. Above the first size it passes over the commonest lines, and above
# the second a file changes only whole.
_EXACT_LINES, _MOST_LINES = 4000, 100_000
_MOST_PAIRS = 2500
_ALIKE = 0.3  # A line that is less like its partner is another line, not that one edited.
_CLOSER = re.compile(rb"\s*([]})]|(end|fi|done|esac)\b)")
_DIRECTIVE = re.compile(rb"\s*#\s*(if|else|elif|endif)(n?def)?\b")
_TOKEN = re.compile(rb"\w+|\S")


@dataclass(frozen=True, eq=False, slots=True)
class Change:
    """One line that is replaced, removed or added on the way to the passing version, or a path."""

    path: str
    entry: Entry | None = None  # What the whole path becomes, if there is no `start`.
    start: int | None = None
    old: bytes = b""
    new: bytes = b""
    line: int = 0  # In the failing version: the line itself, or the one after an addition.
    passing_line: int = 0  # The same in the passing version.
    hunk: int = 0  # Changes of one file that follow each other share this.
    # The blocks that it opens or closes. Changes that share one are taken together or not at all.
    blocks: tuple[int, ...] = ()
    # The new block that its line lies in. Outside it, the line might pass by mere accident.
    inside: int | None = None

    def is_among(self, lines: dict[str, set[int]]) -> bool:
        """`lines` are numbers in the passing version."""
        return self.path in lines and (self.start is None or self.passing_line in lines[self.path])


class Dependencies:
    """Which changes make no sense without which. Changes are named by their place in the list."""

    def __init__(self, changes: Sequence[Change]) -> None:
        self._needs: dict[int, list[int]] = defaultdict(list)
        self._needed_by: dict[int, list[int]] = defaultdict(list)
        first: dict[tuple[str, int | None], int] = {}
        for number, change in enumerate(changes):
            mates = {first.setdefault((change.path, block), number) for block in change.blocks}
            pairs = [pair for mate in mates - {number} for pair in ((number, mate), (mate, number))]
            if (header := first.get((change.path, change.inside))) is not None:
                pairs.append((number, header))
            for one, other in pairs:
                self._needs[one].append(other)
                self._needed_by[other].append(one)

    def with_needs(self, numbers: Iterable[int]) -> set[int]:
        return _reached(numbers, self._needs)

    def with_dependents(self, numbers: Iterable[int]) -> set[int]:
        return _reached(numbers, self._needed_by)


def _reached(start: Iterable[int], edges: dict[int, list[int]]) -> set[int]:
    pending = list(start)
    reached = set(pending)
    for number in pending:
        pending += (new := set(edges.get(number, ())) - reached)
        reached |= new
    return reached


def patch_of(changes: Iterable[Change]) -> Patch:
    spans: dict[str, list[Span]] = {}
    entries = {}
    for change in changes:
        if change.start is None:
            entries[change.path] = change.entry
            continue
        start, end, text = change.start, change.start + len(change.old), change.new
        own = spans.setdefault(change.path, [])
        if own and own[-1][1] == start:
            start, _, earlier = own.pop()
            text = earlier + text
        own.append((start, end, text))
    return Patch({path: tuple(own) for path, own in spans.items()}, entries)


def split(tree: Tree, change: Change) -> list[Change]:
    """The changes of lines that make up the change of a whole file, where it has any."""
    path, old, new = change.path, tree.snapshot.entries.get(change.path), change.entry
    if not (old and new and _is_text(old) and _is_text(new)) or (old.mode ^ new.mode) & 0o100:
        return [change]
    before, after = tree.original(path), tree.blobs.read(new.digest)
    if is_wide(before) or is_wide(after):
        return [change]
    if b"\r\n" in before and b"\r" not in after:  # As a checkout may have converted it.
        after = after.replace(b"\n", b"\r\n")
    return list(line_changes(path, before, after))


def _is_text(entry: Entry) -> bool:
    return entry.kind is Kind.FILE and (0 < entry.lines <= _MOST_LINES or not entry.size)


def line_changes(path: str, before: bytes, after: bytes) -> Iterator[Change]:
    old, new = split_lines(before), split_lines(after)
    starts = list(itertools.accumulate(map(len, old), initial=0))
    old_openers, new_openers, headers = _openers(old), _openers(new), _headers(new)
    new_blocks = set()
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > _EXACT_LINES)
    for tag, i, i_end, j, j_end in matcher.get_opcodes():
        hunk = i
        for removes, adds in () if tag == "equal" else _align(old[i:i_end], new[j:j_end]):
            gone, come = old[i] if removes else b"", new[j] if adds else b""
            if come and (indent(gone) != indent(come) or _likeness(gone, come) < _ALIKE):
                new_blocks.add(j)
            if gone != come:
                # Blocks are named by their first lines, and the passing version's are negative.
                blocks = [i, old_openers.get(i, i)] * removes + [~j, ~new_openers.get(j, j)] * adds
                inside = ~headers[j] if adds and headers.get(j) in new_blocks else None
                yield Change(
                    path, None, starts[i], gone, come, i + 1, j + 1, hunk, (*blocks,), inside
                )
            i, j = i + removes, j + adds


def indent(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))


def _openers(lines: list[bytes]) -> dict[int, int]:
    """For each line that closes a block, the one that opened it."""
    last: dict[int, int] = {}  # By indentation.
    conditions, openers = [], {}
    for number, line in enumerate(lines):
        if directive := _DIRECTIVE.match(line):
            if directive[1] == b"if":
                conditions.append(number)
            elif conditions:
                openers[number] = conditions.pop() if directive[1] == b"endif" else conditions[-1]
        elif line.strip():
            if indent(line) in last and _CLOSER.match(line):
                openers[number] = last[indent(line)]
            last[indent(line)] = number
    return openers


def _headers(lines: list[bytes]) -> dict[int, int]:
    """For each indented line, the last one before it that is indented less."""
    around: list[int] = []
    headers = {}
    for number, line in enumerate(lines):
        if line.strip() and not line.lstrip().startswith(b"#"):
            while around and indent(lines[around[-1]]) >= indent(line):
                around.pop()
            if around:
                headers[number] = around[-1]
            around.append(number)
    return headers


def _align(old: list[bytes], new: list[bytes]) -> list[tuple[bool, bool]]:
    """For each step through a hunk: whether it takes an old line, and whether a new one.

    Every line of the shorter side is paired with its likest. Otherwise the smallest patch would
    often add the right line beside the wrong one, and never show the wrong one.
    """
    short, long = sorted((old, new), key=len)
    paired = tuple(range(len(short)))
    if 0 < len(short) * len(long) <= _MOST_PAIRS:
        spare = len(long) - len(short)
        # By the number of longer lines passed over so far: the best score, and its pairs.
        best: list[tuple[float, tuple[int, ...]]] = [(0.0, ())] * (spare + 1)
        for at, line in enumerate(short):
            for skipped, (score, pairs) in enumerate(best):
                best[skipped] = (
                    score + _likeness(line, long[at + skipped]),
                    (*pairs, at + skipped),
                )
                if skipped and best[skipped - 1][0] >= best[skipped][0]:
                    best[skipped] = best[skipped - 1]
        paired = best[-1][1]
    alone, partners = (long is old, long is new), set(paired)
    return [(True, True) if at in partners else alone for at in range(len(long))]


def _likeness(one: bytes, other: bytes) -> float:
    first, second = set(_TOKEN.findall(one)), set(_TOKEN.findall(other))
    return sum(map(len, first & second)) / sum(map(len, first | second)) if first or second else 1
