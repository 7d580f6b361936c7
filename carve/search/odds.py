"""How likely each kind of edit is to keep the failure, learned as the verdicts come in."""

from collections import defaultdict

from carve.search import tuning
from carve.search.kinds import EditKind


class Odds:
    def __init__(self) -> None:
        self._passed: dict[EditKind, float] = defaultdict(float)
        self._failed: dict[EditKind, float] = defaultdict(float)
        self._risks: dict[EditKind, float] = {}

    def risk(self, kind: EditKind) -> float:
        if (risk := self._risks.get(kind)) is None:
            weight = max(tuning.PRIOR_EDITS, tuning.PRIOR_FAILURES / kind.prior)
            failed, passed = self._failed[kind], self._passed[kind]
            risk = self._risks[kind] = (weight * kind.prior + failed) / (weight + failed + passed)
        return risk

    def count(self, kind: EditKind, passed: float = 0, failed: float = 0) -> None:
        self._passed[kind] += passed
        self._failed[kind] = max(0, self._failed[kind] + failed)
        self._risks.pop(kind, None)
