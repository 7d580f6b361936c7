"""The directory that a reduction leaves: where it may go, and how it gets there whole."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from carve.commands.reduce.page import repro_page
from carve.commands.reduce.patches import CAUSE_PATCH, patch_files
from carve.commands.reduce.replay import plan_of, redactor_of
from carve.commands.reduce.report import require_report_place, shared_report, write_report
from carve.commands.reduce.result import ReduceResult, result_of
from carve.commands.session import Session
from carve.coordinator.reduction import Status
from carve.errors import CarveError
from carve.plain import to_plain
from carve.replay.kit import write_kit
from carve.replay.manifest import describe
from carve.replay.redaction import map_strings
from carve.tree import disk
from carve.tree.export import export, read_back
from carve.tree.scan import RESULT_MARKER
from carve.tree.snapshot import CACHES, Role
from carve.tree.tree import Tree
from carve.workers.scratch import disk_full, is_full

FORMAT_VERSION = 1
DEFAULT_NAME = "carve-out"
PAGE = "REPRO.md"
OWN = ".carve"
REPORT = f"{OWN}/report.html"


@dataclass(frozen=True)
class Destination:
    tree: Path | None  # None with --stdout.
    report: Path | None
    force: bool = False
    resume: bool = False
    hides_page: bool = False  # The command would notice REPRO.md among the files.

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.tree, self.report) if path]

    @staticmethod
    def checked(
        source: Path,
        output: Path | None,
        force: bool,
        stdout: bool,
        report: Path | None,
        resume: bool = False,
    ) -> Destination:
        """`force` replaces any earlier result, and `resume` one that was not completed."""
        if stdout and output:
            raise CarveError("--stdout writes no tree, so it cannot go with --output")
        if report:
            require_report_place(report)
        if stdout:
            return Destination(None, report)
        given = Path(os.path.abspath(output or DEFAULT_NAME))
        tree, source = given.parent.resolve() / given.name, source.resolve()
        if source.is_relative_to(tree):
            raise CarveError(f"{tree} holds the directory being reduced. Choose another with -o")
        if tree.is_relative_to(source) and tree != Path(DEFAULT_NAME).absolute():
            raise CarveError(
                f"{tree} lies inside the directory being reduced, where carve writes only "
                f"./{DEFAULT_NAME}. Choose another with -o"
            )
        if report and report.resolve().is_relative_to(tree):
            raise CarveError(
                f"--report {report} shows the text that was cut, so it cannot lie in {tree}, "
                "which is for sharing"
            )
        _require_free(tree, force, resume)
        parent = next(parent for parent in tree.parents if parent.exists())
        if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
            raise CarveError(f"cannot write {tree}: {parent} is not a writable directory")
        return Destination(tree, report, force, resume)


def _require_free(tree: Path, force: bool, resume: bool = False) -> None:
    is_directory = tree.is_dir() and not tree.is_symlink()
    if not os.path.lexists(tree) or (is_directory and not _holds_a_result(tree)):
        return
    if not (is_directory and (tree / RESULT_MARKER).is_file()):
        raise CarveError(f"{tree} exists, and carve did not make it. Choose another with -o")
    try:
        record = json.loads((tree / RESULT_MARKER).read_bytes())
        made, status = set(record["paths"]), record["result"]["status"]
    except (ValueError, KeyError, TypeError) as error:
        raise CarveError(f"{tree / RESULT_MARKER} is damaged. Remove {tree}, or use -o") from error
    if not force and status == Status.COMPLETED:
        earlier = "a completed result, which --resume leaves" if resume else "an earlier result"
        raise CarveError(f"{tree} holds {earlier}. Replace it with --force, or use -o")
    if not (force or resume):
        raise CarveError(
            f"{tree} holds an earlier result that is unfinished. Go on with --resume, "
            "replace it with --force, or use -o"
        )
    for path in _files_in(tree):
        if path not in made and not path.startswith(f"{OWN}/"):
            raise CarveError(f"{tree} holds {path}, which carve did not make. Move it, or use -o")
        if not force and _is_edited(tree, path, record):
            raise CarveError(
                f"{tree / path} has changed since carve wrote the result, and --resume would "
                "replace it. Write the new result elsewhere with -o, or add --force"
            )


def _holds_a_result(tree: Path) -> bool:
    """The cause is written ahead of the tree, and may be all that a killed reduction left."""
    return any(str(it.relative_to(tree)) not in (OWN, CAUSE_PATCH) for it in tree.rglob("*"))


def _files_in(tree: Path) -> Iterator[str]:
    """With links, and without the caches that running the reproduction leaves."""
    for directory, directories, files in tree.walk():
        directories[:] = [name for name in directories if name not in CACHES]
        yield from (str((directory / name).relative_to(tree)) for name in files)


def _is_edited(tree: Path, path: str, record: dict[str, Any]) -> bool:
    if path in (RESULT_MARKER, REPORT) or ".git" in path.split("/"):  # Looking changes a .git.
        return False
    if "digests" in record:
        return bool(record["digests"].get(path) != _digest(tree, path))
    # Version 0.1.0 noted none, but wrote its record last. A clock may step by whole seconds.
    status = os.lstat(tree / path)
    return status.st_mtime > (tree / RESULT_MARKER).stat().st_mtime + 1


def _digest(tree: Path, path: str) -> str:
    item = describe(tree, path)
    return item.sha256 or item.target


def write_cause(session: Session, destination: Destination) -> None:
    """It alone often answers the question, so it does not wait for the tree."""
    tree = destination.tree
    if tree and (destination.force or not _holds_a_result(tree)):
        with contextlib.suppress(OSError):  # Writing the tree will meet the same, and say so.
            (tree / OWN).mkdir(parents=True, exist_ok=True)
            (tree / CAUSE_PATCH).write_bytes(patch_files(session.reduction)[CAUSE_PATCH])


def rehearse(session: Session, destination: Destination) -> Tree:
    """Write the result in scratch space, and read it back for the final check.

    The report is left out: it tells of that check.
    """
    root = session.scratch / "result"
    result = replace(result_of(session, destination.tree), verified=True)
    try:
        disk.remove(root)
        _write(session, root, destination, result, None)
        return read_back(root, session.reduction.best)
    except OSError as error:
        if is_full(error):
            raise disk_full(f"the disk that holds {session.scratch.parent}") from error
        raise CarveError(f"cannot write the result for its check: {error}") from error


def publish(session: Session, destination: Destination, setup: str | None) -> ReduceResult:
    """`setup` is the command that prepared the nodes, for a replay to name."""
    result = result_of(session, destination.tree)
    if destination.tree:
        try:
            try:
                _put_in_place(session, destination, result, setup)
            except OSError as error:
                if not is_full(error):
                    raise
                # No probe follows, and the slots may be what fills this very disk.
                for copies in ("worker", "result"):
                    disk.remove(session.scratch / copies)
                _put_in_place(session, destination, result, setup)
        except (OSError, CarveError) as error:
            cause = "the disk is full" if is_full(error) else error
            raise CarveError(
                f"cannot write {destination.tree}: {cause}. "
                "The best tree is kept: run the same command with --resume"
            ) from error
    else:
        result = replace(result, repro=repro_page(session.reduction, result, setup))
    if destination.report:
        write_report(destination.report, session.reduction, result)
    return result


def _put_in_place(
    session: Session, destination: Destination, result: ReduceResult, setup: str | None
) -> None:
    reduction, final = session.reduction, destination.tree
    assert final
    report = shared_report(reduction, result, redactor_of(reduction).show)
    final.parent.mkdir(parents=True, exist_ok=True)
    # Beside its place, so that a rename puts it there at once.
    stage = Path(tempfile.mkdtemp(prefix=f".{final.name}-", dir=final.parent))
    try:
        _write(session, stage / "new", destination, result, setup)
        (stage / "new" / REPORT).write_text(report, encoding="utf-8")
        _require_free(final, destination.force, destination.resume)
        if os.path.lexists(final):
            final.rename(stage / "old")
        (stage / "new").rename(final)
    finally:
        disk.remove(stage)


def _write(
    session: Session, root: Path, destination: Destination, result: ReduceResult, setup: str | None
) -> None:
    reduction = session.reduction
    tree = reduction.best
    export(tree, root, destination.tree or root)
    (root / OWN).mkdir(exist_ok=True)
    # A file of the user's keeps its name, even where letter case does not tell names apart.
    is_taken = any(path.lower() == PAGE.lower() for path in tree.layout)
    page = f"{OWN}/{PAGE}" if is_taken or destination.hides_page else PAGE
    (root / page).write_text(repro_page(reduction, result, setup), encoding="utf-8")
    (root / OWN / ".ignore").write_text("*\n")  # For ruff and ripgrep. git does not read it.
    for name, patch in (patches := patch_files(reduction)).items():
        (root / name).write_bytes(patch)
    entries = tree.snapshot.entries
    written = (path for path in tree.layout if entries[path].role is not Role.PREREQUISITE)
    # A socket is not written where the system forbids it.
    present = (path for path in written if os.path.lexists(f"{root}/{path}"))
    write_kit(root, root / OWN, plan_of(reduction, setup), [*present, *patches])
    shared = to_plain(replace(result, path=None, stopped_by=None))
    record = {
        "format_version": FORMAT_VERSION,
        "result": map_strings(shared, redactor_of(reduction).show),
        "paths": [*tree.layout, page],
        "digests": {path: _digest(root, path) for path in _files_in(root)},
    }
    (root / RESULT_MARKER).write_text(json.dumps(record, indent=1) + "\n")
