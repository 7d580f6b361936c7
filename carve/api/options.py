"""The keyword arguments of each job. They are named after the command line's options."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from pydantic import AfterValidator, Field, WithJsonSchema

from carve.units import parse_duration


def about(description: str) -> Any:
    return Field(description=description)


def _seconds(duration: float | str) -> float:
    return parse_duration(duration if isinstance(duration, str) else f"{duration:f}s")


def _several(texts: str | Sequence[str]) -> Sequence[str]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


def _assignments(env: Mapping[str, str] | Sequence[str]) -> Sequence[str]:
    return [f"{key}={value}" for key, value in env.items()] if isinstance(env, Mapping) else env


Count = Annotated[int, Field(ge=1)]
Duration = Annotated[float | str, AfterValidator(_seconds)]
Texts = Annotated[str | Sequence[str], AfterValidator(_several)]
Place = Annotated[
    str | Path, AfterValidator(lambda path: Path(path)), WithJsonSchema({"type": "string"})
]
Level = Literal["files", "blocks", "lines", "chars"]
Command = Annotated[
    str | Sequence[str], about("A list is literal argv. A string is run by /bin/sh.")
]
RunName = Annotated[
    str | Path,
    AfterValidator(lambda name: str(name)),
    WithJsonSchema({"type": "string"}),
    about("A run: `latest`, an id, eight or more characters of one, or a result's `path`."),
]


class FailureOptions(TypedDict, total=False):
    expect: Annotated[Texts, about("The failure's output matches these Python regexes.")]
    signature: Annotated[Texts, about("The failure's output contains these texts.")]
    stdout_contains: Texts
    stderr_contains: Texts
    stdout_regex: Texts
    stderr_regex: Texts
    regex_flags: Annotated[str, about("Any of i, m, s, u and x.")]
    expect_exit: Annotated[int, about("The failure exits with this status.")]
    ignore_exit: Annotated[bool, about("Let the exit status change.")]
    any_failure: Annotated[bool, about("Accept any non-zero exit.")]
    expect_timeout: Annotated[bool, about("The failure is a hang that outlasts `timeout`.")]
    junit_test: Annotated[str, about("This test fails in the JUnit file at {testReport}.")]
    junit_message: str
    nunit_test: Annotated[str, about("This test fails in the NUnit file at {testReport}.")]
    nunit_message: str
    require_stdout_contains: Annotated[Texts, about("A run without these does not count.")]
    require_stderr_contains: Texts


class CommandOptions(TypedDict, total=False):
    timeout: Annotated[Duration, about("For one run: seconds, or 500ms, 10m. Default: derived.")]
    env: Annotated[
        Mapping[str, str] | Sequence[str],
        AfterValidator(_assignments),
        about("Variables for the command: a mapping, or a list of KEY=VALUE and KEY to pass on."),
    ]
    setup: Annotated[str, about("Shell command, run once on each node; in bisect, each commit.")]
    teardown: Annotated[str, about("Shell command, run after every run.")]
    jobs: Annotated[Count, about("Scratch copies that run at once.")]
    no_ray: Annotated[bool, about("Host the workers in this process.")]
    address: Annotated[str, about("An existing Ray cluster. Default: $CARVE_ADDRESS.")]
    cpus_per_run: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    resources: Annotated[dict[str, float], about("Ray resources that one run needs.")]
    node_wait: Annotated[Duration, about("Give up after so long with no node. Default: 10m.")]


class CopyOptions(TypedDict, total=False):
    exclude: Annotated[Texts, about("Gitignore patterns to leave out of the copies.")]
    link: Annotated[Texts, about("Gitignore patterns to link to instead of copying.")]
    with_git: Annotated[bool, about("Copy .git too.")]


class StoreOptions(TypedDict, total=False):
    store: Annotated[Place, about("Where evidence is kept. Default: the state directory.")]


class ProjectOptions(StoreOptions, total=False):
    cwd: Annotated[Place, about("The project's directory.")]


class OutputOptions(TypedDict, total=False):
    max_output_bytes: Annotated[Count, about("Kept of one run. Default: 16 MiB.")]
    max_total_output_bytes: Annotated[Count, about("Kept of all runs. Default: 256 MiB.")]


class CutOptions(FailureOptions, CommandOptions, CopyOptions, total=False):
    must_pass: Annotated[str, about("Shell command that must succeed on all that is kept.")]
    allow_flaky: Annotated[bool, about("Accept a failure that shows only in some runs.")]


class BudgetOptions(TypedDict, total=False):
    time_budget: Annotated[Duration, about("Then stop, with the best result: seconds, or 10m.")]
    resume: Annotated[bool, about("Go on from where the same call was stopped.")]


class CheckOptions(CutOptions, StoreOptions, total=False):
    verify: Annotated[Count, about("Runs for each flaky candidate.")]
    keep: Annotated[Texts, about("Gitignore patterns that are never deleted or edited.")]
    only: Annotated[Texts, about("Gitignore patterns: reduce only these.")]


class ReduceOptions(CheckOptions, BudgetOptions, total=False):
    level: Annotated[Level, about("How deep to cut. Default: lines.")]
    output: Annotated[Place, about("Where the result goes. Default: ./carve-out.")]
    force: Annotated[bool, about("Replace an earlier result.")]
    stdout: Annotated[bool, about("Write no tree, and return REPRO.md as `repro`.")]
    report: Annotated[Place, about("Write an HTML page that shows what was cut.")]
    max_runs: Count
    shrink_command: Annotated[bool, about("Drop the command's arguments that change nothing.")]
    warm: Annotated[Texts, about("Gitignore patterns of build output that stays between runs.")]


class MinimizeOptions(CutOptions, BudgetOptions, ProjectOptions, OutputOptions, total=False):
    format: Annotated[Literal["text", "json", "files", "env"], about("Default: from the path.")]
    level: Annotated[Level, about("For text (default: chars) and files (default: files).")]
    repeat: Annotated[Count, about("The most runs for each candidate. Default: 1.")]
    min_failures: Annotated[Count, about("So many of them must fail. Default: 1.")]
    max_evaluations: Annotated[Count, about("Candidates, with the baseline and the final check.")]
    max_input_bytes: Annotated[Count, about("Default: 16 MiB.")]
    max_candidate_bytes: Annotated[Count, about("Stop once the candidates add up to this.")]


class TrialOptions(CommandOptions, ProjectOptions, OutputOptions, total=False):
    concurrency: Annotated[Count, about("Trials at once in the real directory, without `jobs`.")]


class RunOptions(TrialOptions, FailureOptions, CopyOptions, total=False):
    repeat: Annotated[Count, about("The number of trials. Default: 10.")]
    capture_env: Annotated[Texts, about("Record the values of these variables.")]
    capture_context: Annotated[bool, about("Record the source, for verify. Default: in git.")]
    context_input: Annotated[Texts, about("Record these files as inputs.")]
    context_setup: Annotated[Texts, about("Record these files as set-up, such as lock files.")]
    context_source: Annotated[Texts, about("Record these files, and no others, as source.")]


class VerifyOptions(TrialOptions, total=False):
    repeat: Annotated[Count, about("The number of trials. Default: enough to rule out luck.")]
    allow_change: Annotated[
        Texts,
        about(
            "FIELD:REASON for each intended change to command, source, inputs, setup, "
            "environment, timeout or concurrency."
        ),
    ]
    healthy_exit_codes: Annotated[Sequence[int], about("How a clean trial exits. Default: [0].")]


class BisectOptions(FailureOptions, CommandOptions, ProjectOptions, OutputOptions, total=False):
    bad: Annotated[str, about("A later commit with the failure. Default: HEAD.")]
    confidence: Annotated[float, about("Stop at this. Default: 0.95.")]
    min_rate: Annotated[float, about("The rarest failure to wait for. Default: 0.05.")]
    max_runs: Count
    repeat: Annotated[Count, about("Fixed rule: trials for each commit.")]
    min_failures: Annotated[Count, about("Fixed rule: failures that make a commit bad.")]
    setup_timeout: Annotated[Duration, about("For one commit's `setup`. Default: derived.")]
    carry: Annotated[Texts, about("Paths of the checkout to put into every commit.")]
    with_git: Annotated[bool, about("Give each commit a .git. Default: true.")]
    healthy_exit_codes: Annotated[Sequence[int], about("How a clean trial exits. Default: [0].")]
    skip_exit_codes: Annotated[Sequence[int], about("Step round a commit that exits so.")]
    inconclusive_exit_codes: Annotated[Sequence[int], about("Stop if a commit exits so.")]


class CompareOptions(ProjectOptions, total=False):
    trial_a: Count
    trial_b: Count
    max_lines: Annotated[Count, about("Of each diff. Default: 200.")]
    max_bytes: Annotated[Count, about("Read of each stream. Default: 64 KiB.")]
    raw: Annotated[bool, about("Do not normalise paths, times, addresses and colours.")]


class BundleOptions(ProjectOptions, total=False):
    files: Annotated[Texts, about("Source files to include, from the run's directory.")]
    input: Annotated[Place, about("A file or directory, passed on as $CARVE_INPUT[_DIR].")]
    command: Annotated[Command, about("Replay this instead of the recorded command.")]
    include_evidence: Annotated[bool, about("Add the original logs.")]
    include_env: Annotated[Texts, about("Share the recorded values of these variables.")]
    env_file: Annotated[Place, about("Values to share: .env, or JSON in which null unsets.")]
    max_bundle_bytes: Annotated[Count, about("Default: 512 MiB.")]
    output: Annotated[Place, about("A new directory. Default: in the store.")]


class InspectOptions(ProjectOptions, total=False):
    filter: Literal["all", "matched", "failed", "passed", "unhealthy"]
    limit: Annotated[Count, about("Trials on a page. Default: 20.")]
    trial: Annotated[Count, about("Return this trial's output instead of a page of trials.")]
    stream: Literal["stdout", "stderr", "report"]
    max_bytes: Annotated[Count, about("Of each stream. Default: 16 KiB.")]
    offset: Annotated[int, about("Trials or bytes to skip. Below 0: from the end.")]
