"""Edits in the checkout that no commit has, where the user would expect them to take part."""

import os
import re
import shlex
from collections.abc import Callable, Collection, Sequence

from carve.commands.bisect.history import CommitRange
from carve.errors import CarveError
from carve.evidence.context import name_some

_WORD = re.compile(r"""[^\s'"`;&|<>()=:]+""")
MAX_SCRIPT_BYTES = 1 << 20
# Programs that take their script from a file which the command does not name.
_RECIPES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "tox": ("tox.ini",),
    "nox": ("noxfile.py",),
    "rake": ("Rakefile",),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}
_TEST = re.compile(r"(?i)(?:^|[/._-])(?:conftest|tests?|spec|__tests__)[/._-]")
_RUNS_TESTS = re.compile(r"(?:py|unit|vi|c|next)?tests?|jest|mocha|rspec|prove|tox|nox|--test")


def inside(history: CommitRange, name: str) -> str | None:
    """A path from the top of the checkout, if something of that name lies in it."""
    root = history.git.directory
    directory, base = os.path.split(os.path.normpath(os.path.join(root, history.cwd, name)))
    path = os.path.relpath(os.path.join(os.path.realpath(directory), base), root)
    is_outside = path.split("/")[0] in (".", "..", ".git") or not history.has_checkout
    return None if is_outside or not os.path.lexists(root / path) else path


def words_of(commands: Sequence[str]) -> set[str]:
    return {word for command in commands for word in (command, *_WORD.findall(command))}


def require_committed(
    history: CommitRange,
    commands: Sequence[str],
    carried: Collection[str],
    say: Callable[[str], None],
) -> None:
    """Refuse an edited script or test. Only the user knows whether it is what is bisected."""
    if not history.has_checkout:
        return
    listing = history.git(
        "status", "--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules"
    )
    changed = [line[3:] for line in listing.split("\0") if line and "D" not in line[:2]]
    edited = [path for path in changed if not _within(path, carried)]
    if not edited:
        return
    words = words_of(commands)
    named = _named(history, words)
    tests = [path for path in named if _TEST.search(path + "/") and not _is_script(history, path)]
    runs_tests = any(_RUNS_TESTS.fullmatch(os.path.basename(word)) for word in words)
    for path in edited:
        is_selected = _within(path, tests) if tests else runs_tests
        if path in named or (_TEST.search(path) and is_selected):
            name = shlex.quote(os.path.relpath(path, history.cwd))
            raise CarveError(
                f"{path} has changes that are not committed, and each commit would run its own "
                f"version. To run yours in every commit, add --carry {name}. Otherwise stash them"
            )
    say(f"uncommitted changes take no part (--carry adds a file): {name_some(edited)}")


def _within(path: str, places: Collection[str]) -> bool:
    return any(f"{path}/".startswith(f"{place}/") for place in places)


def _named(history: CommitRange, words: set[str]) -> set[str]:
    """The paths that the commands name, and the shell scripts that those lead to."""
    names = {*words, *(name for word in words for name in _RECIPES.get(os.path.basename(word), ()))}
    if "-m" in words:  # python -m tests.check
        names |= {word.replace(".", "/") + end for word in words for end in (".py", "/__main__.py")}
    named = {path for name in names if (path := inside(history, name))}
    recipes = {name for files in _RECIPES.values() for name in files}
    pending = [it for it in named if os.path.basename(it) in recipes or _is_script(history, it)]
    for script in pending:
        text = os.fsdecode((history.git.directory / script).read_bytes())
        for word in set(_WORD.findall(text)):
            # A script often finds its neighbours from its own directory, as in `$here/lib.sh`.
            beside = history.git.directory / os.path.dirname(script) / word.partition("/")[2]
            for path in (inside(history, it) for it in (word, str(beside)) if "\0" not in it):
                if path and path not in named and _is_script(history, path):
                    named.add(path)
                    pending.append(path)
    return named


def _is_script(history: CommitRange, path: str) -> bool:
    file = history.git.directory / path
    if not file.is_file() or file.stat().st_size > MAX_SCRIPT_BYTES:
        return False
    with file.open("rb") as opened:
        return path.endswith((".sh", ".bash")) or bool(re.match(rb"#!.*sh\b", opened.readline(200)))
