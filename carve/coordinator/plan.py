"""What the user asks of a reduction."""

from dataclasses import dataclass, field

from carve.coordinator.repeats import Repeats
from carve.search.settings import Settings


@dataclass(frozen=True)
class Plan:
    search: Settings = field(default_factory=Settings)
    repeats: Repeats = field(default_factory=Repeats)
    must_pass: str | None = None
    max_runs: int | None = None
    time_budget: float | None = None
    shrink_command: bool = False
    refuse_empty: bool = True
    keeps_cause: bool = False  # Cut only what the failure does not depend on.
    narrows: bool = False  # Run only the tests that the failure needs.
    starts_early: bool = False  # Begin with those before the first run has ended.
