"""Rewrites, through the command line."""

import html
import re
import sys

import pytest

FILES = {
    "lib.py": "def lookup(table, name):\n    wanted = name.lower()\n    return table[wanted]\n",
    "main.py": 'import lib\nUNUSED = 1\nDEFAULT = "Root"\nprint(lib.lookup({}, DEFAULT))\n',
}
COMMAND = ("--", sys.executable, "-SEs", "main.py")


@pytest.mark.smallest
def test_a_rewritten_result_resumes_and_leads_to_its_original_lines(reduce, make_tree, tmp_path):
    args = (make_tree(FILES), "--level", "chars", "--report", tmp_path / "report.html")
    first = reduce(*args, "--max-runs", 32, *COMMAND).verified("limit_reached")
    assert b"wanted" not in first.files["lib.py"]
    done = reduce(*args, "--resume", *COMMAND).verified()
    assert "Resuming" in done.stderr
    assert done.files == {
        "lib.py": b"def lookup(t,n):t[n.lower()]",
        "main.py": b'import lib\nlib.lookup({},"Root")',
    }
    # The line keeps its number, and shows what went beside what took its place.
    row = r'data-n="4"><del>print\(</del>lib.*<ins[^>]*>"Root"</ins><del>DEFAULT</del>'
    assert re.search(row, html.unescape((tmp_path / "report.html").read_text()))


def test_code_that_the_failure_depends_on_is_never_rewritten(reduce, make_tree):
    done = reduce(make_tree(FILES), "--level", "chars", *COMMAND).verified()
    assert done.files == {
        path: text.replace("UNUSED = 1\n", "").encode() for path, text in FILES.items()
    }
