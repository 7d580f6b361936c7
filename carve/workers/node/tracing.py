"""Finding out which files a run opened and which lines it executed."""

import contextlib
import json
import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from carve.oracle.observation import MARKS_FILE, MOST_HITS, Trace
from carve.tree.delta import Layout

# Earlier than any modification time, so that even a relatime mount records the next read.
_NEVER_READ_NS = 10**9
_MAX_RECORD_BYTES = 64 << 20
# Node blanks out TypeScript's types, which moves nothing, and appends this with the file's name.
_SOURCE_URL = "\n\n//# sourceURL="


def begin(directory: Path, root: str, files: Iterable[str]) -> dict[str, str]:
    """Prepare a slot for a traced run, and return what to add to its environment."""
    directory.mkdir()
    (directory / "marks").touch()
    for path in files:
        full = f"{root}/{path}"
        os.utime(full, ns=(_NEVER_READ_NS, os.stat(full).st_mtime_ns))
    return {
        "CARVE_TRACE": str(directory),
        "NODE_V8_COVERAGE": str(directory / "node"),
        "GIT_TRACE": str(directory / "git"),
    }


def address_marks(directory: Path, root: str, layout: Layout) -> set[str]:
    """Tell the marks in a tree where to report, and return the files that this has changed.

    The place is written into the code, since many test runners empty the environment.
    """
    blank = MARKS_FILE.encode()
    marked = {path for path, spans in layout.items() if any(blank in span[2] for span in spans)}
    for file in (Path(root, path) for path in marked):
        mode = file.stat().st_mode
        file.chmod(mode | stat.S_IWUSR)
        file.write_bytes(file.read_bytes().replace(blank, os.fsencode(directory / "marks")))
        file.chmod(mode)
    return marked


def collect(directory: Path, root: str, files: Sequence[str], seen_root: str = "") -> Trace:
    """`seen_root` is what the command called `root`, if that was mounted elsewhere."""
    opened = tuple(path for path in files if _was_read(f"{root}/{path}"))
    executed: dict[str, Counter[int]] = defaultdict(Counter)
    own = set(files)
    for record in _records(directory / "python-lines"):
        number, _, path = record.partition(" ")
        if number.isdigit() and path in own:
            executed[path][int(number)] += 1
    for report in (directory / "node").glob("*.json"):
        with contextlib.suppress(ValueError, KeyError, OSError):  # Cut short by a crash.
            for path, lines in _v8_lines(report, root, seen_root or root, own):
                executed[path] += lines
    return Trace(
        opened or None,
        {path: _repeated(lines) for path, lines in executed.items()},
        tuple(dict.fromkeys(_records(directory / "import-paths"))),
        (directory / "git").exists(),
        _repeated(Counter(int(mark) for mark in _records(directory / "marks") if mark.isdigit())),
    )


def _repeated(hits: Counter[int]) -> tuple[int, ...]:
    return tuple(it for it in sorted(hits) for _ in range(min(hits[it], MOST_HITS)))


def _was_read(full: str) -> bool:
    try:
        return os.lstat(full).st_atime_ns != _NEVER_READ_NS
    except OSError:
        return True


def _records(file: Path) -> list[str]:
    if not file.exists() or file.stat().st_size > _MAX_RECORD_BYTES:
        return []
    return os.fsdecode(file.read_bytes()).splitlines()


def _v8_lines(
    report: Path, root: str, seen_root: str, own: set[str]
) -> Iterator[tuple[str, Counter[int]]]:
    if report.stat().st_size > _MAX_RECORD_BYTES:
        return
    for script in json.loads(report.read_bytes())["result"]:
        url = script["url"]
        # An import may carry a query, which names no other file.
        full = unquote(urlsplit(url).path) if url.startswith("file:") else url
        if (path := full.removeprefix(seen_root + "/")) not in own:
            continue
        # V8 counts UTF-16 units, so a character beyond them takes the room of two.
        text = Path(root, path).read_bytes().decode("utf-8-sig", "replace")
        text = re.sub("[^\0-\uffff]", "__", text)
        ranges = [span for function in script["functions"] for span in function["ranges"]]
        length = max((span["endOffset"] for span in ranges), default=0)
        # A file that is stripped for `import` and again for `require` gets the comment twice.
        comments = (n * len(_SOURCE_URL + name) for name in (url, full) for n in range(3))
        if all(abs(length - len(text) - added) > 1 for added in comments):
            continue  # A transformer ran something other than this text.
        ran = bytearray(max(length, len(text)))
        for span in sorted(ranges, key=lambda span: span["startOffset"] - span["endOffset"]):
            start, end = span["startOffset"], span["endOffset"]
            ran[start:end] = bytes([min(span["count"], MOST_HITS)]) * (end - start)
        lines, offset = Counter[int](), 0
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                lines[number] = ran[offset + len(line) - len(line.lstrip())]
            offset += len(line) + 1
        yield path, lines
