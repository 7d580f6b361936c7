"""The directory that a reduction leaves: where it may go, and how it gets there whole."""

import errno
import json
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from carve.errors import CarveError
from carve.jobs.reduced import ReduceResult
from carve.jobs.repro_page import repro_page
from carve.jobs.session import Session
from carve.plain import to_plain
from carve.tree import disk
from carve.tree.export import export, read_back
from carve.tree.scan import CACHES, RESULT_MARKER
from carve.tree.tree import Tree

FORMAT_VERSION = 1
DEFAULT_NAME = "carve-out"
PAGE = "REPRO.md"


@dataclass(frozen=True)
class Destination:
    tree: Path | None  # None with --stdout.
    report: Path | None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.tree, self.report) if path]

    @staticmethod
    def checked(
        source: Path, output: Path | None, force: bool, stdout: bool, report: Path | None
    ) -> "Destination":
        if stdout and output:
            raise CarveError("--stdout writes no tree, so it cannot go with --output")
        if report and (report.is_dir() or not report.absolute().parent.is_dir()):
            raise CarveError(f"--report {report}: not a file in an existing directory")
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
        _require_free(tree, force)
        parent = next(parent for parent in tree.parents if parent.exists())
        if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
            raise CarveError(f"cannot write {tree}: {parent} is not a writable directory")
        return Destination(tree, report)


def _require_free(tree: Path, force: bool) -> None:
    is_directory = tree.is_dir() and not tree.is_symlink()
    if not os.path.lexists(tree) or (is_directory and not any(tree.iterdir())):
        return
    if not (is_directory and (tree / RESULT_MARKER).is_file()):
        raise CarveError(f"{tree} exists, and carve did not make it. Choose another with -o")
    if not force:
        raise CarveError(f"{tree} holds an earlier result. Replace it with --force, or use -o")
    try:
        made = set(json.loads((tree / RESULT_MARKER).read_bytes())["paths"])
    except (ValueError, KeyError, TypeError) as error:
        raise CarveError(f"{tree / RESULT_MARKER} is damaged. Remove {tree}, or use -o") from error
    for directory, directories, files in os.walk(tree):
        # Running the reproduction leaves these.
        directories[:] = [name for name in directories if name not in (".carve", ".git", *CACHES)]
        for name in files:
            if (path := os.path.relpath(os.path.join(directory, name), tree)) not in made:
                raise CarveError(
                    f"{tree} holds {path}, which carve did not make. Move it, or use -o"
                )


def rehearse(session: Session, destination: Destination, result: ReduceResult) -> Tree:
    """Write the result in scratch space, and read it back for the final check."""
    root = session.scratch / "result"
    disk.remove(root)
    _write(session, root, destination.tree or root, replace(result, verified=True))
    return read_back(root, session.reduction.best)


def publish(session: Session, destination: Destination, result: ReduceResult) -> ReduceResult:
    if destination.tree is None:
        return replace(result, repro=repro_page(session.reduction, result))
    final = destination.tree
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        # Beside its place, so that a rename puts it there at once.
        stage = Path(tempfile.mkdtemp(prefix=f".{final.name}-", dir=final.parent))
        try:
            _write(session, stage / "new", final, result)
            _require_free(final, force=True)
            if os.path.lexists(final):
                final.rename(stage / "old")
            (stage / "new").rename(final)
        finally:
            disk.remove(stage)
    except (OSError, CarveError) as error:
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise CarveError(
            f"cannot write {final}: {'the disk is full' if is_full else error}. "
            "The best tree is kept: run the same command with --resume"
        ) from error
    return result


def _write(session: Session, root: Path, final: Path, result: ReduceResult) -> None:
    reduction = session.reduction
    tree = reduction.best
    export(tree, root, final)
    (root / ".carve").mkdir(exist_ok=True)
    # A file of the user's keeps its name, even where letter case does not tell names apart.
    page = f".carve/{PAGE}" if any(path.lower() == PAGE.lower() for path in tree.layout) else PAGE
    (root / page).write_text(repro_page(reduction, result), encoding="utf-8")
    record = {
        "format_version": FORMAT_VERSION,
        "result": to_plain(replace(result, path=None)),
        "criteria": to_plain(reduction.judge.task.criteria),
        "paths": [*tree.layout, page],
    }
    (root / RESULT_MARKER).write_text(json.dumps(record, indent=1) + "\n")
