"""Edits, and the delta that a group of them makes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from carve.languages.language import Language
from carve.search.kinds import EditKind
from carve.search.reading.outline import Body, Declaration, Member
from carve.tree.delta import Delta, Layout, Span, Spans, combine, covers


@dataclass(eq=False, slots=True)
class Edit:
    """One thing that could be cut. A pass lists these, and does nothing else."""

    id: int  # The same for the same cut, while other cuts come and go.
    kind: EditKind
    path: str
    spans: Spans | None  # None drops the path.
    gain: float  # Lines, with those that nothing would need any more.
    # The chance that it is still there once the larger cuts around it have been tried.
    reach: float = 1.0
    bodies: tuple[Body, ...] = ()  # The lists that it takes members from.
    names: tuple[str, ...] = ()  # What a failure might say if it was needed.
    # Dead code that names it, and so must go before it or with it.
    needs: list[Edit] = field(default_factory=list)
    along: tuple[Edit, ...] = ()  # Further cuts that are part of this one.
    must_be_used: Sequence[Declaration] = ()  # Those of its file.
    only_if_needed: bool = False  # It saves no line, so it goes only when another edit needs it.
    is_required: bool = False  # The search is not finished until this has been run.
    grammar: Language | None = None  # It is not run if this then finds more errors in its file.
    subject: int = 0  # Edits with the same one are alternatives.

    @property
    def worth(self) -> float:
        # A run on what later goes with something larger is wasted, so doubt counts twice.
        return self.gain * self.reach * self.reach

    def is_done(self, layout: Layout) -> bool:
        cut = layout.get(self.path)
        if cut is None or self.spans is None:
            return cut is None
        return all(covers(cut, start, end) for start, end, _ in self.spans)


def delta_of(edits: Iterable[Edit], layout: Layout) -> Delta:
    """The union of the edits, with what they break in a trivial way mended."""
    drop: dict[str, None] = {}
    spans: dict[str, list[Span]] = {}
    bodies: dict[str, dict[Body, None]] = {}
    must_be_used: dict[str, Sequence[Declaration]] = {}
    for edit in (part for whole in edits for part in (whole, *whole.along)):
        if edit.path not in layout:
            continue
        if edit.spans is None:
            drop[edit.path] = None
        else:
            spans.setdefault(edit.path, []).extend(edit.spans)
            must_be_used[edit.path] = edit.must_be_used or must_be_used.get(edit.path, ())
            for body in edit.bodies:
                bodies.setdefault(edit.path, {})[body] = None
    cut = {
        path: _mend(
            _with_orphans(combine(new), layout[path], must_be_used[path]),
            layout[path],
            bodies.get(path, ()),
        )
        for path, new in spans.items()
        if path not in drop
    }
    return Delta(tuple(drop), cut)


def _with_orphans(new: Spans, old: Spans, must_be_used: Sequence[Declaration]) -> Spans:
    while must_be_used:
        both = combine(old + new)
        left = [it for it in must_be_used if not covers(both, *it.span[:2])]
        orphans = [t.span for t in left if all(covers(both, at, at + 1) for at in t.users)]
        new, must_be_used = combine([*new, *orphans]), left if orphans else ()
    return new


def _mend(new: Spans, old: Spans, bodies: Collection[Body]) -> Spans:
    both = combine(old + new)

    def last_member(body: Body) -> Member | None:
        return next((m for m in reversed(body.members) if not covers(both, *m.text[:2])), None)

    def is_left_empty(body: Body) -> bool:
        if last_member(body):
            return False
        if not covers(both, body.header, body.header + 1):
            return True
        # Its block has been unwrapped since, so its statements were those of the list around it.
        return body.outer is not None and body.outer not in bodies and is_left_empty(body.outer)

    def is_whole(text: Span) -> bool:
        return not (covers(old, text[0], text[0] + 1) or covers(old, text[1] - 1, text[1]))

    extras: list[Span] = []
    fillers: list[tuple[Span, Span]] = []
    for body in bodies:
        if body.filler and is_left_empty(body):
            # It takes the place of a member whose ends no earlier cut has taken.
            room = [(m.lines, m.text) for m in body.members if m.lines and is_whole(m.text)]
            fillers += room[:1]
        elif body.owner and not last_member(body):
            extras.append(body.owner)
        elif body.strict_commas and (last := last_member(body)):
            extras += [last.comma] if last.comma and last is not body.members[-1] else []
    return combine([*_around(new, sorted(fillers)), *extras])


def _around(spans: Spans, fillers: list[tuple[Span, Span]]) -> list[Span]:
    """Put each filler in, and leave its indentation and line break out of the spans."""
    result: list[Span] = []
    at = 0
    for start, end, text in spans:
        while at < len(fillers) and fillers[at][1][0] < end:
            (first, last, _), filler = fillers[at]
            at += 1
            if start <= first and last <= end:
                result += [(start, first, b"")] * (start < first) + [filler]
                start = last
        result += [(start, end, text)] * (start < end)
    return result
