"""Which edits to try together, and what their verdicts teach.

Each edit has a risk: the chance that it loses the failure. A group is filled until it is about as
likely to fail as not, since such a probe tells the most. A group that fails becomes a suspicion:
at least one of its members is needed. That raises their risks, so the next groups split it.
"""

import functools
import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass

from carve.search.edit import Edit
from carve.search.odds import Odds, Sort

_GROUP_ODDS = 0.45
_BULK_RISK = 0.3
_NAMED, _POINTED_AT = 300, 8  # How much likelier a member is to be needed, when it is blamed.
_MAX_BLAMED = 3
# A rejected edit is worth another run once the tree has shrunk to these parts of what it was.
_RETRIES = ((0.3, 0.75), (0.6, 0.88), (0.9, 0.96))


@dataclass(eq=False)
class Suspicion:
    weights: dict[int, float]  # For each member's id: how much the output blamed it.
    size: int
    counted: list[tuple[Sort, float]]


@dataclass(eq=False)
class Group:
    edits: list[Edit]
    risks: list[float]

    @functools.cached_property
    def chance(self) -> float:
        return math.prod(1 - risk for risk in self.risks)

    @functools.cached_property
    def value(self) -> float:
        return self.chance * sum(edit.gain * edit.reach**2 for edit in self.edits)


class Planner:
    def __init__(self, odds: Odds, rejected: dict[int, int]) -> None:
        self.odds, self.rejected = odds, rejected
        self._edits: dict[int, Edit] = {}
        self._suspicions: dict[int, Suspicion] = {}

    def offer(self, edits: Iterable[Edit], size: int) -> None:
        """Replace the edits to choose from. `size` is the tree's, in bytes."""
        self._edits = {}
        for edit in edits:
            then = self.rejected.get(edit.id)
            if then is not None:
                risk = next((risk for part, risk in _RETRIES if size <= part * then), None)
                if risk is None:
                    continue
                edit.sort = Sort("retry", "", max(risk, 0.96 if edit.sort.risk > 0.85 else 0))
            self._edits[edit.id] = edit
        # Members that went with some other cut may have been the needed ones.
        for suspicion in set(self._suspicions.values()):
            if not self._edits.keys() >= suspicion.weights.keys():
                suspicion.counted = []
                left = self._edits.keys() & suspicion.weights.keys()
                if 2 * len(left) < len(suspicion.weights):
                    self._dismiss(suspicion)

    def discard(self, edits: Iterable[Edit]) -> None:
        """Set aside edits that turn out to change nothing."""
        for edit in edits:
            self._edits.pop(edit.id, None)

    @property
    def edits(self) -> Iterable[Edit]:
        return self._edits.values()

    def groups(self, busy: set[int], slots: int, width: int) -> list[Group]:
        """The best groups for so many free slots, of the edits whose ids are not `busy`."""
        risk_of = self.odds.risk
        bulk: list[tuple[float, Edit]] = []
        singles: list[tuple[float, Edit]] = []
        suspected: dict[Suspicion, list[Edit]] = {}
        for name, edit in self._edits.items():
            if suspicion := self._suspicions.get(name):
                suspected.setdefault(suspicion, []).append(edit)
            elif name not in busy:
                risk = risk_of(edit.sort)
                is_bulk = risk < _BULK_RISK and (edit.reach > 0.5 or risk < 0.05)
                (bulk if is_bulk else singles).append((risk, edit))
        bulk.sort(key=lambda pair: pair[0])
        ranked = [(group.value, group) for group in _fill(bulk)]
        best = heapq.nlargest(
            slots, singles, key=lambda p: (1 - p[0]) * p[1].gain * p[1].reach ** 2
        )
        ranked += [(group.value, group) for group in (Group([edit], [risk]) for risk, edit in best)]
        for suspicion, members in suspected.items():
            free = [pair for pair in self._suspected(suspicion, members) if pair[1].id not in busy]
            # The verdict on one part may make a run of the others needless.
            is_underway = len(free) < len(members)
            for group in _fill(free, is_split=not is_underway):
                ranked.append((group.value * (0.3 if is_underway and width < 4 else 1), group))
                is_underway = True
        return _spread(ranked, slots, width)

    def _suspected(self, suspicion: Suspicion, members: list[Edit]) -> list[tuple[float, Edit]]:
        """The members' risks, given that at least one of them is needed."""
        risks = [min(0.95, self.odds.risk(e.sort) * suspicion.weights[e.id]) for e in members]
        any_needed = 1 - math.prod(1 - risk for risk in risks)
        pairs = [(min(0.97, r / any_needed), e) for r, e in zip(risks, members, strict=True)]
        return sorted(pairs, key=lambda pair: pair[0])

    def passed(self, edits: Iterable[Edit]) -> None:
        touched = set()
        for edit in edits:
            self.odds.count(edit.sort, passed=1)
            self._edits.pop(edit.id, None)
            if suspicion := self._suspicions.pop(edit.id, None):
                del suspicion.weights[edit.id]
                touched.add(suspicion)
        for suspicion in touched:
            if len(suspicion.weights) == 1:
                self._dismiss(suspicion)
                self._reject(suspicion.weights, suspicion.size)

    def failed(self, edits: list[Edit], size: int, names: set[str], paths: set[str]) -> Suspicion:
        """Learn from a group that lost the failure, and from what its output blamed."""
        weights = {
            edit.id: _NAMED
            if not names.isdisjoint(edit.names)
            else _POINTED_AT
            if edit.path in paths
            else 1.0
            for edit in edits
        }
        earlier = {self._suspicions[name] for name in weights if name in self._suspicions}
        for suspicion in earlier:
            self._dismiss(suspicion)
        # Each sort takes its share of the fault. A part of a failed group is less of a surprise.
        shares: dict[Sort, float] = {}
        for edit in edits:
            shares[edit.sort] = (
                shares.get(edit.sort, 0) + self.odds.risk(edit.sort) * weights[edit.id]
            )
        scale = (0.3 if earlier else 1) / sum(shares.values())
        suspicion = Suspicion(
            weights, size, [(sort, share * scale) for sort, share in shares.items()]
        )
        for sort, share in suspicion.counted:
            self.odds.count(sort, failed=share)

        blamed = [name for name, weight in weights.items() if weight == _NAMED]
        if len(edits) == 1 or 0 < len(blamed) <= _MAX_BLAMED:
            suspicion.weights = dict.fromkeys(blamed or weights, 1.0)
            self._reject(suspicion.weights, size)
        else:
            self._suspicions.update(dict.fromkeys(weights, suspicion))
        return suspicion

    def pardon(self, suspicion: Suspicion) -> None:
        """Take back a failure that turned out to be the fault of the tree that it was tried on."""
        self._dismiss(suspicion)
        for name in suspicion.weights:
            if self.rejected.get(name) == suspicion.size:
                del self.rejected[name]
        for sort, share in suspicion.counted:
            self.odds.count(sort, failed=-share)

    def _reject(self, names: Iterable[int], size: int) -> None:
        for name in names:
            self.rejected[name] = size
            self._edits.pop(name, None)

    def _dismiss(self, suspicion: Suspicion) -> None:
        for name in suspicion.weights:
            if self._suspicions.get(name) is suspicion:
                del self._suspicions[name]


