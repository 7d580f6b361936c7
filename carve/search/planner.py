"""Which edits to try together, and what their verdicts teach.

Each edit has a risk: the chance that it loses the failure. A group is filled until it is about as
likely to fail as not, since such a probe tells the most. Of a group that fails,
at least one member is needed. That raises their risks, so the next groups split it.
"""

import bisect
import functools
import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass

from carve.search import kinds, tuning
from carve.search.clues import Blame
from carve.search.edit import Edit
from carve.search.kinds import EditKind, Outlook
from carve.search.odds import Odds


@dataclass(eq=False)
class Suspects:
    """The members of a group that failed."""

    weights: dict[int, float]  # For each member's id: how much the output blamed it.
    size: int
    counted: list[tuple[EditKind, float]]


@dataclass(eq=False)
class Group:
    edits: list[Edit]
    risks: list[float]

    @functools.cached_property
    def chance(self) -> float:
        return math.prod(1 - risk for risk in self.risks)

    @functools.cached_property
    def value(self) -> float:
        return self.chance * sum(edit.worth for edit in self.edits)


class Planner:
    """Owns the edits on offer, the groups that failed, and `rejected`.

    It never proposes a rejected edit until the tree has shrunk, and always offers a required one.
    It knows nothing of trees or of what is running, beyond what it is told.
    """

    def __init__(self, odds: Odds, rejected: dict[int, int]) -> None:
        self.odds, self.rejected = odds, rejected
        # Lines that seemed dead as a whole and were not. A new listing would look inside them.
        self.unsettled = 0.0
        self._edits: dict[int, Edit] = {}
        self._suspects: dict[int, Suspects] = {}
        self._failed: dict[int, int] = {}  # For each group: the size of the tree that it failed on.

    def offer(self, edits: Iterable[Edit], size: int, is_last: bool, is_wide: bool) -> None:
        """Replace the edits to choose from. `size` is the tree's, in bytes.

        At the end, and in a wide pool, slots have nothing better than long shots and second tries.
        """
        self._edits, self.unsettled, is_generous = {}, 0.0, is_last or is_wide
        for edit in edits:
            risk = self.odds.risk(edit.kind)
            is_long_shot = risk > tuning.LONG_SHOT and (
                edit.kind.outlook is Outlook.NEEDED or (1 - risk) * edit.gain < 2
            )
            if (then := self.rejected.get(edit.id)) is not None:
                shrunk_to = tuning.IDLE_RETRY_AT if is_generous else tuning.RETRY_AT
                if is_last and edit.grammar and edit.gain >= tuning.FREED_LINES:
                    shrunk_to = tuning.FREEING_RETRY_AT
                is_due = size < shrunk_to * then
                # The last sweep tries single lines again anyway.
                is_line = edit.subject and edit.gain < 2 and (is_last or not is_wide)
                is_likely = edit.kind.outlook <= Outlook.OPEN
                if edit.is_required or not is_due or is_line or not is_likely:
                    continue
                edit.kind = (
                    kinds.RETRY if size > tuning.RETRY_AT * then else kinds.RETRY_FAR_SMALLER
                )
                # A line has many rewrites, so small ones get second tries while those pay.
                if edit.grammar and edit.gain < 2:
                    edit.kind = edit.kind.of("rewrite again")
                    if not self._is_worth_a_run(edit):
                        continue
            elif is_long_shot and not (is_generous and self._is_worth_a_run(edit)):
                continue
            self._edits[edit.id] = edit
        # Members that went with some other cut may have been the needed ones.
        for suspects in set(self._suspects.values()):
            left = self._edits.keys() & suspects.weights.keys()
            if len(left) < 0.8 * len(suspects.weights) or len(left) < 2:
                self._dismiss(suspects)
            else:
                for name in suspects.weights.keys() - left:
                    del suspects.weights[name], self._suspects[name]

    def _is_worth_a_run(self, edit: Edit) -> bool:
        return edit.is_required or self.odds.risk(edit.kind) < tuning.NO_HOPE

    def discard(self, edits: Iterable[Edit]) -> None:
        """Set aside edits that turn out to change nothing."""
        for edit in edits:
            self._edits.pop(edit.id, None)

    @property
    def edits(self) -> Collection[Edit]:
        return self._edits.values()

    def is_apart(self, group: Group, failed: list[Edit]) -> bool:
        """Whether the group is as good as it was before these edits failed."""
        ids = {edit.id for edit in group.edits}
        return ids <= self._edits.keys() and ids.isdisjoint(edit.id for edit in failed)

    def groups(self, busy: set[int], slots: int, width: int) -> list[Group]:
        """The best groups for so many free slots, of the edits whose ids are not `busy`."""
        risks = self._risks()
        bulk: list[Edit] = []
        early: list[Edit] = []
        singles: list[Edit] = []
        suspected: dict[Suspects, list[Edit]] = {}
        for name, edit in self._edits.items():
            if name in busy:
                continue
            if suspects := self._suspects.get(name):
                suspected.setdefault(suspects, []).append(edit)
            elif edit.only_if_needed:
                continue
            elif edit.needs or risks[name] < tuning.BULK_RISK:
                # What may yet go with something larger is not worth a risk to the rest.
                (bulk if edit.reach > 0.5 or risks[name] < 0.02 else early).append(edit)
            else:
                singles.append(edit)
        best = heapq.nlargest(slots, singles, key=lambda e: (1 - risks[e.id]) * e.worth)
        groups = [Group([edit], [risks[edit.id]]) for edit in best] + self._fill(bulk, risks, busy)
        groups += self._fill(early, risks, busy)
        for suspects, free in suspected.items():
            groups += self._fill(free, risks, busy, is_split=busy.isdisjoint(suspects.weights))
        return _spread(groups, slots, width, risks)

    def _risks(self) -> dict[int, float]:
        """A suspect's risk is that given that at least one of its group is needed."""
        risks = {name: self.odds.risk(edit.kind) for name, edit in self._edits.items()}
        for suspects in set(self._suspects.values()):
            raised = {n: risks[n] * weight for n, weight in suspects.weights.items() if n in risks}
            # The odds were wrong about something here, so the safest kinds are doubted a little.
            shares: dict[EditKind, float] = defaultdict(float)
            for name in raised:
                shares[self._edits[name].kind] += risks[name]
            even = {kind: math.sqrt(max(shares.values()) / share) for kind, share in shares.items()}
            raised = {n: min(0.95, r * even[self._edits[n].kind]) for n, r in raised.items()}
            any_needed = 1 - math.prod(1 - risk for risk in raised.values())
            risks.update((name, min(0.95, risk / any_needed)) for name, risk in raised.items())
        return risks

    def _fill(
        self,
        edits: list[Edit],
        risks: dict[int, float],
        busy: set[int],
        is_split: bool = False,
    ) -> list[Group]:
        """With `is_split`, one group of all these edits is known to fail."""
        limit = -math.log(tuning.GROUP_CHANCE)
        if is_split:
            limit = min(limit, 0.52 * sum(risks[edit.id] for edit in edits))

        def price(edit: Edit) -> int:
            # Rounded, so that like edits stay in the order of the text: needed lines cluster.
            return round(math.log(risks[edit.id] / max(1, edit.gain), 3))

        groups: list[Group] = []
        members: dict[Edit, float] = {}
        subjects: set[int] = set()
        load = gain = 0.0
        placed: set[Edit] = set()
        for edit in _users_first(sorted(edits, key=price)):
            if edit in placed or edit.id in busy or (edit.subject and edit.subject in subjects):
                continue
            risk = risks[edit.id]
            # A long shot would stake all that is safe for little.
            is_outlier = (
                risk * gain > 3 * edit.gain and risk * len(members) > 5 * load and risk > 0.01
            )
            added = _with_needs([edit], risks, members)
            # With all that it needs, it could make up the very group that failed.
            is_whole = is_split and len(added) > 1 and len(members) + len(added) >= len(edits)
            if members and (load + risk > limit or is_outlier or is_whole):
                groups.append(Group(list(members), list(members.values())))
                members, load, gain = {}, 0.0, 0.0
                added = _with_needs([edit], risks)
            for member in added:
                members[member] = risks[member.id]
                load += risks[member.id]
                gain += member.gain
            placed.update(added)
            subjects.add(edit.subject)
        return [*groups, Group(list(members), list(members.values()))] if members else groups

    def passed(self, edits: Iterable[Edit]) -> None:
        touched = set()
        for edit in edits:
            self.odds.count(edit.kind, passed=1)
            self._edits.pop(edit.id, None)
            if suspects := self._suspects.pop(edit.id, None):
                del suspects.weights[edit.id]
                touched.add(suspects)
        for suspects in touched:
            if len(suspects.weights) == 1:
                self._dismiss(suspects)
                self._reject(suspects.weights, suspects.size)

    def failed(self, edits: list[Edit], size: int, blame: Blame) -> Suspects:
        """Learn from a group that lost the failure, and from what its output blamed."""
        weights = {edit.id: blame.weight(edit) for edit in edits}
        earlier = {self._suspects[name] for name in weights if name in self._suspects}
        for suspects in earlier:
            self._dismiss(suspects)
        # Each kind takes its share of the fault. A part of a failed group is less of a surprise.
        shares: dict[EditKind, float] = {}
        for edit in edits:
            shares[edit.kind] = (
                shares.get(edit.kind, 0) + self.odds.risk(edit.kind) * weights[edit.id]
            )
        scale = (0.3 if earlier else 1) / sum(shares.values())
        suspects = Suspects(
            weights, size, [(kind, share * scale) for kind, share in shares.items()]
        )
        for kind, share in suspects.counted:
            self.odds.count(kind, failed=share)

        if stuck := self._stuck(edits, weights, size):
            suspects.weights = dict.fromkeys(stuck, 1.0)
            self._reject(suspects.weights, size)
        else:
            self._suspects.update(dict.fromkeys(weights, suspects))
        return suspects

    def _stuck(self, edits: list[Edit], weights: dict[int, float], size: int) -> list[int]:
        """The ids to reject at once. With none, the group is split instead."""
        blamed = [name for name, weight in weights.items() if weight == tuning.BLAME_MISSING]
        if 0 < len(blamed) <= tuning.MAX_BLAMED:
            return blamed
        if last := _needing_all(edits):
            return [last.id]
        return list(weights) if self._has_failed_before(edits, size) else []

    def _has_failed_before(self, edits: list[Edit], size: int) -> bool:
        name = hash(frozenset(edit.id for edit in edits))
        then, self._failed[name] = self._failed.get(name), size
        return then == size and not any(edit.is_required for edit in edits)

    def retract(self, suspects: Suspects) -> None:
        """Take back a failure that turned out to be the fault of the tree that it was tried on."""
        self._dismiss(suspects)
        for name in suspects.weights:
            if self.rejected.get(name) == suspects.size:
                del self.rejected[name]
        for kind, share in suspects.counted:
            self.odds.count(kind, failed=-share)

    def _reject(self, names: Iterable[int], size: int) -> None:
        kept = set()
        for name in names:
            self.rejected[name] = size
            kept.add(self._edits.pop(name, None))
        self.unsettled += sum(
            edit.gain for edit in kept if edit and edit.kind.outlook is Outlook.SPARE
        )
        # What a rejected edit names is no longer dead. The next listing would say so too.
        while kept := {e for e in self._edits.values() if e.needs and not kept.isdisjoint(e.needs)}:
            self.discard(kept)
            self.unsettled += sum(edit.gain for edit in kept)

    def _dismiss(self, suspects: Suspects) -> None:
        for name in suspects.weights:
            if self._suspects.get(name) is suspects:
                del self._suspects[name]


