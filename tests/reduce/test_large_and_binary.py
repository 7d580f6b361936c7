"""Files that are not parsed are cut by halves: large texts, and binary files."""

import asyncio
import json
import random
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import carve
from carve.search import tuning
from carve.tree import scan, text
from carve.tree.text import LineIndex, line_starts

HERE = {"no_ray": True, "jobs": 1}


def when(condition):
    return f"if {condition}; then echo 'error: boom'; exit 1; fi"


@pytest.fixture
def reduce(make_tree, tmp_path):
    def run(files, command, **options):
        return carve.reduce(command, make_tree(files), output=tmp_path / "out", **HERE, **options)

    return run


@pytest.fixture
def small_limits(monkeypatch):
    """So that a file of 5,000 lines counts as large, and as too large to read."""
    limits = {"HALVE_ABOVE_LINES": 1000, "HALVE_TO_LINES": 200, "MAX_OUTLINED_LINES": 2000}
    for name, value in (limits | {"SEAM_WINDOW": 1024}).items():
        monkeypatch.setattr(tuning, name, value)


def test_a_million_lines_take_a_few_times_their_size(reduce, tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "MAX_TEXT_BYTES", 1000)  # As for a log of over 64 MiB.
    data = b"0123456\n" * 700_000 + b"NEEDLE\n" + b"6543210\n" * 300_000
    tracemalloc.start()
    result = reduce({"big.log": data}, when("grep -qs NEEDLE big.log"), report=tmp_path / "r.html")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.path / "big.log").read_bytes() == b"NEEDLE\n"
    assert result.runs < 80 and peak < 6 * len(data)
    assert 'data-n="700001">NEEDLE' in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_halves_of_a_program_still_compile(reduce, small_limits, ending):
    parts = (f"@tag\ndef f{n}(x):\n\n    return [\n        {n},\n]\n\n\n" for n in range(700))
    files = {"big.py": "".join(parts).replace("\n", ending)}
    compiles = f'{sys.executable} -IS -c \'compile(open("big.py").read(), "", "exec")\''
    result = reduce(files, when(f"grep -qs f456 big.py && {compiles} 2>/dev/null"))
    assert result.after.lines <= 2 and result.runs < 60 and result.cause == "unchecked"


def test_halves_of_a_json_document_still_parse(reduce, small_limits):
    document = json.dumps({"rows": [{"id": n, "tags": [1]} for n in range(900)]}, indent=2)
    parses = f"{sys.executable} -IS -m json.tool big.json >/dev/null 2>&1"
    result = reduce({"big.json": document}, when(f"grep -qs ': 567' big.json && {parses}"))
    assert json.loads((result.path / "big.json").read_text()) == {"rows": [{"id": 567}]}
    assert result.runs < 70


def test_a_large_utf16_file_is_halved_between_lines(reduce, small_limits):
    data = "".join(f"line {n}\n" for n in range(5000)).encode("utf-16")
    result = reduce({"a.txt": data}, when("cat a.txt | tr -d '\\0' | grep -aq 'line 4321'"))
    assert (result.path / "a.txt").read_text("utf-16") == "line 4321\n"


def test_one_long_word_is_cut_too(reduce):
    files = {"hex.txt": "0a" * 100_000 + "NEEDLE" + "b1" * 50_000}
    result = reduce(files, when("grep -qs NEEDLE hex.txt"), level="chars")
    assert (result.path / "hex.txt").read_text() == "NEEDLE"


def test_a_binary_file_is_cut_only_at_the_level_of_characters(reduce, tmp_path):
    noise = random.Random(1).randbytes(20_000)
    files = {"a.bin": noise[:7777] + b"\0TAG!" + noise[7777:], "lib.so": b"\0" + noise}
    whole = 'test "$(cat lib.so | wc -c)" = 20001'
    command = when(f"grep -qsaF 'TAG!' a.bin && {whole}")
    assert reduce(files, command).after.bytes == 40_006
    result = reduce(files, command, level="chars", force=True)
    assert (result.path / "a.bin").read_bytes() == b"TAG!" and result.runs < 120
    assert "A binary file of 4 B" in (page := (result.path / "REPRO.md").read_text())
    assert "\n54414721\n" in page
    assert subprocess.run(["sh", result.path / ".carve/repro.sh"]).returncode == 1


@pytest.mark.parametrize("jobs", [1, 4])
def test_no_single_byte_of_a_minimized_file_can_go(make_tree, jobs):
    source = make_tree({"crash": b"\x7fHD" + bytes(300) + b"\xfe\0\xfe" + b"ab" * 200})
    bytes_of = "od -An -v -tx1 crash | tr -d '\\n'"
    command = when(f"{bytes_of} | grep -q '^ 7f 48 44.* fe 00 fe'")
    result = carve.minimize(command, "crash", cwd=source, no_ray=True, jobs=jobs)
    assert result.minimized_path.read_bytes() == b"\x7fHD\xfe\0\xfe"
    assert (result.format, result.unit, result.units_after) == ("binary", "byte", 6)


def test_an_interrupt_is_honoured_while_a_large_file_is_cut(make_tree, tmp_path):
    source = make_tree({"big.csv": b"0\n" * 3_000_000 + b"NEEDLE\n"})

    async def main():
        async with asyncio.timeout(None) as timer:

            def expire(progress):
                if progress.size and progress.size.lines < 3_000_000 and not timer.expired():
                    timer.reschedule(0)

            command = "sleep 0.1; " + when("grep -qs NEEDLE big.csv")
            await carve.reduce_async(
                command, source, output=tmp_path / "out", progress=expire, **HERE
            )

    with pytest.raises(TimeoutError):
        asyncio.run(main())
    assert (tmp_path / "out/big.csv").read_bytes().endswith(b"NEEDLE\n")


@given(st.text("ab\n\r\u0a00", min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_the_index_of_lines_agrees_with_a_list_of_them(monkeypatch, content, encoding):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 4)
    index, starts = LineIndex(data := content.encode(encoding)), line_starts(data)
    assert [index.start(number) for number in range(1, index.count + 2)] == starts
    assert [index.line_at(start) for start in starts[:-1]] == list(range(1, len(starts)))
