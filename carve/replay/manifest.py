"""manifest.json: every file of a bundle or a result, with its hash when it was written."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from carve.errors import CarveError

MANIFEST_FILE = "manifest.json"


@dataclass(frozen=True)
class ManifestItem:
    path: str
    # With the file's type. A replay restores mode and time, which archives and git lose.
    mode: int
    mtime_ns: int = 0
    bytes: int = 0
    sha256: str = ""
    target: str = ""


@dataclass(frozen=True)
class Manifest:
    root: str  # Where paths start, from the manifest's own directory.
    files: tuple[ManifestItem, ...]

    def __post_init__(self) -> None:
        links = {item.path for item in self.files if stat.S_ISLNK(item.mode)}
        if self.root not in (".", ".."):
            raise CarveError(f"its root {self.root} leads outside")
        for item in self.files:
            require_inside(item.path)
            if links and not links.isdisjoint(map(str, Path(item.path).parents)):
                raise CarveError(f"{item.path} lies behind a link")


def require_inside(path: str) -> None:
    if {"", ".", ".."}.intersection(path.split("/")):
        raise CarveError(f"the path {path} leads outside")


def describe(root: Path, path: str) -> ManifestItem:
    full = f"{root}/{path}"
    status = os.lstat(full)
    if stat.S_ISLNK(status.st_mode):
        return ManifestItem(path, status.st_mode, target=os.readlink(full))
    if not stat.S_ISREG(status.st_mode):
        return ManifestItem(path, status.st_mode)
    with open(full, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return ManifestItem(path, status.st_mode, status.st_mtime_ns, status.st_size, digest)


def walk(root: Path, skip: Collection[str] = (), start: str = "") -> Iterator[str]:
    """Every path, each directory before what it holds. Links are not followed."""
    for name in sorted(os.listdir(root / start)):
        if (path := f"{start}/{name}" if start else name) not in skip:
            yield path
            if stat.S_ISDIR(os.lstat(root / path).st_mode):
                yield from walk(root, skip, path)


def differences(root: Path, manifest: Manifest) -> Iterator[str]:
    for item in manifest.files:
        # Directories and FIFOs are made from the manifest. Merely looking at a .git changes it.
        if not (item.sha256 or item.target):
            continue
        try:
            found = describe(root, item.path)
        except (FileNotFoundError, NotADirectoryError):
            yield f"{item.path} is missing"
        else:
            same = (found.sha256, found.target) == (item.sha256, item.target)
            if not same and ".git" not in item.path.split("/"):
                yield f"{item.path} has changed"
