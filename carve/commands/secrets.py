"""Gathering the secrets that a job could let slip into what is shared."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from carve.oracle import secrets
from carve.oracle.secrets import Secret, Secrets
from carve.tree.private import ENV_FILE, KEY_FILE, kind_of_secret
from carve.tree.text import decode

MAX_FILE_BYTES = 256 << 10  # A larger file is data, not settings.
_KEY_LINE = re.compile(r"[\w+/=-]{20,}")


def gather(
    given: Mapping[str, str | None],
    commands: Iterable[str | None],
    private_files: Iterable[tuple[str, bytes]],
    public: str,
) -> Secrets:
    """From --env, the commands' words, private files, and this process's environment.

    `public` is text that is shared in any case. A mere setting or a plain word that stands in it
    is not hidden, since that would only garble it.
    """
    words = [word for word in commands if word]
    said = [*secrets.all_values(given.items()), *secrets.in_command(words)]
    found = [secret for path, data in private_files for secret in _in_file(path, data)]
    found += secrets.among_variables(os.environ)
    # Or a replay would ask for a variable in the place of `--mode development`.
    said += [it for it in found if it.is_credential or not any(it.value in word for word in words)]
    return Secrets(it for it in said if not (_is_ordinary(it) and it.value in public))


def _is_ordinary(secret: Secret) -> bool:
    return not secret.is_credential or bool(re.fullmatch("[a-z]+", secret.value))


def _in_file(path: str, data: bytes) -> Iterator[Secret]:
    text, kind = decode(data), kind_of_secret(path, data)
    if kind == ENV_FILE:
        yield from secrets.in_env_file(text)
    else:
        # In code, `token = fetch()` gives no value.
        yield from (it for it in secrets.in_text(text) if kind or re.search(r"\d", it.value))
    if kind == KEY_FILE or len(text.split()) == 1:
        lines = (line for line in _KEY_LINE.findall(text) if "--" not in line)
        yield from (Secret("KEY", line, True) for line in lines)


def env_files_in(directories: Iterable[Path]) -> Iterator[tuple[str, bytes]]:
    """The command may read these although no copy holds them, or only a link to them."""
    for directory in directories:
        for path in sorted(directory.glob("*env*")):
            with contextlib.suppress(OSError):
                is_small = path.is_file() and path.stat().st_size <= MAX_FILE_BYTES
                if is_small and kind_of_secret(path.name) == ENV_FILE:
                    yield path.name, path.read_bytes()
