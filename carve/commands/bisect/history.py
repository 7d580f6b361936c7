"""The line of commits that a bisection searches."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from carve.errors import CarveError
from carve.tree.git import Git

_TEXT_KEPT = 200
_UNSHALLOW = "This is a shallow clone: fetch its history with `git fetch --unshallow`"


@dataclass(frozen=True)
class Commit:
    hash: str
    subject: str
    author: str
    date: str
    parents: tuple[str, ...]


@dataclass(frozen=True)
class CommitRange:
    git: Git  # At the top of the checkout, or in a bare repository.
    has_checkout: bool
    cwd: str  # Where the command runs, from the top.
    commits: list[str]  # The good one, then the first parents that lead from it to the bad one.

    @property
    def last(self) -> int:
        return len(self.commits) - 1

    def describe(self, positions: Sequence[int]) -> list[Commit]:
        if not positions:
            return []
        lines = self.git(
            "rev-list",
            "--no-walk=unsorted",
            "--stdin",
            "--encoding=UTF-8",
            "--format=%H%x00%s%x00%an%x00%aI%x00%P",
            given="".join(f"{self.commits[position]}\n" for position in positions),
        )
        rows = (line.split("\0") for line in lines.split("\n") if "\0" in line)
        return [
            Commit(name, subject[:_TEXT_KEPT], author[:_TEXT_KEPT], date, tuple(parents.split()))
            for name, subject, author, date, parents in rows
        ]


def read_history(directory: Path, good: str, bad: str) -> CommitRange:
    here = Git(directory)
    try:
        has_checkout = here("rev-parse", "--is-inside-work-tree") == "true"
    except CarveError as error:
        raise CarveError(f"bisect needs a git repository in {directory} ({error})") from error
    top = here("rev-parse", "--show-toplevel" if has_checkout else "--absolute-git-dir")
    git = Git(Path(top).resolve())
    is_shallow = git("rev-parse", "--is-shallow-repository") == "true"

    def resolve(option: str, revision: str) -> str:
        if not (name := here.commit(revision)):
            hint = f". {_UNSHALLOW}" if is_shallow else ""
            raise CarveError(f"{option} {revision!r} does not name one commit in {top}{hint}")
        return name

    first, last = resolve("--good", good), resolve("--bad", bad)
    if first == last:
        raise CarveError(f"--good {good} and --bad {bad} are the same commit")
    base = git("merge-base", first, last, may_fail=True)
    if base == last:
        raise CarveError(
            f"--bad {bad} is older than --good {good}. Swap them; to find the commit that fixed a "
            "failure, also make passing the target, with --expect-exit 0 --healthy-exit-code 1"
        )
    if base != first:
        hint = f"If their common ancestor is good, use --good {base[:12]}"
        hint = hint if base else _UNSHALLOW if is_shallow else "They share no history"
        raise CarveError(f"--good {good} is not an ancestor of --bad {bad}. {hint}")
    commits = git("rev-list", "--first-parent", "--reverse", last, f"^{first}", "--").split()
    if is_shallow and commits[0] in git.path("shallow").read_text().split():
        raise CarveError(f"commits between {good} and {bad} are missing. {_UNSHALLOW}")
    cwd = here("rev-parse", "--show-prefix").removesuffix("/") if has_checkout else ""
    return CommitRange(git, has_checkout, cwd or ".", [first, *commits])
