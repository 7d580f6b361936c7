"""Which values are secrets, and where they stand in a text that has escaped or clipped them."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from carve.oracle.normalise import Site, normalise

# A shorter value, such as 1 or UTC, turns up in any text by chance. A password may be shorter.
SHORTEST, _SHORTEST_PASSWORD = 8, 4
_PASSWORD_NAME = r"(?:pass(?:word|wd|phrase)|secret|token|api_?key|_(?:pass|pwd?))(?![a-z])"
_KEY_NAME = r"_(?:key|auth(?:orization)?|credentials?|cookie|dsn|salt|secrets)(?![a-z])"
# These name where a secret is, or how it is treated.
_ABOUT_NAME = r"^_(?:old)?pwd$|_(?:file|path|dir|sock|mode|type|method|backend|length|name)$"
_SWITCHES = ("true", "false", "none", "null")
_RANDOM = r"(?<![A-Za-z0-9])(?=[A-Za-z]*+[0-9])(?=[0-9]*+[A-Za-z])[A-Za-z0-9]{10,}"
_IN_URL = r"://[^\s/:@]*+:([^\s/]+)@"
_SIGN = r"""(?:=(?!=)>?|:(?=[\s"']|B))"""  # Not in `rake token:renew` or `test_token.py::test_x`.
_NAME = r"(?<![\w.-])([\w.-]{2,80}+)"
_VALUE = r"""(?:"((?:\\.|[^"\\])*+)"|'([^']*+)'|%s)"""
# NAME=VALUE, `name: value`, `--name value`, and a header such as `Authorization: Bearer VALUE`.
_GIVEN = (
    rf"""(?={_NAME}(?:["']?[ \t]*+{_SIGN}[ \t]*+(?:(?:Bearer|Basic|[Tt]oken) )?|[ \t]++(?!-))"""
    + _VALUE % r"""([^\s"';&|<>()]+)"""
    + ")"
)
# Programs read .env files in many ways, so this takes all that any of them might.
_ASSIGNED = rf"(?m)^[ \t#]*+(?:export[ \t]+)?{_NAME}[ \t]*+[=:][ \t]*+" + _VALUE % r"(.*)"
_CLIP_MARK = r"\.\.\.|…|\[\d+ chars\]|\s?\[\.\.\.\]\s?| … \d+ … "


class Secret(NamedTuple):
    name: str  # Of the variable that stands for it.
    value: str
    # Otherwise it may be a mere setting, such as `development`, which other text has too.
    is_credential: bool


def is_secret_name(name: str) -> bool:
    return _shortest_under(name) > 0


@functools.lru_cache(maxsize=1024)
def _shortest_under(name: str) -> int:
    """The length from which a value is a secret by this name alone, or 0 if none is."""
    words = "_" + _as_variable(name).lower()
    if re.search(_ABOUT_NAME, words):
        return 0
    if re.search(_PASSWORD_NAME, words):
        return _SHORTEST_PASSWORD
    return SHORTEST if re.search(_KEY_NAME, words) else 0


def _as_variable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+|(?<=[a-z])(?=[A-Z])", "_", name).strip("_").upper()


def _named(name: str, value: str) -> Iterator[Secret]:
    """What a name marks as a secret, or else the password in a URL."""
    is_path = value.startswith(("/", "./")) and os.path.lexists(value)
    if 0 < _shortest_under(name) <= len(value) and value.lower() not in _SWITCHES and not is_path:
        yield Secret(name, value, True)
    for password in re.findall(_IN_URL, value):
        if len(password) >= _SHORTEST_PASSWORD and not password.startswith("$"):
            yield Secret(f"{name}_PASSWORD", password, True)


def among_variables(variables: Mapping[str, str | None]) -> list[Secret]:
    """In an environment that the user has said nothing about."""
    return [secret for name, value in variables.items() for secret in _named(name, value or "")]


def all_values(variables: Iterable[tuple[str, str | None]]) -> Iterator[Secret]:
    """Of variables that the user keeps apart from the source."""
    for name, value in variables:
        yield from _named(name, value or "")
        if value and len(value) >= SHORTEST:
            is_random = bool(re.search(_RANDOM, value)) and not value.startswith(("/", "./"))
            yield Secret(name, value, is_random)


def in_env_file(text: str) -> Iterator[Secret]:
    for name, double, single, bare in re.findall(_ASSIGNED, re.sub(r"\r\n?", "\n", text)):
        unescaped = re.sub(r"\\(.)", lambda it: "\n" if it[1] == "n" else it[1], double)
        readings = (unescaped, double, single, re.split(r"\s#", bare)[0].strip(), bare.strip())
        yield from all_values((name, value) for value in readings)


def in_command(words: Iterable[str]) -> Iterator[Secret]:
    """Each word may be a script for the shell."""
    before = ""
    for word in words:
        if re.fullmatch(r"-[\w-]+", before) and not word.startswith("-"):
            yield from _named(_as_variable(before), word)
        yield from in_text(before := word)


def in_text(text: str) -> Iterator[Secret]:
    """Options, settings and headers whose names mark them, and passwords in URLs."""
    yield from _named("URL", text)
    for found in re.finditer(_GIVEN, text):
        name, value = found[1], found[2] or found[3] or found[4] or ""
        # A space alone joins only an option to its value.
        is_given = name.startswith("-") or re.match(r"[\"']?[ \t]*[=:]", text[found.end(1) :][:80])
        if is_given and is_secret_name(name) and not value.startswith(("$", "{", "`")):
            yield from _named(_as_variable(name), value)


class Secrets:
    """Finds a set of secrets in text: whole, line by line, escaped, or in pieces."""

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self.by_name: dict[str, Secret] = {}
        seen: set[str] = set()
        for secret in secrets:
            if secret.value not in seen:
                seen.add(secret.value)
                name = secret.name
                while name in self.by_name:  # A replay needs a variable for each value.
                    name += "_2"
                self.by_name[name] = secret._replace(name=name)

    @functools.cached_property
    def credentials(self) -> "Secrets":
        return Secrets(secret for secret in self.by_name.values() if secret.is_credential)

    def may_be_in(self, data: bytes, encoding: str) -> bool:
        """Whether one stands there whole. This saves decoding a large file."""
        return any(it.encode(encoding, "ignore") in data for it in self._spellings)

    def mask(self, text: str, token: Callable[[str], str], pieces: bool = True) -> str:
        """Put `token(name)` in the place of each."""
        parts, at = [], 0
        for start, end, name in self.find(text, pieces):
            parts += [text[at:start], token(name)]
            at = end
        return "".join(parts) + text[at:]

    def find(self, text: str, pieces: bool) -> list[tuple[int, int, str]]:
        """Sorted, disjoint ranges, each with its secret's name."""
        found = [*self._whole(text), *(self._pieces(text) if pieces and self.by_name else ())]
        merged: list[tuple[int, int, str]] = []
        for start, end, name in sorted(found, key=lambda it: (it[0], -it[1])):
            if merged and start < merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1]), merged[-1][2]
            else:
                merged.append((start, end, name))
        return merged

    @functools.cached_property
    def _spellings(self) -> dict[str, Secret]:
        secrets = reversed(self.by_name.values())
        return {spelling: secret for secret in secrets for spelling in _spellings_of(secret.value)}

    def _whole(self, text: str) -> Iterator[tuple[int, int, str]]:
        for spelling, secret in self._spellings.items():
            if spelling in text:
                pattern = re.escape(spelling)
                if len(spelling) < SHORTEST:
                    pattern = rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])"
                yield from ((*it.span(), secret.name) for it in re.finditer(pattern, text))

    @functools.cached_property
    def _windows(self) -> dict[str, str]:
        """Every stretch of the parts that tell a credential: not `localhost` in a URL."""
        return {
            part[at : at + SHORTEST]: secret.name
            for spelling, secret in self._spellings.items()
            if secret.is_credential
            for part in (
                [spelling] if is_secret_name(secret.name) else re.findall(_RANDOM, spelling)
            )
            for at in range(len(part) - SHORTEST + 1)
            if any(map(str.isalnum, part[at : at + SHORTEST]))  # Not a rule, or indentation.
        }

    def _pieces(self, text: str) -> Iterator[tuple[int, int, str]]:
        if windows := self._windows:
            for at in range(len(text) - SHORTEST + 1):
                if name := windows.get(text[at : at + SHORTEST]):
                    yield at, at + SHORTEST, name
        # Where a message was clipped, a shorter piece counts, and so does one of any value.
        for mark in re.finditer(_CLIP_MARK + "|\n", text):
            if mark[0] == "\n" and text[mark.start() - SHORTEST : mark.start()] not in windows:
                continue  # The line was not wrapped in a secret.
            for spelling, secret in self._spellings.items():
                fewest = _SHORTEST_PASSWORD if secret.is_credential else SHORTEST
                before = text[max(0, mark.start() - len(spelling)) : mark.start()]
                after = text[mark.end() : mark.end() + len(spelling)]
                if (head := _overlap(before, spelling, fewest)) >= fewest:
                    yield mark.start() - head, mark.start(), secret.name
                if (tail := _overlap(spelling, after, fewest)) >= fewest:
                    yield mark.end(), mark.end() + tail, secret.name


