"""Bad input, the options that choose what is cut, and where the result goes."""

import os
import shutil
import subprocess
import sys

import pytest
from reducing import FAIL, contents, logged, padding, state_of

from carve.errors import CarveError
from carve.tree import scan as scanning
from carve.tree.blobs import Blobs


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["nowhere", "--", "true"], "nowhere does not exist"),
        (["project/t.sh", "--", "true"], "is not a directory"),
        (["project", "--", "no-such-program"], "no such command"),
        (["project", "--", "./t.sh"], "not an executable"),
        (["project", "sh", "t.sh"], "`--`"),
        (["project", "--", "true"], "succeeds"),
        (["project", "--expect", "(", "--", "sh", "t.sh"], "bad regex"),
        (["project", "--expect", "other", "--", "sh", "t.sh"], "did not show"),
        (["project", "--timeout", "5", "--", "sh", "t.sh"], "5s"),
        (["project", "--max-runs", "1", "--", "sh", "t.sh"], "too few runs"),
        (["project", "--expect-timeout", "--", "sh", "t.sh"], "needs --timeout"),
        (["project", "--timeout", "100ms", "--", "sleep", "30"], "--expect-timeout"),
        (["project", "--only", "*.rs", "--", "sh", "t.sh"], "nothing to reduce"),
        (["project", "--must-pass", "false", "--", "sh", "t.sh"], "before any cut"),
        (["project", "-o", "project/out", "--", "sh", "t.sh"], "inside"),
        (["project", "-o", ".", "--force", "--", "sh", "t.sh"], "holds the directory"),
        (["project", "--", FAIL], "empty directory"),
        (["project", "--must-pass", "test -f t.sh", "--", FAIL], "empty directory"),
        (["project", "--any-failure", "--", "sh", "t.sh"], "--expect"),
    ],
)
def test_bad_input_is_refused_with_its_cause(reduce, make_tree, args, cause):
    make_tree({"t.sh": FAIL})
    assert reduce(*args).refused(cause).stderr.count("carve: ") == 1


@pytest.mark.smallest
def test_a_healthy_failure_costs_four_runs_before_the_search_and_one_after(reduce, make_tree, log):
    source = make_tree({"t.sh": FAIL})
    done = reduce(source, "--level", "files", "--", f"echo $(ls) >> {log}; sh t.sh").verified()
    assert sorted(logged(log)) == ["", "REPRO.md t.sh", "t.sh", "t.sh", "t.sh"]
    assert done.json["runs"] == 5


@pytest.mark.smallest
def test_on_ray_the_source_is_untouched_and_the_result_minimal(reduce, make_tree):
    source = make_tree({"t.sh": f"{padding(9)}echo x > made; rm a\n{FAIL}", "a": "", "d/b": "b\n"})
    before = state_of(source)
    done = reduce(source, "--", "sh", "t.sh", ray=True).verified()
    assert done.files == {"t.sh": FAIL.encode()}
    assert state_of(source) == before


@pytest.mark.smallest
def test_keep_only_exclude_and_link(reduce, make_tree):
    script = f"test -e secret && exit 0\ntest -L big || exit 0\n. src/lib.sh\n{FAIL}"
    files = {"t.sh": script, "src/lib.sh": padding(4), "src/kept.sh": padding(2), "secret": ""}
    source = make_tree(files | {"big/data": "1\n", "src/also.sh": "x\n"})
    options = ["--only", "project/src", "--exclude", "secret", "--link", "big"]
    options += ["--keep", source / "src/kept.sh", "--keep", "./src/also.sh", "--keep", "typo"]
    done = reduce("project", *options, "--", "sh", "t.sh").verified()
    assert done.files == {
        "t.sh": script.encode(),
        "src/lib.sh": b"",
        "src/kept.sh": padding(2).encode(),
        "src/also.sh": b"x\n",
    }
    assert done.json["prerequisites"] == ["big"]


def test_stdout_prints_the_page_and_writes_nothing(carve, make_tree, tmp_path):
    source = make_tree({"t.sh": padding(3) + FAIL})
    done = carve(source, "--no-ray", "--stdout", "--", "sh", "t.sh")
    assert done.stdout.startswith("# Reproduction") and FAIL in done.stdout
    assert not (tmp_path / "carve-out").exists()


def test_an_earlier_result_needs_force_and_is_never_input(reduce, make_tree):
    source = make_tree({"t.sh": f"test -e carve-out && exit 0\n{FAIL}"})
    reduce.out = source / "carve-out"
    command = ("--", "sh", "t.sh")
    first = reduce(*command, cwd=source).verified()
    for flags in ([], ["--resume"]):
        assert "--force" in reduce(*flags, *command, cwd=source).json["error"]
    assert reduce("--force", *command, cwd=source).verified().json["before"] == first.json["before"]
    assert sorted(os.listdir(source)) == ["carve-out", "t.sh"]


@pytest.mark.parametrize("name", ["notes.txt", ".git/HEAD", "link"])
def test_force_leaves_what_the_user_added(reduce, make_tree, name):
    source = make_tree({"t.sh": FAIL})
    reduce(source, "--", "sh", "t.sh").verified()
    if name == "link":
        (reduce.out / name).symlink_to(source)
    else:
        make_tree({name: "mine"}, "carve-out")
    assert name in reduce(source, "--force", "--", "sh", "t.sh").json["error"]
    assert (reduce.out / name).exists()


