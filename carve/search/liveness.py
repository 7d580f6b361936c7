"""Which units the failure seems to need: those that a chain of names leads to from what ran."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from carve.languages.language import Part
from carve.search import tuning
from carve.search.clues import Clues
from carve.search.reading.outline import Key, Outline, Unit

_HOLDERS = (Part.BRANCH, Part.LOOP, Part.CLAUSE)
# These change what a function is even if they never run, or leave no trace when they do.
_UNTRACED = re.compile(r"\b(yield|global|nonlocal)\b")


def is_test(unit: Unit) -> bool:
    return unit.part is Part.FUNCTION and bool(unit.names) and unit.names[0][:4].lower() == "test"


class Liveness:
    """Marks units, as a garbage collector marks objects.

    A unit that defines a name waits until something live uses that name. A branch waits until
    something in it is live. Any other unit is live as soon as what holds it is.
    """

    def __init__(self, outlines: Sequence[Outline], clues: Clues) -> None:
        self.outlines, self.clues = outlines, clues
        self.live: dict[Unit, None] = {}  # In the order of marking, so users come first.
        self.unexecuted: set[Unit] = set()
        self.users: dict[Key, list[Unit]] = defaultdict(list)
        self.definers: dict[Key, list[Unit]] = defaultdict(list)
        self._stars: dict[object, list[str]] = defaultdict(list)
        self._queue: list[Unit] = []
        self._called: dict[Unit, bool | None] = {}
        self.keywords = {name for outline in outlines for name in outline.keywords}

    def mark_all(self, is_root: Callable[[Unit], bool]) -> Iterator[None]:
        """Yields now and then, so that a large tree can be marked a slice at a time."""
        self._is_root = is_root
        for outline in self.outlines:
            if outline.star_imports:
                self._stars[outline.path] += outline.star_imports
                self._stars["module " + outline.root.names[0]] += outline.star_imports
            self._offer(outline.root)
        done = 0
        while done < len(self._queue):
            unit = self._queue[done]
            for key in unit.uses:
                self._use(key, unit)
            if not _waits_for_contents(unit):
                self._offer_children(unit)
            done += 1
            if done % tuning.SLICE_UNITS == 0:
                yield
        del self._is_root  # A cycle would leave the whole listing to the garbage collector.

    def was_called(self, unit: Unit) -> bool | None:
        """For a function: whether its body ran, where that is known."""
        if unit not in self._called:
            arms = [arm.members for arm in unit.arms if arm.members]
            self._called[unit] = (
                self.clues.ran(unit.outline.path, arms[0][0].text[0], arms[-1][-1].text[1])
                if arms and any(arm.units for arm in unit.arms)
                else None
            )
        return self._called[unit]

    def _offer_children(self, unit: Unit) -> None:
        for child in unit.children:
            if child.part is Part.COMMENT:
                continue
            if self._never_ran(child) and not self._is_root(child):
                self.unexecuted.add(child)
            else:
                self._offer(child)

    def _never_ran(self, unit: Unit) -> bool:
        path = unit.outline.path
        if unit.part is Part.CLAUSE:
            return self.was_called(unit) is False and not _UNTRACED.search(unit.text)
        if (
            not (unit.body and unit.body.is_code)
            or self.clues.ran(path, *unit.span[:2]) is not False
        ):
            return False
        if unit.part in (Part.FUNCTION, Part.TYPE) or unit.is_scope:
            return False  # Hoisted, or counted as part of its own body.
        if not _UNTRACED.search(unit.text):
            return True
        scope = unit.parent
        while scope and not scope.is_scope:
            scope = scope.parent
        return scope is not None and self.was_called(scope) is False

    def _offer(self, unit: Unit) -> None:
        for key in unit.keys:
            self.definers[key].append(unit)
        if _waits_for_contents(unit):
            self._offer_children(unit)
            if self._is_root(unit):
                self._mark(unit)
        elif not unit.keys or not self.users.keys().isdisjoint(unit.keys) or self._is_root(unit):
            self._mark(unit)

    def _mark(self, unit: Unit) -> None:
        if unit not in self.live:
            if unit.parent:
                self._mark(unit.parent)
            self.live[unit] = None
            self._queue.append(unit)

    def _use(self, key: Key, user: Unit) -> None:
        users = self.users[key]
        users.append(user)
        if len(users) == 1:
            for unit in self.definers.get(key, ()):
                self._mark(unit)
            for module in self._stars.get(key[0], ()):
                self._use((module, key[1]), user)

    def users_of(self, unit: Unit) -> list[Unit]:
        users = self.users
        return [
            user
            for key in unit.keys
            if key in users
            for user in users[key][: tuning.MAX_USERS]
            if user.outline is not unit.outline or not unit.holds(user)
        ]

    def is_surely_used(self, unit: Unit) -> bool:
        """Whether some use can mean this unit alone."""
        return any(key in self.users and len(self.definers[key]) == 1 for key in unit.keys)


def _waits_for_contents(unit: Unit) -> bool:
    if unit.part is Part.IMPORT:
        return bool(unit.children) and not unit.keys
    return unit.part in _HOLDERS and bool(unit.children)
