"""All that a pass may look at."""

import enum
from dataclasses import dataclass, field

from carve.search.clues import Clues
from carve.search.edit import Edit
from carve.search.odds import Odds
from carve.search.reading.outline import Outline
from carve.search.settings import Settings
from carve.tree.snapshot import Role
from carve.tree.tree import Tree


class Stage(enum.IntEnum):
    """Each starts when the one before has nothing left to try."""

    PRODUCTS = 0
    STRUCTURE = 1
    CHARS = 2
    TIDY = 3
    SWEEP = 4


@dataclass
class Memory:
    """What lasts from one listing to the next. The keys are the ids of units and edits."""

    # The edits that lost the failure, each with the number of bytes that the tree had then.
    rejected: dict[int, int]
    # The functions and files that ran although no name led to them.
    dynamic: set[int] = field(default_factory=set)
    # For each line that the last sweep has tried: when, counted in verdicts.
    swept: dict[int, int] = field(default_factory=dict)
    # The edits that were meant to keep the syntax, and would not.
    unparsable: set[int] = field(default_factory=set)
    # For each list: the most members that it was seen with.
    list_lengths: dict[int, int] = field(default_factory=dict)


@dataclass
class Survey:
    tree: Tree
    settings: Settings
    clues: Clues
    odds: Odds
    memory: Memory
    stage: Stage
    is_fresh_trace: bool = False
    outlines: dict[str, Outline] = field(default_factory=dict)
    # Whether every file that may matter has an outline. If not, names prove little.
    is_complete: bool = True
    edits: list[Edit] = field(default_factory=list)  # Those of the passes so far.
    wants_generation: bool = False  # A pass has met text that only a new one can change.

    @property
    def is_last(self) -> bool:
        """Whether nothing likelier is left, so that even the longest shots are wanted."""
        return self.stage is Stage.SWEEP

    def allows(self, edit: Edit) -> bool:
        """Every edit of every pass must get past this."""
        return all(
            self.may_drop(it.path) if it.spans is None else it.spans and self.may_cut(it.path)
            for it in (edit, *edit.along)
        )

    def may_cut(self, path: str) -> bool:
        return self.tree.snapshot.entries[path].role is Role.CUT

    def may_drop(self, path: str) -> bool:
        return self.may_cut(path) and not self.settings.keep_files
