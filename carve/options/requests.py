"""What each command can be asked. A class's docstring is its manual in Python and MCP."""

import math
from pathlib import Path
from typing import Literal, Never

from carve.options.declaring import argument, option
from carve.options.groups import (
    MAX_TRIALS,
    BaseRequest,
    Budget,
    Copying,
    Expectation,
    Experiment,
    InProject,
    OutputLimits,
    Overlap,
    Repetition,
    Selection,
)
from carve.options.kinds import (
    Age,
    Bytes,
    Choice,
    Command,
    Count,
    Duration,
    ExitCodes,
    Flag,
    Globs,
    Integer,
    Location,
    NameOrPath,
    Number,
    RunName,
    Text,
    Texts,
    VariableNames,
)

Levels = Literal["files", "blocks", "lines", "chars"]
_INHERITED = "as in the baseline"


class CheckRequest(Experiment, Selection, BaseRequest):
    """Run a command in a copy of a directory, and show the failure that reduce would lock onto.

    Takes a few runs. If it is the wrong failure, narrow it with `expect` or `signature`.
    """

    directory: Location[Path] = argument(
        "The failing directory. It is copied, and never changed.", default=".", kw_only=False
    )
    verify: Count = option("Runs for each flaky candidate.")
    no_narrow: Flag = option("Run the command as given every time, not only the failing test.")


class ReduceRequest(CheckRequest, Budget):
    """Reduce a directory to the fewest files and lines in which a command still fails the same way.

    The result, with a REPRO.md, is written to `path`; trust it if `verified` is true. This can
    take hundreds of runs: bound it with `time_budget`, and go on with `resume`.
    """

    good: NameOrPath = option(
        "A commit or directory on which the command passes, to prove the cause.",
        "REV|DIR",
        unless_given="looked for in git",
    )
    no_good: Flag = option("Do not look for a passing version.")
    smallest: Flag = option("Keep any cut that leaves the same failure, whatever its cause.")
    one_file: Flag = option("Also join the surviving files into one, where the language allows.")
    level: Choice[Levels, Never] = option("How deep to cut.", default="lines")
    output: Location = option(
        "Write the result here.", "DIR", flags="-o --output", unless_given="./carve-out"
    )
    force: Flag = option("Replace an earlier result.")
    stdout: Flag = option("Print REPRO.md instead of writing a tree. In a result, it is `repro`.")
    report: Location = option("Write an HTML page that shows what was cut.")
    max_runs: Count = option("Stop after this many runs.")
    shrink_command: Flag = option("Drop the command's arguments that change nothing.")
    warm: Globs = option("Build output that stays in a slot between probes.")


class MinimizeRequest(Experiment, Budget, OutputLimits, InProject):
    """Cut one input (text, bytes, JSON, files or variables) down to what a command needs to fail.

    The command finds each candidate at {input}, and at $CARVE_INPUT or $CARVE_INPUT_DIR. The
    result is at `minimized_path`. Check both `status` and `final_verified`.
    """

    input: Location[Path] = argument(
        "The file or directory to cut. It is not changed.", kw_only=False
    )
    format: Choice[Literal["text", "binary", "json", "files", "env"]] = option(
        "What the input is.", unless_given="from the path"
    )
    level: Choice[Levels] = option("How deep to cut.", unless_given="chars in text; files")
    repeat: Count[int] = option(
        "The most runs for each candidate.", default=1, within=(1, MAX_TRIALS)
    )
    min_failures: Count[int] = option("So many of them must fail.", default=1)
    max_evaluations: Count = option(
        "Stop after this many candidates, with the baseline and the final check.",
        within=(2, math.inf),
    )
    max_runs: Count = option("Another name for --max-evaluations.", within=(2, math.inf))
    max_input_bytes: Bytes[int] = option("Refuse a larger input.", default=16 << 20)
    max_candidate_bytes: Bytes = option("Stop once the candidates add up to this.")


class RunRequest(Repetition, Overlap, Expectation, Copying):
    """Repeat a command, record every trial, and group the failures.

    Trials run in the real directory, or with `jobs` in copies. Do this before a fix: the run is
    the baseline for verify, and its `id` also serves compare, inspect and bundle.
    """

    repeat: Count = option("The number of trials.", default=10)
    jobs: Count = option("Run in so many scratch copies.", unless_given="in place")
    capture_env: VariableNames = option("Record the values of these variables.")
    capture_context: Flag[None] = option(
        "Record what the source is, for verify.",
        flags="--capture-context/--no-capture-context",
        default=None,
        unless_given="in a git repository",
    )
    context_input: Texts = option("Record this file as an input.", "FILE")
    context_setup: Texts = option("Record this file as set-up, such as a lock file.", "FILE")
    context_source: Texts = option("Record these files, and no others, as source.", "FILE")


