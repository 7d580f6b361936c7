"""The two patches of a proven cause, as files and as pages show them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from carve.commands.reduce.sharing import sharing_of
from carve.coordinator.proof import Origin
from carve.coordinator.reduction import Reduction
from carve.replay.plan import PASSING_PATCH
from carve.tree.private import kind_of_secret
from carve.tree.text import decode
from carve.tree.unified import header_of, unified_diff
from carve.units import plural

CAUSE_PATCH = ".carve/cause.patch"
_MOST_SHOWN = 64 << 10
_TERMINAL_LINES = 40


@dataclass(frozen=True)
class ProvenCause(Origin):
    patch: str = ""  # As pages show it.
    changed_lines: int = 0

    def describe(self, quote: Callable[[str], str] = str) -> str:
        """Where it came from, in a sentence or two."""
        change = f"this change of {plural(self.changed_lines, 'line')}"
        text = f"The command passes without {change if self.changed_lines else 'this change'}"
        if self.commit:
            text += f", which came with commit {self.commit[:12]} ({quote(self.subject[:100])})."
        elif self.uncommitted:
            text += ", which is not committed yet."
        else:
            text += (
                f", by which it differs from {quote(self.good[: 12 if self.is_commit else None])}."
            )
        return text + " A budget ended the search for a smaller one." * (not self.smallest)

    def excerpt(self) -> str:
        """What a terminal has room for."""
        lines = self.patch.splitlines()
        more = ["…"] * (len(lines) > _TERMINAL_LINES)
        return "\n".join(f"    {line}" for line in [*lines[:_TERMINAL_LINES], *more])


def patch_files(reduction: Reduction) -> dict[str, bytes]:
    if not reduction.proof:
        return {}
    return {name: b"".join(_parts(reduction, name)) for name in (CAUSE_PATCH, PASSING_PATCH)}


def proven_cause(reduction: Reduction) -> ProvenCause | None:
    if not reduction.proof:
        return None
    shown, changed = [], 0
    for part in _parts(reduction, CAUSE_PATCH):
        header, _, hunks = part.partition(b"\n@@")
        if b"\0" in part or len(part) > _MOST_SHOWN:
            part = header + b"\n# The rest is binary, or too long to show.\n"
        else:
            changed += hunks.count(b"\n+") + hunks.count(b"\n-")
        # git's own first line says nothing more than the two after it.
        shown.append(part.split(b"\n", 1)[1] if hunks else part)
    show = sharing_of(reduction).redactor.show
    origin = reduction.proof.origin
    origin = replace(origin, subject=show(origin.subject), good=show(origin.good))
    patch = show(decode(b"".join(shown)[:_MOST_SHOWN]))
    return ProvenCause(**vars(origin), patch=patch, changed_lines=changed)


def _parts(reduction: Reduction, name: str) -> list[bytes]:
    """One for each file. The cause leads to the failing tree, and the other patch away from it."""
    first = reduction.first
    proof, failing = (
        (first.proof, first.whole) if name == CAUSE_PATCH else (reduction.proof, reduction.best)
    )
    assert proof
    patcher, sharing = proof.patcher, sharing_of(reduction)
    if not (passing := patcher.apply(failing.candidate())):
        return []
    old, new = (passing.tree, failing) if name == CAUSE_PATCH else (failing, passing.tree)
    return [
        header_of(path) + f"# Its change is not shown: {why}.\n".encode()
        if (why := sharing.files.why(path) or kind_of_secret(path, part))
        else sharing.redactor.blank(part)
        for path, part in unified_diff(old, new, patcher.patch.paths).items()
    ]
