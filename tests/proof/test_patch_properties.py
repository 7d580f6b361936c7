"""Changes, patches and their text agree with each other, and with the real `patch`."""

import asyncio
import contextlib
import itertools
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carve.coordinator.passing import MOST_VERSIONS, PassingSearch
from carve.options.groups import Selection
from carve.oracle.criteria import Outcome
from carve.search.cause.changes import Change, line_changes, patch_of
from carve.search.cause.held import HeldTests, is_test_path
from carve.tree.blobs import Blobs
from carve.tree.delta import Delta, render
from carve.tree.patch import Patch, Patcher
from carve.tree.scan import scan
from carve.tree.tree import Tree
from carve.tree.unified import unified_diff

LINES = [
    b"a\n",
    b"b\n",
    b"  c\n",
    b"if x {\n",
    b"}\n",
    b"\n",
    b"d\r\n",
    b"\xff\0\n",
    b"-- e\n",
    b"f",
]
texts = st.lists(st.sampled_from(LINES), max_size=8).map(b"".join)
names = st.sampled_from(["a", "b c", 'q"\\', "d/e", "\xe9"])
folders = itertools.count()


@pytest.fixture
def tree_of(tmp_path, make_tree):
    with contextlib.closing(Blobs(tmp_path / "blobs")) as blobs:
        yield lambda files: Tree.of(
            scan(make_tree(files, str(next(folders))), blobs, Selection()), blobs
        )


@given(texts, texts)
def test_all_the_changes_make_the_other_text(before, after):
    spans = patch_of(line_changes("f", before, after)).spans.get("f", ())
    assert render(before, spans) == after


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
@given(st.dictionaries(names, texts, max_size=3), st.dictionaries(names, texts, max_size=3))
def test_patch_applies_the_text_both_ways(tree_of, old, new):
    paths = [path for path in old | new if old.get(path) != new.get(path)]
    trees = tree_of(old), tree_of(new)
    text = b"".join(unified_diff(*trees, paths).values())
    root = Path(trees[0].snapshot.origins[0])
    for options, wanted in (([], new), (["-R"], old)):
        subprocess.run(["patch", "-sfp1", *options], input=text, cwd=root, check=True)
        files = (it for it in root.rglob("*") if it.is_file())
        assert {str(it.relative_to(root)): it.read_bytes() for it in files} == wanted


def test_a_patch_follows_its_lines_through_cuts(tree_of):
    whole = tree_of({"f": "x = 0\nif x:\n    y = 1\n    z = 2\nw = 3\n"})
    after = b"x = 0\nif x:\n    y = 1\n    y += 1\n    z = 3\nw = 3\n"
    patcher = Patcher(patch_of(line_changes("f", whole.read("f"), after)), whole)
    unwrapped = whole.candidate(Delta(cut={"f": ((0, 16, b""), (22, 26, b""))}))
    assert patcher.apply(unwrapped).tree.read("f") == b"y = 1\ny += 1\nz = 3\nw = 3\n"
    assert patcher.lines_before(unwrapped.tree, "f")[1:] == [1, 2, 2, 3]
    written = tree_of({"f": unwrapped.tree.read("f")})
    assert patcher.apply(written.candidate()).tree.read("f") == b"y = 1\ny += 1\nz = 3\nw = 3\n"
    assert patcher.apply(whole.candidate(Delta(cut={"f": ((22, 32, b""),)}))) is None
    assert Patcher(Patch(entries={"f": None}), whole).apply(whole.candidate(Delta(("f",)))) is None


def test_a_test_beside_the_code_is_held(tree_of):
    code = "pub fn add(a: u8) -> u8 {\n    a %s 1\n}\n"
    test = "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        add(1);\n    }\n}\n"
    failing, good = tree_of({"lib.rs": code % "-" + test}), tree_of({"lib.rs": code % "+"})
    held = HeldTests(failing, "tests::adds", ["lib.rs"], lambda path: False)
    changes = held.leave_out([Change("lib.rs", good.snapshot.entries["lib.rs"])], ())
    assert (
        render(failing.read("lib.rs"), patch_of(changes).spans["lib.rs"]).decode()
        == code % "+" + test
    )


def test_which_paths_are_tests():
    tests = "tests/a.py a_test.go test_a.py a.test.ts conftest.py t/a.t src/ATest.java test.sh"
    code = "src/latest.py contest.c inspect.js src/testing.py Attest.java special.rb"
    assert [it for it in f"{tests} {code}".split() if is_test_path(it)] == tests.split()


@given(st.integers(0, 200), st.integers(1, 57), st.sampled_from([1, 2, 16]))
def test_the_culprit_is_found_wherever_it_lies(failing, passing, width):
    outcomes = [Outcome.TARGET] * failing + [Outcome.HEALTHY] * passing

    async def outcome_of(position):
        return outcomes[position]

    search = PassingSearch(len(outcomes), outcome_of)
    asyncio.run(search.look_back(width))
    assert len(search.outcomes) <= MOST_VERSIONS
    asyncio.run(search.close_in(width))
    assert (search.passing, search.culprit) == (failing, failing - 1 if failing else None)


def test_a_short_stretch_of_passing_commits_is_found():
    """Before it the test fails in another way, as when the feature did not exist yet."""
    outcomes = [Outcome.TARGET] * 10 + [Outcome.HEALTHY] + [Outcome.OTHER] * 200

    async def outcome_of(position):
        return outcomes[position]

    search = PassingSearch(len(outcomes), outcome_of)
    asyncio.run(search.look_back(1))
    assert search.passing == 10 and len(search.outcomes) <= MOST_VERSIONS
