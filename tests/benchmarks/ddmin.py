#!/usr/bin/env python3
"""A textbook ddmin (Zeller and Hildebrandt, 2002) to compare carve with.

It minimises the list of files, then the lines of the files that are left, as one list.
It runs one job, and never runs the command twice on the same tree.
"""

import contextlib
import hashlib
import itertools
import sys
from collections.abc import Callable
from pathlib import Path

from corpus.peer import Judge, OutOfRuns, Tree, parser_for


def ddmin[Item](items: list[Item], fails: Callable[[list[Item]], bool]) -> list[Item]:
    """Return a 1-minimal failing sublist of the failing items."""
    parts = 2
    while len(items) > 1:
        parts = min(parts, len(items))
        spans = list(itertools.pairwise(len(items) * n // parts for n in range(parts + 1)))
        subsets = (items[start:end] for start, end in spans)
        complements = (items[:start] + items[end:] for start, end in spans)
        if subset := next(filter(fails, subsets), None):
            items, parts = subset, 2
        elif complement := next(filter(fails, complements), None):
            items, parts = complement, max(parts - 1, 2)
        elif parts < len(items):
            parts *= 2
        else:
            break
    return items


def cached(fails: Callable[[Tree], bool]) -> Callable[[Tree], bool]:
    verdicts: dict[bytes, bool] = {}

    def lookup(tree: Tree) -> bool:
        digest = hashlib.sha256()
        for name, data in tree.items():
            digest.update(b"%b\0%d\0%b" % (bytes(name), len(data), data))
        if (key := digest.digest()) not in verdicts:
            verdicts[key] = fails(tree)
        return verdicts[key]

    return lookup


def reduce(original: Tree, fails: Callable[[Tree], bool]) -> None:
    names = ddmin(list(original), lambda kept: fails({name: original[name] for name in kept}))

    def assemble(lines: list[tuple[Path, bytes]]) -> Tree:
        tree = dict.fromkeys(names, b"")
        for name, group in itertools.groupby(lines, key=lambda line: line[0]):
            tree[name] = b"".join(text for _, text in group)
        return tree

    lines = [(name, text) for name in names for text in original[name].splitlines(keepends=True)]
    ddmin(lines, lambda kept: fails(assemble(kept)))


def main() -> None:
    args = parser_for(__doc__).parse_args()
    judge = Judge.start(args)
    fails = cached(judge.fails)
    if not fails(judge.best):
        sys.exit(f"the command does not fail as expected in {args.tree}")
    with contextlib.suppress(OutOfRuns):
        reduce(judge.best, fails)
    judge.write(judge.best, args.out)


if __name__ == "__main__":
    main()
