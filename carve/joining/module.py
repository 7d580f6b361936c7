"""What joining is in any language: edit each module, give its names room, and put all in order."""

import bisect
import itertools
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from carve.joining.joined import CannotJoin, Line


class Module:
    """One file, with the edits that fit it into the joined one, and the modules that it loads."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text if text.endswith("\n") or not text else text + "\n"
        self.starts = [0, *(end.end() for end in re.finditer("\n", self.text))]
        self._edits: dict[tuple[int, int], str] = {}
        # Each with the offset of the top-level statement that loads it, and whether only later.
        self.loads: list[tuple[int, Module, bool]] = []
        self.tail: list[str] = []  # New lines to follow it.

    @property
    def label(self) -> str:
        """A word for it, to make names from."""
        path = PurePosixPath(self.path)
        word = path.parent.name if path.stem in ("__init__", "index") else path.stem
        return re.sub(r"\W|^(?=\d)", "_", word or "main")

    @property
    def parsable(self) -> str:
        """Parsers refuse the bytes that were not UTF-8, so each has a stand-in."""
        return self.text.encode(errors="replace").decode()

    def replace(self, start: int, end: int, text: str) -> None:
        """An edit inside another is void. A line that edits leave blank is dropped."""
        self._edits[start, end] = text

    def line_start(self, offset: int) -> int:
        return self.starts[bisect.bisect(self.starts, offset) - 1]

    def indent_at(self, offset: int) -> str:
        line = self.text[self.line_start(offset) : offset]
        return line[: len(line) - len(line.lstrip())]

    def edited(self, start: int, end: int) -> str:
        return "".join(text for _, text, _ in self._pieces(start, end))

    def lines(self, start: int = 0, end: int | None = None) -> Iterator[Line]:
        text, origin, is_edited = "", None, False
        for at, piece, is_new in self._pieces(start, len(self.text) if end is None else end):
            number = bisect.bisect(self.starts, at)
            for count, part in enumerate(piece.split("\n")):
                if count:
                    if text.strip() or not is_edited:
                        yield Line(text, origin or (self.path, number + (count - 1) * (not is_new)))
                    text, origin, is_edited = "", None, False
                if part.strip() and not origin:
                    origin = self.path, number + count * (not is_new)
                text, is_edited = text + part, is_edited or is_new
        if text.strip():
            yield Line(text, origin)

    def _pieces(self, start: int, end: int) -> Iterator[tuple[int, str, bool]]:
        at = start
        # At one offset an insertion comes first, and then the longest edit.
        for first, last in sorted(self._edits, key=lambda it: (it[0], it[1] > it[0], -it[1])):
            if at <= first < end and last <= end:
                yield at, self.text[at:first], False
                yield first, self._edits[first, last], True
                at = last
        yield at, self.text[at:end], False


def reached(entries: Sequence[Module]) -> list[Module]:
    found = dict.fromkeys(entries)
    queue = list(found)
    for module in queue:
        new = dict.fromkeys(other for _, other, _ in module.loads if other not in found)
        found |= new
        queue += new
    return queue


def only_root(modules: Iterable[Module]) -> Module:
    """For a command that names no file: the one module that no other loads."""
    modules = [module for module in modules if module.text.strip()]
    loaded = {other for module in modules for _, other, _ in module.loads}
    if len(roots := [module for module in modules if module not in loaded]) != 1:
        raise CannotJoin("it is not clear which of the files the command starts from")
    return roots[0]


def in_order(entries: Sequence[Module]) -> list[Line]:
    """Each module's lines stand where it is first loaded, which is the order in which they ran.

    One that a function loads waits until the others are whole, since that is how cycles are broken.
    """
    lines: list[Line] = []
    seen: set[Module] = set()
    waiting: list[Module] = []

    def add(module: Module, is_entry: bool = False) -> None:
        if module in seen:
            return
        seen.add(module)
        at = 0
        loads = sorted(module.loads, key=lambda load: load[0])
        for offset, group in itertools.groupby(loads, key=lambda load: load[0]):
            lines.extend(module.lines(at, at := module.line_start(offset)))
            for _, other, is_later in group:
                if is_later:
                    waiting.append(other)
                else:
                    add(other)
            while is_entry and waiting:
                add(waiting.pop(0))
        lines.extend([*module.lines(at), *map(Line, module.tail)])

    for entry in entries:
        add(entry, is_entry=True)
    return lines


class Namespace:
    """Owns the top-level names of the joined file. The first to ask for a name keeps it."""

    def __init__(self, reserved: Iterable[str], words: Container[str]) -> None:
        """A name that is made up is none of the `words`, so it cannot clash in any scope."""
        self._taken, self._words = set(reserved), words
        self.renamed: dict[str, str] = {}

    def claim(self, name: str, module: Module, avoid: Container[str] = ()) -> str:
        chosen = name
        if name in self._taken or name in avoid:
            # Python treats a name with two leading underscores apart inside a class.
            stem = f"{module.label}_{name.lstrip('_')}"
            options = (f"{stem}{count if count > 1 else ''}" for count in itertools.count(1))
            chosen = next(it for it in options if it not in self._taken and it not in self._words)
            self.renamed[chosen] = name
        self._taken.add(chosen)
        return chosen


def words_of(modules: Iterable[Module]) -> set[str]:
    return {word for module in modules for word in re.findall(r"[\w$]+", module.text)}
