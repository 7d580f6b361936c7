import codecs
import json
import random
import shlex
import sys

import pytest

from carve.commands.minimize.variables import read_variables
from carve.errors import CarveError

BOM = codecs.BOM_UTF8
HAS_BUG = "grep -q BUG {input}"
SAVED = {
    "clean": lambda data: data,
    "bom": lambda data: BOM + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "no final newline": lambda data: data.rstrip(b"\n"),
}
as_saved = pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)


def test_text_loses_lines_then_whole_characters(shrink):
    result = shrink({"in.txt": "héllo\nwör💥ld\nend\n"}, "in.txt", "grep -q 💥 {input}")
    assert result.minimized_path.read_text() == "💥"
    assert (result.units_before, result.units_after, result.exit_status) == (17, 1, 0)


@as_saved
def test_json_keeps_its_spelling(shrink, save):
    text = rb"""{
  "z": [1, 1.50, -0, "x"],
  "skip": {"a": null},
  "a": {"big": 12345678901234567890123, "e": 1E999, "s": "\u00e9BUG\/"}
}
"""
    when = " && ".join(f"grep -q {word} {{input}}" for word in ("1.50", "890123", "BUG"))
    result = shrink({"in.json": save(text)}, "in.json", when, level="lines")
    left = b"".join(result.minimized_path.read_bytes().removeprefix(BOM).split())
    assert left == rb'{"z":[1.50],"a":{"big":12345678901234567890123,"s":"\u00e9BUG\/"}}'
    assert (result.units_before, result.units_after) == (12, 6)
    result = shrink({"in.json": save(text)}, "in.json", when, name="again")
    left = json.loads(result.minimized_path.read_bytes(), parse_float=str, object_pairs_hook=list)
    assert left == [("", "1.50"), ("", [("", 12345678901234567890123), ("", "BUG")])]


@pytest.mark.parametrize("number", ["1e+16", "NaN", "-Infinity"])
def test_json_numbers_as_python_writes_them(shrink, number):
    text = f'{{"a": {number}, "b": [1, {number}, "BUG", 2], "c": {number}}}'
    result = shrink({"in.json": text}, "in.json", f"grep -q -e '{number}, .BUG' {{input}}")
    assert result.minimized_path.read_text() == f'[{number}, "BUG"]'


@as_saved
def test_json_lines(shrink, save):
    text = b'{"a": 1}\n{"a": 2, "b": ["BUG", 3]}\n\n{"a": 3}\n'
    result = shrink({"in.jsonl": save(text)}, "in.jsonl", HAS_BUG)
    assert json.loads(result.minimized_path.read_bytes()) == "BUG"


def random_json(rng, leaves, depth=0):
    if depth > 3 or (depth and rng.random() < 0.3):
        leaves.append(f"<{len(leaves)}>")
        return leaves[-1] + rng.choice(["", ",", '"]', "é\\", "\n// /*"])
    values = [random_json(rng, leaves, depth + 1) for _ in range(rng.randint(not depth * 2, 4))]
    return values if rng.random() < 0.5 else {f"k{at}": it for at, it in enumerate(values)}


def only(value, needed):
    """The one smallest part of a value that holds the needed leaves."""
    if isinstance(value, str):
        return value

    def holds(part):
        return any(leaf in json.dumps(part) for leaf in needed)

    if isinstance(value, list):
        return [only(it, needed) for it in value if holds(it)]
    return {key: only(it, needed) for key, it in value.items() if holds(it)}


@pytest.mark.parametrize("seed", range(6))
def test_every_json_candidate_is_valid_and_the_result_is_smallest(shrink, tmp_path, seed):
    rng, leaves = random.Random(seed), []
    value = [random_json(rng, leaves, 1) for _ in range(5)]
    needed = rng.sample(leaves, 2)
    layouts = [{}, {"indent": 2}, {"separators": (",", ":")}, {"separators": ("\n, ", " :\n")}]
    text = json.dumps(value, ensure_ascii=False, **layouts[seed % 4])
    (tmp_path / "seen").mkdir()
    when = f"cp {{input}} {tmp_path}/seen/$$"
    when += "".join(f" && grep -q '{leaf}' {{input}}" for leaf in needed)
    result = shrink(
        {"in.json": text}, "in.json", when, level="lines", writable=[f"{tmp_path}/seen"]
    )
    assert json.loads(result.minimized_path.read_bytes()) == only(value, needed)
    # A run that was withdrawn may have been stopped before it copied anything.
    candidates = [data for it in (tmp_path / "seen").iterdir() if (data := it.read_bytes())]
    assert len([json.loads(data) for data in candidates]) > 4


