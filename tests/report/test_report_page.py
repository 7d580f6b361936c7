import asyncio
import contextlib
import os
import random
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from carve.commands.reduce.job import reduce
from carve.commands.reduce.output import Destination
from carve.errors import CarveError
from carve.options.groups import Selection
from carve.options.requests import ReduceRequest
from carve.report.listing import Discretion, Fate, Fold, Row, listings
from carve.report.page import Edits, Sample, Story, render
from carve.tree.blobs import Blobs
from carve.tree.delta import Delta, combine
from carve.tree.file_types import file_type
from carve.tree.scan import scan
from carve.tree.tree import Tree

MARKUP = "</pre></div><script>document.title='ran'</script><img src=x>{{ 7*7 }}&amp;\"'"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self.kept = set(), set(), "", {}
        self._number = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.attributes.update(attributes)
        if attributes.get("class") == "kept":
            self._number = int(attributes["data-n"])
            self.kept[self._number] = ""

    def handle_endtag(self, tag):
        if tag == "div":
            self._number = None

    def handle_data(self, data):
        self.text += data
        if self._number:
            self.kept[self._number] += data


@pytest.fixture
def tree_of(make_tree, tmp_path):
    with contextlib.closing(Blobs(tmp_path / "blobs")) as blobs:
        yield lambda files: Tree.of(scan(make_tree(files), blobs, Selection()), blobs)


def story(whole, delta, text="text"):
    tree = whole.candidate(delta).tree
    return Story(
        discretion=Discretion(),
        tree=tree,
        before=whole.size,
        command=text,
        conditions=[text],
        output=text,
        verified=True,
        completed=True,
        remarks=[text],
        runs=1000,
        cached=0,
        seconds=1000,
        samples=[Sample(second, tree.size, second % 9, 8, 2) for second in range(1000)],
        edits=[Edits("line", 10, 2, 5)],
    )


def test_a_reduction_writes_both_pages(make_tree, carve, tmp_path):
    lines = [f"confidential {number}" for number in range(1, 13)]
    lines[7] = "BOOM"
    source = make_tree({"log.txt": "\n".join(lines) + "\n", "private-name.txt": "x\n"})
    options = ["--no-ray", "-j1", "--signature", "BOOM", "--report", "report.html"]
    assert carve(source, *options, "--", "cat", "log.txt").returncode == 0
    full = Page((tmp_path / "report.html").read_text())
    shared = (tmp_path / "carve-out/.carve/report.html").read_text()
    assert full.kept == Page(shared).kept == {8: "BOOM"}
    assert all(text in full.text for text in [*lines, "private-name.txt", "cat log.txt"])
    assert "confidential" not in shared
    assert "private-name" not in shared
    for title in ("Size against time", "Slots and nodes against time", "Runs by kind of edit"):
        assert title in full.text

    (tmp_path / "report.html").write_text(shared)
    report = tmp_path / "report.html"
    request = ReduceRequest(
        ["cat", "log.txt"],
        source,
        signature="BOOM",
        jobs=1,
        no_ray=True,
        stdout=True,
        report=report,
    )
    assert "BOOM" in asyncio.run(reduce(request)).repro
    assert "confidential 12" in report.read_text()


def test_the_report_replaces_no_file_of_the_user_and_stays_out_of_the_result(make_tree, tmp_path):
    source, out = make_tree({"index.html": "mine"}), make_tree({}, "out")
    for report, cause in [
        (source / "index.html", "carve did not make it"),
        (out / "report.html", "for sharing"),
        (tmp_path / "absent/report.html", "existing directory"),
    ]:
        with pytest.raises(CarveError, match=cause):
            Destination.checked(source, out, True, False, report)


