"""Keeping this machine's paths and environment values out of what is shared."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from carve.workers.node.redirect import redirect

SOURCE, HOME = "{carve:source}", "{carve:home}"
_PLACEHOLDER = re.compile(r"\{carve:(source|home|env:([^}]+))\}")
# A shorter value, such as 1 or UTC, turns up in any text by chance.
_SHORTEST_SECRET = 8
# A slot's tree, its temporary directory, and a node's copy of the prerequisites.
_SCRATCH = re.compile(
    r"(?<![\w./-])(?:file://)?(?:/[\w.@+-]+)*?/carve-[\w-]+/(?:[\w.-]+/)*?"
    r"(?:(?P<tmp>slot-\d+/tmp)|slot-\d+/tree/[\w.@+-]+|shared-\d+)"
)


@dataclass(frozen=True)
class Redactor:
    origins: tuple[str, ...]
    secrets: Mapping[str, str | None] = field(default_factory=dict)

    def hide(self, text: str) -> str:
        """Put placeholders where a replay must put its own paths and values."""
        for name, value in sorted(self.secrets.items(), key=lambda item: -len(item[1] or "")):
            if value and len(value) >= _SHORTEST_SECRET:
                text = text.replace(value, f"{{carve:env:{name}}}")
        return self.hide_paths(text)

    def hide_paths(self, text: str) -> str:
        home = os.path.expanduser("~")
        homes = tuple({home.rstrip("/"), os.path.realpath(home).rstrip("/")} - {""})
        return redirect(redirect(text, self.origins, SOURCE), homes, HOME)

    def show(self, text: str) -> str:
        """The same for a reader, who stands in the source's directory."""
        text = _SCRATCH.sub(lambda match: "$TMPDIR" if match["tmp"] else ".", text)
        return spell(self.hide(text))


def spell(text: str) -> str:
    return fill(text, ".", "$HOME", lambda name: f"${name}")


def fill(text: str, source: str, home: str, value_of: Callable[[str], str]) -> str:
    places = {"source": source, "home": home}
    return _PLACEHOLDER.sub(
        lambda match: value_of(match[2]) if match[2] else places[match[1]], text
    )


def map_strings(data: Any, change: Callable[[str], str]) -> Any:
    """Change every string in plain data."""
    if isinstance(data, dict):
        return {key: map_strings(item, change) for key, item in data.items()}
    if isinstance(data, list):
        return [map_strings(item, change) for item in data]
    return change(data) if isinstance(data, str) else data
