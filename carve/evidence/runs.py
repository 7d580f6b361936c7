"""Finding a stored run by what the user typed, and reading it back."""

import os
from dataclasses import replace
from pathlib import Path

from carve.errors import CarveError
from carve.evidence.folders import ID, SHORT_ID_LENGTH, damaged, in_use, read_record
from carve.evidence.location import store_for
from carve.evidence.records import (
    RUN_FILE,
    STREAM_FILES,
    TRIAL_FILE,
    Header,
    Run,
    RunStatus,
    Trial,
    trial_folder,
)
from carve.units import plural

_LATEST = ("latest", "last")
_AMBIGUOUS_SHOWN = 8


def open_run(reference: str | Path, project: Path, store: Path | None = None) -> Run:
    return load_run(find_run(reference, project, store))


def find_run(reference: str | Path, project: Path, store: Path | None = None) -> Path:
    """The directory meant by `latest`, an id, the start of one, or a path from `project`."""
    text = os.fspath(reference)
    if not text or "\0" in text:
        raise CarveError("name a run: `latest`, an id, or the path of a run")
    path = project / os.path.expanduser(text)
    if text not in _LATEST:
        if os.path.isfile(path) and path.name == RUN_FILE:
            return path.parent.resolve()
        # A verification holds one run, and stands for it.
        for folder in (path, path / "run"):
            if os.path.lexists(folder / RUN_FILE):
                return folder.resolve()
        if "/" in text:
            why = f"it holds no {RUN_FILE}" if os.path.exists(path) else "there is no such path"
            raise CarveError(f"{text} is not a run: {why}")
    root = store_for(project, store)
    runs = _folders(root / "runs")
    if not runs:
        raise CarveError(
            f"no run is recorded for {project.resolve()} (in {root}). Record one with `carve run`, "
            "or name another project with --cwd"
        )
    if text in _LATEST:
        return runs[-1]
    found = [
        folder
        for folder in runs + _folders(root / "verifications")
        if folder.name.startswith(text) or folder.name.partition("-")[2].startswith(text.lower())
    ]
    if not found:
        raise CarveError(f"no run {text} in {root}. `carve artifacts` lists the runs")
    if len(text) < SHORT_ID_LENGTH:
        raise CarveError(
            f"{text} is too short: give at least {SHORT_ID_LENGTH} characters of an id"
        )
    if len(found) > 1:
        names = "".join(f"\n  {folder.name}" for folder in found[-_AMBIGUOUS_SHOWN:])
        raise CarveError(f"{text} is ambiguous: {len(found)} runs fit. Give more of the id:{names}")
    return found[0] if found[0] in runs else find_run(found[0], project)


def _folders(parent: Path) -> list[Path]:
    """Oldest first. Links are left out: they could pass off other evidence as this project's."""
    if parent.is_symlink():
        raise CarveError(f"{parent} is a link: name the run by its path, or use --store")
    if not parent.is_dir():
        return []
    with os.scandir(parent) as listing:
        names = [
            e.name for e in listing if ID.fullmatch(e.name) and e.is_dir(follow_symlinks=False)
        ]
    return [parent / name for name in sorted(names)]


def load_header(directory: Path) -> Header:
    # Asked first, since a run that ends writes its record and then lets go.
    alive = in_use(directory)
    header = read_record(directory / RUN_FILE, Header)
    if header.status is RunStatus.RUNNING and not alive:
        return replace(header, status=RunStatus.CRASHED, reason="carve was killed")
    return header


def load_run(directory: Path) -> Run:
    """A run with all the trials recorded so far, even if it crashed or is still going."""
    header = load_header(directory)
    trials = []
    folder = directory / "trials"
    for name in os.listdir(folder) if folder.is_dir() else ():
        record = folder / name / TRIAL_FILE
        # A crash can leave a trial without its record, and a power cut with an empty one.
        if record.is_file() and record.stat().st_size:
            trials.append(read_record(record, Trial))
            if trial_folder(directory, trials[-1].index).name != name:
                raise damaged(record, f"it is of trial {trials[-1].index}")
    if header.trials not in (None, len(trials)):
        raise damaged(directory, f"it has {plural(len(trials), 'trial')} of {header.trials}")
    return Run(directory, header, tuple(sorted(trials, key=lambda trial: trial.index)))


def find_trial(run: Run, index: int) -> Trial:
    for trial in run.trials:
        if trial.index == index:
            return trial
    raise CarveError(
        f"run {run.header.id} has no trial {index}: it recorded {plural(len(run.trials), 'trial')}"
    )


def stream_path(run: Run, trial: Trial, stream: str) -> Path:
    """The file with a trial's `stdout`, `stderr` or `report`, checked against its record."""
    if stream not in STREAM_FILES:
        raise CarveError(f"unknown stream {stream!r}: use one of {', '.join(STREAM_FILES)}")
    if stream not in trial.kept:
        raise CarveError(f"trial {trial.index} kept no {stream}")
    path = trial_folder(run.path, trial.index) / STREAM_FILES[stream]
    # Runs get passed around, and a link in one must not show a file of the reader's.
    if not path.is_file() or not path.resolve().is_relative_to(run.path.resolve()):
        raise damaged(path, "it is missing, or a link that leaves the run")
    if path.stat().st_size != trial.kept[stream]:
        raise damaged(path, f"it had {plural(trial.kept[stream], 'byte')} when it was written")
    return path
