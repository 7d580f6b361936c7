"""The best trees of a reduction, one after another, and the edits that were rejected."""

import time

from carve.coordinator.cache import Cache, Step
from carve.tree.delta import Delta, between
from carve.tree.generation import Generation, in_original
from carve.tree.tree import Tree

# Rejections are written in bulk. One that is lost is found again in the cache, without a run.
_SAVE_SECONDS = 2.0


class History:
    """Owns the best tree and the steps to it. The cache has them all, to resume or go back in."""

    def __init__(self, whole: Tree, cache: Cache) -> None:
        self.whole, self._cache = whole, cache
        self.best = whole
        self.confirmed = whole  # The latest tree that was run again and held.
        self.rejected: dict[int, int] = {}
        self._offered = whole  # The best tree as the search has it, perhaps in a later generation.
        self._saved = time.monotonic()

    def begin(self, tree: Tree) -> None:
        """Start anew from a generation that was run and reproduced. Nothing goes back behind it."""
        assert tree.lineage
        self._cache.keep_steps(0)
        self._cache.note("generation", tree.lineage.generation)
        self.whole = self.best = self.confirmed = tree
        self.reopen_rejections()

    def resume(self) -> None:
        if generation := self._cache.recall("generation", Generation):
            self.whole = self.confirmed = generation.tree(self.whole)
        self.best = self.after(list(self._cache.steps()))
        self.rejected = dict(self._cache.recall("rejected", list[tuple[int, int]]) or ())

    def advance(self, best: Tree) -> None:
        if best is not self.best and best is not self._offered:
            self._offered, best = best, in_original(best)
            step = between(self.best.layout, best.layout)
            self.best = best
            self._cache.add_step(Step(step or best.delta(), from_whole=not step))
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            self.save_rejections()

    def confirm(self, tree: Tree) -> None:
        self.confirmed = tree

    def save_rejections(self) -> None:
        self._cache.note("rejected", list(self.rejected.items()))
        self._saved = time.monotonic()

    def reopen_rejections(self, above: float = -1) -> None:
        """Let the search propose again those that failed on trees of more bytes than this.

        Those whose verdict still stands cost no run.
        """
        for name in [name for name, size in self.rejected.items() if size > above]:
            del self.rejected[name]
        self.save_rejections()

    def after(self, steps: list[Step]) -> Tree:
        first = max((at for at, step in enumerate(steps) if step.from_whole), default=0)
        return self.whole.candidate(Delta.union(step.delta for step in steps[first:])).tree

    def go_back(self, steps: list[Step]) -> None:
        """Keep only these first steps, and no success that may have been built on the others."""
        self._cache.keep_steps(len(steps))
        self._cache.forget_verdicts(reproduced=True)
        self.best = self.confirmed = self._offered = self.after(steps)
        # What failed on a later tree may have done so by that tree's fault.
        for name in [name for name, size in self.rejected.items() if size < self.best.size.bytes]:
            del self.rejected[name]
        self.save_rejections()