def _overlap(left: str, right: str, fewest: int) -> int:
    """The length of the longest end of `left` that starts `right`."""
    at = left.find(right[:fewest])
    while at >= 0 and not right.startswith(left[at:]):
        at = left.find(right[:fewest], at + 1)
    return len(left) - at if at >= 0 else 0


def _spellings_of(value: str) -> set[str]:
    """How programs print a value, and what is left of it once a message has been normalised."""
    import html  # Most runs have no secret, and each slot's supervisor imports this module.
    import json
    from urllib.parse import quote, quote_plus

    data = value.encode(errors="surrogateescape")
    escaped = [repr(value)[1:-1], repr(data)[2:-1], json.dumps(value)[1:-1], html.escape(value)]
    escaped += [quote(data, safe=""), quote_plus(data), value.replace("'", "'\"'\"'")]
    changed = [*map(str.strip, value.splitlines()), normalise(value, Site("")).strip()]
    # What is left may be nothing but `<time>`, or a key's first line, which all keys have.
    telling = (it for it in changed if len(re.sub(r"<\w+>|^-----.*", "", it)) >= SHORTEST)
    return {value, *escaped, *telling}


def mask_variables(text: str, variables: Mapping[str, str]) -> str:
    """For output, before it is read or clipped, on the only machine that knows the variables.

    A value without a digit may be a word that a reader of the output needs, such as `postgres`.
    """
    secrets = _with_digits(tuple(variables.items()))
    return secrets.mask(text, "${}".format, pieces=False) if secrets.by_name else text


@functools.lru_cache(maxsize=1)
def _with_digits(variables: tuple[tuple[str, str], ...]) -> Secrets:
    found = among_variables(dict(variables))
    return Secrets(it for it in found if len(it.value) >= SHORTEST and re.search(r"\d", it.value))
