"""What run, verify and bisect all take, checked and turned into the recipe that is stored."""

import hashlib
import os
from collections.abc import Sequence

from carve.commands.command import as_argv, directory_of, parse_env, require_program
from carve.errors import CarveError
from carve.evidence.records import Recipe, Where
from carve.options.groups import Placement, Repetition
from carve.workers.pool.hosting import usable_cpus


def recipe_for(options: Repetition, defaults: Recipe, overlap: int | None = None) -> Recipe:
    """Nothing that names a program or steers one is ever taken from `defaults`.

    `overlap` is --concurrency.
    """
    directory, given = directory_of(options.cwd), vars(options)
    where, concurrency = _width(options, overlap, defaults)
    if where is Where.IN_PLACE and (
        options.setup or options.resources or options.cpus_per_run != 1
    ):
        raise CarveError("--setup, --resources and --cpus-per-run need -j or --address")
    argv, env = as_argv(options.command, directory), parse_env(options.env)
    if not (where is Where.CLUSTER or options.setup or "PATH" in env):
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
        setup=options.setup,
        teardown=options.teardown,
        exclude=defaults.exclude,
        link=defaults.link,
        with_git=defaults.with_git,
        max_output_bytes=given.get("max_output_bytes", defaults.max_output_bytes),
        max_total_output_bytes=given.get("max_total_output_bytes", defaults.max_total_output_bytes),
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


def _width(placement: Placement, overlap: int | None, defaults: Recipe) -> tuple[Where, int | None]:
    if overlap is not None:
        if on_cluster(placement) or placement.jobs is not None:
            raise CarveError(
                "--concurrency overlaps trials in the real directory, while -j and --address "
                "(or CARVE_ADDRESS) run them in copies: give one or the other"
            )
        return Where.IN_PLACE, overlap
    if on_cluster(placement):
        inherited = defaults.concurrency if defaults.where is Where.CLUSTER else None
        return Where.CLUSTER, inherited if placement.jobs is None else placement.jobs
    if placement.jobs is not None:
        return Where.COPIES, placement.jobs
    if defaults.where is Where.CLUSTER:  # A stored record never chooses a host to connect to.
        return Where.COPIES, usable_cpus()
    return defaults.where, defaults.concurrency
