"""Combining the cuts that succeeded side by side.

A success on an old base is a *win* that the best tree lacks. Wins rarely clash, so new probes are
built on top of them, and the first of those that succeeds has merged them for free. A run is spent
on merging alone only when a clash has become likely. Sets of wins are bit masks.
"""

import bisect
import functools
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

from carve.search import kinds, tuning
from carve.search.edit import Edit, delta_of
from carve.search.kinds import EditKind
from carve.search.odds import Odds
from carve.search.reading.syntax import syntax_errors
from carve.search.reading.view import View
from carve.search.subsets import SubsetTest
from carve.tree.delta import combine
from carve.tree.tree import Candidate, Tree


@dataclass(eq=False)
class Win:
    bit: int
    edits: list[Edit]
    kind: EditKind = kinds.CLASH
    is_merged: bool = False  # Some best tree has had it.
    has_clashed: bool = False  # A run has shown that it does not go with the best tree.

    @functools.cached_property
    def paths(self) -> set[str]:
        return {part.path for edit in self.edits for part in (edit, *edit.along) if part.spans}


class Merger:
    """Owns the best tree, and the wins that it lacks.

    The best tree is always one that was run and reproduced, and it never grows. Each win ends in
    the best tree or in `given_up`.
    """

    def __init__(self, tree: Tree, odds: Odds) -> None:
        self.best, self.best_mask = tree, 0
        self.pending: list[Win] = []
        self.given_up: list[Win] = []  # For the caller to empty.
        self._odds = odds
        self._wins: list[Win] = []  # Those that some run under way may lack.
        self._next_bit = 1
        self._clashing: list[int] = []
        # For sets of wins that probes were built on: how much likelier their failures make a clash.
        self._doubts: dict[int, float] = {}
        self._head = (0, tree)
        self._known_chances: list[float] | None = None
        self._parsed = 0
        self._subsets: SubsetTest | None = None
        self._subset_base = tree

    @property
    def mask(self) -> int:
        """The wins that are in the best tree, or may yet be."""
        return self._mask(len(self.pending))

    def head(self) -> tuple[int, Tree]:
        """The tree to build new probes on, and the wins that it has."""
        length = sum(chance >= tuning.SAFE_MERGE for chance in self._chances())
        mask = self._mask(length)
        if mask != self._head[0]:
            self._head = (mask, _joined(self.best, self.pending[:length]).tree)
        return self._head

    def next_merge(
        self, running: set[int], width: int, is_urgent: bool
    ) -> tuple[int, Candidate] | None:
        """A run that is worth spending on merging alone. `running` has those under way."""
        if self._subsets is None:
            self._start_subsets(width // 2)
        if subsets := self._subsets:
            for mask in subsets.untried:
                if mask & ~self.best_mask and not mask & ~self.mask:
                    wins = [win for win in self._wins if win.bit & mask & ~subsets.base]
                    return mask, _joined(self._subset_base, wins)
            if not running.isdisjoint(subsets.masks):
                return None
            self._end_subsets(subsets)
        length = self._next_prefix(running, width, is_urgent)
        return (self._mask(length), _joined(self.best, self.pending[:length])) if length else None

    def _next_prefix(self, running: set[int], width: int, is_urgent: bool) -> int:
        chances = self._chances()
        masks = list(
            itertools.accumulate((win.bit for win in self.pending), initial=self.best_mask)
        )
        open_lengths = [length for length, chance in enumerate(chances, 1) if chance > 0]
        if not open_lengths:
            return 0
        is_broken = len(open_lengths) < len(chances)
        risk = 1.0 if is_broken else 1 - chances[-1]
        tried = [length for length in open_lengths if masks[length] in running]
        is_wanted = is_urgent or risk > 1 - tuning.SAFE_MERGE or width * risk > 1
        if not is_wanted or len(tried) >= max(1, round(width * min(risk, 0.5) / 2)):
            return 0
        # The whole first. Then the middle of the widest gap between the prefixes under way.
        length = open_lengths[-1]
        if is_broken or length in tried:
            edges = [0, *tried, length + 1]
            low, high = max(itertools.pairwise(edges), key=lambda gap: gap[1] - gap[0])
            length = (low + high) // 2
            if length == low:
                return 0
        return length

    def _start_subsets(self, runs: int) -> None:
        new = sum(win.kind is kinds.CLASH for win in self.pending)
        if (
            runs >= tuning.SUBSET_RUNS
            and new >= tuning.SUBSET_WINS
            and self._chances()[-1] < tuning.SAFE_MERGE
        ):
            clashes = sum(self._odds.risk(win.kind) for win in self.pending)
            members = [win.bit for win in self.pending]
            self._subsets, self._subset_base = (
                SubsetTest(self.best_mask, members, runs, clashes),
                self.best,
            )

    def _end_subsets(self, subsets: SubsetTest) -> None:
        self._subsets = self._known_chances = None
        culprits = 0
        for first, second in subsets.clashes():
            if not (first | second) & (culprits | ~self.mask):
                culprits |= first if second & self.best_mask else second
        for win in [win for win in self.pending if win.bit & subsets.whole]:
            if win.bit & culprits:
                self._odds.count(win.kind, failed=1)
                self._give_up(win)
            elif win.kind is kinds.CLASH:
                self._odds.count(win.kind, passed=not win.is_merged)
                win.kind = kinds.LATE_CLASH

    def succeeded(self, mask: int, candidate: Candidate, edits: list[Edit]) -> None:
        """`mask` has the wins that the candidate was built on, and `edits` are its own."""
        self._known_chances = None
        if self._subsets and not edits and mask in self._subsets.masks:
            self._subsets.verdicts[mask] = True
        for win in self.pending:
            if win.bit & mask and not win.is_merged:
                win.is_merged = True
                self._odds.count(win.kind, passed=1)
        if edits:
            self._wins.append(Win(self._next_bit, edits))
            self.pending.append(self._wins[-1])
            mask |= self._next_bit
            self._next_bit <<= 1
        self._doubts = {built: odds for built, odds in self._doubts.items() if built & ~mask}
        self._clashing = [clash for clash in self._clashing if clash & ~mask]
        if not self.best_mask & ~mask or candidate.size < self.best.size:
            lost = [win for win in self._wins if win.bit & self.best_mask & ~mask]
            self.best, self.best_mask = candidate.tree, mask
            self.pending = [win for win in lost + self.pending if not win.bit & mask]
            self._head = (mask, self.best)
            self._give_up_clashing()

    def probe_failed(self, mask: int, chance: float) -> None:
        """On top of wins that clash every probe fails, so each failure is a sign of a clash."""
        if mask & ~self.best_mask:
            self._known_chances = None
            self._doubts[mask] = self._doubts.get(mask, 1) / max(0.05, 1 - chance)

    def merge_failed(self, mask: int) -> None:
        if (subsets := self._subsets) and mask in subsets.masks:
            subsets.verdicts[mask] = False
            if mask != subsets.whole:
                return
        if not mask & ~self.best_mask or mask & ~self.mask:
            return
        if not any(clash & mask == clash for clash in self._clashing):
            if not subsets:
                kind = [win for win in self.pending if win.bit & mask][-1].kind
                self._odds.count(kind, failed=0.5 if self._clashing else 1)
            self._clashing = [mask, *(clash for clash in self._clashing if clash & mask != mask)]
        self._known_chances = None
        self._give_up_clashing()

    def check_syntax(self) -> None:
        """Give up the wins that, together with others, leave a file that does not parse.

        Many clashes are of this kind, and finding one by running takes a round.
        """
        unseen, self._parsed = self.mask & ~self._parsed, self.mask
        for path in sorted({path for win in self._wins if win.bit & unseen for path in win.paths}):
            while win := self._first_to_break(path):
                self._give_up(win)

    def _first_to_break(self, path: str) -> Win | None:
        best = self.best
        wins = [win for win in self.pending if path in win.paths]
        if not wins or path not in best.layout or sum(path in w.paths for w in self._wins) < 2:
            return None
        if not best.lines(path) or best.size_of(path) > tuning.HALVE_ABOVE_BYTES:
            return None

        def errors(length: int) -> int:
            edits = (edit for win in wins[:length] for edit in win.edits)
            cut = delta_of(edits, {path: best.layout[path]}).cut.get(path, ())
            return syntax_errors(View(path, best.sliceable(path), combine(best.layout[path] + cut)))

        if not (after := errors(len(wins))) or after <= (before := errors(0)):
            return None
        return wins[bisect.bisect(range(1, len(wins)), False, key=lambda n: errors(n) > before)]

    def _give_up_clashing(self) -> None:
        alone = {clash & ~self.best_mask for clash in self._clashing}
        for win in [win for win in self.pending if win.bit in alone]:
            win.has_clashed = True
            self._give_up(win)

    def _give_up(self, win: Win) -> None:
        self._known_chances = None
        self.pending.remove(win)
        self._wins.remove(win)
        self.given_up.append(win)
        self._clashing = [clash for clash in self._clashing if not clash & win.bit]
        self._doubts = {mask: odds for mask, odds in self._doubts.items() if not mask & win.bit}

    def forget(self, running: Iterable[int]) -> None:
        """Let go of the wins that every run under way has."""
        common = self.best_mask & (self._subsets.base if self._subsets else -1)
        for mask in running:
            common &= mask
        self._wins = [win for win in self._wins if not win.bit & common]

    def _mask(self, length: int) -> int:
        return self.best_mask | sum(win.bit for win in self.pending[:length])

    def _chances(self) -> list[float]:
        """For each prefix of the pending wins: the chance that it reproduces."""
        if self._known_chances is not None:
            return self._known_chances
        priors, chances, mask, fine = list[float](), list[float](), self.best_mask, 1.0
        for win in self.pending:
            mask |= win.bit
            fine *= 1 - self._odds.risk(win.kind)
            if any(clash & mask == clash for clash in self._clashing):
                # Given that one of the wins up to here clashes.
                chances = [(prior - fine) / (1 - fine) for prior in priors]
                break
            doubt = math.prod(odds for built, odds in self._doubts.items() if not built & ~mask)
            priors.append(fine)
            chances.append(fine / (fine + (1 - fine) * min(doubt, 1e6)))
        self._known_chances = chances + [0] * (len(self.pending) - len(chances))
        return self._known_chances


def _joined(base: Tree, wins: list[Win]) -> Candidate:
    return base.candidate(delta_of((edit for win in wins for edit in win.edits), base.layout))
