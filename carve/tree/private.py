"""The files whose text no page may show."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from carve.errors import CarveError
from carve.tree.git import Git
from carve.tree.snapshot import Kind, Role, parent_of
from carve.tree.text import MAX_TEXT_BYTES
from carve.tree.tree import Tree

ENV_FILE, KEY_FILE = "it holds environment variables", "it holds a key or a password"
_ENV_NAME = re.compile(r"(?:\.env(?:rc)?(?:[._-].*)?|.*\.env|\.flaskenv|\.dev\.vars)(?<!\.py)")
_TEMPLATE_NAME = re.compile(r".*[._-](?:example|sample|template|dist)(?:\.env)?")
_KEY_NAME = re.compile(
    r".*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore)|id_(?:rsa|dsa|ecdsa|ed25519)(?:_\w+)?"
    r"|\.(?:netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)"
    r"|\.?(?:credentials|secrets)(?:\.(?:json|toml|ya?ml|ini))?"
)
# With a body, so that code which only handles keys does not count.
_KEY_TEXT = re.compile(
    rb"PRIVATE KEY(?: BLOCK)?-----(?s:.){0,200}?[A-Za-z0-9+/]{40}|AGE-SECRET-KEY-1"
)
_OTHERS_READ, _OTHERS_ENTER = 0o044, 0o011


def kind_of_secret(path: str, data: bytes = b"") -> str | None:
    """`ENV_FILE` or `KEY_FILE`, if the name or the text says so."""
    name = os.path.basename(path).lower()
    if _KEY_NAME.fullmatch(name) or (b"KEY" in data and _KEY_TEXT.search(data)):
        return ENV_FILE if _ENV_NAME.fullmatch(name) else KEY_FILE
    return ENV_FILE if _ENV_NAME.fullmatch(name) and not _TEMPLATE_NAME.fullmatch(name) else None


class PrivateFiles:
    """Knows which files of a source are private, and why. It asks git once, when first needed."""

    def __init__(self, whole: Tree) -> None:
        self._whole, self._entries = whole, whole.snapshot.entries
        self._reasons: dict[str, str | None] = {}
        self._patterns: dict[str, GitIgnoreSpec | None] = {}

    def why(self, path: str) -> str | None:
        """A clause that says why, or None if it may be shown."""
        if path not in self._reasons:
            self._reasons[path] = self._reason(path)
        return self._reasons[path]

    def _reason(self, path: str) -> str | None:
        entry = self._entries.get(path)
        if entry is None:  # Of another version of the source.
            return kind_of_secret(path) or ("git ignores it" if self._is_ignored(path) else None)
        if entry.kind is not Kind.FILE or entry.role not in (Role.CUT, Role.KEEP):
            return None
        if kind := kind_of_secret(
            path, self._whole.sliceable(path)[:MAX_TEXT_BYTES] if entry.lines else b""
        ):
            return kind
        is_tracked = path in self._git[0]
        if not is_tracked and self._is_ignored(path):
            return "git ignores it"
        is_closed = any(not self._entries[it].mode & _OTHERS_ENTER for it in _directories_of(path))
        if (is_closed or not entry.mode & _OTHERS_READ) and not (
            is_tracked and self._has_strict_umask
        ):
            return "only its owner may read it"
        return None

    @functools.cached_property
    def _has_strict_umask(self) -> bool:
        """Then the modes of a checkout say nothing about any one file."""
        files = (self._entries[path] for path in self._git[0] & self._entries.keys())
        return not any(it.mode & _OTHERS_READ for it in files if it.kind is Kind.FILE)

    @functools.cached_property
    def _git(self) -> tuple[set[str], set[str]]:
        """What git tracks, and the outermost paths that it ignores."""
        git = Git(Path(self._whole.snapshot.origins[0]))
        try:
            tracked = git("ls-files", "-z", "--recurse-submodules").split("\0")[:-1]
            # If it ignores this whole directory, it says nothing about the files in it.
            if not tracked and git("check-ignore", ".", may_fail=True):
                return set(), set()
            ignored = git("ls-files", "-z", "-oi", "--exclude-standard", "--directory")
        except CarveError:
            return set(), set()
        return set(tracked), set(ignored.split("\0"))

    def _is_ignored(self, path: str) -> bool:
        names = (path, *(f"{directory}/" for directory in _directories_of(path)))
        return any(name in self._git[1] or self._matches(name) for name in names)

    def _matches(self, name: str) -> bool:
        """By the tree's own .gitignore files, which count without a repository too."""
        for directory in (*_directories_of(name.removesuffix("/")), ""):
            if patterns := self._patterns_in(directory):
                verdict = patterns.check_file(name[len(directory) :].lstrip("/")).include
                if verdict is not None:
                    return verdict
        return False

    def _patterns_in(self, directory: str) -> GitIgnoreSpec | None:
        if directory not in self._patterns:
            try:
                file = Path(self._whole.snapshot.origins[0], directory, ".gitignore")
                lines = (
                    file.read_text("utf-8-sig", "surrogateescape").splitlines()
                    if file.is_file()
                    else []
                )
            except OSError:
                lines = []
            self._patterns[directory] = GitIgnoreSpec.from_lines(filter(_is_pattern, lines)) or None
        return self._patterns[directory]


def _directories_of(path: str) -> Iterator[str]:
    """The innermost first."""
    while path := parent_of(path):
        yield path


def _is_pattern(line: str) -> bool:
    """git passes over one that is malformed."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError, re.error:
        return False
    return True
