"""The passes. Each lists edits, and one planner groups, splits and orders the edits of all of them.

What a pass must do:

- Only list. It runs nothing, changes nothing, and keeps nothing from one listing to the next.
- Give the same cut the same id in every listing and every process. Rejections are kept by id.
- Give each edit a kind from kinds.py, and its gain in lines.
- Use spans of the original bytes, so that its edits combine with any others.

It need not be right, since every edit is run before it is kept. Nor need it leave out files that
may not be cut, or edits that were rejected: `Survey.allows` and the planner do that for all passes.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from carve.search.assessment import Assessment
from carve.search.edit import Edit
from carve.search.passes.chars import char_edits
from carve.search.passes.dead import dead_edits
from carve.search.passes.files import file_edits, product_edits
from carve.search.passes.halves import byte_edits, half_edits
from carve.search.passes.lines import sweep_edits
from carve.search.passes.live import live_edits
from carve.search.passes.nesting import nesting_edits
from carve.search.rewrites.inlining import inlining_edits
from carve.search.rewrites.nodes import node_edits
from carve.search.rewrites.tidying import fold_edits, name_edits, space_edits, token_edits
from carve.search.settings import Level, Settings
from carve.search.survey import Stage


@dataclass(frozen=True)
class Pass:
    edits: Callable[[Assessment], Iterable[Edit]]
    level: Level  # The coarsest at which it runs.
    stages: Sequence[Stage]
    reads_files: bool = True
    # It needs each live unit's odds. A hurried listing keeps its last edits instead.
    is_costly: bool = False
    keeps_layout: bool = False  # So it also runs at any level where rewrites are asked for.

    def suits(self, settings: Settings) -> bool:
        return settings.level.reaches(self.level) or (self.keeps_layout and settings.rewrites)


def _from(first: Stage) -> tuple[Stage, ...]:
    return tuple(stage for stage in Stage if stage >= first)


PASSES = (
    Pass(product_edits, Level.FILES, (Stage.PRODUCTS,), reads_files=False),
    Pass(live_edits, Level.BLOCKS, _from(Stage.STRUCTURE), is_costly=True),
    Pass(dead_edits, Level.BLOCKS, _from(Stage.STRUCTURE)),
    Pass(file_edits, Level.FILES, _from(Stage.STRUCTURE), reads_files=False),
    Pass(nesting_edits, Level.BLOCKS, _from(Stage.STRUCTURE), is_costly=True),
    Pass(node_edits, Level.CHARS, _from(Stage.CHARS), keeps_layout=True),
    Pass(inlining_edits, Level.CHARS, _from(Stage.CHARS), keeps_layout=True),
    Pass(half_edits, Level.BLOCKS, _from(Stage.STRUCTURE), reads_files=False),
    Pass(byte_edits, Level.CHARS, _from(Stage.CHARS), reads_files=False),
    Pass(char_edits, Level.CHARS, _from(Stage.CHARS)),
    Pass(fold_edits, Level.CHARS, _from(Stage.TIDY), keeps_layout=True),
    Pass(token_edits, Level.CHARS, _from(Stage.TIDY)),
    Pass(name_edits, Level.CHARS, _from(Stage.TIDY)),
    Pass(space_edits, Level.CHARS, _from(Stage.TIDY)),
    Pass(sweep_edits, Level.FILES, (Stage.SWEEP,), reads_files=False),
)