class VerifyRequest(Repetition, Overlap):
    """Check that the failure which a baseline run recorded no longer shows.

    Declare the fix with `allow_change`, as in "source:lock the queue". Only the status
    `target_not_observed` speaks for the fix; `inconclusive` comes with `reasons`.
    """

    baseline: RunName[Never] = argument("The run that recorded the failure.", kw_only=False)
    allow_change: Texts = option(
        "Declare a change to command, source, inputs, setup, environment, timeout or concurrency, "
        "as FIELD:REASON.",
        "FIELD:REASON",
    )
    repeat: Count = option("The number of trials.", unless_given="enough to rule out luck")
    healthy_exit_codes: ExitCodes = option(
        "How a trial without the failure may exit.", flags="--healthy-exit-code", unless_given="0"
    )
    jobs: Count = option("Run in so many scratch copies.", unless_given=_INHERITED)
    timeout: Duration = option("For one run.", unless_given=_INHERITED)
    max_output_bytes: Bytes[int] = option("Output kept of one run.", unless_given=_INHERITED)
    max_total_output_bytes: Bytes[int] = option("Output kept of all runs.", unless_given=_INHERITED)


class BisectRequest(Repetition, Expectation):
    """Find the git commit that brought a failure, even a flaky one: `first_bad`.

    Commits run in scratch copies, so the checkout is not touched.
    """

    good: Text[str] = argument("A commit without the failure.", metavar="REV", kw_only=False)
    bad: Text[str] = option("A later commit with it.", "REV", default="HEAD")
    no_narrow: Flag = option("Run the command as given every time, not only the failing test.")
    confidence: Number[float] = option("Stop at this.", "P", default=0.95, within=(0.5, 0.999999))
    min_rate: Number[float] = option(
        "The rarest failure to wait for.", "P", default=0.05, within=(0.001, 0.999)
    )
    max_runs: Count = option("Stop after this many trials.", within=(1, MAX_TRIALS))
    repeat: Count = option("Fixed rule: trials for each commit.")
    min_failures: Count = option("Fixed rule: failures that make it bad.", within=(1, MAX_TRIALS))
    setup: Text = option("Build each commit with this. One that fails is stepped round.")
    setup_timeout: Duration = option("For one --setup.", unless_given="from the first one")
    carry: Texts = option("Put this from your checkout into every commit.", "PATH")
    with_git: Flag = option("Give each commit a .git.", flags="--with-git/--no-git", default=True)
    healthy_exit_codes: ExitCodes = option(
        "A run that exits with this passes.", flags="--healthy-exit-code", unless_given="0"
    )
    skip_exit_codes: ExitCodes = option(
        "Step round a commit that exits with this.", flags="--skip-exit-code"
    )
    inconclusive_exit_codes: ExitCodes = option(
        "Stop if a commit exits with this.", flags="--inconclusive-exit-code"
    )


class CompareRequest(InProject):
    """Show how a failing trial of a run differs from a passing one, or one run from another."""

    run_a: RunName[str] = argument("The first run.", default="latest", kw_only=False)
    run_b: RunName = argument("The second, if it is another.", default=None, kw_only=False)
    trial_a: Count = option("The trial of the first run.")
    trial_b: Count = option("The trial of the second.")
    max_lines: Count[int] = option("Of each diff.", default=200, within=(1, 10_000))
    max_bytes: Bytes[int] = option("Read of each stream.", default=64 << 10, within=(1, 1 << 20))
    raw: Flag = option("Do not normalise paths, times, addresses and colours.")


class BundleRequest(InProject):
    """Write a directory that replays a failure with nothing but Python.

    `run` may also be the `path` of a minimization, a reduction or a bisect's candidate.
    Nothing is run, and nothing is overwritten.
    """

    run: RunName[str] = argument("What to bundle.", default="latest", kw_only=False)
    files: Texts = option("A source file, from the run's directory.", "PATH", flags="--file")
    input: Location = option("A file or directory, passed on as $CARVE_INPUT[_DIR].")
    command: Command = option("Replay this instead of the recorded command.")
    include_evidence: Flag = option("Add the original logs, with secrets masked.")
    include_env: VariableNames = option("Share the recorded values of these variables.")
    env_file: Location = option("Values to share: .env, or JSON (null unsets).")
    max_bundle_bytes: Bytes[int] = option("Refuse a larger bundle.", default=512 << 20)
    output: Location = option(
        "A new directory.", "DIR", flags="-o --output", unless_given="in the store"
    )


class InspectRequest(InProject):
    """Page through a run's trials or, with `trial`, through the output of one.

    For the next page, pass `next_offset` as `offset`, with the run's `id`.
    """

    run: RunName[str] = argument("The run.", default="latest", kw_only=False)
    filter: Choice[Literal["all", "matched", "failed", "passed", "unhealthy"], Never] = option(
        "List only these trials.", default="all"
    )
    limit: Count[int] = option("Trials on a page.", default=20, within=(1, 1000))
    trial: Count = option("Show this trial's output instead.")
    stream: Choice[Literal["stdout", "stderr", "report"]] = option("Show only this of it.")
    max_bytes: Bytes[int] = option("Of each stream.", default=16 << 10, within=(4, 1 << 20))
    offset: Integer[int] = option("Trials or bytes to skip. Below 0: from the end.", default=0)


class Stores(InProject):
    all_projects: Flag = option("Take in the stores of all other projects.")
    limit: Count[int] = option("Entries to list.", default=100, within=(1, 10_000))


class ArtifactsRequest(Stores):
    max_bytes: Integer = option("Exit 1 if the evidence is larger.", within=(0, math.inf))


class PruneRequest(Stores):
    older_than: Age = option("Such as 7d or 12h.", default="30d")
    keep: Integer[int] = option("Spare the newest N of each kind.", default=0, within=(0, math.inf))
    dry_run: Flag = option("List what would go, and remove nothing.")
