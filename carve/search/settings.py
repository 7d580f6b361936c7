"""How deep a search cuts, and which hints it follows."""

import enum
from dataclasses import dataclass


class Level(enum.StrEnum):
    FILES = "files"
    BLOCKS = "blocks"
    LINES = "lines"
    CHARS = "chars"

    def reaches(self, other: Level) -> bool:
        order = list(Level)
        return order.index(self) >= order.index(other)


class Hint(enum.StrEnum):
    """A source of guesses. The benchmarks switch each one off to see what it is worth."""

    GRAMMAR = "grammar"
    OPENED = "opened"
    COVERAGE = "coverage"
    NAMES = "names"
    OUTPUT = "output"
    BLAME = "blame"


@dataclass(frozen=True)
class Settings:
    level: Level = Level.LINES
    hints: frozenset[Hint] = frozenset(Hint)
    # Read every file that is cut as this language, or as "text", whatever its name.
    language: str | None = None
    # Make only cuts that leave valid JSON, and never drop the file itself.
    structure_only: bool = False
    keep_files: bool = False
    # End by trying every single line, which makes the result 1-minimal at a run for each.
    sweeps: bool = True
    # At any level, also rewrite code where that saves lines, with its names and layout kept.
    rewrites: bool = False

    @property
    def cuts_characters(self) -> bool:
        return self.level is Level.CHARS

    @property
    def looks_inside_lines(self) -> bool:
        return self.rewrites or self.cuts_characters

    @property
    def cuts_anything(self) -> bool:
        """Whether a result need not even parse."""
        return self.cuts_characters and not self.structure_only
