"""Finding out which files a run opened and which lines it executed."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from carve.oracle.observation import Trace

# Earlier than any modification time, so that even a relatime mount records the next read.
_NEVER_READ_NS = 10**9
_MAX_RECORD_BYTES = 64 << 20
# Node blanks out TypeScript's types, which moves nothing, and appends this with the file's name.
_SOURCE_URL = "\n\n//# sourceURL="


def begin(directory: Path, root: str, files: Iterable[str]) -> dict[str, str]:
    """Prepare a slot for a traced run, and return what to add to its environment."""
    directory.mkdir()
    for path in files:
        full = f"{root}/{path}"
        os.utime(full, ns=(_NEVER_READ_NS, os.stat(full).st_mtime_ns))
    return {
        "CARVE_TRACE": str(directory),
        "NODE_V8_COVERAGE": str(directory / "node"),
        "GIT_TRACE": str(directory / "git"),
    }


def collect(directory: Path, root: str, files: Sequence[str]) -> Trace:
    opened = tuple(path for path in files if _was_read(f"{root}/{path}"))
    executed: dict[str, set[int]] = {}
    own = set(files)
    for record in _records(directory / "python-lines"):
        number, _, path = record.partition(" ")
        if number.isdigit() and path in own:
            executed.setdefault(path, set()).add(int(number))
    for report in (directory / "node").glob("*.json"):
        with contextlib.suppress(ValueError, KeyError, OSError):  # Cut short by a crash.
            _add_v8_lines(report, root, own, executed)
    return Trace(
        opened or None,
        {path: tuple(sorted(lines)) for path, lines in executed.items()},
        tuple(dict.fromkeys(_records(directory / "import-paths"))),
        (directory / "git").exists(),
    )


def _was_read(full: str) -> bool:
    try:
        return os.lstat(full).st_atime_ns != _NEVER_READ_NS
    except OSError:
        return True


def _records(file: Path) -> list[str]:
    if not file.exists() or file.stat().st_size > _MAX_RECORD_BYTES:
        return []
    return os.fsdecode(file.read_bytes()).splitlines()


def _add_v8_lines(report: Path, root: str, own: set[str], executed: dict[str, set[int]]) -> None:
    if report.stat().st_size > _MAX_RECORD_BYTES:
        return
    for script in json.loads(report.read_bytes())["result"]:
        url = script["url"]
        # An import may carry a query, which names no other file.
        full = unquote(urlsplit(url).path) if url.startswith("file:") else url
        if (path := full.removeprefix(root + "/")) not in own:
            continue
        # V8 counts UTF-16 units, so a character beyond them takes the room of two.
        text = re.sub("[^\0-\uffff]", "__", Path(full).read_bytes().decode("utf-8-sig", "replace"))
        ranges = [span for function in script["functions"] for span in function["ranges"]]
        length = max((span["endOffset"] for span in ranges), default=0)
        # A file that is stripped for `import` and again for `require` gets the comment twice.
        comments = (n * len(_SOURCE_URL + name) for name in (url, full) for n in range(3))
        if all(abs(length - len(text) - added) > 1 for added in comments):
            continue  # A transformer ran something other than this text.
        ran = bytearray(max(length, len(text)))
        for span in sorted(ranges, key=lambda span: span["startOffset"] - span["endOffset"]):
            start, end = span["startOffset"], span["endOffset"]
            ran[start:end] = bytes([span["count"] > 0]) * (end - start)
        lines, offset = executed.setdefault(path, set()), 0
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip() and ran[offset + len(line) - len(line.lstrip())]:
                lines.add(number)
            offset += len(line) + 1
