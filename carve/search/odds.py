"""How likely each sort of edit is to keep the failure, learned as the verdicts come in."""

from collections import defaultdict
from typing import NamedTuple


class Sort(NamedTuple):
    """Edits of one sort share their odds."""

    what: str
    why: str
    # The chance that such an edit loses the failure, before anything has been seen.
    risk: float


# How many failures the first guess counts for. It is little, so that a hint that misleads is
# given up within a few probes.
_TRUST_FAILURES = 0.5
# And how many edits, at least. Otherwise two lucky cuts would make a poor sort look good.
_TRUST_EDITS = 6


class Odds:
    def __init__(self) -> None:
        self._passed: dict[Sort, float] = defaultdict(float)
        self._failed: dict[Sort, float] = defaultdict(float)
        self._risks: dict[Sort, float] = {}

    def risk(self, sort: Sort) -> float:
        if (risk := self._risks.get(sort)) is None:
            weight = max(_TRUST_EDITS, _TRUST_FAILURES / sort.risk)
            failed, passed = self._failed[sort], self._passed[sort]
            risk = self._risks[sort] = (weight * sort.risk + failed) / (weight + failed + passed)
        return risk

    def count(self, sort: Sort, passed: float = 0, failed: float = 0) -> None:
        self._passed[sort] += passed
        self._failed[sort] = max(0, self._failed[sort] + failed)
        self._risks.pop(sort, None)


def crowd_risk(risk: float, siblings: int) -> float:
    """Of a long list, few members tend to be needed. Lengths are rounded, to share odds."""
    return min(risk, 3 / 4 ** (siblings.bit_length() // 2))
