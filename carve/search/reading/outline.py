"""The parts of a file that could go, nested as they are in the text.

Offsets here count characters of the view, unless they are in a `Span`.
"""

import bisect
import functools
import re
import zlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from os import fsencode
from typing import NamedTuple

from carve.languages.language import Language, Part
from carve.search import tuning
from carve.search.reading.view import View
from carve.tree.delta import Span, Spans

_REST_OF_LINE = re.compile(r"[ \t\r]*[,;]?[ \t\r]*(\n|\Z)")

# A name, and the scope in which it is looked up.
Key = tuple[Hashable, str]


class Declaration(NamedTuple):
    """One that must go when the last of its users does."""

    span: Span
    users: list[int]  # An original offset in each.


class Member(NamedTuple):
    text: Span  # Without indentation. This span holds the list's filler.
    comma: Span | None = None
    lines: Span | None = None


@dataclass(eq=False, slots=True)
class Body:
    """A list of statements or items, and what it needs to stay valid when some of them go."""

    filler: bytes = b""  # Stands in for the last statement.
    strict_commas: bool = False
    is_code: bool = False
    header: int = 0  # An original offset in what opens the list. If that goes, so does the list.
    outer: Body | None = None  # The list that holds the block which holds this one.
    owner: Span | None = None  # What goes when the last member does.
    longest: int = 1  # The most members that it was seen with.
    members: list[Member] = field(default_factory=list)
    units: list[Unit] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Unit:
    part: Part
    outline: Outline
    parent: Unit | None
    start: int
    end: int
    span: Span
    anchor: int  # An original offset that stays the same while cuts are made inside the unit.
    lines: int
    body: Body | None = None  # The list that it is a member of.
    children: list[Unit] = field(default_factory=list)
    arms: list[Body] = field(default_factory=list)  # The lists of statements that it holds.
    is_scope: bool = False  # It holds a function's body.
    names: tuple[str, ...] = ()
    keys: tuple[Key, ...] = ()  # A use of any of these needs this unit.
    uses: tuple[Key, ...] = ()
    id: int = 0

    def __post_init__(self) -> None:
        self.id = self.outline.name(self.anchor)

    @property
    def siblings(self) -> int:
        return self.body.longest if self.body else 1

    @property
    def text(self) -> str:
        return self.outline.masked[self.start : self.end]

    @property
    def shares_line(self) -> bool:
        return not self.lines and self.part in (Part.ARGUMENT, Part.PARAMETER)

    @property
    def is_filler(self) -> bool:
        """Whether it is a lone `pass`, which would only be put back."""
        body = self.body
        return bool(body and len(body.members) == 1 and self.text.strip().encode() == body.filler)

    def descendants(self) -> Iterator[Unit]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def holds(self, other: Unit) -> bool:
        return other.outline is self.outline and self.start <= other.start < other.end <= self.end


class Outline:
    def __init__(self, view: View, language: Language) -> None:
        self.view, self.path, self.language = view, view.path, language
        self.masked = view.text  # With comments turned into spaces, line breaks included.
        self.strings: list[tuple[int, int]] = []  # Those that span lines.
        self.star_imports: list[str] = []
        self.must_be_used: list[Declaration] = []
        self.keywords: set[str] = set()  # The names of arguments.
        self.parameters: set[str] = set()  # Those that are units.
        self.smallest = (
            len(view.data) // tuning.SMALLEST_FRACTION if len(view.data) > tuning.LARGE_FILE else 0
        )
        size, lines = len(view.data), len(view.lines) - 1
        self.root = Unit(Part.FILE, self, None, 0, size, (0, 1 << 62, b""), -1, lines)
        self.units = [self.root]
        self.comments: list[Unit] = []

    def add(
        self,
        part: Part,
        parent: Unit,
        start: int,
        end: int,
        mark: int,
        body: Body | None = None,
        is_run: bool = False,
    ) -> Unit:
        view = self.view
        lines = view.text.count("\n", start, end)
        unit = Unit(
            part, self, parent, start, end, view.cut(start, end), view.start(mark), lines, body
        )
        if is_run:  # It starts where its first member does, which will be a unit of its own later.
            unit.id = unit_id(unit.id, unit.span[1])
        if body:
            body.units.append(unit)
        parent.children.append(unit)
        self.units.append(unit)
        return unit

    def name(self, offset: int) -> int:
        """An id for an original offset, which is the same in every generation."""
        path, lineage = self.path, self.view.lineage
        if lineage and offset >= 0:
            path, offset = lineage.origin(path, offset)
        return unit_id(path_seed(path), offset)

    def prune(self, spans: Spans) -> bool:
        """Take out the units that have been cut, which is far quicker than reading the file again.

        Say whether that was enough. It is not if a unit has lost its header and kept its contents.
        """
        starts = [span[0] for span in spans]
        gone: set[Unit | None] = set()
        for unit in (*self.units[1:], *self.comments):
            at = bisect.bisect_right(starts, unit.anchor) - 1
            if unit.parent in gone:
                gone.add(unit)
            elif at >= 0 and unit.anchor < spans[at][1]:
                if not spans[at][2] and spans[at][1] < unit.span[1]:
                    return False
                gone.add(unit)
                holder = unit.parent
                while holder:
                    holder.lines, holder = max(1, holder.lines - unit.lines), holder.parent
        self.units = [unit for unit in self.units if unit not in gone]
        self.comments = [unit for unit in self.comments if unit not in gone]
        for parent in {unit.parent for unit in gone if unit} - gone:
            if parent:
                parent.children = [child for child in parent.children if child not in gone]
        return True

    def mask(self, ranges: list[tuple[int, int]]) -> None:
        text, parts, at = self.view.text, [], 0
        for start, end in ranges:
            if start >= at and not text.startswith("#!", start):
                end -= text[end - 1] == "\n"
                parts += [text[at:start], " " * (end - start)]
                at = end
        self.masked = "".join([*parts, text[at:]])

    def whole_lines(self, start: int, end: int) -> tuple[int, int] | None:
        """The lines that a range fills, if only a separator or a comment shares them."""
        masked = self.masked
        first = masked.rfind("\n", max(0, start - 400), start) + 1
        if (first == 0 and start > 400) or masked[first:start].strip():
            return None
        if masked[end - 1] == "\n":
            return first, end
        rest = _REST_OF_LINE.match(masked, end)
        return (first, rest.end()) if rest else None


@functools.lru_cache(maxsize=1024)
def path_seed(path: str) -> int:
    """The same in every process, unlike `hash`."""
    return zlib.crc32(fsencode(path))


def unit_id(seed: int, anchor: int) -> int:
    """The anchor of a whole file is -1."""
    return hash((seed, anchor)) >> 2


def run_length(members: int) -> int:
    return 1 if members <= tuning.MAX_MEMBERS else -(-members // tuning.MEMBER_RUNS)
