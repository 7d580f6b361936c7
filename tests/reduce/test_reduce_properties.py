"""Seeded properties of deltas, slots and whole reductions."""

import asyncio
import contextlib
import os
import random
import stat
from collections import Counter

import pytest
from reducing import contents, wait_for

from carve.commands.reduce.job import reduce
from carve.options.groups import Selection
from carve.options.requests import ReduceRequest
from carve.tree.blobs import Blobs
from carve.tree.delta import Delta, between
from carve.tree.scan import scan
from carve.tree.snapshot import Kind
from carve.tree.text import line_starts
from carve.tree.tree import Tree
from carve.workers.node import slot as slots
from carve.workers.node import stamps
from carve.workers.pool.node import Node


def random_files(dice, count):
    """Every line is one word of its own, at some depth."""
    words = (f"w{number}w" for number in range(10**6))
    return {
        "/".join([*dice.choices("abc", k=dice.randrange(3)), f"f{number}.txt"]): "".join(
            f"{'  ' * dice.randrange(3)}{next(words)}\n" for _ in range(dice.randrange(9))
        )
        for number in range(count)
    }


@contextlib.contextmanager
def random_tree(dice, make_tree):
    source = make_tree(random_files(dice, 12))
    (source / "empty").mkdir()
    (source / "link").symlink_to("a")
    with contextlib.closing(Blobs(source.parent / "pack")) as blobs:
        yield Tree.of(scan(source, blobs, Selection()), blobs)


def random_delta(dice, tree):
    cut = {}
    for path in dice.sample(list(tree.layout), min(4, len(tree.layout))):
        if tree.snapshot.entries[path].lines:
            start, end = sorted(dice.sample(line_starts(tree.original(path)), 2))
            cut[path] = ((start, end, dice.choice([b"", b"", b"pass\n"])),)
    drop = dice.sample(list(tree.layout), min(dice.randrange(2), len(tree.layout)))
    return Delta(tuple(drop), cut)


def rendered(tree):
    entries = tree.snapshot.entries
    return {p: tree.read(p) if entries[p].kind is Kind.FILE else None for p in tree.layout}


@pytest.mark.parametrize("seed", range(5))
def test_the_algebra_of_deltas(make_tree, seed):
    dice = random.Random(seed)
    with random_tree(dice, make_tree) as whole:
        keys = {}
        for _ in range(40):
            one, other = random_delta(dice, whole), random_delta(dice, whole)
            both = whole.candidate(Delta.union([one, other])).tree
            assert both.layout == whole.candidate(Delta.union([other, one])).tree.layout
            assert both.layout == whole.candidate(one).tree.candidate(other).tree.layout
            tree, steps = whole, []
            for _ in range(5):
                smaller = tree.candidate(random_delta(dice, tree)).tree
                steps.append(between(tree.layout, smaller.layout))
                tree, files = smaller, rendered(smaller)
                # This is how a reduction is resumed, and how a worker is sent a base.
                assert whole.candidate(Delta.union(steps)).tree.layout == tree.layout
                assert whole.candidate(tree.delta()).key == tree.key
                assert keys.setdefault(tree.key, files) == files
                assert tree.size.bytes == sum(len(data or b"") for data in files.values())
        assert len({repr(files) for files in keys.values()}) == len(keys)


def on_disk(root):
    found = {}
    for directory, directories, files in os.walk(root):
        for full in (os.path.join(directory, name) for name in directories + files):
            mode = os.lstat(full).st_mode
            found[os.path.relpath(full, root)] = (mode, stat.S_ISLNK(mode) and os.readlink(full))
    return found, contents(root)


def test_a_slot_that_sets_its_tree_aside(make_tree, tmp_path, monkeypatch):
    monkeypatch.setattr(slots, "_SET_ASIDE_FROM", 3)
    with random_tree(random.Random(0), make_tree) as whole:
        slot = slots.Slot(make_tree({}, "slot"), whole.blobs)
        for layout in (whole.layout, {"empty": ()}, whole.layout, {"link": ()}):
            slot.hold(whole.snapshot, layout, "")
            assert on_disk(tmp_path / slot.root)[0].keys() == layout.keys()
        wait_for(lambda: not (slot.home / "trash").exists())