@pytest.mark.parametrize("seed", range(20))
def test_rows_and_folds_account_for_every_line(tree_of, seed):
    chance = random.Random(seed)
    newline = chance.choice(["\n", "\r\n"])
    lines = [f"line{number} " * chance.randrange(3) for number in range(30)] + ["last"]
    data = chance.choice([b"", b"\xef\xbb\xbf"]) + newline.join(lines).encode()
    starts = [chance.randrange(3, len(data) - 1) for _ in range(6)]
    spans = combine((at, min(len(data), at + chance.randint(1, 60)), b"") for at in starts)
    tree = tree_of({"f": data}).candidate(Delta(cut={"f": spans})).tree
    for with_cut_text in (True, False):
        (file,), _ = listings(tree, with_cut_text, Discretion())
        rows = [row for row in file.blocks if isinstance(row, Row)]
        kept = "".join(part.text for row in rows for part in row.parts if part.fate is Fate.KEPT)
        assert kept == "".join(tree.read("f").decode("utf-8-sig").splitlines())
        numbers, shown = [], []
        for block in file.blocks:
            is_fold = isinstance(block, Fold)
            numbers += range(block.first, block.last + 1) if is_fold else [block.number]
            shown += block.head + block.tail if is_fold else [block]
        assert numbers == list(range(1, len(lines) + 1))
        text = ["".join(part.text for part in row.parts) for row in shown]
        assert text == lines if with_cut_text else "".join(text) == kept


def test_mends_wide_text_and_odd_bytes(tree_of):
    wide = "é gone\nü stays\n".encode("utf-16")
    whole = tree_of({"a": b"def f():\n  secret\n\xff\x1b\n", "b": wide, "c": b"\0\1", "d": ""})
    delta = Delta(cut={"a": ((11, 17, b"pass"),), "b": ((2, 16, b""),)})
    page = render(story(whole, delta), with_cut_text=False)
    assert "secret" not in page
    assert "gone" not in page
    for text in ("  pass", "\\xff\\x1b", "ü stays", "A binary file of 2 B", "An empty file"):
        assert text in Page(page).text


def test_it_stays_small_for_a_million_lines(tree_of):
    line = b"<&> a line of the source, as long as usual\n"
    whole = tree_of({"big": line * 1_000_000, "minified": b"<" * 3_000_000})
    size = len(line)
    spans = ((0, 700_000 * size, b""), (700_001 * size, 1_000_000 * size, b""))
    page = render(story(whole, Delta(cut={"big": spans, "minified": ((9, 99, b""),)})), True)
    assert 700_001 in Page(page).kept
    assert len(page) < 400_000
    page = render(story(whole, Delta()), with_cut_text=True)
    assert "More survived" in page
    assert len(page) < 600_000


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_text_stays_text_in_a_browser(tree_of, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    whole = tree_of({name: f"{MARKUP}\ncut {MARKUP}\n", "<script>": "x\n"})
    cut = {name: ((len(MARKUP) + 1, 2 * len(MARKUP) + 6, b""),)}
    file = tmp_path / "report.html"
    file.write_text(render(story(whole, Delta(("<script>",), cut), MARKUP), with_cut_text=True))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    profile = f"--user-data-dir={tmp_path}/profile"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), profile, file.as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, timeout=120).stdout)
    assert page.kept == {1: MARKUP}
    assert page.text.count(MARKUP) == 6
    assert name in page.text
    assert {"svg", "path", "details"} <= page.tags
    assert page.tags.isdisjoint({"script", "img", "link", "iframe"})
    assert page.attributes.isdisjoint({"src", "href", "onerror"})


def test_code_fences_name_the_language_or_nothing():
    names = {
        "go.mod": "",
        "main.go": "go",
        "lib/Shop.pm": "perl",
        "query.sql": "sql",
        "CMakeLists.txt": "cmake",
        "Dockerfile.dev": "dockerfile",
        "dockerfile.py": "python",
        "Gemfile.lock": "",
        "Cargo.lock": "toml",
        "libz.so.1": "",
    }
    assert {path: file_type(path) for path in names} == names
