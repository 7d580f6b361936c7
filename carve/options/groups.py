"""The options that several commands share. A request is one of each group that it takes."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Never

from carve.options.declaring import Options, argument, option
from carve.options.kinds import (
    Amounts,
    Assignments,
    Bytes,
    Command,
    Count,
    Duration,
    Flag,
    Globs,
    Integer,
    Location,
    Number,
    Text,
    Texts,
)
from carve.units import MAX_OUTPUT_BYTES, MAX_TOTAL_OUTPUT_BYTES

MAX_TRIALS = 100_000


class Expectation(Options, section="What counts as the failure"):
    """All that is given must hold."""

    expect: Texts = option("The failure's output matches this Python regex.", "REGEX")
    signature: Texts = option("The failure's output contains this.")
    stdout_contains: Texts = option("Like --signature, in stdout alone.")
    stderr_contains: Texts = option("Like --signature, in stderr alone.")
    stdout_regex: Texts = option("Like --expect, in stdout alone.", "REGEX")
    stderr_regex: Texts = option("Like --expect, in stderr alone.", "REGEX")
    regex_flags: Text[str] = option("Any of i, m, s, u and x.", "FLAGS", default="")
    expect_exit: Integer = option("The failure exits with this.", flags="--expect-exit --exit-code")
    ignore_exit: Flag = option("Let the exit status change.")
    any_failure: Flag = option("Accept any non-zero exit.")
    expect_timeout: Flag = option("The failure is a hang that outlasts --timeout.")
    junit_test: Text = option("This test fails in the JUnit {testReport}.", "ID")
    junit_message: Text = option("The JUnit test's message contains this.")
    nunit_test: Text = option("This test fails in the NUnit {testReport}.", "NAME")
    nunit_message: Text = option("The NUnit test's message contains this.")
    require_stdout_contains: Texts = option("A run without this in stdout does not count.")
    require_stderr_contains: Texts = option("A run without this in stderr does not count.")


class Invocation(Options, section="The command"):
    command: Command[Never] = argument("The command.", kw_only=False)
    timeout: Duration = option("For one run.", unless_given="from the first run")
    env: Assignments = option("Set or pass on a variable for the command.")
    teardown: Text = option("Run this shell command after every run.", "COMMAND")


class Writes(Options, section="What a run may change"):
    writable: Texts = option(
        "Let runs in copies change this path too.", "PATH", variable="CARVE_WRITABLE"
    )
    no_sandbox: Flag = option("Let runs in copies change all that you can.")


class Placement(Options, section="Where it runs"):
    """Where probes run, and how many at once."""

    jobs: Count = option(
        "Scratch copies.", flags="-j --jobs", within=(1, MAX_TRIALS), unless_given="CPUs"
    )
    no_ray: Flag = option("Host the workers in this process.")
    address: Text = option("Use this Ray cluster.", "ADDR", variable="CARVE_ADDRESS")
    # Ray counts CPUs in ten-thousandths.
    cpus_per_run: Number[float] = option("CPUs that one run needs.", default=1, within=(1e-4, 1e6))
    resources: Amounts = option("Ray resources that one run needs.")
    # An autoscaler needs minutes.
    node_wait: Duration[float] = option("Give up after so long with no node.", default="10m")
    setup: Text = option("Run this shell command before a node's first run.", "COMMAND")


class Copying(Options, section="What is copied and cut"):
    exclude: Globs = option("Leave these out of the copies.")
    link: Globs = option("Link to these instead of copying them.")
    with_git: Flag = option("Copy .git too, unreduced.")


class Selection(Copying, section="What is copied and cut"):
    """Which paths are copied, and which may be cut."""

    keep: Globs = option("Never delete or edit these.")
    only: Globs = option("Reduce only these.")


class Experiment(Expectation, Invocation, Writes, Placement, Copying):
    """How each candidate of a reduction is run and read."""

    must_pass: Text = option("All that is kept must still pass this shell command.", "COMMAND")
    allow_flaky: Flag = option("Accept a failure that shows only in some runs.")


class Budget(Options):
    time_budget: Duration = option("Stop after this long, with the best result.")
    resume: Flag = option("Go on from where the same command was stopped.")


class OutputLimits(Options):
    # A run's output passes through memory.
    max_output_bytes: Bytes[int] = option(
        "Output kept of one run.", default=MAX_OUTPUT_BYTES, within=(1, 1 << 30)
    )
    max_total_output_bytes: Bytes[int] = option(
        "Output kept of all runs.", default=MAX_TOTAL_OUTPUT_BYTES
    )


class BaseRequest(Options):
    """What every command takes."""

    store: Location = option(
        "Keep evidence here.", "DIR", unless_given="$CARVE_STORE, or the state directory"
    )
    if TYPE_CHECKING:  # Only the Python API has this, and keeps it from the job.
        progress: Callable[[Any], None] | None = None


class InProject(BaseRequest):
    cwd: Location[Path] = option("Work from this directory.", "DIR", default=".")


class Repetition(Invocation, Writes, Placement, OutputLimits, InProject):
    """What run, verify and bisect all take."""

    repeat: Count = option("The number of trials.", within=(1, MAX_TRIALS))


class Overlap(Options):
    concurrency: Count = option("Trials at once, in the real directory.", within=(1, 256))
