"""What all readers share: the Failure that they produce, and the files that they look at."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from carve.oracle.normalise import Site, steady

MAX_FAILURES = 2000  # read of one run
MAX_ERROR = 1500  # characters kept of a message; a checksum stands for the middle of a longer one
MAX_NAME = 400
_MAX_NORMALISED = 100_000
_INSTALLED = {"site-packages", "dist-packages", "node_modules", ".venv", ".cargo", ".rustup"}

# An overflow strikes in whichever function of the cycle happens to be running.
OVERFLOW = r"RecursionError|Maximum call stack|StackOverflowError|stack[ -]overflow"


@dataclass(frozen=True)
class Failure:
    """One failure in a command's output. A field that the output does not show is empty."""

    tool: str
    test: str
    error: str  # the type and the full message, with its values
    place: str  # the innermost file and function inside the tree

    def describe(self) -> str:
        error = " ".join(self.error.split())
        if len(error) > 240:
            error = error[:239] + "…"
        if not error and not self.test:
            error = "no error message" if self.tool else "no output"
        text = ": ".join(part for part in (self.test, error) if part)
        return f"{text} (at {self.place})" if self.place else text


Frame = tuple[str, str]  # file, function


class Sources:
    """Tells which of the files that an output names belong to the tree.

    With `as_stored`, readers read as they did for the fingerprints that carve 0.1 stored.
    """

    def __init__(self, site: Site, as_stored: bool = False) -> None:
        self.as_stored = as_stored
        self._root = site.root
        self._own: dict[str, str] = {}
        self._exists: dict[str, bool] = {}

    def own(self, path: str) -> str:
        """The tidy form of a path in plain output if it may be the tree's, else an empty string."""
        if path not in self._own:
            tidy = os.path.normpath(path)
            parts = tidy.split("/")
            if parts[0] == "..":  # a system library, or a source as seen from a build directory
                inside = self.has("/".join(part for part in parts if part != ".."))
            else:
                inside = bool(path) and not tidy.startswith(("/", "<", "node:"))
            self._own[path] = tidy if inside and _INSTALLED.isdisjoint(parts) else ""
        return self._own[path]

    def has(self, path: str) -> bool:
        if path not in self._exists:
            self._exists[path] = os.path.exists(os.path.join(self._root, path))
        return self._exists[path]

    def place(self, frames: Iterable[Frame], error: str = "") -> str:
        """The first frame in the tree, of frames that are listed from the innermost outwards."""
        own = [(file, function) for path, function in frames if (file := self.own(path))]
        # Compiled libraries name their sources by relative paths too. But if no path exists,
        # the tool has merely changed directory.
        own = [frame for frame in own if self.has(frame[0])] or own
        if re.search(OVERFLOW, error[:200]):
            counts = Counter(own)
            often = max(2, max(counts.values(), default=0) // 4)
            # Name the cycle by its first member in the alphabet, wherever it was cut.
            own = sorted(f for f in counts if counts[f] >= often) or own
        for file, function in own:
            return f"{file} in {function}" if function else file
        return ""


def failure(tool: str, test: str, error: str | Iterable[str], place: str = "") -> Failure:
    """A Failure whose fields are normalised and bounded."""
    text = error if isinstance(error, str) else "\n".join(error)
    if len(text) > _MAX_NORMALISED:
        text = text[: _MAX_NORMALISED // 2] + text[-_MAX_NORMALISED // 2 :]
    text = "\n".join(filter(None, map(str.strip, steady(text).split("\n"))))
    return Failure(tool, _bound(test, MAX_NAME), _bound(text, MAX_ERROR), _bound(place, MAX_NAME))


def caused_by(error: str, cause: str, origin: str = "") -> str:
    return f"{error}\ncaused by {cause.strip()}" + (f" (at {origin})" if origin else "")


def sections(heading: str, text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each match of a heading, with the text between it and the next."""
    previous = None
    for match in re.finditer(heading, text, re.MULTILINE):
        if previous:
            yield previous, text[previous.end() : match.start()]
        previous = match
    if previous:
        yield previous, text[previous.end() :]


def before(pattern: str, text: str) -> str:
    """The text up to the first match of a pattern, or all of it."""
    match = re.search(pattern, text, re.MULTILINE)
    return text[: match.start()] if match else text


def indent(line: str) -> int:
    head = line[:1000]
    return len(head) - len(head.lstrip())


def _bound(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    checksum = zlib.crc32(text.encode("utf-8", "replace"))
    return f"{text[: limit * 2 // 3]} … {checksum} … {text[-(limit // 3) :]}"
