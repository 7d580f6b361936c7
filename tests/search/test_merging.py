"""Cuts that succeed alone and clash together."""

import random

import pytest

from carve.search.reading.syntax import syntax_errors
from carve.search.reading.view import View
from carve.search.subsets import SubsetTest


@pytest.mark.parametrize("seed", range(10))
def test_subsets_find_the_pairs_that_clash(seed):
    members = [1 << at for at in range(1, 41)]
    chosen = random.Random(seed).sample(members, 6)
    pairs = {tuple(sorted(chosen[at : at + 2])) for at in (0, 2, 4)}
    subsets = SubsetTest(1, members, runs=128, clashes=3)
    for mask in subsets.masks:
        subsets.verdicts[mask] = not any(mask & one and mask & other for one, other in pairs)
    assert set(subsets.clashes()) == pairs


def test_a_cut_that_clashes_with_the_base_is_paired_with_itself():
    subsets = SubsetTest(1, [1 << at for at in range(1, 11)], runs=40, clashes=1)
    subsets.verdicts = {mask: not mask & 16 for mask in subsets.masks}
    assert list(subsets.clashes()) == [(16, 16)]


@pytest.mark.parametrize(
    ("path", "whole", "broken"),
    [
        ("a.py", b"try:\n    f()\nfinally:\n    g()\n", b"try:\n    f()\n"),
        ("a.js", b"if (a) {\n  f()\n}\n", b"if (a {\n  f()\n}}\n"),
    ],
)
def test_a_broken_file_is_told_from_a_whole_one(path, whole, broken):
    assert syntax_errors(View(path, whole, ())) == 0
    assert syntax_errors(View(path, broken, ())) > 0


def test_a_wide_pool_settles_many_clashes_in_few_rounds(reduce_files):
    """Either line of each pair can go, and not both."""
    pairs = [(f"left {number}".encode(), f"right {number}".encode()) for number in range(30)]
    lines = [line for pair in pairs for line in pair]
    random.Random(0).shuffle(lines)

    def oracle(files):
        left = set(files.get("input.txt", b"").splitlines())
        return not any(map(left.isdisjoint, pairs))

    result, score = reduce_files({"input.txt": b"\n".join(lines) + b"\n"}, oracle, slots=256)
    assert result["input.txt"].count(b"\n") == 30
    assert score.rounds <= 21


@pytest.mark.parametrize("spares", range(4))
def test_few_runs_are_built_on_a_clash(reduce_files, spares):
    """Either large file can go, and not both. Every probe on top of both cuts fails."""
    needed = [f"needed {number}".encode() for number in range(40)]
    files = {f"spare-{number}.txt": b"spare\n" * 50 for number in range(spares)}
    files |= {"left.txt": b"side\n" * 500, "right.txt": b"side\n" * 500}
    wasted = []

    def oracle(files):
        has_a_side = b"side" in files.get("left.txt", b"") + files.get("right.txt", b"")
        wasted.append(not has_a_side)
        return has_a_side and set(needed) <= set(files.get("input.txt", b"").splitlines())

    reduce_files(files | {"input.txt": b"\n".join(needed) + b"\n"}, oracle, slots=2, jitter=0.3)
    assert sum(wasted) < len(needed)
