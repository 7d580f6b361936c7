"""JSON as tsconfig.json has it: with comments and trailing commas."""

import json

import pytest

from carve.languages.json import as_strict

CONFIG = """\
// A header, with a "quote.
{
  /* Several
     lines. */
  "url": "http://a/*b*/", // Beside it.
  "options": {"strict": true, /* inside */ "paths": ["x", "NEEDLE", "y",],}, // Trailing.
  "last": [1, 2,],
}
"""


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_every_candidate_is_still_such_json(shrink, tmp_path, save):
    keep = f"cp in.jsonc {tmp_path}/seen-$$"
    result = shrink({"in.jsonc": save(CONFIG)}, "in.jsonc", f"{keep}; grep -q NEEDLE in.jsonc")
    for seen in tmp_path.glob("seen-*"):
        json.loads(as_strict(seen.read_text("utf-8-sig")))
    left = result.minimized_path.read_text("utf-8-sig")
    assert "/" not in left and result.units_before == 11
    assert json.loads(as_strict(left)) in ({"options": {"paths": ["NEEDLE"]}}, "NEEDLE")


def test_a_needed_comment_stays(shrink):
    result = shrink({"a.json": CONFIG}, "a.json", "grep -q Several a.json")
    assert "".join(result.minimized_path.read_text().split()) == "{/*Several*/}"
    assert result.units_after == 1


@pytest.mark.parametrize("text", ["[,]", "[1,,]", '{"a": 1 /* open', "[1] # no"])
def test_other_mistakes_are_still_mistakes(text):
    with pytest.raises(json.JSONDecodeError):
        json.loads(as_strict(text))
