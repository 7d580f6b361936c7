"""Compiled code stays from one run to the next only where a fresh build would give the same."""

import asyncio
import json
import shutil

import pytest
from pools import open_farm, sh, tree_of

from carve.tree.delta import Delta

# It declares no header, and links whatever objects it finds.
MAKEFILE = (
    "FLAGS = -DC=1\nall: main.o a.o b.o\n\t@cc *.o -o t\n%.o: %.c\n\t@echo $<; cc $(FLAGS) -c $<\n"
)
C = {
    "Makefile": MAKEFILE,
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(t C)\n"
    "add_compile_definitions(C=1)\nadd_executable(t main.c a.c b.c)\n",
    "main.c": "int printf(const char *, ...), a(), b();\n"
    'int main() { printf("=%d", a() + b() + C); }\n',
    "a.c": '#include "outer.h"\nint a() { return 20 + A; }\n',
    "b.c": "int b() { return 4000 + 50000; }\n",
    "outer.h": '#include "inner.h"\n',
    "inner.h": "#define A 300 + 0\n",
}
RUST = {
    "Cargo.toml": '[package]\nname = "t"\nversion = "1.0.0"\n[dependencies]\nd = { path = "d" }\n',
    "src/main.rs": 'fn main() { print!("={}", d::D + 20 + include_str!("n").len()) }\n',
    "src/n": "xx",
    "d/Cargo.toml": '[package]\nname = "d"\nversion = "1.0.0"\n',
    "d/src/lib.rs": "pub const D: usize = 300 + 4000;\n",
}


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {programs}")


def outputs(tmp_path, source, command, cuts):
    """What one slot prints for each tree in turn. A cut is a path and the text that goes."""

    async def main():
        async with open_farm(tmp_path) as farm:
            farm.add("a")
            whole, printed = tree_of(source, farm.blobs), []
            for path, text in cuts:
                at = path and (source / path).read_text().index(text)
                delta = Delta(cut={path: ((at, at + len(text), b""),)} if path else {})
                seen = await farm.pool.run(sh(command, reuses_builds=True), whole.candidate(delta))
                printed.append(seen.excerpt.split())
            return printed

    return asyncio.run(main())


WHOLE = ("", "")


@needs("make", "cc")
def test_make_builds_what_has_changed_and_no_more(tmp_path, make_tree):
    cuts = [WHOLE, WHOLE, ("b.c", "4000 + "), ("inner.h", "300 + "), ("Makefile", "=1"), WHOLE]
    assert outputs(tmp_path, make_tree(C), "make; ./t", cuts) == [
        ["main.c", "a.c", "b.c", "=54321"],
        ["=54321"],
        ["b.c", "=50321"],
        ["a.c", "b.c", "=54021"],
        ["main.c", "a.c", "b.c", "=54321"],
        ["main.c", "a.c", "b.c", "=54321"],
    ]


@needs("make", "cc")
def test_a_build_that_fails_leaves_no_program_to_run(tmp_path, make_tree):
    printed = outputs(tmp_path, make_tree(C), "make >/dev/null 2>&1; ./t", [WHOLE, ("b.c", ";")])
    assert printed[0] == ["=54321"] and printed[1][-2:] == ["not", "found"]


@needs("cmake", "make", "cc")
def test_cmake_keeps_its_objects(tmp_path, make_tree):
    command = "cmake -B out >/dev/null 2>&1; make -C out | grep -o '[a-z]*\\.c'; out/t"
    assert outputs(tmp_path, make_tree(C), command, [WHOLE, ("inner.h", "300 + "), WHOLE])[1:] == [
        ["a.c", "=54021"],
        ["a.c", "=54321"],
    ]


@needs("cargo")
def test_cargo_keeps_the_crates_that_are_the_same(tmp_path, make_tree):
    command = "cargo build --offline 2>&1 | awk '/Compiling/ { print $2 }'; target/debug/t"
    cuts = [WHOLE, ("src/main.rs", " + 20"), ("d/src/lib.rs", "300 + "), ("src/n", "x"), WHOLE]
    assert outputs(tmp_path, make_tree(RUST), command, cuts) == [
        ["d", "t", "=4322"],
        ["t", "=4302"],
        ["d", "t", "=4022"],
        ["d", "t", "=4321"],
        ["d", "t", "=4322"],
    ]


@needs("make", "cc")
def test_a_failure_that_needs_the_whole_build_is_still_reduced(carve, make_tree):
    files = dict.fromkeys(("b.c", "c.c"), "static int one;\nstatic int two;\n")
    files |= {"a.c": "#warning mine\n", "Makefile": "all: a.o b.o c.o\n\t@exit 1\n"}
    options = ("--smallest", "--keep", "Makefile", "--expect", "mine")
    done = carve(make_tree(files), "--json", "--no-ray", "-j", 1, *options, "--", "make")
    result = json.loads(done.stdout)
    assert result["verified"] and result["after"]["lines"] == 3
