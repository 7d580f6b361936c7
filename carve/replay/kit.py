"""Writing all that a replay needs: the launchers, the engine, the plan and the manifest."""

import functools
import importlib.metadata
import io
import os
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from carve.evidence.folders import record_bytes
from carve.replay.manifest import MANIFEST_FILE, Manifest, describe
from carve.replay.plan import PLAN_FILE, ReplayPlan
from carve.replay.repro import ENGINE

LAUNCHERS = ("repro.py", "repro.sh")
_HERE = Path(__file__).parent
_PACKAGE = _HERE.parent
_HOOKS = ("sitecustomize.py", "carve_tests.py", "carve_tests.cjs")
_STARTS = ("replay/main.py", *(f"workers/node/hook/{name}" for name in _HOOKS))
# Parsing the files would cost every reduction a tenth of a second.
_IMPORT = re.compile(r"^from carve\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def write_kit(root: Path, home: Path, plan: ReplayPlan, paths: Iterable[str]) -> Manifest:
    """Write into `home`. The manifest lists what is written, and `paths` from `root`."""
    for name in LAUNCHERS:
        (home / name).write_bytes((_HERE / name).read_bytes())
        (home / name).chmod(0o755)
    (home / ENGINE).write_bytes(_engine())
    (home / PLAN_FILE).write_bytes(record_bytes(plan, indent=2))
    own = [os.path.relpath(home / name, root) for name in (*LAUNCHERS, ENGINE, PLAN_FILE)]
    items = tuple(describe(root, path) for path in sorted({*paths, *own}))
    manifest = Manifest(os.path.relpath(root, home), items)
    (home / MANIFEST_FILE).write_bytes(record_bytes(manifest, indent=2))
    return manifest


@functools.cache
def _engine() -> bytes:
    """carve's own files, as they are. In one archive, no test runner, linter or grep sees them."""
    files = {f"carve/{path}": (_PACKAGE / path).read_bytes() for path in _engine_files()}
    files["carve/__init__.py"] = b""  # The real one offers the whole API.
    for distribution in importlib.metadata.distributions(name="carve-cli"):
        files["LICENSE"] = (distribution.read_text("licenses/LICENSE") or "").encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _engine_files() -> set[str]:
    found: set[str] = set()
    pending = list(_STARTS)
    while pending:
        path = pending.pop()
        if path in found or not (_PACKAGE / path).is_file():
            continue
        found.add(path)
        pending += [f"{parent}/__init__.py" for parent in Path(path).parents[:-1]]
        for module, names in _IMPORT.findall((_PACKAGE / path).read_text("utf-8")):
            base = module.replace(".", "/")
            pending += [f"{base}.py", f"{base}/__init__.py"]
            # A class must not pass for a module where the file system ignores case.
            pending += [f"{base}/{name}.py" for name in re.findall(r"\b[a-z_]\w*", names)]
    return found
