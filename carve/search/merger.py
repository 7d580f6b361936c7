"""Combining the cuts that succeeded side by side.

A success on an old base is a *win* that the best tree lacks. Wins rarely clash, so new probes are
built on top of them, and the first of those that succeeds has merged them for free. A run is spent
on merging alone only when a clash has become likely. Sets of wins are bit masks.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from carve.search.edit import Edit, delta_of
from carve.search.odds import Odds, Sort
from carve.tree.tree import Candidate, Tree

_CLASH = Sort("merge", "", 0.03)
# New probes are built only on wins that are at least this likely to go together.
_SAFE = 0.7


@dataclass(eq=False)
class Win:
    bit: int
    edits: list[Edit]


class Merger:
    def __init__(self, tree: Tree, odds: Odds) -> None:
        self.best, self.best_mask = tree, 0
        self.pending: list[Win] = []
        self._odds = odds
        self._wins: list[Win] = []  # Those that some run under way may lack.
        self._next_bit = 1
        self._clashing: list[int] = []
        # For sets of wins that probes were built on: how much likelier their failures make a clash.
        self._doubts: dict[int, float] = {}
        self._head = (0, tree)
        self._known_chances: list[float] | None = None

    def head(self) -> tuple[int, Tree]:
        """The tree to build new probes on, and the wins that it has."""
        length = sum(chance >= _SAFE for chance in self._chances())
        mask = self._mask(length)
        if mask != self._head[0]:
            self._head = (mask, self.prefix(length).tree)
        return self._head

    def prefix(self, length: int) -> Candidate:
        edits = (edit for win in self.pending[:length] for edit in win.edits)
        return self.best.candidate(delta_of(edits, self.best.layout))

    def next_merge(
        self, flying: set[int], width: int, is_urgent: bool
    ) -> tuple[int, Candidate] | None:
        """A run that is worth spending on merging alone. `flying` has those under way."""
        chances = self._chances()
        masks = list(
            itertools.accumulate((win.bit for win in self.pending), initial=self.best_mask)
        )
        open_lengths = [length for length, chance in enumerate(chances, 1) if chance > 0]
        if not open_lengths:
            return None
        is_broken = len(open_lengths) < len(chances)
        risk = 1.0 if is_broken else 1 - chances[-1]
        tried = [length for length in open_lengths if masks[length] in flying]
        is_wanted = is_urgent or risk > 1 - _SAFE or width * risk > 1
        if not is_wanted or len(tried) >= max(1, round(width * min(risk, 0.5) / 2)):
            return None
        # The whole first. Then the middle of the widest gap between the prefixes under way.
        length = open_lengths[-1]
        if is_broken or length in tried:
            edges = [0, *tried, length + 1]
            low, high = max(itertools.pairwise(edges), key=lambda gap: gap[1] - gap[0])
            length = (low + high) // 2
            if length == low:
                return None
        return masks[length], self.prefix(length)

    def succeeded(self, mask: int, candidate: Candidate, edits: list[Edit]) -> None:
        """`mask` has the wins that the candidate was built on, and `edits` are its own."""
        self._known_chances = None
        self._odds.count(_CLASH, passed=sum(bool(win.bit & mask) for win in self.pending))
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

    def probe_failed(self, mask: int, chance: float) -> None:
        if mask & ~self.best_mask:
            self._known_chances = None
            self._doubts[mask] = self._doubts.get(mask, 1) / max(0.05, 1 - chance)

    def merge_failed(self, mask: int, names: set[str]) -> None:
        if not mask & ~self.best_mask:
            return
        if not any(clash & mask == clash for clash in self._clashing):
            self._odds.count(_CLASH, failed=0.5 if self._clashing else 1)
            self._clashing = [mask, *(clash for clash in self._clashing if clash & mask != mask)]
        self._known_chances = None
        # A win that the output blames goes last, so that the others merge without it.
        self.pending.sort(
            key=lambda win: (
                bool(win.bit & mask) and any(not names.isdisjoint(e.names) for e in win.edits)
            )
        )

    def take_clashing(self) -> Win | None:
        """The win, if any, that is now known not to go with the best tree."""
        left = {clash & ~self.best_mask for clash in self._clashing}
        for win in self.pending:
            if win.bit in left:
                self._known_chances = None
                self.pending.remove(win)
                self._wins.remove(win)
                self._clashing = [clash for clash in self._clashing if not clash & win.bit]
                self._doubts = {m: odds for m, odds in self._doubts.items() if not m & win.bit}
                return win
        return None

    def forget(self, flying: Iterable[int]) -> None:
        """Let go of the wins that every run under way has."""
        common = self.best_mask
        for mask in flying:
            common &= mask
        self._wins = [win for win in self._wins if not win.bit & common]

    def _mask(self, length: int) -> int:
        return self.best_mask | sum(win.bit for win in self.pending[:length])

    def _chances(self) -> list[float]:
        """For each prefix of the pending wins: the chance that it reproduces."""
        if self._known_chances is not None:
            return self._known_chances
        chances, mask, fine = [], self.best_mask, 1.0
        for win in self.pending:
            mask |= win.bit
            fine *= 1 - self._odds.risk(_CLASH)
            if any(clash & mask == clash for clash in self._clashing):
                fine = 0
            doubt = 1.0
            for built, odds in self._doubts.items():
                doubt *= odds if built & mask == built else 1
            chances.append(fine / (fine + (1 - fine) * min(doubt, 1e6)))
        if 0 in chances:
            # One of the wins up to there clashes, and each is as likely as the others.
            suspects = chances.index(0) + 1
            chances[:suspects] = [1 - length / suspects for length in range(1, suspects + 1)]
        self._known_chances = chances
        return chances
