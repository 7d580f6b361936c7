#!/usr/bin/env python3
"""Replay a failure that carve recorded. Run it with --help for options.

Exit status: 1 if it reproduces, 0 if not, 2 if that cannot be told.
"""

import hashlib
import importlib
import json
import os
import signal
import sys
import tempfile
import traceback
import zipfile
from pathlib import Path

ENGINE = "engine.zip"
OLDEST_PYTHON = (3, 11)


def refuse(reason: str) -> int:
    sys.stdout.write("Inconclusive: " + reason + "\n")
    return 2


def interrupt(number: int, _frame: object) -> None:
    sys.exit(128 + number)


def engine_is_intact(home: Path) -> bool:
    try:
        manifest = json.loads((home / "manifest.json").read_bytes())
        hashes = {it["path"]: it["sha256"] for it in manifest["files"]}
        path = os.path.relpath(home / ENGINE, home / manifest["root"])
        digest = hashlib.sha256((home / ENGINE).read_bytes()).hexdigest()
        return bool(hashes[path] == digest)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def main() -> int:
    if sys.version_info < OLDEST_PYTHON:
        return refuse("this needs Python 3.11 or later")
    home = Path(__file__).resolve().parent
    if not engine_is_intact(home):
        return refuse("engine.zip or manifest.json is missing or changed")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with tempfile.TemporaryDirectory(prefix="carve-replay-") as name:
        scratch = Path(name).resolve()
        with zipfile.ZipFile(home / ENGINE) as engine:
            engine.extractall(scratch / "engine")
        sys.path.insert(0, str(scratch / "engine"))
        replay = importlib.import_module("carve.replay.main")
        return int(replay.main(home, scratch, sys.argv[1:]))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:
        # Left to itself Python exits 1, which means "reproduced".
        traceback.print_exc()
        sys.exit(2)
