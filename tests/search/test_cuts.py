"""What the cuts leave, in each kind of text."""

import json

import pytest

from carve.search.reading.read import read
from carve.search.reading.view import View
from carve.search.settings import Level, Settings


def only(files):
    return next(iter(files.values()), b"")


def python_raises(files):
    try:
        exec(only(files), {})
    except Exception as error:
        return repr(error) == "KeyError('k')"
    return False


def balanced_with(*words):
    def oracle(files):
        text, depth = only(files).decode(), 0
        for character in text:
            depth += (character == "{") - (character == "}")
            if depth < 0:
                return False
        return depth == 0 and all(word in text for word in words)

    return oracle


def test_nested_blocks_are_unwrapped_and_dedented(reduce_files):
    source = """\
for i in range(1):
    try:
        if i:
            print(1)
        elif i == 0:
            with open("/dev/null"):
                {}["k"]
    finally:
        print(2)
"""
    assert only(reduce_files({"a.py": source}, python_raises)[0]) == b'{}["k"]\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_an_emptied_body_is_mended(reduce_files, newline, mark):
    source = 'def f():\n    a = "é"\n    b = 2\n\n{}["k" if f else 0]\n'.replace("\n", newline)
    result = only(reduce_files({"a.py": mark + source}, python_raises)[0]).decode()
    assert result == mark + 'def f():\n    pass\n{}["k" if f else 0]\n'.replace("\n", newline)


def test_unused_imported_names_go(reduce_files):
    source = 'from os.path import join, basename as name, dirname\n{}[name("a/k")]\n'
    result = only(reduce_files({"a.py": source}, python_raises)[0])
    assert result == b'from os.path import basename as name\n{}[name("a/k")]\n'


def test_json_keeps_its_spelling_and_stays_valid(reduce_files):
    source = '{"a": [1.50, 2e3, "\\u00e9"], "b": {"c": null, "d": 1.50},\n "e": -0}'

    def oracle(files):
        json.loads(only(files))
        return b"2e3" in only(files) and b'"c"' in only(files)

    result, _ = reduce_files({"a.json": source}, oracle, structure_only=True, keep_files=True)
    assert b"".join(only(result).split()) == b'{"a":[2e3],"b":{"c":null}}'


@pytest.mark.parametrize("name", ["a.c", "a.js", "a.java", "a.go", "a.rs", "a.cs", "a.unknown"])
def test_braces_and_else_arms(reduce_files, name):
    body = """\
    if (a) {
        one();
    } else {
        two();
        {
            crash();
        }
    }
    three();
"""
    header = {"js": "function main()", "go": "func main()", "rs": "fn main()"}
    header = header.get(name[2:], "void main()")
    result, _ = reduce_files({name: f"{header} {{\n{body}}}\n"}, balanced_with("main", "crash"))
    assert only(result).decode().split() == [*header.split(), "{", "crash();", "}"]


def test_keyword_blocks_in_an_unknown_language(reduce_files):
    source = "if a then\n  one\n  if b then\n    crash\n  end\nelse\n  two\nend\nthree\n"

    def oracle(files):
        words = only(files).split()
        return b"crash" in words and words.count(b"if") == words.count(b"end")

    assert only(reduce_files({"a.xyz": source}, oracle)[0]).strip() == b"crash"


def test_utf16_is_cut_by_line(reduce_files):
    source = "one\n\u0a0a two\nthree\n".encode("utf-16")
    result, _ = reduce_files({"a.txt": source}, lambda f: "\u0a0a two" in only(f).decode("utf-16"))
    assert only(result).decode("utf-16") == "\u0a0a two\n"


def test_chars_cuts_arguments_items_and_strings(reduce_files):
    source = """\
def render(name, width: int, retries=5, verbose=False) -> str:  # Draw it.
    box = {"name": name, "w": width + retries}
    return box["k"]
render("panel", 80, verbose=True)
"""
    result = only(reduce_files({"a.py": source}, python_raises, level=Level.CHARS)[0])
    assert result == b'{}["k"]'


