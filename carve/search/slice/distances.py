"""Marking units outwards from what ran, nearest first."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from carve.search import tuning
from carve.search.reading.outline import Unit
from carve.search.slice.program import Program
from carve.search.slice.wording import count_lines, header, is_statement


class Distances:
    """Owns how far each kept unit is, and all that waits for a unit or for a wider limit."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.of: dict[Unit, float] = {}
        self.opened: dict[Unit, float] = {}  # With the distance of what they hold.
        self.inner: dict[Unit, float] = {}  # The distances inside functions follow from theirs.
        self.ties: dict[Unit, set[Unit]] = {}  # Each would stay if one of the others did.
        self._farthest = tuning.FARTHEST
        self._lines = 0
        self._order = itertools.count()
        self._unfollowed: list[tuple[float, int, Unit]] = []
        self._beyond: list[tuple[float, int, Callable[[], None]]] = []
        self._then: dict[Unit, list[Callable[[float], None]]] = defaultdict(list)

    @property
    def is_settled(self) -> bool:
        return not self._unfollowed

    def keep(self, unit: Unit, distance: float) -> None:
        if unit in self.inner:
            distance = self.inner[unit]
        elif unit.is_scope and self._program.was_called(unit):
            distance = 0
        if self._lower(unit, distance) and unit.parent and unit.parent not in self.of:
            self.keep(unit.parent, distance)

    def keep_if_near(self, unit: Unit, distance: float) -> None:
        """For what may not be needed at all. The larger it is, the nearer it must be."""
        price = distance + self._program.price([unit])
        # A compiler could insist on it.
        if self._program.is_compiled(unit) or self.is_near(
            price, partial(self.keep, unit, distance)
        ):
            self.keep(unit, distance)

    def tie(self, unit: Unit, others: Iterable[Unit]) -> None:
        self.ties[unit] = tied = set(others)
        self.when_kept(sorted(tied, key=lambda it: it.id), partial(self.keep, unit))

    def _lower(self, unit: Unit, distance: float) -> bool:
        """Say whether this is nearer than the unit was."""
        if distance >= self.of.get(unit, math.inf):
            return False
        if unit not in self.of and unit.parent and is_statement(unit):
            self._lines += count_lines(header(unit))
        self.of[unit] = distance
        heapq.heappush(self._unfollowed, (distance, next(self._order), unit))
        return True

    def when_kept(self, units: Iterable[Unit], action: Callable[[float], None]) -> None:
        for unit in units:
            self._then[unit].append(action)
            if unit in self.of:
                action(self.of[unit])

    def is_near(self, distance: float, later: Callable[[], None]) -> bool:
        """If it is not, `later` is called should the limit ever pass it."""
        if distance > self._farthest:
            heapq.heappush(self._beyond, (distance, next(self._order), later))
        return distance <= self._farthest

    def newly_kept(self) -> Iterator[tuple[Unit, float]]:
        """Until all is settled, whatever is kept meanwhile."""
        while self._unfollowed:
            distance, _, unit = heapq.heappop(self._unfollowed)
            if distance == self.of[unit]:
                for action in list(self._then.get(unit, ())):
                    action(distance)
                yield unit, distance

    def widen(self) -> bool:
        """Move the limit out to the next thing that waits, if the slice is small enough."""
        while self._beyond and self.is_settled and self._lines < tuning.SMALL_SLICE:
            distance, _, action = heapq.heappop(self._beyond)
            self._farthest = max(self._farthest, distance)
            action()
        return not self.is_settled

    def close(self) -> None:
        """What waits refers back to its owner, and would leave all to the garbage collector."""
        self._then.clear()
        self._beyond.clear()
