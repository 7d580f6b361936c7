"""Repeating a command, and recording and grouping its failures."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from carve.commands.command import criteria_of
from carve.commands.progress import Listener, silent
from carve.commands.trials.recipe import recipe_for
from carve.commands.trials.runner import record_trials
from carve.errors import CarveError
from carve.evidence import context as contexts
from carve.evidence.context import Context, Declared
from carve.evidence.folders import new_id
from carve.evidence.location import store_for
from carve.evidence.records import Recipe, RunStatus, Where
from carve.evidence.summary import RunSummary, summarise
from carve.options.requests import RunRequest
from carve.oracle.observation import Ending


@dataclass(frozen=True)
class RunResult(RunSummary):
    has_context: bool  # Whether the source is known and stood still, as a baseline's must.
    warnings: tuple[str, ...]

    @property
    def exit_status(self) -> int:
        if self.status is not RunStatus.COMPLETED or self.inconclusive:
            return 2
        return 1 if self.failed else 0


async def run(request: RunRequest, listener: Listener = silent) -> RunResult:
    recipe = _recipe(request)
    directory = Path(recipe.cwd)
    store = store_for(directory, request.store)
    context, warnings = await asyncio.to_thread(_capture, request, directory, store)
    recorded, context = await record_trials(
        store / "runs" / new_id(), recipe, request, context, listener
    )
    if context and context.unstable:
        changed = "; ".join(context.unstable)
        warnings.append(f"files changed during the run, so it cannot be a baseline ({changed})")
    if not recipe.timeout and any(t.seen.ending is Ending.TIMEOUT for t in recorded.trials):
        warnings.append(
            "the timeout was derived from the trials that finished: give --timeout to set it, "
            "and --expect-timeout if the hang is the failure"
        )
    has_context = context is not None and context.unstable == ()
    return RunResult(**vars(summarise(recorded)), has_context=has_context, warnings=tuple(warnings))


def _recipe(request: RunRequest) -> Recipe:
    names = request.capture_env
    for name in names:
        if not name or "=" in name:
            raise CarveError(f"--capture-env takes names, as in TZ,LANG: {name!r} is not one")
    defaults = Recipe(
        (),
        "",
        criteria_of(request),
        captured_env=dict.fromkeys(names),
        exclude=request.exclude,
        link=request.link,
        with_git=request.with_git,
    )
    recipe = recipe_for(request, defaults, request.concurrency)
    if recipe.where is Where.IN_PLACE and (recipe.exclude or recipe.link or recipe.with_git):
        raise CarveError("--exclude, --link and --with-git are for copies: add -j or --address")
    if recipe.where is Where.CLUSTER:
        for name in set(names) - {*recipe.env, *recipe.passed_env}:
            raise CarveError(
                f"--capture-env {name}: on a cluster the command gets the node's environment, "
                f"which carve does not read. Pass it on with --env {name}"
            )
    return recipe


def _capture(request: RunRequest, directory: Path, store: Path) -> tuple[Context | None, list[str]]:
    declared = Declared(
        _files("--context-input", request.context_input, directory),
        _files("--context-setup", request.context_setup, directory),
        _files("--context-source", request.context_source, directory),
    )
    asked = request.capture_context or declared != Declared()
    if request.capture_context is False and not asked:
        return None, []
    repository = None if declared.source else contexts.repository_of(directory)
    if not asked and not repository:
        return None, []
    try:
        return contexts.begin(directory, declared, repository, store), []
    except CarveError as error:
        if asked:
            raise
        return None, [f"this run cannot be a baseline: {error}"]


def _files(option: str, paths: Sequence[str], directory: Path) -> tuple[str, ...]:
    for path in paths:
        if not os.path.isfile(directory / path):
            why = "is not a regular file" if os.path.exists(directory / path) else "does not exist"
            raise CarveError(f"{option} {path} {why}")
    return tuple(sorted({os.path.relpath(directory / path, directory) for path in paths}))
