"""What survives is the user's own bytes, names and modes."""

import codecs
import os
import socket
import stat
import sys

import pytest
from reducing import FAIL, state_of


def needing(*conditions):
    return " && ".join(conditions) + f" && {{ {FAIL} }}"


def test_text_is_cut_by_line_in_any_encoding(reduce, make_tree):
    wide = codecs.BOM_UTF16_LE
    files = {
        "latin1": (b"caf\xe9\nKEY \xfc\nna\xefve\n", b"KEY \xfc\n"),
        "crlf": (b"a\r\nKEY\r\nb\r\n", b"KEY\r\n"),
        "cr": (b"a\rKEY\rb\r", b"KEY\r"),
        "unended": (b"a\nb\nKEY", b"KEY"),
        "marked": (codecs.BOM_UTF8 + b"a\nKEY\n", codecs.BOM_UTF8 + b"KEY\n"),
        "wide": (wide + "a\nKEY\nb\n".encode("utf-16-le"), wide + "KEY\n".encode("utf-16-le")),
        "binary": (b"\0\1\na\nKEY\n\xff", b"\0\1\na\nKEY\n\xff"),
    }
    source = make_tree({name: before for name, (before, _) in files.items()} | {"junk": b"\0\0"})
    command = "printf '\\377\\n'; " + needing(*(f"LC_ALL=C grep -q K {name}" for name in files))
    done = reduce(source, "--", command).verified()
    assert done.files == {name: after for name, (_, after) in files.items()}


def test_odd_names_and_ignored_places(reduce, make_tree):
    names = ["a b", "-rf", "new\nline", "é*[x]", "`$(x)`", "vendor/v", "dist/d", ".env"]
    names += [os.fsdecode(b"\xff\xfe")] if sys.platform == "linux" else []
    source = make_tree(dict.fromkeys(names, "a\nKEY\n") | {".gitignore": "*\n"})
    count = "$(find . -type f ! -name REPRO.md ! -path './.carve/*' -exec cat {} + | grep -c KEY)"
    done = reduce(source, "--", needing(f"test {count} = {len(names)}"), ray=True).verified()
    assert done.files == dict.fromkeys(names, b"KEY\n")


def test_modes_links_and_special_files(reduce, make_tree, tmp_path, unprivileged, monkeypatch):
    source = make_tree({"closed/ro": "a\nKEY\n", "tool": "#!/bin/sh\nx=1\n", "closed/junk": "x\n"})
    outside = make_tree({"data": "a\nKEY\n"}, "outside")
    (source / "empty").mkdir()
    (source / "also-empty").mkdir()
    links = {"dangling": "nowhere", "inner": "closed/ro", "out": "../outside", "loop": "loop"}
    for name, target in links.items():
        (source / name).symlink_to(target)
    os.mkfifo(source / "pipe")
    monkeypatch.chdir(source)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
    modes = {"closed/ro": 0o444, "tool": 0o750, "closed": 0o555, "empty": 0o700}
    for name, mode in modes.items():
        (source / name).chmod(mode)
    before = state_of(source), state_of(outside)
    command = needing(
        *("grep -q KEY inner", "grep -q KEY out/data", "test ! -w closed", "test -x tool"),
        *("test -L dangling", "test -d empty", "test -p pipe"),
    )
    for flags in ([], ["--force"]):
        done = reduce(source, *flags, "--", command, prefix=unprivileged).verified()
    kept = {"closed", "tool", "empty", "dangling", "inner", "out", "pipe", "REPRO.md", ".carve"}
    assert set(os.listdir(done.out)) == kept
    assert done.files == {"closed/ro": b"KEY\n", "tool": b""}
    assert {name: stat.S_IMODE((done.out / name).stat().st_mode) for name in modes} == modes
    assert all(os.readlink(done.out / name) == links[name] for name in links.keys() & kept)
    assert (state_of(source), state_of(outside)) == before


def test_an_unreadable_file_is_named(reduce, make_tree, unprivileged):
    source = make_tree({"t.sh": FAIL, "private/key": "x"})
    (source / "private").chmod(0)
    reduce(source, "--", "sh", "t.sh", prefix=unprivileged).refused("private", "--exclude")
    reduce(source, "--exclude", "private", "--", "sh", "t.sh", prefix=unprivileged).verified()


@pytest.mark.parametrize("name", ["REPRO.md", "repro.md/inner"])
def test_the_users_own_repro_page_keeps_its_name(reduce, make_tree, name):
    source = make_tree({name: "a\n````KEY\n"})
    done = reduce(source, "--", needing(f"grep -q KEY {name}")).verified()
    assert done.lines(name) == ["````KEY"]
    assert "\n````KEY\n`````\n" in (done.out / ".carve/REPRO.md").read_text()


def test_bytecode_never_stands_in_for_a_source(reduce, make_tree):
    # Every line has one length, so that candidates differ in neither size nor second.
    source = make_tree({"lib.py": "a = 1\nb = 2\nc = 3\n", "t.py": "import lib\n[][lib.b]\n"})
    done = reduce(source, "--", sys.executable, "-S", "t.py").verified()
    assert done.files == {"lib.py": b"b = 2\n", "t.py": b"import lib\n[][lib.b]\n"}
