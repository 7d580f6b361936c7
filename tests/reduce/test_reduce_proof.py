"""Proving the cause, against real git repositories and the real `patch`."""

import shutil
import subprocess
import sys

import pytest
from reducing import state_of

pytestmark = pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")

RIGHT, WRONG = "    return price * count", "    return price + count"
COMMAND = (sys.executable, "-S", "-B", "test_shop.py")
TEST = "from shop import total\nassert total(3, 4) == 12, total(3, 4)\n"


def shop(line=RIGHT, edition=0):
    """Each edition changes lines that run, above and below the one that matters."""
    return (
        f"NAME = 'shop {edition}'\n\n\ndef total(price, count):\n    note = {edition}\n{line}\n\n\n"
        f"def unused():\n    return {edition}\n\n\nVERSION = {edition}\n"
    )


def git(root, *arguments):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.org")
    done = subprocess.run(["git", *identity, *arguments], cwd=root, capture_output=True, check=True)
    return done.stdout.decode().strip()


@pytest.fixture
def history(make_tree):
    """Commit each set of files in turn, and return the checkout and the hashes."""

    def make(*commits):
        hashes = []
        for number, files in enumerate(commits):
            root = make_tree(files)
            git(root, "init", "-q")
            git(root, "add", "-A")
            git(root, "commit", "-qm", f"change <b>{number}</b>")
            hashes.append(git(root, "rev-parse", "HEAD"))
        return root, hashes

    return make


def changed(patch):
    lines = patch.read_text().splitlines()
    return [it for it in lines if it[:1] in "+-" and not it.startswith(("+++ ", "--- "))]


def status_after(tree, patch, *options, command=COMMAND):
    copy = shutil.copytree(tree, tree.with_name(f"{tree.name}-patched"), symlinks=True)
    subprocess.run(["patch", "-sp1", *options, "-i", patch], cwd=copy, check=True)
    return subprocess.run(command, cwd=copy, capture_output=True).returncode


def test_a_fault_ten_commits_back_is_found_with_no_option(reduce, history):
    editions = [{"shop.py": shop(WRONG if n >= 5 else RIGHT, n), "n": str(n)} for n in range(15)]
    source, hashes = history(*editions[:-1], editions[-1] | {"test_shop.py": TEST})
    before = state_of(source)
    done = reduce(source, "--report", source.with_name("page.html"), "--", *COMMAND).verified()

    assert (done.json["cause"], done.json["proof"]["commit"]) == ("proven", hashes[5])
    assert changed(done.out / ".carve/cause.patch") == [f"-{RIGHT}", f"+{WRONG}"]
    assert done.lines("shop.py") == ["def total(price, count):", WRONG]
    assert state_of(source) == before
    assert status_after(source, done.out / ".carve/cause.patch", "-R") == 0
    assert status_after(done.out, done.out / ".carve/passing.patch") == 0
    replay = ("sh", done.out / ".carve/repro.sh")
    assert [subprocess.run([*replay, *more]).returncode for more in ([], ["--passing"])] == [1, 0]

    page, html = (done.out / "REPRO.md").read_text(), (done.out / ".carve/report.html").read_text()
    assert page.index(f"+{WRONG}") < page.index("## Command") and hashes[5][:12] in page
    assert html.index(f"+{WRONG}") < html.index('id="failure"') and "<b>5" not in html


def test_uncommitted_work_is_compared_with_head(reduce, history, make_tree):
    source, hashes = history({"shop.py": shop(), "test_shop.py": TEST, ".gitignore": "local\n"})
    make_tree({"shop.py": shop(WRONG, 1), "local": "needed", "notes.txt": "new"})
    command = "test -e local && " + " ".join(COMMAND)
    proof = reduce(source, "--", command).verified().json["proof"]
    assert (proof["good"], proof["uncommitted"], proof["changed_lines"]) == (hashes[0], True, 2)


