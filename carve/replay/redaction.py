"""Keeping this machine's paths and secrets out of what is shared."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from carve.oracle.fingerprint import Fingerprint
from carve.oracle.secrets import Secrets, is_secret_name
from carve.oracle.template import ANY
from carve.plain import from_plain, to_plain
from carve.tree.text import is_wide
from carve.workers.node.redirect import redirect

SOURCE, HOME = "{carve:source}", "{carve:home}"
_PLACEHOLDER = re.compile(r"\{carve:(source|home|env:([^}]+))\}")
# A slot's tree, its temporary directory, and a node's copy of the prerequisites.
_SCRATCH = re.compile(
    r"(?<![\w./-])(?:file://)?(?:/[\w.@+-]+)*?/carve-[\w-]+/(?:[\w.-]+/)*?"
    r"(?:(?P<tmp>slot-\d+/tmp)|slot-\d+/tree/[\w.@+-]+|shared-\d+)"
)


@dataclass(frozen=True)
class Redactor:
    origins: tuple[str, ...]
    secrets: Secrets = field(default_factory=Secrets)

    def hide(self, text: str) -> str:
        """Put placeholders where a replay must put its own paths and values."""
        return self._hide_paths(self.secrets.mask(text, "{{carve:env:{}}}".format, pieces=False))

    def show(self, text: str) -> str:
        """The same for a reader, who stands in the source's directory."""
        text = _SCRATCH.sub(lambda match: "$TMPDIR" if match["tmp"] else ".", self.mask(text))
        return spell(self._hide_paths(text))

    def mask(self, text: str) -> str:
        """For a reader on this machine, who may know its paths."""
        return self.secrets.mask(text, "${}".format)

    def loosen(self, fingerprint: Fingerprint) -> Fingerprint:
        """Let any text stand for a secret, since a message may have clipped or escaped it."""

        def loose(text: str) -> str:
            text = self.secrets.mask(text, lambda _: ANY)
            # The node has put these in the place of the secrets that it knew.
            return re.sub(r"\$(\w+)", lambda it: ANY if is_secret_name(it[1]) else it[0], text)

        return from_plain(Fingerprint, map_strings(to_plain(fingerprint), loose))

    def blank(self, data: bytes, is_output: bool = False) -> bytes:
        """Put stars in the place of secrets, so that every offset and line stays where it is.

        In source, only credentials are looked for, and only whole.
        """
        encoding, errors, width = "utf-8", "surrogateescape", 1
        if is_wide(data) and len(data) % 2 == 0:
            encoding, errors, width = (
                f"utf-16-{'le' if data[0] == 0xFF else 'be'}",
                "surrogatepass",
                2,
            )
        secrets = self.secrets if is_output else self.secrets.credentials
        if not (is_output or secrets.may_be_in(data, encoding)):
            return data
        text, parts, at = data.decode(encoding, errors), [], 0
        for start, end, _ in secrets.find(text, pieces=is_output):
            stars = re.sub(
                r"[^\r\n]+",
                lambda it: "*" * (len(it[0].encode(encoding, errors)) // width),
                text[start:end],
            )
            parts += [text[at:start], stars]
            at = end
        return ("".join(parts) + text[at:]).encode(encoding, errors) if parts else data

    def _hide_paths(self, text: str) -> str:
        home = os.path.expanduser("~")
        homes = tuple({home.rstrip("/"), os.path.realpath(home).rstrip("/")} - {""})
        return redirect(redirect(text, self.origins, SOURCE), homes, HOME)


def variables_in(text: str) -> list[str]:
    """Those whose values `fill` will ask for."""
    return [name for _, name in _PLACEHOLDER.findall(text) if name]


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
