"""The difference between two trials' output, in bounded time and space."""

import difflib
import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from carve.oracle.normalise import Site, normalise

_CONTEXT_LINES = 3
_LINE_LENGTH = 2000
# Matching lines up can take the square of their number.
_MAX_LINES_READ = 5000
_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class StreamDiff:
    identical: bool  # Byte for byte, in all that was kept.
    bytes: tuple[int, int]
    sha256: tuple[str, str]
    diff: tuple[str, ...]  # Unified. Empty if the streams differ only in what is normalised away.
    truncated: bool  # A limit hid part of the streams or of the diff.


def diff_streams(
    paths: tuple[Path, Path], sites: tuple[Site, Site] | None, max_lines: int, max_bytes: int
) -> StreamDiff:
    """Without `sites`, nothing is normalised."""
    sizes = paths[0].stat().st_size, paths[1].stat().st_size
    digests = _sha256(paths[0]), _sha256(paths[1])
    if digests[0] == digests[1]:
        return StreamDiff(True, sizes, digests, (), False)
    # The window is not spent on a long start that both share.
    offset, skipped = _shared_start(paths, max_bytes // 4) if max(sizes) > max_bytes else (0, 0)
    truncated = max(sizes) > offset + max_bytes
    sides = []
    for side, path in enumerate(paths):
        with path.open("rb") as file:
            file.seek(offset)
            text = file.read(max_bytes).decode(errors="backslashreplace")
        if sites:
            sides.append(
                normalise(text, sites[side]).removesuffix("\n").split("\n") if text else []
            )
        else:
            *whole, rest = text.split("\n")
            whole = [line.replace("\r", "\\r") for line in whole]
            sides.append(whole + ([rest, "(no newline at the end)"] if rest else []))
    old, new = sides
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), None)
    start = max(0, (min(map(len, sides)) if same is None else same) - _CONTEXT_LINES)
    end = start + _MAX_LINES_READ
    hunks = _hunks(old[start:end], new[start:end], skipped + start)
    lines = list(itertools.islice(hunks, max_lines + 1))
    truncated |= len(lines) > max_lines or max(map(len, sides)) > end
    truncated |= any(len(line) > _LINE_LENGTH for line in lines)
    shown = (line[:_LINE_LENGTH] + "…" * (len(line) > _LINE_LENGTH) for line in lines[:max_lines])
    return StreamDiff(False, sizes, digests, tuple(shown), truncated)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _shared_start(paths: tuple[Path, Path], context_bytes: int) -> tuple[int, int]:
    """The offset and number of a line shortly before the first difference."""
    marks = [(0, 0)]
    position = lines = 0
    with paths[0].open("rb") as one, paths[1].open("rb") as other:
        while (line := one.readline(_CHUNK_BYTES)) and line == other.readline(_CHUNK_BYTES):
            position, lines = position + len(line), lines + line.endswith(b"\n")
            marks = [*marks[-_CONTEXT_LINES:], (position, lines)]
    return next(mark for mark in marks if position - mark[0] <= context_bytes)


def _hunks(old: list[str], new: list[str], skipped: int) -> Iterator[str]:
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES):
        spans = (group[0][1], group[-1][2]), (group[0][3], group[-1][4])
        before, after = (f"{skipped + low + (high > low)},{high - low}" for low, high in spans)
        yield f"@@ -{before} +{after} @@"
        for tag, old_start, old_end, new_start, new_end in group:
            yield from (" -"[tag != "equal"] + line for line in old[old_start:old_end])
            if tag != "equal":
                yield from ("+" + line for line in new[new_start:new_end])
