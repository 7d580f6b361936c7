"""Dropping the command's own arguments, where the failure stays the same without them."""

import re

from carve.coordinator.judge import Judge, together
from carve.tree.tree import Candidate

_SHELL_WORD = re.compile(r"""\s*(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+""", re.DOTALL)


async def shrink_command(judge: Judge, tree: Candidate) -> None:
    """Leave the judge with the shortest command that was seen to reproduce."""
    argv = judge.task.argv
    is_shell = len(argv) == 3 and argv[:2] == ("/bin/sh", "-c")
    words = _SHELL_WORD.findall(argv[2]) if is_shell else list(argv)
    if is_shell and "".join(words) != argv[2].rstrip():
        return

    def without(gone: set[int]) -> tuple[str, ...]:
        kept = [word for index, word in enumerate(words) if index not in gone]
        return (*argv[:2], "".join(kept)) if is_shell else tuple(kept)

    async def reproduces(gone: set[int]) -> bool:
        verdict = judge.known(tree, without(gone)) or await judge.decide(tree, without(gone))
        return verdict.reproduced

    gone: set[int] = set()
    while True:
        left = [index for index in range(1, len(words)) if index not in gone]
        # Pairs, since an option cannot go without its value.
        cuts = [{*left[at : at + size]} for size in (2, 1) for at in range(len(left) - size + 1)]
        answers = await together(reproduces(gone | cut) for cut in cuts)
        good = [cut for cut, answer in zip(cuts, answers, strict=True) if answer]
        if not good:
            return
        for cut in (set().union(*good), *good):
            if not cut <= gone and await reproduces(gone | cut):
                gone |= cut
                judge.use_command(without(gone))