def _spread(groups: list[Group], slots: int, width: int, risks: dict[int, float]) -> list[Group]:
    """Take the best groups. In a wide pool, split them while that beats the next best use."""
    best = functools.partial(heapq.nlargest, slots, key=lambda group: group.value)
    groups, halves_of = best(groups), functools.cache(functools.partial(_halves, risks=risks))
    for _ in range(slots if groups and width >= tuning.SPLIT_WIDTH else 0):
        gain, at = max((halves_of(group)[0], at) for at, group in enumerate(groups))
        is_full = len(groups) >= slots
        least = max(tuning.WORTH_A_RUN, is_full * groups[-1].value)
        if gain <= least or (is_full and at == len(groups) - 1):
            break
        halves = halves_of(groups.pop(at))[1]
        groups = best(groups + halves)
    return groups


def _halves(group: Group, risks: dict[int, float]) -> tuple[float, list[Group]]:
    """How many more lines two probes would be expected to cut than one, and those two."""
    edits, loads = group.edits, list(itertools.accumulate(group.risks))
    middle = min(bisect.bisect(loads, loads[-1] / 2) or 1, len(loads) - 1)
    parts = [_with_needs(part, risks) for part in (edits[:middle], edits[middle:])]
    # Where edits need each other, a half may drag in all the rest.
    if not all(0 < len(part) < len(edits) for part in parts):
        return 0, []
    halves = [Group(part, [risks[edit.id] for edit in part]) for part in parts]
    misses = dict.fromkeys(edits, 1.0)
    for half in halves:
        for edit in misses.keys() & half.edits:
            misses[edit] *= 1 - half.chance
    return sum(e.worth * (1 - miss) for e, miss in misses.items()) - group.value, halves


