"""Dropping the command's own arguments, where the failure stays the same without them."""

import re

from carve.coordinator.judge import Judge
from carve.coordinator.sampler import together
from carve.tree.tree import Candidate

_SHELL_WORD = re.compile(r"""\s*(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+""", re.DOTALL)
_OPERATOR = re.compile(r"[;&|<>()`\n]")
# Without some of their arguments these act on another place: `cd` alone goes home.
_LEFT_WHOLE = {"cd", "pushd", "rm", "mv", "cp", "ln", "rsync", "find", "chmod", "git"}


async def shrink_command(judge: Judge, tree: Candidate) -> bool:
    """Leave the judge with the shortest command that reproduces, and say whether that is new."""
    argv = judge.task.argv
    is_shell = len(argv) == 3 and argv[:2] == ("/bin/sh", "-c")
    words = _SHELL_WORD.findall(argv[2]) if is_shell else list(argv)
    if is_shell and "".join(words) != argv[2].rstrip():
        return False
    arguments = _shell_arguments(words) if is_shell else range(1, len(words))

    def without(gone: set[int]) -> tuple[str, ...]:
        kept = [word for index, word in enumerate(words) if index not in gone]
        return (*argv[:2], "".join(kept)) if is_shell else tuple(kept)

    async def reproduces(command: tuple[str, ...]) -> bool:
        verdict = judge.known(tree, command) or await judge.decide(tree, command)
        return verdict.reproduced

    gone: set[int] = set()
    while True:
        left = [index for index in arguments if index not in gone]
        # Pairs, since an option cannot go without its value.
        each = ({*left[at : at + size]} for size in (2, 1) for at in range(len(left) - size + 1))
        cuts = {without(gone | cut): cut for cut in each}
        answers = await together(map(reproduces, cuts))
        good = [cut for cut, answer in zip(cuts.values(), answers, strict=True) if answer]
        if not good:
            return bool(gone)
        for cut in (set().union(*good), *good):
            if not cut <= gone and await reproduces(without(gone | cut)):
                gone |= cut
                judge.use_command(without(gone))


def _shell_arguments(words: list[str]) -> list[int]:
    """Where the plain arguments are: no program, operator or file of a redirection is one."""
    found, program = [], None
    for index, word in enumerate(words):
        if _OPERATOR.search(word):
            # It may be glued to what stands on either side of it.
            program = re.split(_OPERATOR, word)[-1].strip() or None
        elif program is None:
            program = None if re.match(r"\s*\w+=", word) else word.strip()
        elif program not in _LEFT_WHOLE:
            found.append(index)
    return found
