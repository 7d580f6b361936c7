"""Durations and sizes, as people write them."""

import re

from carve.errors import CarveError

_SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0}
_DURATION = re.compile(r"(\d+(?:\.\d+)?|\.\d+)\s*(ms|s|m|h)")
# The longest wait that every timer underneath accepts.
LONGEST_SECONDS = (2**31 - 1) / 1000
# How much is kept of one run's output and of all runs', unless the user says.
MAX_OUTPUT_BYTES, MAX_TOTAL_OUTPUT_BYTES = 16 << 20, 256 << 20


def parse_duration(text: str) -> float:
    """Return the seconds in `500ms`, `30s`, `10m`, `2h` or `1h30m`."""
    text = text.strip()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        raise CarveError(
            f"{text} has no unit: write {text}s for seconds or {text}ms for milliseconds"
        )
    if not text or _DURATION.sub("", text).strip():
        raise CarveError(f"{text!r} is not a duration: write it like 500ms, 30s, 10m or 2h")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _DURATION.findall(text))
    if not 0.001 <= seconds <= LONGEST_SECONDS:
        raise CarveError(f"{text} is out of range: a duration lies between 1ms and 596h")
    return seconds


def show_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"


def show_bytes(count: int) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
