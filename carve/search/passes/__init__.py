"""The passes. Each lists edits, and one planner groups, splits and orders the edits of all of them.

What a pass must do:

- Only list. It runs nothing, changes nothing, and keeps nothing from one listing to the next.
- Give the same cut the same id in every listing and every process. Rejections are kept by id.
- Give each edit a kind from kinds.py, and its gain in lines.
- Use spans of the original bytes, so that its edits combine with any others.

It need not be right, since every edit is run before it is kept. Nor need it leave out files that
may not be cut, or edits that were rejected: `Survey.allows` and the planner do that for all passes.
"""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

from carve.search.assessment import Assessment
from carve.search.edit import Edit
from carve.search.passes.chars import char_edits
from carve.search.passes.dead import dead_edits
from carve.search.passes.files import file_edits, product_edits
from carve.search.passes.lines import sweep_edits
from carve.search.passes.live import live_edits
from carve.search.settings import Level
from carve.search.survey import Stage


@dataclass(frozen=True)
class Pass:
    edits: Callable[[Assessment], Iterable[Edit]]
    level: Level  # The coarsest at which it runs.
    stages: Container[Stage]
    reads_files: bool = True
    # It needs each live unit's odds. A hurried listing keeps its last edits instead.
    is_costly: bool = False


_AFTER_PRODUCTS = (Stage.STRUCTURE, Stage.CHARS, Stage.SWEEP)

PASSES = (
    Pass(product_edits, Level.FILES, (Stage.PRODUCTS,), reads_files=False),
    Pass(live_edits, Level.BLOCKS, _AFTER_PRODUCTS, is_costly=True),
    Pass(dead_edits, Level.BLOCKS, _AFTER_PRODUCTS),
    Pass(file_edits, Level.FILES, _AFTER_PRODUCTS, reads_files=False),
    Pass(char_edits, Level.CHARS, (Stage.CHARS, Stage.SWEEP)),
    Pass(sweep_edits, Level.FILES, (Stage.SWEEP,), reads_files=False),
)