def _needing_all(edits: list[Edit]) -> Edit | None:
    """An edit that can go only with all the others, and so has failed with them."""
    ids, reached = {edit.id for edit in edits}, set[Edit]()
    for edit in edits:
        if edit not in reached:
            last, closure = edit, _with_needs([edit], ids)
            reached.update(closure)
    return last if len(closure) == len(edits) else None


def _with_needs(
    edits: list[Edit], offered: Container[int], held: Container[Edit] = ()
) -> list[Edit]:
    """These edits, and all that are on offer and must go with them, beyond those `held`."""
    closure, seen = list(edits), set(edits)
    for edit in closure:
        for other in edit.needs:
            if other not in seen and other not in held and other.id in offered:
                seen.add(other)
                closure.append(other)
    return closure


def _users_first(edits: list[Edit]) -> Iterator[Edit]:
    """In the given order, except that an edit waits for those that it needs."""
    waiting: dict[Edit, list[Edit]] = {}
    missing: dict[Edit, int] = {}
    left = set(edits)
    for edit in edits:
        blockers = {other for other in edit.needs if other in left}
        missing[edit] = len(blockers)
        for other in blockers:
            waiting.setdefault(other, []).append(edit)
        ready = [] if blockers else [edit]
        for free in ready:
            yield free
            left.discard(free)
            for other in waiting.get(free, ()):
                missing[other] -= 1
                ready += [other] * (not missing[other])
    yield from (edit for edit in edits if edit in left)  # They need each other.