def test_chars_never_splits_a_character(reduce_files):
    def oracle(files):
        return {"é", "界"} <= set(only(files).decode())

    source = "héllo wörld\n世界 again\n"
    result, _ = reduce_files({"a.txt": source}, oracle, level=Level.CHARS, language="text")
    assert only(result).decode() == "é界"


def test_the_first_member_of_a_run_is_tried_alone(reduce_files):
    items = [{"n": number} for number in range(3000)]
    items[1501] = "BUG"

    def oracle(files):
        return "BUG" in json.loads(only(files))

    source = {"a.json": json.dumps(items)}
    result, _ = reduce_files(source, oracle, slots=2, structure_only=True, keep_files=True)
    assert only(result) == b'["BUG"]'


def test_deep_json(reduce_files):
    source = "[0, " * 150 + '"BUG"' + ", 1]" * 150
    result, score = reduce_files(
        {"a.json": source}, lambda f: b"BUG" in only(f), structure_only=True, keep_files=True
    )
    assert only(result) == b'["BUG"]' and score.runs <= 12


def test_a_parameter_goes_with_its_argument_and_its_assignment(reduce_files):
    source = """\
class Box:
    def __init__(
        self,
        key,
        colour=None,
    ):
        self.key = key
        self.colour = colour
def red():
    return 1
{}[Box("k", colour=red()).key]
"""
    result = only(reduce_files({"a.py": source}, python_raises)[0])
    assert b"colour" not in result and b"red" not in result and b'Box("k").key' in result


def test_go_loses_imports_and_variables_with_their_last_use(reduce_files):
    source = """\
package main

import (
\t"fmt"
\tstr "strings"
)

func upper(s string) string {
\tt := str.ToUpper(s)
\treturn t
}

func main() {
\tn := 1
\tfmt.Println(n)
\tcrash(upper)
}
"""

    def compiles_and_crashes(files):
        text = only(files).decode()
        pairs = [('"fmt"', "fmt."), ('"strings"', "str."), ("n :=", "(n)"), ("t :=", "return t")]
        return (
            all((declared in text) == (used in text) for declared, used in pairs)
            and ("return t" in text or "panic(" in text)
            and balanced_with("package", "func upper", "func main", "crash")(files)
            and text.count("(") == text.count(")")
        )

    assert only(reduce_files({"a.go": source}, compiles_and_crashes)[0]).decode() == (
        "package main\nfunc upper(s string) string {\n\tpanic(0)\n}\n"
        "func main() {\n\tcrash(upper)\n}\n"
    )


def test_a_rust_attribute_goes_with_its_item(reduce_files):
    source = "#[test]\nfn one() {\n    a();\n}\n#[test]\nfn two() {\n    crash();\n}\n"

    def oracle(files):
        text = only(files)
        return text.count(b"#[test]\nfn") == text.count(b"#[") == text.count(b"fn ") == text.count(
            b"{"
        ) and balanced_with("two", "crash")(files)

    assert only(reduce_files({"a.rs": source}, oracle)[0]) == source.encode()[source.rindex("#") :]


def test_an_unread_parameter_goes_with_its_positional_arguments(reduce_files):
    source = """\
def pick(
    unread,
    key,
):
    return key
def make():
    return 1
{}[pick(make(), "k")]
"""
    result = only(reduce_files({"a.py": source}, python_raises)[0])
    assert result == b'def pick(\n    key,\n):\n    return key\n{}[pick("k")]\n'


def test_a_definition_is_tried_again_once_its_hidden_user_has_gone(reduce_files):
    padding = "".join(f"if len([{number}]):\n    print({number})\n" for number in range(8))
    source = 'def ab():\n    pass\nglobals()["a" + "b"]()\n' + padding + '{}["k"]\n'
    assert only(reduce_files({"a.py": source}, python_raises)[0]) == b'{}["k"]\n'


def test_a_perl_hash_is_no_comment():
    outline = read(View("a.pl", b"my %seen = (a => 1); # a remark\n", ()), Settings())
    assert outline.masked.rstrip() == "my %seen = (a => 1);"
