"""Deltas combine in any order, and apply as a plain model of them would."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from carve.search.reading.view import View
from carve.tree.delta import Delta, between, combine, covers, render

# Every byte is different, so what is left shows where it came from.
DATA = bytes(range(65, 95))
FILES = {"a": DATA, "d/b": DATA, "d/c": DATA}
RANGE = st.lists(st.integers(0, len(DATA)), min_size=2, max_size=2, unique=True).map(sorted)
CUTS = st.lists(RANGE.map(lambda ends: (*ends, b"")), max_size=5)
SPANS = st.lists(st.builds(lambda ends, text: (*ends, text), RANGE, st.sampled_from([b"", b"x"])))
DELTAS = st.builds(
    Delta,
    st.lists(st.sampled_from([*FILES, "d"]), max_size=1).map(tuple),
    st.dictionaries(st.sampled_from(list(FILES)), CUTS.map(combine)),
)


def without(spans):
    return bytes(byte for at, byte in enumerate(DATA) if not any(a <= at < b for a, b, _ in spans))


@given(SPANS, st.randoms())
def test_spans_combine_into_sorted_and_disjoint_ones_in_any_order(spans, chance):
    merged = combine(spans)
    assert all(left[1] <= right[0] for left, right in itertools.pairwise(merged))
    assert merged == combine(merged) == combine(chance.sample(spans, len(spans)))
    assert render(DATA, merged).replace(b"x", b"") == without(spans)


@given(CUTS, CUTS, RANGE)
def test_cuts_combine_in_steps_as_they_do_at_once(first, second, ends):
    merged = combine(combine(first) + combine(second))
    assert merged == combine(first + second)
    assert covers(merged, *ends) == set(without(merged)).isdisjoint(DATA[slice(*ends)])


@given(SPANS)
def test_a_view_leads_back_to_the_original(spans):
    view = View("a", DATA, combine(spans))
    for at, byte in enumerate(view.data):
        assert byte == ord("x") or DATA[slice(*view.cut(at, at + 1)[:2])] == bytes([byte])


def test_deltas_apply_one_by_one_as_their_union_does(tree_of):
    whole = tree_of(FILES)

    @given(st.lists(DELTAS, max_size=4))
    def check(deltas):
        tree = whole
        for delta in deltas:
            before, tree = tree, tree.candidate(delta).tree
            assert before.candidate(between(before.layout, tree.layout)).key == tree.key
        joined = whole.candidate(Delta.union(reversed(deltas))).tree
        assert (joined.layout, joined.key, joined.size) == (tree.layout, tree.key, tree.size)
        dropped = {path for delta in deltas for path in delta.drop}
        left = {
            path: without([span for delta in deltas for span in delta.cut.get(path, ())])
            for path in FILES
            if dropped.isdisjoint([path, path[0]])
        }
        assert {path: tree.read(path) for path in tree.layout if path != "d"} == left
        assert tree.size.bytes == sum(map(len, left.values()))

    check()
