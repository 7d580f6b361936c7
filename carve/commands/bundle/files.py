"""The files of a bundle: choosing them safely, and writing them without overwriting anything."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from carve.errors import CarveError
from carve.evidence.records import SourceCommit
from carve.replay.manifest import walk
from carve.tree import disk
from carve.tree.blobs import CHUNK_BYTES, Blobs
from carve.tree.commits import Commits
from carve.tree.git import Git
from carve.tree.scan import require_shallow
from carve.tree.snapshot import Entry, Kind
from carve.units import show_bytes

# Each path in the bundle, with the path that it is copied from.
Files = dict[str, Path]
_TOO_DEEP = "A bundle cannot take it"


def chosen_paths(names: Sequence[str], directory: Path) -> list[str]:
    """What --file named, relative to the run's directory."""
    paths = []
    for name in names:
        path = Path(name)
        if path.is_relative_to(directory):
            path = path.relative_to(directory)
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
            raise CarveError(f"--file {name}: name a file inside {directory}, without `..`")
        paths.append(require_shallow(str(path), _TOO_DEEP))
    return paths


def from_directory(paths: Sequence[str], directory: Path) -> Files:
    for path in paths:
        for step in (Path(path), *Path(path).parents[:-1]):
            if (directory / step).is_symlink():
                raise CarveError(f"--file {path}: {step} is a link, and a bundle takes no links")
        if not (directory / path).is_file():
            why = "is not a regular file" if (directory / path).exists() else "does not exist"
            raise CarveError(f"--file {path} {why} in {directory}")
    return {f"source/{path}": directory / path for path in paths}


def from_commit(paths: Sequence[str], source: SourceCommit, cwd: Path, scratch: Path) -> Files:
    """The files as they were committed, whatever the checkout holds now."""
    if not paths:
        return {}
    top = Path(source.repository)
    git, prefix = Git(top), cwd.relative_to(top) if cwd.is_relative_to(top) else Path()
    kind = top.is_dir() and git("cat-file", "-t", "--", source.commit, may_fail=True)
    if kind != "commit":
        raise CarveError(f"{top} no longer holds the commit {source.commit}")
    files: Files = {}
    with contextlib.closing(Blobs(scratch / "blobs")) as blobs:
        entries = Commits(git, (), blobs, scratch / "git", lambda _: None).read(source.commit, None)
        for path in paths:
            entry = entries.get(str(prefix / path))
            if entry is None or entry.kind is not Kind.FILE:
                why = "is not a regular file in" if entry else "is not in"
                raise CarveError(f"--file {path} {why} commit {source.commit[:12]}")
            files[f"source/{path}"] = copy = scratch / os.urandom(8).hex()
            disk.create(str(copy), entry, blobs.chunks(entry.digest))
    return files


def whole(path: Path, place: str, what: str) -> Files:
    """A file, or a directory with all that it holds."""
    if not os.path.lexists(path):
        raise CarveError(f"{what} {path} does not exist")
    files = {place: path}
    if path.is_dir() and not path.is_symlink():
        files |= {f"{place}/{it}": path / require_shallow(it, _TOO_DEEP) for it in walk(path)}
    for file in files.values():
        if file.is_symlink() or not (file.is_file() or file.is_dir()):
            why = "a link" if file.is_symlink() else "not a regular file"
            raise CarveError(f"{what} {file} is {why}, which a bundle does not take")
    return files


def require_room(size: int, limit: int) -> None:
    if size > limit:
        raise CarveError(
            f"the bundle would hold at least {show_bytes(size)}, more than "
            f"--max-bundle-bytes ({show_bytes(limit)})"
        )


def copy_files(files: Mapping[str, Path], root: Path) -> None:
    for path, origin in sorted(files.items()):
        status, target = origin.lstat(), root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(status.st_mode) & 0o777
        if stat.S_ISREG(status.st_mode):
            with origin.open("rb") as file:
                chunks = iter(lambda: file.read(CHUNK_BYTES), b"")
                entry = Entry(Kind.FILE, mode=mode, mtime_ns=status.st_mtime_ns)
                disk.create(str(target), entry, chunks)
        elif stat.S_ISDIR(status.st_mode):
            disk.create(str(target), Entry(Kind.DIRECTORY, mode=mode))
        elif stat.S_ISLNK(status.st_mode):
            disk.create(str(target), Entry(Kind.LINK, target=os.readlink(origin)))
        else:
            disk.create(str(target), Entry(Kind.SPECIAL, mode=status.st_mode))


@contextlib.contextmanager
def new_directory(final: Path) -> Iterator[Path]:
    """A directory to fill, which appears at `final` whole or not at all."""
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=f".{final.name}-", dir=final.parent))
        try:
            (stage / "new").mkdir()
            yield stage / "new"
            final.mkdir()  # A rename alone would replace an empty directory that is not ours.
            (stage / "new").rename(final)
        finally:
            disk.remove(stage)
    except OSError as error:
        raise CarveError(f"cannot write {final}: {error.strerror}: {error.filename}") from error
