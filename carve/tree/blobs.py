"""File contents by digest, in one append-only pack: far cheaper than a file for each."""

import contextlib
import hashlib
import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

CHUNK_BYTES = 4 << 20


class Place(NamedTuple):
    file: str
    offset: int
    size: int


def digest_of(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


class Blobs:
    """Safe to use from several threads."""

    def __init__(self, pack: Path) -> None:
        self.places: dict[bytes, Place] = {}
        self._pack = str(pack)
        self._lock = threading.Lock()
        self._file = pack.open("ab")

    def close(self) -> None:
        with contextlib.suppress(OSError):  # Only a write that has already failed is left to flush.
            self._file.close()

    def add(self, data: bytes) -> bytes:
        digest = digest_of(data)
        if digest not in self.places:
            self.places[digest] = self.append(data)
        return digest

    def add_chunks(self, chunks: Iterable[bytes]) -> bytes:
        hasher = hashlib.sha256()
        with self._lock:
            offset = self._file.tell()
            for chunk in chunks:
                hasher.update(chunk)
                self._file.write(chunk)
            self._file.flush()
            digest = hasher.digest()[:16]
            self.places.setdefault(digest, Place(self._pack, offset, self._file.tell() - offset))
        return digest

    def add_file(self, path: str) -> bytes:
        with open(path, "rb", buffering=0) as file:
            return self.add_chunks(iter(lambda: file.read(CHUNK_BYTES), b""))

    def refer(self, path: str, status: os.stat_result | None = None) -> bytes:
        """Name a file where it lies. For prerequisites, which are large and seldom read."""
        status = status or os.stat(path)
        digest = digest_of(os.fsencode(f"{path}\0{status.st_size}\0{status.st_mtime_ns}"))
        self.places[digest] = Place(path, 0, status.st_size)
        return digest

    def append(self, data: bytes) -> Place:
        """Store raw bytes. Another node sends many blobs at once, and then says where they lie."""
        with self._lock:
            offset = self._file.tell()
            self._file.write(data)
            self._file.flush()
        return Place(self._pack, offset, len(data))

    def chunks(self, digest: bytes) -> Iterator[bytes]:
        file, offset, size = self.places[digest]
        descriptor = os.open(file, os.O_RDONLY)
        try:
            for start in range(0, size, CHUNK_BYTES):
                yield os.pread(descriptor, min(CHUNK_BYTES, size - start), offset + start)
        finally:
            os.close(descriptor)

    def read(self, digest: bytes) -> bytes:
        return Stored(self, digest)[:]

    def sliceable(self, digest: bytes) -> "bytes | Stored":
        """For cutting: of a large blob, what is cut is then never read."""
        stored = Stored(self, digest)
        return stored if len(stored) > CHUNK_BYTES else stored[:]


class Stored:
    """A blob that is sliced like bytes, and read only where it is sliced."""

    def __init__(self, blobs: Blobs, digest: bytes) -> None:
        self._place = blobs.places[digest]

    def __len__(self) -> int:
        return self._place.size

    def __getitem__(self, part: slice) -> bytes:
        start, end, _ = part.indices(len(self))
        with open(self._place.file, "rb") as file:
            file.seek(self._place.offset + start)
            return file.read(max(0, end - start))
