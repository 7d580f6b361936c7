"""A bundle's input: a minimization's result, or what --input names."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from carve.commands.bundle.files import whole
from carve.commands.bundle.subject import BundleSubject
from carve.commands.minimize.variables import read_variables
from carve.errors import CarveError
from carve.evidence.folders import read_record
from carve.evidence.records import MINIMIZATION_FILE, MINIMIZED_FOLDER, OWN_RUN
from carve.replay.redaction import SOURCE
from carve.workers.node.redirect import redirect

_NAMES = {f"{tool}_{name}" for tool in ("CARVE", "FAILTRACE") for name in ("INPUT", "INPUT_DIR")}


@dataclass(frozen=True)
class _StoredMinimization:
    """What a bundle reads of a `MinimizeResult`, whose module would bring in the whole search."""

    id: str
    path: Path
    minimized_path: Path
    place: str
    variables: list[str] | None  # None unless the input is variables.


def minimization_of(run: Path) -> Path | None:
    """The folder of the minimization whose final check this run is, if it is one."""
    folder = run.parent
    is_one = (folder / MINIMIZED_FOLDER).is_dir() and (folder / MINIMIZATION_FILE).exists()
    return folder if is_one and run.name == OWN_RUN else None


def with_minimized(subject: BundleSubject, folder: Path, given: Path | None) -> BundleSubject:
    result = read_record(folder / MINIMIZATION_FILE, _StoredMinimization)
    subject = replace(subject, title=f"minimization {result.id}")
    if result.variables is not None and not given:
        warning = "the minimized input holds values, so it was left out. To share it: --input "
        subject = replace(
            subject, warnings=[*subject.warnings, f"{warning}{result.minimized_path}"]
        )
        return _pointed(subject, {})
    # From the folder as it lies now, which may not be where it was written.
    minimized = folder / result.minimized_path.relative_to(result.path)
    subject = with_input(subject, given or minimized, result.place)
    if given and result.variables is not None:
        try:
            variables = read_variables(given.read_bytes())
        except (CarveError, ValueError) as error:
            raise CarveError(f"--input {given}: {error}") from error
        removed = dict.fromkeys(result.variables)
        return replace(subject, shared={**removed, **variables})
    return subject


def with_input(subject: BundleSubject, path: Path, place: str | None = None) -> BundleSubject:
    """In a replay's copy, the input lies at `place`, or else where it lay in the project."""
    stored = f"input/{path.name}"
    files = whole(path, stored, "--input")
    if place is None:
        inside = (os.path.relpath(path, it) for it in subject.origins if Path(it) in path.parents)
        place = next(inside, f".carve-{stored}")
    plan, moved = subject.plan, f"{SOURCE}/{place}".rstrip("/")
    experiment = plan.experiment.with_text(lambda text: redirect(text, (str(path),), moved))
    argv = tuple(word.replace("{input}", moved) for word in experiment.argv)
    experiment, places = replace(experiment, argv=argv), plan.places | {stored: place}
    plan = replace(plan, experiment=experiment, places=places)
    variable = "CARVE_INPUT_DIR" if path.is_dir() else "CARVE_INPUT"
    return _pointed(replace(subject, plan=plan, files=subject.files | files), {variable: moved})


def _pointed(subject: BundleSubject, env: dict[str, str | None]) -> BundleSubject:
    """The variables that lead to the input are the replay's to set, not the reader's."""
    plan = subject.plan
    experiment = replace(plan.experiment, env=plan.experiment.env | env)
    required = tuple(name for name in plan.required_env if name not in _NAMES)
    return replace(subject, plan=replace(plan, experiment=experiment, required_env=required))
