"""The first cut of a narrowed reduction: all the tests that no probe runs.

Left in, they would break unseen as the code under them goes, and a result that was cut short would
show their errors beside the failure.
"""

import asyncio
import functools
import re
from collections.abc import Sequence

from carve.coordinator.choosing import Narrowed, test_files
from carve.coordinator.fewest import fewest
from carve.coordinator.judge import Judge
from carve.oracle.selecting import RUNNERS
from carve.oracle.suite import TestId
from carve.search.definitions import TestFile, may_define_tests, only_cases
from carve.tree.delta import Delta
from carve.tree.snapshot import Role
from carve.tree.tree import Candidate, Tree

_MOST_RUNS = 14  # What is left after these is left to the search.


async def without_other_tests(
    judge: Judge, tree: Tree, found: Narrowed, edits_files: bool
) -> tuple[Tree, bool]:
    """A tree that the judge has accepted, and whether it holds no other test."""
    runner, tests = RUNNERS[found.choice.runner], found.choice.tests
    paths = await asyncio.to_thread(lambda: list(test_files(tree, runner)))
    free = [path for path in paths if tree.snapshot.entries[path].role is Role.CUT]
    own = {test.file for test in tests}
    # The sources of Rust hold code as well.
    whole_files = [path for path in free if path not in own and re.search(runner.files, path)]
    cuts = [Delta((path,)) for path in whole_files]

    def emptied(paths: Sequence[str]) -> list[Delta]:
        names = found.choice.names
        paths = [path for path in paths if edits_files and (names or path not in own)]
        spans = {path: TestFile(tree, path).without_tests_but(names) for path in paths}
        return [Delta(cut={path: cut}) for path, cut in spans.items() if cut]

    runs, best = 0, tree.candidate()

    async def holds_without(spared: Sequence[int]) -> bool:
        nonlocal runs, best
        runs += 1
        candidate = tree.candidate(Delta.union(cuts[at] for at in set(everything) - set(spared)))
        if runs > _MOST_RUNS or not await _is_accepted(judge, candidate):
            return False
        best = min(best, candidate, key=lambda it: it.size)
        return True

    cuts += await asyncio.to_thread(emptied, sorted(set(free) - set(whole_files)))
    everything = range(len(cuts))
    if await holds_without(()):
        return best.tree, edits_files and free == paths

    # Some test file is also a helper. Its tests can still go.
    essential = len(cuts)
    cuts += await asyncio.to_thread(emptied, whole_files)
    everything = range(len(cuts))
    sources = b"\n".join(tree.original(path) for path in own if path in tree.layout)
    named = [at for at, path in enumerate(whole_files) if _stem(path) in sources]
    if not (named and await holds_without(named)):
        suspects = sorted(range(essential), key=lambda at: at < len(whole_files))
        named = list(await fewest(suspects, holds_without, judge.pool.width) or [essential])
    return best.tree, edits_files and free == paths and max(named) < len(whole_files)


async def without_other_cases(judge: Judge, tree: Tree, test: TestId) -> Tree:
    """The other parameters of a test are tests too, where a list spells them out."""
    if tree.snapshot.entries[test.file].role is not Role.CUT or not may_define_tests(
        tree, test.file
    ):
        return tree

    runs, source = 0, tree.original(test.file)
    words = set(re.findall(rb"\w+", test.name.encode(errors="replace")))

    def keeping(table: list[tuple[int, int]], kept: Sequence[int]) -> Candidate:
        return tree.candidate(Delta(cut={test.file: only_cases(table, kept)}))

    async def holds(table: list[tuple[int, int]], kept: Sequence[int]) -> bool:
        nonlocal runs
        runs += 1
        return runs <= _MOST_RUNS and await _is_accepted(judge, keeping(table, kept))

    for table in TestFile(tree, test.file).tables(test.name):
        # A case's id is made of its values.
        likeness = [len(words.intersection(re.findall(rb"\w+", source[a:b]))) for a, b in table]
        cases = sorted(range(len(table)), key=lambda at: -likeness[at])
        check = functools.partial(holds, table)
        if (
            kept := cases[:1]
            if await check(cases[:1])
            else await fewest(cases[1:], check, judge.pool.width)
        ):
            tree = keeping(table, kept).tree
    return tree


async def _is_accepted(judge: Judge, candidate: Candidate) -> bool:
    if candidate.key == candidate.base.key:
        return True
    return (judge.known(candidate) or await judge.decide(candidate, patient=True)).reproduced


def _stem(path: str) -> bytes:
    return path.rpartition("/")[2].partition(".")[0].encode(errors="replace")
