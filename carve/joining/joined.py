"""What a joiner is given, and what it makes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from carve.languages import language_of
from carve.oracle.failure import Failure


class CannotJoin(Exception):
    """Its message tells the user why."""


class NeedsRunner(Exception):
    """The tests use something that only their runner provides."""


@dataclass(frozen=True)
class Subject:
    texts: Mapping[str, str]  # The surviving text files, with LF as the line end.
    argv: tuple[str, ...]
    failure: Failure
    import_paths: Sequence[str] = ()
    package_type: str = ""  # The `type` in the project's package.json, around the result.

    def sources(self, *languages: str) -> dict[str, str]:
        texts = self.texts.items()
        return {path: text for path, text in texts if language_of(path, text).name in languages}


def function_of(place: str) -> str:
    """The function in a failure's place. It is empty for one that has no name."""
    name = place.partition(" in ")[2].rpartition(".")[2]
    return "" if name == "<anonymous>" else name


class Line(NamedTuple):
    text: str
    origin: tuple[str, int] | None = None  # A path, and a line of it from 1. None if it is new.


@dataclass(frozen=True)
class Joined:
    path: str
    lines: Sequence[Line]
    argv: tuple[str, ...]
    replaces: frozenset[str]
    drops_runner: bool = False
    renamed: Mapping[str, str] = field(default_factory=dict)  # From the new name to the old.

    @property
    def text(self) -> str:
        return "".join(f"{line.text}\n" for line in self.lines)
