"""What run, verify and bisect all take, checked and turned into the recipe that is stored."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from carve.commands.bounds import directory_of, require_range
from carve.commands.command import as_argv, parse_env, require_program
from carve.errors import CarveError
from carve.evidence.records import Recipe, Where
from carve.units import LONGEST_SECONDS
from carve.workers.pool.hosting import usable_cpus
from carve.workers.pool.pool import Placement

MAX_TRIALS = 100_000
MAX_CONCURRENCY = 256
_MAX_OUTPUT_BYTES = 1 << 30  # A trial's output passes through memory.


@dataclass(frozen=True, kw_only=True)
class TrialOptions:
    """How to run the command. None leaves a setting to its default, or to the baseline."""

    command: str | Sequence[str]
    cwd: Path = Path()
    repeat: int | None = None
    timeout: float | None = None
    concurrency: int | None = None
    # With `jobs` or `address`, trials run in scratch copies. Otherwise they run in `cwd`.
    placement: Placement = field(default_factory=Placement)
    env: Sequence[str] = ()
    teardown: str | None = None
    max_output_bytes: int | None = None
    max_total_output_bytes: int | None = None
    store: Path | None = None


def recipe_for(options: TrialOptions, defaults: Recipe) -> Recipe:
    """Nothing that names a program or steers one is ever taken from `defaults`."""
    directory, placement = directory_of(options.cwd), options.placement
    require_range("--repeat", options.repeat, 1, MAX_TRIALS)
    require_range("--timeout", options.timeout, 0.001, LONGEST_SECONDS)
    require_range("--max-output-bytes", options.max_output_bytes, 1, _MAX_OUTPUT_BYTES)
    require_range("--max-total-output-bytes", options.max_total_output_bytes, 1)
    where, concurrency = _width(options, defaults)
    if where is Where.IN_PLACE:
        require_range("--concurrency", concurrency, 1, MAX_CONCURRENCY)
        if placement.setup or placement.resources or placement.cpus_per_run != 1:
            raise CarveError("--setup, --resources and --cpus-per-run need -j or --address")
    require_range("-j", concurrency, 1, MAX_TRIALS)
    argv, env = as_argv(options.command, directory), parse_env(options.env)
    if not (where is Where.CLUSTER or placement.setup or "PATH" in env):
        require_program(argv, directory)
    timeout = options.timeout or defaults.timeout
    if defaults.criteria.hang and not timeout:
        raise CarveError("--expect-timeout needs --timeout, to say how long is too long")
    plain_env, passed_env = stored_env(env, options.env)
    return Recipe(
        argv,
        str(directory),
        defaults.criteria,
        options.repeat or defaults.repeat,
        timeout,
        where,
        concurrency,
        env=plain_env,
        passed_env=passed_env,
        captured_env={name: env.get(name, os.getenv(name)) for name in defaults.captured_env},
        setup=placement.setup,
        teardown=options.teardown,
        exclude=defaults.exclude,
        link=defaults.link,
        with_git=defaults.with_git,
        max_output_bytes=options.max_output_bytes or defaults.max_output_bytes,
        max_total_output_bytes=options.max_total_output_bytes or defaults.max_total_output_bytes,
    )


def stored_env(
    env: dict[str, str | None], assignments: Sequence[str]
) -> tuple[dict[str, str | None], dict[str, str]]:
    """A recipe's `env` and `passed_env`."""
    passed = sorted(name for name in assignments if "=" not in name)
    return (
        {name: value for name, value in env.items() if name not in passed},
        {name: digest_of_value(env[name] or "") for name in passed},
    )


def on_cluster(placement: Placement) -> bool:
    return bool(placement.address) and not placement.no_ray


def digest_of_value(value: str) -> str:
    return hashlib.sha256(os.fsencode(value)).hexdigest()


def _width(options: TrialOptions, defaults: Recipe) -> tuple[Where, int | None]:
    placement = options.placement
    if options.concurrency is not None:
        if on_cluster(placement) or placement.jobs is not None:
            raise CarveError(
                "--concurrency overlaps trials in the real directory, while -j and --address "
                "(or CARVE_ADDRESS) run them in copies: give one or the other"
            )
        return Where.IN_PLACE, options.concurrency
    if on_cluster(placement):
        inherited = defaults.concurrency if defaults.where is Where.CLUSTER else None
        return Where.CLUSTER, inherited if placement.jobs is None else placement.jobs
    if placement.jobs is not None:
        return Where.COPIES, placement.jobs
    if defaults.where is Where.CLUSTER:  # A stored record never chooses a host to connect to.
        return Where.COPIES, usable_cpus()
    return defaults.where, defaults.concurrency
