"""Finding a stored run by what the user typed, and reading it back."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from carve.errors import CarveError
from carve.evidence.folders import ID, SHORT_ID_LENGTH, damaged, in_use, read_record
from carve.evidence.location import store_for
from carve.evidence.records import (
    BISECT_FILE,
    COMMIT_RUNS,
    OWN_RUN,
    RUN_FILE,
    STREAM_FILES,
    TRIAL_FILE,
    Header,
    Run,
    RunStatus,
    Trial,
    trial_folder,
    trial_name,
)
from carve.units import plural

_LATEST = ("latest", "last")
_AMBIGUOUS_SHOWN = 8
_HOLDING_RUNS = ("runs", "verifications", "bisects", "minimizations")


@dataclass(frozen=True)
class _Bisection:
    first_bad: str | None = None


def open_run(reference: str | Path, project: Path, store: Path | None = None) -> Run:
    return load_run(find_run(reference, project, store))


def find_run(reference: str | Path, project: Path, store: Path | None = None) -> Path:
    """The directory meant by `latest`, an id, the start of one, or a path from `project`.

    After a bisection's id, `:COMMIT` picks the run of that commit.
    """
    text = os.fspath(reference)
    if not text or "\0" in text:
        raise CarveError("name a run: `latest`, an id, or the path of a run")
    root = store_for(project, store)
    if text in _LATEST:
        if runs := _folders(root / "runs"):
            return runs[-1]
        raise CarveError(
            f"no run is recorded for {project.resolve()} (in {root}). Record one with `carve run`, "
            "or name another project with --cwd"
        )
    path = project / os.path.expanduser(text)
    folder = path.parent if os.path.isfile(path) and path.suffix == ".json" else path
    is_stored = ID.fullmatch(folder.name) and os.path.isdir(folder)
    if is_stored or any(os.path.lexists(it / RUN_FILE) for it in (folder, folder / OWN_RUN)):
        return _run_in(folder, text).resolve()
    if "/" in text:
        why = f"it holds no {RUN_FILE}" if os.path.exists(path) else "there is no such path"
        raise CarveError(f"{text} is not a run: {why}")
    name, _, commit = text.partition(":")
    return _run_in(_by_id(name, root), name, commit)


def named_folders(store: Path) -> list[Path]:
    """All that an id can stand for, the oldest first."""
    found = (folder for kind in _HOLDING_RUNS for folder in _folders(store / kind))
    return sorted(found, key=lambda folder: folder.name)


def _by_id(text: str, store: Path) -> Path:
    found = [
        folder
        for folder in named_folders(store)
        if folder.name.startswith(text) or folder.name.partition("-")[2].startswith(text.lower())
    ]
    if not found:
        raise CarveError(f"no run {text} in {store}. `carve artifacts` lists the runs")
    if len(text) < SHORT_ID_LENGTH:
        raise CarveError(
            f"{text} is too short: give at least {SHORT_ID_LENGTH} characters of an id"
        )
    if len(found) > 1:
        names = "".join(f"\n  {folder.name}" for folder in found[-_AMBIGUOUS_SHOWN:])
        raise CarveError(f"{text} is ambiguous: {len(found)} runs fit. Give more of the id:{names}")
    return found[0]


def _run_in(folder: Path, name: str, commit: str = "") -> Path:
    """The run that a job's folder stands for."""
    if (folder / BISECT_FILE).exists():
        commit = commit or read_record(folder / BISECT_FILE, _Bisection).first_bad or ""
        tried = sorted((folder / COMMIT_RUNS).glob("[!.]*"))
        fitting = [run for run in tried if run.name.startswith(commit[: len(run.name)].lower())]
        if commit and len(fitting) == 1:
            return fitting[0]
        some = ", ".join(run.name for run in (fitting or tried)[:_AMBIGUOUS_SHOWN])
        raise CarveError(f"say which of the commits that were tried, as in {name}:COMMIT ({some})")
    if commit:
        raise CarveError(f"{name} is not a bisection, so it has no :{commit}")
    if os.path.lexists(folder / RUN_FILE):
        return folder
    if os.path.lexists(folder / OWN_RUN):
        return folder / OWN_RUN
    if folder.parent.name == "minimizations":
        raise CarveError(f"{name} was stopped before its final check. Finish it with --resume")
    if folder.parent.name in ("verifications", "bundles"):
        raise CarveError(f"{name} is not a run: no trial was made for it")
    return folder  # Reading it names the damage.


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
    trials, folder = [], directory / "trials"
    for name in os.listdir(folder) if folder.is_dir() else ():
        record = f"{folder}/{name}/{TRIAL_FILE}"  # Path objects would double the time.
        # A crash can leave a trial without its record, and a power cut with an empty one.
        if os.path.isfile(record) and os.path.getsize(record):
            trials.append(read_record(record, Trial))
            if trial_name(trials[-1].index) != name:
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
