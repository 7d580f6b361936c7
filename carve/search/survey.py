"""All that a pass may look at."""

from dataclasses import dataclass, field

from carve.search.clues import Clues
from carve.search.odds import Odds
from carve.search.reading.outline import Outline
from carve.search.settings import Settings
from carve.tree.snapshot import Role
from carve.tree.tree import Tree


@dataclass
class Memory:
    """What lasts from one listing to the next. The keys are the ids of units and edits."""

    # The edits that lost the failure, each with the number of bytes that the tree had then.
    rejected: dict[int, int]
    # The functions and files that ran although no name led to them.
    dynamic: set[int] = field(default_factory=set)
    # For each line that the last sweep has tried: when, counted in verdicts.
    swept: dict[int, int] = field(default_factory=dict)
    # For each list: the most members that it was seen with.
    crowds: dict[int, int] = field(default_factory=dict)


@dataclass
class Survey:
    tree: Tree
    settings: Settings
    clues: Clues
    odds: Odds
    memory: Memory
    is_last: bool  # Nothing likelier is left, so even the longest shots are wanted.
    is_fresh_trace: bool = False
    outlines: dict[str, Outline] = field(default_factory=dict)
    # Whether every file that may matter has an outline. If not, names prove little.
    is_complete: bool = True

    def may_cut(self, path: str) -> bool:
        return self.tree.snapshot.entries[path].role is Role.CUT

    def may_drop(self, path: str) -> bool:
        return self.may_cut(path) and not self.settings.keep_files
