"""A node's one copy of the prerequisites: virtual environments and node_modules."""

import os
from collections.abc import Iterable
from pathlib import Path

from carve.tree import disk
from carve.tree.blobs import Blobs
from carve.tree.snapshot import Kind, Snapshot, parent_of
from carve.workers.redirect import redirect_bytes

_MAX_SCRIPT_BYTES = 1 << 16


def copy_shared(snapshot: Snapshot, blobs: Blobs, root: Path) -> None:
    top = ""
    for path, entry in snapshot.shared.items():
        if parent_of(path) not in snapshot.shared:
            top = path
            (root / top).parent.mkdir(parents=True, exist_ok=True)
        chunks: Iterable[bytes] = ()
        if entry.kind is Kind.FILE:
            chunks = blobs.chunks(entry.digest)
            if parent_of(path) == f"{top}/bin" and entry.size < _MAX_SCRIPT_BYTES:
                # An environment's scripts name its interpreter by absolute path.
                script = b"".join(chunks)
                places = tuple(f"{origin}/{top}" for origin in snapshot.origins)
                is_text = b"\0" not in script
                chunks = [redirect_bytes(script, places, str(root / top)) if is_text else script]
        disk.create(os.path.join(root, path), entry, chunks)