@pytest.mark.parametrize("seed", range(12))
def test_a_result_reproduces_and_is_minimal(make_tree, tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    files = random_files(dice, dice.randrange(3, 9)) | {"last.txt": "w1000w\nw1001w\nw1002w\n"}
    words = "".join(files.values()).split()
    # Each clause needs one of its words. A word that stays can make another necessary.
    clauses = [dice.sample(words, dice.randint(1, 3)) for _ in range(dice.randint(1, 4))]
    needs = [dice.sample(words, 2) for _ in range(dice.randrange(6))]

    def fails(kept):
        has = set(kept)
        return all(has & set(c) for c in clauses) and all(
            a not in has or b in has for a, b in needs
        )

    tests = [" || ".join(f"has {word}" for word in clause) for clause in clauses]
    tests += [f"! has {one} || has {other}" for one, other in needs]
    command = (
        "all=$(find . -name '*.txt' -exec cat {} +); "
        "has() { case $all in *$1*) ;; *) false; esac; }; "
        + "".join(f"{test} || exit 0; " for test in tests)
        + "echo 'error: boom'; exit 1"
    )
    probes, run = Counter(), Node.run

    async def counted(node, slot, task, candidate, *rest):
        seen = await run(node, slot, task, candidate, *rest)
        probes[candidate.key] += bool(task.argv) and not task.trace
        return seen

    monkeypatch.setattr(Node, "run", counted)
    jobs = dice.choice([1, 2, 5])
    request = ReduceRequest(
        command, make_tree(files), jobs=jobs, no_ray=True, output=tmp_path / "out", smallest=True
    )
    result = asyncio.run(reduce(request))
    kept = {path: data for path, data in contents(result.path).items() if path != "REPRO.md"}
    left = b"".join(kept.values()).decode().split()
    assert result.verified and fails(left) and all(kept.values())
    assert not any(fails(set(left) - {word}) for word in left)
    # The deliberate samples: the second baseline run, and the checks of the best tree.
    checks = sum(result.runs > verdicts for verdicts in (12, 48, 192))
    final = 8
    assert sum(count - 1 for count in probes.values() if count) <= checks + final


@pytest.mark.parametrize("find_from", [0, 10**9])
def test_a_slot_gives_up_what_it_had_adopted(make_tree, tmp_path, monkeypatch, find_from):
    monkeypatch.setattr(stamps, "_FIND_FROM", find_from)
    with random_tree(random.Random(0), make_tree) as tree:
        slot = slots.Slot(make_tree({}, "slot"), tree.blobs)
        slot.hold(tree.snapshot, tree.layout, "")
        root = tmp_path / slot.root
        fresh = on_disk(root)
        (root / "built").touch()
        slot.adopt()
        (root / "stray").touch()
        assert slot.restore() and (root / "built").exists() and not (root / "stray").exists()
        slot.hold(tree.snapshot, tree.layout, "")
        assert on_disk(root) == fresh


@pytest.mark.parametrize(
    ("one", "other", "overlap"),
    [
        (Delta(("a",)), Delta(cut={"a/b": ((0, 1, b""),)}), True),
        (Delta(("a",)), Delta(("ab",), {"a.c": ((0, 1, b""),)}), False),
        (Delta(cut={"a": ((0, 2, b""), (5, 9, b""))}), Delta(cut={"a": ((2, 5, b""),)}), False),
        (Delta(cut={"a": ((0, 2, b""), (5, 9, b""))}), Delta(cut={"a": ((6, 7, b""),)}), True),
    ],
)
def test_which_deltas_overlap(one, other, overlap):
    assert one.overlaps(other) == other.overlaps(one) == overlap
