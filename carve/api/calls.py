"""Each job as Python callers and MCP clients see it: its arguments, its result and its manual."""

import functools
from collections.abc import Callable, Coroutine, Mapping
from typing import Annotated, Any, Unpack

from carve.api import options as opt
from carve.api.options import Command, Place, RunName, about
from carve.api.requests import Function, checked, request_from
from carve.api.running import Call
from carve.commands.bisect import job as bisecting
from carve.commands.bundle import job as bundling
from carve.commands.minimize import job as minimizing
from carve.commands.minimize.result import MinimizeResult
from carve.commands.progress import Listener, silent
from carve.commands.reduce import check as checking
from carve.commands.reduce import job as reducing
from carve.commands.reduce.result import ReduceResult
from carve.commands.trials import compare as comparing
from carve.commands.trials import inspect as inspecting
from carve.commands.trials import run as repeating
from carve.commands.trials import verify as verifying

Directory = Annotated[Place, about("The failing directory. It is copied, and never changed.")]


def _call[Q, R](
    function: Function,
    kind: type[Q],
    job: Callable[[Q, Listener], Coroutine[Any, Any, R]],
    progress: Listener | None,
    arguments: Mapping[str, Any],
) -> Call[R]:
    request = request_from(kind, checked(function, arguments))
    return Call(functools.partial(job, request), progress or silent)


def check(
    command: Command,
    directory: Directory = ".",
    *,
    progress: Listener | None = None,
    **options: Unpack[opt.CheckOptions],
) -> Call[checking.CheckResult]:
    """Run a command in a copy of a directory, and show the failure that reduce would lock onto.

    Takes a few runs. If it is the wrong failure, narrow it with `expect` or `signature`.
    """
    arguments = dict(options, command=command, directory=directory)
    return _call(check, checking.CheckRequest, checking.check, progress, arguments)


def reduce(
    command: Command,
    directory: Directory = ".",
    *,
    progress: Listener | None = None,
    **options: Unpack[opt.ReduceOptions],
) -> Call[ReduceResult]:
    """Reduce a directory to the fewest files and lines in which a command still fails the same way.

    The result, with a REPRO.md, is written to `path`; trust it if `verified` is true. This can
    take hundreds of runs: bound it with `time_budget`, and go on with `resume`.
    """
    arguments = dict(options, command=command, directory=directory)
    return _call(reduce, reducing.ReduceRequest, reducing.reduce, progress, arguments)


def minimize(
    command: Command,
    input: Annotated[Place, about("The file or directory to cut, from `cwd`. It is not changed.")],
    *,
    progress: Listener | None = None,
    **options: Unpack[opt.MinimizeOptions],
) -> Call[MinimizeResult]:
    """Cut one input (text, JSON, files or variables) down to what a command needs to fail.

    The command finds each candidate at {input}, and at $CARVE_INPUT or $CARVE_INPUT_DIR. The
    result is at `minimized_path`. Check both `status` and `final_verified`.
    """
    arguments = dict(options, command=command, input=input)
    return _call(minimize, minimizing.MinimizeRequest, minimizing.minimize, progress, arguments)


def run(
    command: Command, *, progress: Listener | None = None, **options: Unpack[opt.RunOptions]
) -> Call[repeating.RunResult]:
    """Repeat a command, record every trial, and group the failures.

    Trials run in the real directory, or with `jobs` in copies. Do this before a fix: the run is
    the baseline for verify, and its `id` also serves compare, inspect and bundle.
    """
    return _call(run, repeating.RunRequest, repeating.run, progress, dict(options, command=command))


def compare(
    run_a: RunName = "latest",
    run_b: RunName | None = None,
    *,
    progress: Listener | None = None,
    **options: Unpack[opt.CompareOptions],
) -> Call[comparing.CompareResult]:
    """Show how a failing trial of a run differs from a passing one, or one run from another."""
    arguments = dict(options, run_a=run_a, run_b=run_b)
    return _call(compare, comparing.CompareRequest, comparing.compare, progress, arguments)


def verify(
    command: Command,
    baseline: RunName,
    *,
    progress: Listener | None = None,
    **options: Unpack[opt.VerifyOptions],
) -> Call[verifying.VerifyResult]:
    """Check that the failure which a baseline run recorded no longer shows.

    Declare the fix with `allow_change`, as in "source:lock the queue". Only the status
    `target_not_observed` speaks for the fix; `inconclusive` comes with `reasons`.
    """
    arguments = dict(options, command=command, baseline=baseline)
    return _call(verify, verifying.VerifyRequest, verifying.verify, progress, arguments)


def bisect(
    command: Command,
    good: Annotated[str, about("A commit without the failure.")],
    *,
    progress: Listener | None = None,
    **options: Unpack[opt.BisectOptions],
) -> Call[bisecting.BisectResult]:
    """Find the git commit that brought a failure, even a flaky one: `first_bad`.

    Commits run in scratch copies, so the checkout is not touched.
    """
    arguments = dict(options, command=command, good=good)
    return _call(bisect, bisecting.BisectRequest, bisecting.bisect, progress, arguments)


def bundle(
    run: RunName = "latest",
    *,
    progress: Listener | None = None,
    **options: Unpack[opt.BundleOptions],
) -> Call[bundling.BundleResult]:
    """Write a directory that replays a failure with nothing but Python.

    `run` may also be the `path` of a minimization, a reduction or a bisect's candidate.
    Nothing is run, and nothing is overwritten.
    """
    return _call(bundle, bundling.BundleRequest, bundling.bundle, progress, dict(options, run=run))


def inspect(
    run: RunName = "latest",
    *,
    progress: Listener | None = None,
    **options: Unpack[opt.InspectOptions],
) -> Call[inspecting.InspectResult]:
    """Page through a run's trials or, with `trial`, through the output of one.

    For the next page, pass `next_offset` as `offset`, with the run's `id`.
    """
    arguments = dict(options, run=run)
    return _call(inspect, inspecting.InspectRequest, inspecting.inspect, progress, arguments)