def test_a_newer_directory_may_be_the_good_one(reduce, make_tree):
    source = make_tree({"shop.py": shop(WRONG), "test_shop.py": TEST})
    fixed = {"shop.py": "from rules import times\n" + shop("    return times(price, count)", 1)}
    good = make_tree(fixed | {"rules/__init__.py": "times = int.__mul__\n", "x": ""}, "fixed")
    done = reduce(source, "--good", good, "--", *COMMAND).verified()
    assert done.json["cause"] == "proven" and sorted(done.files) == ["shop.py", "test_shop.py"]
    assert done.json["proof"]["changed_lines"] == 4
    assert status_after(source, done.out / ".carve/cause.patch", "-R") == 0
    assert status_after(done.out, done.out / ".carve/passing.patch") == 0


def test_a_file_that_was_added_may_be_the_cause(reduce, history):
    test = "import glob\nassert not glob.glob('plugins/*/*.ini'), 'a plugin'\n"
    source, hashes = history({"test_shop.py": test}, {"plugins/a b/bad.ini": "x\n", "other": "y"})
    done = reduce(source, "--", *COMMAND).verified()
    assert done.json["proof"]["commit"] == hashes[1]
    assert status_after(done.out, done.out / ".carve/passing.patch") == 0


@pytest.mark.parametrize(
    ("old", "new", "command"),
    [
        ({"test_shop.py": "import shop\n"}, {"test_shop.py": TEST}, " ".join(COMMAND)),
        ({"ci": "true\n"}, {"test_shop.py": TEST, "ci": " ".join(COMMAND) + "\n"}, "sh ci"),
        ({}, {"look.py": TEST}, f"[ ! -e look.py ] || {sys.executable} -S look.py"),
    ],
)
def test_that_the_test_was_added_is_never_the_answer(reduce, history, old, new, command):
    source, _ = history({"shop.py": shop(WRONG)} | old, {"shop.py": shop(WRONG, 1)} | new)
    done = reduce(source, "--", command).verified()
    assert (done.json["cause"], done.json["proof"]) == ("kept", None)
    assert WRONG in done.lines("shop.py") and not (done.out / ".carve/cause.patch").exists()


@pytest.mark.parametrize("options", [[], ["--no-narrow"]])
def test_a_skipped_test_is_no_pass(reduce, history, options):
    test = (
        "import unittest, shop\nclass T(unittest.TestCase):\n"
        "    def test_name(self): assert shop.NAME\n"
        "    @unittest.skipUnless(shop.VERSION, 'too old')\n"
        "    def test_total(self): assert shop.total(3, 4) == 12\n"
    )
    source, hashes = history(
        {"shop.py": shop(WRONG), "test_shop.py": test}, {"shop.py": shop(WRONG, 1)}
    )
    command = (sys.executable, "-m", "unittest")
    done = reduce(source, "--good", hashes[0], "--level", "files", *options, "--", *command)
    assert done.verified().json["cause"] == "kept" and "does not run the failing" in done.stderr


def test_a_shallow_clone_keeps_the_cause_instead(reduce, history, tmp_path):
    source, _ = history({"shop.py": shop(), "test_shop.py": TEST}, {"shop.py": shop(WRONG)})
    git(tmp_path, "clone", "-q", "--depth=1", source.as_uri(), "shallow")
    reduce("shallow", "--good", "HEAD~1", "--", *COMMAND).refused("HEAD~1", "shallow clone")
    assert reduce("shallow", "--", *COMMAND).verified().json["cause"] == "kept"


@pytest.mark.parametrize(("option", "cause"), [("--no-good", "kept"), ("--smallest", "unchecked")])
def test_the_search_in_git_can_be_turned_off(reduce, history, option, cause):
    source, _ = history({"shop.py": shop(), "test_shop.py": TEST}, {"shop.py": shop(WRONG)})
    assert reduce(source, option, "--level", "files", "--", *COMMAND).json["cause"] == cause