def test_force_leaves_a_directory_that_carve_did_not_make(reduce, make_tree):
    source, mine = make_tree({"t.sh": FAIL}), make_tree({"REPRO.md": "mine"}, "carve-out")
    assert "did not make" in reduce(source, "--force", "--", "sh", "t.sh").json["error"]
    assert contents(mine) == {"REPRO.md": b"mine"}


def test_the_page_moves_aside_if_it_would_change_the_failure(reduce, make_tree):
    source = make_tree({"t.sh": padding(3) + FAIL})
    done = reduce(source, "--", "ls *.md && exit 0; sh t.sh").verified()
    assert sorted(os.listdir(done.out)) == [".carve", "t.sh"]
    assert (done.out / ".carve/REPRO.md").is_file()


def test_a_tree_past_the_limit_is_refused_before_it_is_copied(make_tree, tmp_path):
    source = make_tree({"small": "x"})
    with (source / "huge").open("wb") as sparse:
        sparse.truncate(scanning.MAX_BYTES + 1)
    blobs = Blobs(tmp_path / "pack")
    with pytest.raises(CarveError, match="--exclude"):
        scanning.scan(source, blobs, scanning.Selection())
    blobs.close()
    assert not blobs.places


def test_must_pass_keeps_the_feature(reduce, make_tree):
    source = make_tree({"lib.sh": "a=1\nfeature() { :; }\nb=2\n", "t.sh": ". ./lib.sh\n" + FAIL})
    guard = "test ! -e made && . ./lib.sh && feature"
    done = reduce(source, "--must-pass", guard, "--", "touch made; sh t.sh").verified()
    assert done.lines("lib.sh") == ["feature() { :; }"]


def test_teardown_follows_every_run_and_its_failure_is_shown(reduce, make_tree, log):
    source = make_tree({"t.sh": f"wait=0\nsleep ${{wait:-30}}\n{FAIL}"})
    options = ["-j", "1", "--timeout", "300ms", "--teardown", f"echo down >> {log}; no-such-tool"]
    done = reduce(source, *options, "--", f"echo up >> {log}; sh t.sh").verified()
    assert logged(log) == ["up", "down"] * done.json["runs"]
    assert "--teardown fails: exit 127" in done.stderr


def test_a_hang_keeps_its_margin(reduce, make_tree):
    source = make_tree({"t.sh": "sleep 0.15\n" * 4})
    done = reduce(source, "--expect-timeout", "--timeout", "200ms", "--", "sh", "t.sh").verified()
    with pytest.raises(subprocess.TimeoutExpired):
        done.replay("sh", "t.sh", timeout=0.25)


@pytest.mark.parametrize(
    ("command", "shortest"),
    [
        (["sh", "-u", "d/t.sh", "-v", "-v", "needed"], ["sh", "d/t.sh", "needed"]),
        (["cd d && sh -u t.sh needed -v"], ["/bin/sh", "-c", "cd d && sh t.sh needed"]),
    ],
)
def test_shrinking_the_command(reduce, make_tree, command, shortest):
    source = make_tree({"d/t.sh": 'echo "error: $(echo "$@" | grep -o needed)"; exit 3\n'})
    done = reduce(source, "--shrink-command", "--", *command).verified()
    assert done.json["command"] == shortest


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.smallest
def test_a_command_that_needs_git(reduce, make_tree):
    source = make_tree(
        {"d/t.sh": 'a=1\ntop=$(git branch --show-current)\necho "error: $top"; exit 3\n'}
    )
    subprocess.run(["git", "init", "-q", "-b", "trunk", source], check=True)
    reduce(source, "--", "sh", "d/t.sh").refused("--with-git")
    reduce(source / "d", "--no-sandbox", "--", "sh", "t.sh").refused("--with-git")
    done = reduce(source, "--with-git", "--", "sh", "d/t.sh").verified()
    assert done.replay("sh", "d/t.sh").stdout == "error: trunk\n"
    assert done.json["after"]["lines"] == 2
    reduce(source, "--with-git", "--force", "--", "sh", "d/t.sh").verified()


def test_check_shows_one_failure_and_lists_the_others(carve, make_tree):
    tests = "".join(f" def test_{n}(self): self.assertEqual({n}, 3)\n" for n in (7, 8))
    source = make_tree({"test_a.py": f"import unittest\nclass T(unittest.TestCase):\n{tests}"})
    done = carve("check", source, "--", "python3", "-m", "unittest")
    locked, others = done.stdout.split("Other failures")
    assert done.returncode == 0 and "7 != 3" in locked and "8 != 3" in others


@pytest.mark.parametrize(
    "program", [("load.py",), ("-c", "import json; json.load(open('in.json'))")]
)
def test_a_malformed_file_keeps_its_bad_token(reduce, make_tree, program):
    """An empty file gives the same "Expecting value"."""
    files = {"in.json": "[\n" + "  1,\n" * 20 + "  oops,\n  0\n]\n"}
    source = make_tree(files | {"load.py": "import json\njson.load(open('in.json'))\n"})
    done = reduce(source, "--", sys.executable, "-S", *program).verified()
    lines = [line.strip(" ,") for line in done.lines("in.json")]
    assert "oops" in lines and len(lines) <= 4
