"""What a job asks of a slot."""

from dataclasses import dataclass, field

from carve.oracle.criteria import Criteria
from carve.oracle.suite import TestChoice
from carve.workers.node.process import Limits
from carve.workers.sandbox import NO_SANDBOX, Sandbox


@dataclass(frozen=True)
class Task:
    """In `argv` and `env`, the source's absolute path leads to the slot."""

    argv: tuple[str, ...]  # With none, the slot is only filled.
    criteria: Criteria = field(default_factory=Criteria)
    limits: Limits = field(default_factory=Limits)
    cwd: str = "."  # Relative to the tree. With no tree: the absolute directory to run in.
    env: dict[str, str | None] = field(default_factory=dict)  # None unsets.
    # Shell commands. `prepare` runs once for each tree in a slot, and what it makes is kept.
    prepare: str | None = None
    teardown: str | None = None
    warm: tuple[str, ...] = ()  # Regexes for the paths that stay between probes.
    reuses_builds: bool = False  # Compiled code stays if its sources are the same.
    cold: bool = False  # Start from an empty slot.
    trace: bool = False  # Report what the run opened and executed.
    inventory: bool = False  # Report the software that the run used, if it shows the failure.
    keep_output: bool = False
    tests: TestChoice | None = None  # Run only these, and report on them.
    sandbox: Sandbox = NO_SANDBOX  # Only for a run in a tree.