@pytest.mark.parametrize("level, left", [(None, "x\nBUG\ny\n"), ("lines", "BUG\n")])
def test_files(shrink, level, left):
    files = {"in/a": "a", "in/d/b": "x\nBUG\ny\n", "in/d/c": b"\0\1", "in/e/f": "f", "other": "o"}
    when = 'test -f other && grep -rq BUG "$FAILTRACE_INPUT_DIR"'
    result = shrink(files, "in", when, level=level)
    root = result.minimized_path
    assert sorted(str(path.relative_to(root)) for path in root.rglob("*")) == ["d", "d/b"]
    assert (root / "d/b").read_text() == left
    assert (result.units_before, result.units_after) == (4, 1)


def test_removed_variables_are_unset_though_the_user_has_them(shrink, monkeypatch):
    monkeypatch.setenv("B", "2")
    monkeypatch.setenv("UNLISTED", "yes")
    files = {"vars.json": json.dumps({"A": "1", "B": "2", "C": "it's $x\n", "D": ""})}
    when = '[ "$B$UNLISTED" = 2yes ] && [ "${D-unset}" = "" ] && grep -q B "$CARVE_INPUT"'
    result = shrink(files, "vars.json", when, format="env")
    assert json.loads(result.minimized_path.read_text()) == {"B": "2", "D": ""}
    recipe = json.loads((result.final_run / "run.json").read_text())["recipe"]
    assert [recipe["env"][name] for name in "ABCD"] == [None, "2", None, ""]


@as_saved
def test_dotenv_values_of_several_lines_stay_or_go_whole(shrink, save):
    kept = b'export KEY="one\nX=two\nthree"\n'
    text = b"A=1\n# note\n" + kept + b"\nGONE='a\nb\nc'\nLAST = 3 # three\n"
    result = shrink({".env": save(text)}, ".env", '[ -n "$KEY" ] && [ "$LAST" = 3 ]')
    assert result.minimized_path.read_bytes() == save(kept + b"LAST = 3 # three\n")
    assert result.variables == ["KEY", "LAST"]


def test_dotenv_values():
    text = b"A=#fff\nB= # none\nC='$x\\n'\nD=\"a\\tb\\\"\\$HOME\"#c\nE=it's pa$$word\nA2=x\nA2=y"
    assert read_variables(text) == {
        "A": "#fff",
        "B": "",
        "C": "$x\\n",
        "D": 'a\tb"$HOME',
        "E": "it's pa$$word",
        "A2": "y",
    }


@pytest.mark.parametrize(
    "name, content, options, cause",
    [
        ("a.json", '{"a": 1,\n # why\n}', {}, "line 2 column 2"),
        ("a.json", "[" * 100_000 + "]" * 100_000, {}, "nested too deeply"),
        ("a.json", "[1]".encode("utf-16"), {}, "UTF-16"),
        ("a.json", "[1]", {"level": "files"}, "--level files is not for json"),
        ("a.json", "[1]", {"format": "files"}, "takes a directory"),
        ("a.json", "[1]", {"format": "env"}, "one object"),
        ("a.json", '{"A": 1}', {"format": "env"}, "A is not a string"),
        ("a.json", '{"A-B": ""}', {"format": "env"}, "not a portable name"),
        (".env", 'A=1\nB="secret\n', {}, "line 2: expected NAME=VALUE"),
        (".env", "A=1\n\nB=${A}/secret\n", {}, "line 3: some programs expand"),
        ("a.json", b"ab\0", {}, "byte 2 is NUL"),
        ("a.txt", "BUG\n", {"max_input_bytes": 3}, "Raise --max-input-bytes"),
        ("a.txt", "BUG\n", {"max_candidate_bytes": 3}, "smaller than the input"),
        ("a.txt", "BUG\n", {"min_failures": 2}, "--min-failures"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause(shrink, name, content, options, cause):
    with pytest.raises(CarveError, match=cause) as refusal:
        shrink({name: content}, name, HAS_BUG, **options)
    assert "secret" not in str(refusal.value)


def test_the_placeholder_is_one_word_in_any_quotes(shrink):
    python = f"{shlex.quote(sys.executable)} -IS -c \"open('{{input}}')\""
    when = f"""grep -q B {{input}} && grep -q U "{{input}}" && grep -q G '{{input}}' && {python}"""
    result = shrink({"a $b.txt": "x\nBUG\n"}, "a $b.txt", when, name="my project", level="lines")
    assert result.minimized_path.read_text() == "BUG\n"