def _fill(pairs: list[tuple[float, Edit]], is_split: bool = False) -> list[Group]:
    """With `is_split`, one group of all of them is known to fail."""
    limit = _GROUP_ODDS
    if is_split:
        # Members' risks are not independent here: half of the total is the even bet.
        limit = max(limit, math.exp(-0.52 * sum(risk for risk, _ in pairs)))
    groups: list[Group] = []
    chance = 0.0
    subjects: set[int] = set()
    for risk, edit in pairs:
        if edit.subject and edit.subject in subjects:
            continue
        chance *= math.exp(-risk) if is_split else 1 - risk
        if chance < limit:
            groups.append(Group([], []))
            chance = math.exp(-risk) if is_split else 1 - risk
        subjects.add(edit.subject)
        groups[-1].edits.append(edit)
        groups[-1].risks.append(risk)
    return groups


def _spread(ranked: list[tuple[float, Group]], slots: int, width: int) -> list[Group]:
    """Take the best groups. In a wide pool, split them while that beats the next best use."""
    ranked = heapq.nlargest(slots, ranked, key=lambda pair: pair[0])
    for _ in range(slots if width >= 4 else 0):
        splits = [(_gain_of_split(group), at) for at, (_, group) in enumerate(ranked)]
        gain, at = max(splits, default=(0, 0))
        is_full = len(ranked) >= slots
        if gain <= (ranked[-1][0] if is_full else 0) or (is_full and at == len(ranked) - 1):
            break
        group = ranked.pop(at)[1]
        middle = len(group.edits) // 2
        for part in (slice(middle), slice(middle, None)):
            half = Group(group.edits[part], group.risks[part])
            ranked.append((half.value, half))
        ranked = heapq.nlargest(slots, ranked, key=lambda pair: pair[0])
    return [group for _, group in ranked]


def _gain_of_split(group: Group) -> float:
    if len(group.edits) < 2 or group.chance > 0.95:
        return 0
    return group.value * (1 / math.sqrt(group.chance) - 1)
