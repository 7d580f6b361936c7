"""A generation has the content of the tree that it was made from, and leads to the original."""

from hypothesis import given
from hypothesis import strategies as st

from carve.coordinator.cache import Cache
from carve.coordinator.history import History
from carve.report.listing import Discretion, Fate, Row, listings
from carve.tree.delta import Delta, combine, render
from carve.tree.generation import Excerpt, excerpts, in_original, next_generation, sections

# Every byte is different, and none is in what a rewrite puts in.
DATA = bytes(range(65, 91))
REWRITE = st.tuples(st.integers(0, 40), st.integers(1, 6), st.sampled_from([b"", b"x", b"y\nzz"]))
FILES = {"main.py": "import lib\nlib.f()\n", "pkg/lib.py": "# Note.\ndef f():\n    1 / 0\n"}


def test_any_chain_of_generations_is_spans_of_the_original(tree_of):
    whole = tree_of({"a": DATA, "b": "gone", "c": "same"})

    @given(st.lists(st.lists(REWRITE, max_size=4), min_size=1, max_size=5))
    def check(rounds):
        tree = whole.candidate(Delta(drop=("b",))).tree
        for rewrites in rounds:
            size = len(tree.read("a"))
            spans = combine((at, at + n, text) for at, n, text in rewrites if at + n <= size)
            cut = tree.candidate(Delta(cut={"a": spans})).tree
            tree, data = next_generation(cut), cut.read("a")
            for same in (tree, in_original(tree), in_original(cut)):
                assert (same.key, same.size, same.read("a")) == (cut.key, cut.size, data)
            assert in_original(tree).snapshot is whole.snapshot and not tree.layout["a"]
            for at, byte in enumerate(data):
                assert byte not in DATA or tree.lineage.origin("a", at) == ("a", DATA.index(byte))

    check()


def joined(whole):
    tree = whole.candidate(Delta(cut={"pkg/lib.py": ((0, 8, b""),)})).tree
    call = excerpts(tree, "main.py", 15)
    parts = [Excerpt.new(b"# New.\n"), *excerpts(tree, "pkg/lib.py"), *call]
    return next_generation(tree, {"one/repro.py": parts, "main.py": None, "pkg": None})


def test_joined_files_lead_to_their_own_lines(tree_of):
    whole = tree_of(FILES)
    tree = joined(whole)
    assert list(tree.layout) == ["one", "one/repro.py"]
    assert tree.read("one/repro.py") == b"# New.\ndef f():\n    1 / 0\nf()\n"
    # The search goes on, in generations of its own.
    tree = next_generation(tree.candidate(Delta(cut={"one/repro.py": ((20, 21, b"22"),)})).tree)
    tree = in_original(tree.candidate(Delta(cut={"one/repro.py": ((20, 21, b""),)})).tree)
    texts = [render(whole.original(path), spans) for path, spans in sections(tree, "one/repro.py")]
    assert texts == [b"# New.\ndef f():\n    2 / 0\n", b"f()\n"]

    first, second = listings(tree, False, Discretion())[0]
    assert (first.summary, second.summary) == ("3 lines from pkg/lib.py", "1 line from main.py")
    kept = [
        (row.number, "".join(it.text for it in row.parts if it.fate is Fate.KEPT))
        for row in (*first.blocks, *second.blocks)
        if isinstance(row, Row)
    ]
    assert kept == [(1, ""), (2, "def f():"), (3, "     / 0"), (2, "f()")]


def test_a_history_resumes_in_the_generation_where_it_stopped(tree_of, tmp_path):
    whole, cache = tree_of(FILES), Cache(tmp_path / "cache")
    history = History(whole, cache)
    history.advance(whole.candidate(Delta(cut={"main.py": ((0, 3, b""),)})).tree)
    history.begin(joined(whole))
    later = history.best.candidate(Delta(cut={"one/repro.py": ((0, 7, b"#\n"),)})).tree
    history.advance(next_generation(later))

    resumed = History(whole, cache)
    resumed.resume()
    assert resumed.best.read("one/repro.py") == b"#\ndef f():\n    1 / 0\nf()\n"
    assert resumed.best.key == history.best.key
    resumed.go_back([])
    assert resumed.best.key == joined(whole).key
    cache.close()
