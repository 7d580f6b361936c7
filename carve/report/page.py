"""One self-contained page: no script, and nothing to fetch."""

import functools
import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from carve.display import printable
from carve.report import charts
from carve.report.listing import Discretion, Fold, listings
from carve.tree.snapshot import Kind, Role, parent_of
from carve.tree.tree import Size, Tree
from carve.units import plural, show_bytes, show_duration

if TYPE_CHECKING:
    import jinja2

# Near the top of every page, so that carve knows its own from a file of the user's.
SIGNATURE = b'<meta name="generator" content="carve">'
_DROPPED_SHOWN = 30


class Sample(NamedTuple):
    seconds: float
    size: Size
    busy: int
    slots: int
    nodes: int


class Edits(NamedTuple):
    kind: str
    tried: int
    reproduced: int
    lines: int


class Dropped(NamedTuple):
    path: str
    files: int
    lines: int


@dataclass(frozen=True, kw_only=True)
class Story:
    """A reduction, as the page tells it."""

    tree: Tree
    before: Size
    command: str
    conditions: Sequence[str]
    output: str
    verified: bool
    completed: bool
    remarks: Sequence[str]
    runs: int
    cached: int
    seconds: float
    samples: Sequence[Sample]
    edits: Sequence[Edits]
    discretion: Discretion
    cause: str = ""  # Where the patch of a proven cause came from.
    patch: str = ""


def render(story: Story, with_cut_text: bool) -> str:
    """Without the cut text, the page does not name the files that were dropped either."""
    samples = [Sample(0, story.before, 0, 0, 0), *story.samples]
    samples.append(samples[-1]._replace(seconds=story.seconds, size=story.tree.size))
    seconds = [sample.seconds for sample in samples]
    units = ("lines" if story.before.lines else "bytes", "files")
    sizes: dict[str, Sequence[int]] = {u: [getattr(s.size, u) for s in samples] for u in units}
    pool: dict[str, Sequence[int]] = {
        name: [getattr(sample, name) for sample in samples] for name in ("busy", "slots", "nodes")
    }
    files, more_files = listings(story.tree, with_cut_text, story.discretion)
    dropped = _dropped(story.tree) if with_cut_text else []
    return _template().render(
        story=story,
        after=story.tree.size,
        with_cut_text=with_cut_text,
        files=files,
        more_files=more_files,
        dropped=heapq.nlargest(_DROPPED_SHOWN, dropped, key=lambda it: (it.lines, it.files)),
        more_dropped=max(0, len(dropped) - _DROPPED_SHOWN),
        size_chart=charts.chart(seconds, sizes, logarithmic=True),
        pool_chart=charts.chart(seconds, pool, logarithmic=False),
        edits=sorted(story.edits, key=lambda edits: -edits.tried),
    )


def _dropped(tree: Tree) -> list[Dropped]:
    """The outermost paths that went whole."""
    files: Counter[str] = Counter()
    lines: Counter[str] = Counter()
    left, whole = set(tree.layout), tree
    if lineage := tree.lineage:  # A file that was joined into another is not gone.
        whole = lineage.whole
        for path in {part.path for parts in lineage.generation.files.values() for part in parts}:
            while path:
                left.add(path)
                path = parent_of(path)
    for path, entry in whole.snapshot.entries.items():
        if path not in left and entry.role is Role.CUT and entry.kind is not Kind.DIRECTORY:
            top = path
            while (parent := parent_of(top)) and parent not in left:
                top = parent
            name = top if top == path else top + "/"
            files[name] += 1
            lines[name] += entry.lines
    return [Dropped(name, count, lines[name]) for name, count in files.items()]


@functools.cache
def _template() -> jinja2.Template:
    import jinja2  # Slow to import, and a refusal or --stdout does without.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("carve.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Exactly str: markup that a macro has made must stay markup.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(
        plural=plural, bytes=show_bytes, duration=show_duration, number="{:,}".format
    )
    environment.tests["fold"] = lambda block: isinstance(block, Fold)
    return environment.get_template("page.html", globals={"frame": charts})