def test_a_directory_inside_a_repository(reduce, history):
    source, hashes = history(
        {"app/shop.py": shop(), "app/test_shop.py": TEST},
        {"app/shop.py": shop(WRONG).replace("\n", "\r\n")},
        {"elsewhere": "x"},
    )
    done = reduce(source / "app", "--", *COMMAND).verified()
    assert (done.json["proof"]["commit"], done.json["proof"]["changed_lines"]) == (hashes[1], 2)
    assert status_after(done.out, done.out / ".carve/passing.patch") == 0


def test_the_proof_is_kept_for_resume(reduce, history, log):
    needed = "".join(f"a{n} = {n}\nb{n} = 0\nassert a{n} == {n}\n" for n in range(12))
    source, hashes = history({"shop.py": needed + shop(), "test_shop.py": TEST})
    (source / "shop.py").write_text(needed + shop(WRONG))
    options = (source, "--level", "lines", "--", *COMMAND)
    first = reduce("--max-runs", "16", "-j", "1", *options).verified("limit_reached")
    assert first.json["cause"] == "proven" and first.json["runs"] <= 16
    shutil.rmtree(source / ".git")
    done = reduce("--resume", *options).verified()
    assert done.json["proof"]["good"] == hashes[0] and WRONG in done.lines("shop.py")
    assert done.json["after"]["lines"] < first.json["after"]["lines"]


def test_the_cause_is_written_before_the_tree_is_cut(reduce, history, tmp_path):
    source, _ = history({"shop.py": shop(), "test_shop.py": TEST}, {"shop.py": shop(WRONG)})
    log, patch = tmp_path / "log", tmp_path / "carve-out/.carve/cause.patch"
    note = f"grep -qs unused shop.py || [ ! -e shop.py ] || cat {patch} >>{log} || echo no >>{log}"
    reduce(source, "--", f"{note}; {' '.join(COMMAND)}").verified()
    assert f"+{WRONG}" in log.read_text() and "no" not in log.read_text().split()


def test_a_private_file_stays_out_of_the_patches(reduce, make_tree):
    test = "assert 'MODE=old' in open('.env').read(), 'mode'\n"
    source = make_tree({".env": "MODE=new TOKEN=madeup-0001\n", "test_shop.py": test})
    good = make_tree({".env": "MODE=old TOKEN=madeup-0002\n"}, "good")
    done = reduce(source, "--good", good, "--", *COMMAND).verified()
    assert ".env" in done.json["proof"]["patch"]
    shared = [*(done.out / ".carve").iterdir(), done.out / "REPRO.md"]
    assert not [path for path in shared if b"madeup" in path.read_bytes()]
    assert "madeup" not in done.stderr


def test_a_flaky_failure_must_be_gone_in_many_runs(reduce, make_tree, log):
    """Every third run of the faulty tree fails, so one clean run would prove nothing."""
    script = (
        f"echo >>{log}; . ./conf\n"
        f'if [ "$RACE$(($(wc -l <{log}) % 3))" = 10 ]; then echo "error: race"; exit 1; fi'
    )
    source = make_tree({"conf": "A=1\n\nRACE=1\n\nB=1\n"})
    good = make_tree({"conf": "A=0\n\nRACE=0\n\nB=0\n"}, "good")
    options = ("--good", good, "--allow-flaky", "-j", "1", "--level", "files")
    done = reduce(source, *options, "--", script).verified()
    assert changed(done.out / ".carve/cause.patch") == ["-RACE=0", "+RACE=1"]


def test_a_good_that_names_nothing_is_refused(reduce, make_tree):
    source = make_tree({"shop.py": shop(WRONG), "test_shop.py": TEST})
    reduce(source, "--good", "nowhere", "--", *COMMAND).refused("nowhere", "neither")
    reduce(source, "--good", source, "--", *COMMAND).refused("is being reduced")
    reduce(source, "--good", ".", "--no-good", "--", *COMMAND).refused("contradict")
