"""The search over a list of tests, and taking tests out of a file."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carve.coordinator.fewest import fewest
from carve.options.groups import Selection
from carve.search.definitions import TestFile as SourceOfTests
from carve.search.definitions import only_cases
from carve.tree.blobs import Blobs
from carve.tree.delta import render
from carve.tree.scan import scan
from carve.tree.tree import Tree


@given(st.integers(1, 60), st.integers(1, 9), st.data())
def test_exactly_the_needed_items_are_found(count, width, data):
    needed = data.draw(st.sets(st.integers(0, count - 1), min_size=1, max_size=4))
    tried = []

    async def holds(items):
        tried.extend(items)
        return needed <= set(items)

    assert list(asyncio.run(fewest(range(count), holds, width))) == sorted(needed)
    assert len(needed) > 1 or len(tried) <= count + width * count.bit_length()


def test_a_list_that_never_holds_gives_nothing():
    async def holds(_items):
        return False

    assert asyncio.run(fewest(range(9), holds, 2)) is None


# A line that starts with ~ must go.
SOURCES = {
    "test_a.py": (
        "Cart::test_sum[1-2]",
        "@pytest.fixture\ndef test_client(): ...\n~@mark\n~def test_sum():\n~    é = 1\n~\n"
        "class Cart(TestCase):\n~    def test_other(self): ...\n    def test_sum(self): ...\n"
        "~class TestShelf:\n~    def test_sum(self): ...\n",
    ),
    "a.test.ts": (
        "cart > adds 3",
        "~test('adds', () => {})\ndescribe('cart', () => {\n  beforeEach(() => {})\n"
        "  it.each([3])('adds %i', () => {})\n~  it.skip('weighs', () => {})\n})\n"
        "~describe('shelf', () => {\n~  it('holds', () => {})\n~})\n",
    ),
    "a_test.go": (
        "TestSum/empty",
        'package a\nimport (\n~\t"strings"\n\t"testing"\n)\nfunc TestSum(t *testing.T) {}\n'
        '~func TestSums(t *testing.T) { strings.Trim("", "") }\n',
    ),
    "lib.rs": (
        "cart::tests::sums",
        "fn total() {}\nmod tests {\n~    #[test]\n~    #[should_panic]\n~    fn weighs() {}\n"
        "    #[test]\n    fn sums() {}\n}\n",
    ),
    "CartTest.java": (
        "shop.CartTest#sums",
        "class CartTest {\n  @Test void sums() {}\n~  @Test\n~  void weighs() {}\n"
        "  void help() {}\n}\n",
    ),
    "a_spec.rb": (
        "Cart#total sums",
        "describe Cart do\n  describe '#total' do\n    it 'sums' do\n    end\n~    it { weighs }\n"
        "  end\n~  context 'empty' do\n~    it('sums') { }\n~  end\nend\n",
    ),
}


def without_others(make_tree, tmp_path, path, text, name):
    blobs = Blobs(tmp_path / "blobs")
    tree = Tree.of(scan(make_tree({path: text}), blobs, Selection(), []), blobs)
    return render(text.encode(), SourceOfTests(tree, path).without_tests_but([name])).decode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("path", SOURCES)
def test_only_the_named_test_stays(make_tree, tmp_path, path, newline):
    name, marked = SOURCES[path]
    lines = marked.replace("\n", newline).splitlines(keepends=True)
    text = "".join(line.removeprefix("~") for line in lines)
    kept = "".join(line for line in lines if not line.startswith("~"))
    assert without_others(make_tree, tmp_path, path, text, name) == kept


def test_a_base_class_that_loses_its_tests_is_mended(make_tree, tmp_path):
    text = "class Base(TestCase):\n    def test_a(self): ...\n"
    text += "class Cart(Base):\n    def test_b(self): ...\n"
    left = without_others(make_tree, tmp_path, "test_a.py", text, "Cart::test_b")
    assert left == text.replace("def test_a(self): ...", "pass")


@pytest.mark.parametrize(
    ("path", "name", "text"),
    [
        (
            "test_a.py",
            "test_a[2]",
            "\ufeff# é\n@mark.parametrize(['n'], CASES)\ndef test_a(n): ...\n",
        ),
        ("a.test.js", "adds 2", "\n\nit.each(CASES)('adds %i', n => {})\n"),
    ],
)
def test_the_other_cases_of_a_test_go(make_tree, tmp_path, path, name, text):
    data, blobs = text.replace("CASES", "['é', 2, 3]").encode(), Blobs(tmp_path / "blobs")
    tree = Tree.of(scan(make_tree({path: data}), blobs, Selection(), []), blobs)
    (table,) = SourceOfTests(tree, path).tables(name)
    assert render(data, only_cases(table, [1])).decode() == text.replace("CASES", "[2]")
