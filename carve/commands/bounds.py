"""Checks on a request's plain values, which reach a job from MCP and Python unchecked."""

import math
from collections.abc import Sequence
from pathlib import Path

from carve.errors import CarveError


def directory_of(cwd: Path) -> Path:
    if not cwd.is_dir():
        raise CarveError(f"{cwd} {'is not a directory' if cwd.exists() else 'does not exist'}")
    return cwd.resolve()


def require_range(option: str, value: float | None, low: float, high: float = math.inf) -> None:
    if value is not None and not low <= value <= high:
        allowed = f"lies between {low:,} and {high:,}" if high < math.inf else f"is {low:,} or more"
        raise CarveError(f"{option} {value} is out of range: it {allowed}")


def split_names(texts: Sequence[str]) -> list[str]:
    return [name.strip() for text in texts for name in text.split(",")]
