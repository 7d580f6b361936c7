"""Whatever the tree, the oracle and the pool, the result reproduces and no line can go."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carve.oracle.observation import Trace
from carve.search.settings import Hint, Level

SOURCES = {
    "a.py": "import b\ndef f{n}(x,\n       y={n}):\n    if x:\n        y = {n}\n"
    "    else:\n        b.g(y=y)\n    return y\n",
    "b.js": "function g{n}(x) {{\n  if (x) {{\n    h({n})\n  }} else {{\n"
    "    x = [\n      {n},\n    ]\n  }}\n}}\n",
    "lib/c.c": "#if A{n}\nint v{n} = 1; /* one\n two */\n#endif\n"
    "int h{n}(void) {{\n  if (v{n})\n    return {n};\n}}\n",
    "lib/deep/d.json": '{{"k{n}": [\n  {n},\n  {{"x": "k{n}"}}\n]}}\n',
    "e.pl": "sub s{n} {{\n    my $x = {n};\n    if ($x) {{\n        s{n}();\n    }}\n}}\n",
    "notes.txt": "héllo {n}\r\n\r\n  indented {n}\r\n",
}


def random_case(seed):
    """The oracle needs some lines, one of each of some pairs, and some lines only with others."""
    chance = random.Random(seed)
    files = {
        path: "".join(text.format(n=chance.randrange(10**6)) for _ in range(chance.randint(1, 4)))
        for path, text in chance.sample(sorted(SOURCES.items()), chance.randint(1, 6))
    }
    lines = [(path, line.strip()) for path in files for line in files[path].encode().splitlines()]
    lines = [line for line in lines if line[1]]
    needed = chance.sample(lines, chance.randint(1, min(4, len(lines))))
    either = [chance.sample(lines, 2) for _ in range(chance.randint(0, 4))]
    implied = [chance.sample(lines, 2) for _ in range(chance.randint(0, 6))]

    def oracle(left):
        have = {(path, line.strip()) for path in left for line in left[path].splitlines()}
        return (
            have.issuperset(needed)
            and all(a in have or b in have for a, b in either)
            and all(b in have for a, b in implied if a in have)
        )

    return files, oracle


@pytest.mark.parametrize("seed", range(60))
def test_the_result_reproduces_and_is_minimal(reduce_files, seed):
    files, oracle = random_case(seed)
    chance = random.Random(seed)
    result, _ = reduce_files(
        files,
        oracle,
        slots=chance.choice([1, 2, 5, 16, 200]),
        jitter=chance.choice([0, 0.6]),
        hints=frozenset(hint for hint in Hint if chance.random() < 0.8),
        level=chance.choice([Level.LINES, Level.LINES, Level.CHARS]),
    )
    assert oracle(result)
    for path, data in result.items():
        assert not oracle({other: text for other, text in result.items() if other != path})
        lines = data.splitlines(keepends=True)
        for at in range(len(lines)):
            assert not oracle({**result, path: b"".join(lines[:at] + lines[at + 1 :])})


LINE = st.tuples(st.sampled_from(["a.py", "b.c", "c/d.js", "c/e.txt"]), st.integers(0, 7))


@given(
    ways=st.lists(st.sets(LINE, min_size=1, max_size=5), min_size=1, max_size=4),
    padding=st.sets(LINE),
    slots=st.sampled_from([1, 2, 7, 64]),
    jitter=st.sampled_from([0, 0.6]),
)
def test_on_any_monotone_test_the_search_ends_minimal(reduce_files, ways, padding, slots, jitter):
    """Every monotone test is a list of ways to fail, each of which needs some lines."""
    files = {}
    for path, number in sorted(padding.union(*ways)):
        files[path] = files.get(path, "") + f"call({number});\n"

    def lines_of(left):
        return {(path, int(line[5:-2])) for path in left for line in left[path].splitlines()}

    result, _ = reduce_files(
        files, lambda left: any(way <= lines_of(left) for way in ways), slots, jitter=jitter
    )
    left = lines_of(result)
    assert left in ways and not any(way < left for way in ways)
    assert result.keys() == {path for path, _ in left}


def test_level_files_leaves_contents_alone(reduce_files):
    files = {"a.txt": "one\ntwo\n", "b.txt": "three\n"}
    result, _ = reduce_files(
        files, lambda left: b"two" in left.get("a.txt", b""), level=Level.FILES
    )
    assert result == {"a.txt": b"one\ntwo\n"}


@pytest.mark.parametrize("slots", [1, 4])
def test_a_source_is_kept_rather_than_its_object_file(reduce_files, slots):
    files = {"a.c": "one\nbug\n", "a.o": b"\0bug"}

    def oracle(left):
        return b"bug" in left.get("a.o", left.get("a.c", b""))

    result, _ = reduce_files(files, oracle, slots, trace=Trace(opened=("a.o",)))
    assert result == {"a.c": b"bug\n"}
