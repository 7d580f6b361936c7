"""Writing a directory that replays a failure without carve."""

import asyncio
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from carve.commands.bundle import files as bundle_files
from carve.commands.bundle.input import minimization_of, with_input, with_minimized
from carve.commands.bundle.page import bundle_page
from carve.commands.bundle.secrets import redactor_for, without_secrets
from carve.commands.bundle.subject import BundleSubject, of_result, of_run
from carve.commands.command import as_argv, directory_of
from carve.commands.minimize.variables import is_json, read_variables
from carve.commands.progress import Listener, Progress, silent
from carve.errors import CarveError
from carve.evidence.folders import make_private, new_id
from carve.evidence.location import store_for
from carve.evidence.runs import open_run
from carve.options.requests import BundleRequest
from carve.replay.kit import write_kit
from carve.replay.manifest import walk
from carve.replay.plan import ReplayPlan
from carve.replay.redaction import spell
from carve.tree.scan import RESULT_MARKER
from carve.tree.text import MAX_TEXT_BYTES
from carve.workers.scratch import Scratch

_MAX_ENV_FILE_BYTES = 1 << 20


@dataclass(frozen=True)
class BundleResult:
    id: str
    path: Path
    run_id: str | None  # None for a reduction.
    commit: str | None
    command: tuple[str, ...]
    files: int
    bytes: int
    has_evidence: bool
    included_env: tuple[str, ...]
    required_env: tuple[str, ...]  # To be set by whoever replays it.
    prerequisites: tuple[str, ...]
    warnings: tuple[str, ...]


async def bundle(request: BundleRequest, listener: Listener = silent) -> BundleResult:
    listener(Progress("writing the bundle"))
    work = asyncio.ensure_future(asyncio.to_thread(_bundle, request))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        return await work  # A thread cannot be stopped, and the caller must learn what it wrote.


def _bundle(request: BundleRequest) -> BundleResult:
    directory, name = directory_of(request.cwd), new_id()
    final = store_for(directory, request.store) / "bundles" / name
    if request.output:
        final = Path(os.path.abspath(directory / request.output))
    if os.path.lexists(final):
        raise CarveError(f"{final} exists, and a bundle overwrites nothing. Choose another with -o")
    with Scratch() as scratch:
        subject = _subject(request, directory, scratch)
        shared = _shared_env(request, subject, directory)
        origins = (subject.files | subject.evidence).values()
        sizes = (file.lstat().st_size for file in origins if file.is_file())
        bundle_files.require_room(sum(sizes), request.max_bundle_bytes)
        redactor = redactor_for(subject, shared)
        subject = without_secrets(subject, redactor, scratch)
        naming = _naming_origin(subject)
        plan = _plan(subject, shared, bool(naming)).redacted(redactor)
        if not request.output:
            make_private(final.parent)
        with bundle_files.new_directory(final) as root:
            bundle_files.copy_files(subject.files | subject.evidence, root)
            (root / "source").mkdir(exist_ok=True)
            page = bundle_page(subject, plan)
            (root / "README.md").write_text(page, encoding="utf-8")
            write_kit(root, root, plan, list(walk(root)))
            written = [root / path for path in walk(root) if (root / path).is_file()]
            size = sum(file.lstat().st_size for file in written)
            bundle_files.require_room(size, request.max_bundle_bytes)
    return BundleResult(
        name,
        final,
        subject.run_id,
        subject.commit,
        tuple(map(spell, plan.experiment.argv)),
        len(written),
        size,
        bool(subject.evidence),
        tuple(sorted(shared)),
        plan.required_env,
        plan.prerequisites,
        tuple(_warnings(subject, naming)),
    )


def _subject(request: BundleRequest, directory: Path, scratch: Path) -> BundleSubject:
    reference = request.run
    path = directory / os.path.expanduser(reference)
    is_named = reference not in ("", "latest", "last") and "\0" not in reference
    minimization = None
    if is_named and os.path.isfile(path / RESULT_MARKER):
        subject = of_result(path.resolve(), request.files, request.include_evidence)
    else:
        run = open_run(reference, directory, request.store)
        subject = of_run(run, request.files, request.include_evidence, scratch)
        minimization = minimization_of(run.path)
    if request.command is not None:
        experiment = replace(subject.plan.experiment, argv=as_argv(request.command, directory))
        subject = replace(subject, plan=replace(subject.plan, experiment=experiment))
    given = Path(os.path.abspath(directory / request.input)) if request.input else None
    if minimization:
        return with_minimized(subject, minimization, given)
    return with_input(subject, given) if given else subject


def _shared_env(
    request: BundleRequest, subject: BundleSubject, directory: Path
) -> dict[str, str | None]:
    names = request.include_env
    for name in names:
        if name not in subject.values:
            raise CarveError(
                f"--include-env {name}: no value of it was recorded. Give one with --env-file"
            )
    shared = subject.shared | {name: subject.values[name] for name in names}
    return shared | (_read_env_file(directory / request.env_file) if request.env_file else {})


def _read_env_file(path: Path) -> dict[str, str | None]:
    wanted = 'write a JSON object of strings, with null to unset: {"TZ": "UTC", "CI": null}'
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_ENV_FILE_BYTES + 1)
        if len(data) > _MAX_ENV_FILE_BYTES:
            raise CarveError(f"it is larger than {_MAX_ENV_FILE_BYTES >> 20} MiB")
        values = json.loads(data) if is_json(data) else read_variables(data)
    except OSError as error:
        raise CarveError(f"cannot read --env-file {path}: {error.strerror}") from error
    except (CarveError, ValueError, RecursionError) as error:
        raise CarveError(f"--env-file {path}: {error}") from error
    if not isinstance(values, dict):
        raise CarveError(f"--env-file {path}: {wanted}")
    for name, value in values.items():
        if not isinstance(value, str | None):
            raise CarveError(f"--env-file {path}: {name} is not a string: {wanted}")
        if not name or "=" in name or "\0" in name + (value or ""):
            raise CarveError(f"--env-file {path}: no environment can hold {name!r} like this")
    return dict(values)


def _plan(subject: BundleSubject, shared: dict[str, str | None], names_origin: bool) -> ReplayPlan:
    plan = subject.plan
    return replace(
        plan,
        experiment=replace(plan.experiment, env=plan.experiment.env | shared),
        required_env=tuple(name for name in plan.required_env if name not in shared),
        origins=subject.origins if names_origin else plan.origins,
        artifacts="replay-artifacts",
    )


def _naming_origin(subject: BundleSubject) -> list[str]:
    """The files that spell out the project's path, which a replay points at its copy."""
    return [
        path
        for path, file in subject.files.items()
        if subject.origins and file.is_file() and file.stat().st_size <= MAX_TEXT_BYTES
        if os.fsencode(subject.origins[0]) in file.read_bytes()
    ]


def _warnings(subject: BundleSubject, naming: list[str]) -> list[str]:
    warnings = [*subject.warnings, *(f"{path} holds the project's own path" for path in naming[:5])]
    if subject.run_id and not any(path.startswith("source/") for path in subject.files):
        warnings.append("it holds no source: name each file that the command needs with --file")
    if subject.evidence and subject.run_id:
        warnings.append("logs/ holds output and paths: read it before you share")
    return warnings
