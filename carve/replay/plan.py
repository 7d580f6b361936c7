"""repro.json: what a replay runs, and how it reads the result."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from carve.oracle.criteria import Criteria
from carve.oracle.suite import TestChoice
from carve.plain import from_plain, to_plain
from carve.replay.redaction import Redactor, map_strings, variables_in
from carve.units import MAX_OUTPUT_BYTES, MAX_TOTAL_OUTPUT_BYTES
from carve.workers.sandbox import Access, Sandbox

PLAN_FILE = "repro.json"
PASSING_PATCH = ".carve/passing.patch"  # From the top of a result.


@dataclass(frozen=True)
class Procedure:
    """The part of a plan whose text may hold the placeholders of `redaction`."""

    argv: tuple[str, ...]
    # Any of these is the failure. They differ at most in their exit status and fingerprint.
    criteria: tuple[Criteria, ...]
    env: dict[str, str | None] = field(default_factory=dict)  # None unsets.
    setup: str | None = None  # Prepares a machine, so it runs only when asked for.
    prepare: str | None = None  # Builds the copy.
    must_pass: str | None = None
    teardown: str | None = None
    order: TestChoice | None = None  # It holds shuffled tests in one order.
    # Another machine may have to download what this one had.
    sandbox: Sandbox = field(default_factory=lambda: Sandbox(access=Access.NETWORK))

    def with_text(self, change: Callable[[str], str]) -> "Procedure":
        return from_plain(Procedure, map_strings(to_plain(self), change))


@dataclass(frozen=True, kw_only=True)
class ReplayPlan:
    experiment: Procedure
    name: str  # Of the project's directory, from which some projects take their own.
    # Where each directory of the manifest goes in the copy. The first is the source.
    places: dict[str, str]
    repeat: int = 1
    until_seen: bool = False  # Whether the first failure ends the replay.
    timeout: float | None = None
    concurrency: int = 1
    shares_copy: bool = False  # Trials see what earlier ones left, as they did in place.
    required_env: tuple[str, ...] = ()
    prerequisites: tuple[str, ...] = ()
    import_paths: tuple[str, ...] = ()  # Where an editable install pointed, in the source.
    origins: tuple[str, ...] = ()  # Old paths of the source, only where its files spell them.
    artifacts: str | None = None
    max_output_bytes: int = MAX_OUTPUT_BYTES
    max_total_output_bytes: int = MAX_TOTAL_OUTPUT_BYTES

    def redacted(self, redactor: Redactor) -> "ReplayPlan":
        """Fit to be shared. The receiver must set a variable for each secret in the commands."""
        criteria = tuple(
            replace(it, fingerprint=it.fingerprint and redactor.loosen(it.fingerprint))
            for it in self.experiment.criteria
        )
        experiment = replace(self.experiment, criteria=criteria).with_text(redactor.hide)
        required = dict.fromkeys((*self.required_env, *variables_in(repr(experiment))))
        return replace(self, experiment=experiment, required_env=tuple(required))


def patient_timeout(seconds: float) -> float:
    """For a run that took this long, on a machine that may be slower and has nothing cached."""
    return round(max(120, 20 * seconds))
