"""Where a project's evidence is stored."""

import hashlib
import os
from pathlib import Path

import platformdirs


def store_for(project: Path, store: Path | None = None) -> Path:
    """`--store`, or `CARVE_STORE`, or the project's own folder in the state directory."""
    chosen = store or os.environ.get("CARVE_STORE")
    if chosen:
        return Path(chosen).expanduser().resolve()
    real = project.resolve()
    digest = hashlib.sha256(os.fsencode(real)).hexdigest()[:12]
    return platformdirs.user_state_path("carve") / f"{real.name[:40]}-{digest}"


def all_stores() -> list[Path]:
    """The folder of every project in the state directory."""
    return sorted(path for path in platformdirs.user_state_path("carve").glob("*") if path.is_dir())
