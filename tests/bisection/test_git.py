"""What a commit looks like from inside its slot, and that the user's repository stays as it was."""

import hashlib
import subprocess
import sys

import pytest
from bisection.histories import git, make_history, regression, state_of

from carve.errors import CarveError
from carve.tree.blobs import Blobs
from carve.tree.commits import Commits
from carve.tree.git import Git


def test_git_works_in_a_slot_and_reaches_nothing_of_the_users(repo, search, monkeypatch):
    commits = make_history(repo, 4, lambda number: regression(3)(number) | {"README": "read"})
    git(repo, "remote", "add", "origin", repo)
    (repo / "README").write_text("uncommitted")
    (repo / "notes").write_text("untracked")
    before = state_of(repo)
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))  # As in a hook.
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo / ".git/index"))
    command = f"""
        set -e; read n < number
        [ "$(git log -1 --format=%s)" = "Change $n" ]
        git describe --dirty --long | grep -x "v1-$n-g[0-9a-f]*"
        [ -z "$(git status --porcelain)$(git remote)" ]
        git fsck --no-dangling
        git show v1:check > old; git add old; git tag mine; git branch -D main
        git -c user.name=T -c user.email=t@example.invalid commit -qm mine; git gc -q --prune=now
        touch {repo}/made
        ./check"""
    assert search(command, jobs=2).first_bad == commits[3]
    assert state_of(repo) == before


def test_no_git_leaves_it_out(repo, search):
    commits = make_history(repo, 2, regression(1))
    assert search("[ ! -e .git ] && ./check", with_git=False).first_bad == commits[1]


def test_a_subdirectory_of_a_linked_worktree(repo, search, tmp_path):
    commits = make_history(
        repo, 6, lambda n: {"app/check": regression(4)(n)["check"]} if n else {"other": ""}
    )
    git(repo, "worktree", "add", "--detach", tmp_path / "linked", commits[5])
    before = state_of(repo)
    result = search("git describe && ./check", cwd=tmp_path / "linked/app")
    assert (result.bad, result.first_bad) == (commits[5], commits[4])
    assert state_of(repo) == before


def test_a_bare_repository_that_borrows_sha256_objects(repo, search, tmp_path):
    commits = make_history(repo, 3, regression(2), object_format="sha256")
    git(tmp_path, "clone", "-q", "--bare", "--shared", repo, "bare.git")
    assert search("git describe && ./check", cwd=tmp_path / "bare.git").first_bad == commits[2]


def test_a_merge_is_blamed_and_its_branch_can_be_searched_next(repo, search):
    commits = make_history(repo, 4, regression(2))
    git(repo, "switch", "-qc", "trunk", "v1")
    git(repo, "commit", "--allow-empty", "-m", "Elsewhere")
    with pytest.raises(CarveError, match=f"not an ancestor.*--good {commits[0][:12]}"):
        search(good=commits[1])
    git(repo, "merge", "--no-ff", "-m", "Merge", "main")
    result = search()
    assert (result.first_bad, result.commits) == (git(repo, "rev-parse", "HEAD"), 2)
    assert f"--good {commits[0][:12]} --bad {commits[4][:12]}" in result.warnings[0]


def test_submodules_stand_at_the_commit_that_was_recorded(repo, search, tmp_path):
    inner = make_history(tmp_path / "library", 3, regression(2))
    make_history(repo, 0, lambda _: {})
    git(repo, "submodule", "add", tmp_path / "library", "vendor/lib")
    commits = []
    for commit in inner:
        git(repo / "vendor/lib", "checkout", "-q", commit)
        git(repo, "commit", "-qam", "Move the library")
        commits.append(git(repo, "rev-parse", "HEAD"))
    before = state_of(repo)
    command = 'git -C vendor/lib describe && [ -z "$(git status --porcelain)" ] && vendor/lib/check'
    result = search(command, good=commits[0], setup="git submodule update --init")
    assert result.first_bad == commits[2]
    assert state_of(repo) == before


def test_a_shallow_clone_is_searched_only_as_far_as_it_goes(repo, search, tmp_path):
    commits = make_history(repo, 6, regression(5))
    git(tmp_path, "clone", "-q", "--depth=4", repo.as_uri(), "shallow")
    with pytest.raises(CarveError, match="git fetch --unshallow"):
        search(cwd=tmp_path / "shallow", good=commits[0])
    result = search("git log && ./check", cwd=tmp_path / "shallow", good="HEAD~3")
    assert result.first_bad == commits[5]


def test_a_partial_clone_is_told_so_and_fetches_nothing(repo, search, tmp_path):
    make_history(repo, 3, regression(2))
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", repo.as_uri(), "partial")
    before = state_of(tmp_path / "partial")
    result = search(cwd=tmp_path / "partial")
    assert result.status == "inconclusive"
    assert "partial clone" in result.reason
    assert state_of(tmp_path / "partial") == before


@pytest.fixture
def editable(repo):
    """A package that breaks at commit 3, installed in an ignored environment."""
    commits = make_history(
        repo, 4, lambda n: {".gitignore": ".venv\n", "src/shop.py": f"assert {n} < 3, 'empty'\n"}
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / ".venv"], check=True)
    (packages,) = repo.glob(".venv/lib/*/site-packages")
    (packages / "shop.pth").write_text(f"{repo}/src\n")
    (repo / ".venv/bin/shop").write_text(f"#!{repo}/.venv/bin/python\nimport shop\n")
    (repo / ".venv/bin/shop").chmod(0o755)
    return commits


def test_an_editable_install_imports_the_commit(repo, search, editable, monkeypatch):
    monkeypatch.setenv("PATH", f"{repo}/.venv/bin:/usr/bin:/bin")
    before = state_of(repo)
    assert search(["shop"]).first_bad == editable[3]
    assert state_of(repo) == before


def test_setup_installs_into_an_environment_of_the_slots_own(repo, search, editable):
    before = state_of(repo)
    setup = "[ ! -e .venv/installed ] && cp number .venv/installed"
    result = search("cmp number .venv/installed && .venv/bin/shop", setup=setup, jobs=2)
    assert result.first_bad == editable[3]
    assert not any(row.reason for row in result.candidates)
    assert state_of(repo) == before


def test_node_modules_and_a_named_script_come_along_but_nothing_else(repo, search, make_tree):
    commits = make_history(repo, 3, lambda n: regression(2)(n) | {".gitignore": "built\n"})
    script = "[ ! -e built ] && [ ! -e stray ] && cat node_modules/pad/index.js && ./check"
    files = {"node_modules/pad/index.js": "", "repro.sh": script, "built": "old", "stray": "old"}
    make_tree(files, repo.name)
    assert search("sh repro.sh # built").first_bad == commits[2]


def test_carry_puts_a_newer_test_into_every_commit(repo, search):
    tests = [{"t/old": ""}, {}, {}, {"t/new": "[ $(cat number) -lt 2 ]", "t/old": None}]
    commits = make_history(repo, 3, tests.__getitem__)
    assert "--carry" in search("sh t/new").reason
    assert search("[ ! -e t/old ] && sh t/new", carry=["t"]).first_bad == commits[2]


def read_all(repo, tmp_path, commits):
    blobs = Blobs(tmp_path / "blobs")
    reader = Commits(Git(repo), (str(repo),), blobs, tmp_path / "reader", print)
    trees = [reader.read(commit, None) for commit in commits]
    blobs.close()
    return reader, blobs, trees


def test_each_blob_is_read_once_and_unchanged_files_stay_equal(repo, tmp_path):
    commits = make_history(repo, 2, lambda _: {"a": "same", "b/c": "same"})
    reader, _, (first, second, *_) = read_all(repo, tmp_path, commits * 2)
    assert reader.blobs_read == 4
    assert first["a"] == second["a"]
    assert first["number"].mtime_ns != second["number"].mtime_ns


def test_files_are_as_a_checkout_writes_them(repo, tmp_path, make_tree):
    make_history(repo, 0, lambda _: {})
    large = hashlib.sha256(b"weights").hexdigest()
    files = {
        ".gitattributes": "*.bat text eol=crlf\n*.c ident\n",
        "run.bat": "one\ntwo\n",
        "same.txt": "one\ntwo\n",
        "v.c": "$Id$\n",
        'odd \n\t"é.sh': "#!/bin/sh\n",
        "model": f"version https://git-lfs.github.com/spec/v1\noid sha256:{large}\nsize 7\n",
        f".git/lfs/objects/{large[:2]}/{large[2:4]}/{large}": "weights",
    }
    make_tree(files, repo.name)
    (repo / "link").symlink_to("same.txt")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Odd files")
    _, blobs, (tree,) = read_all(repo, tmp_path, [git(repo, "rev-parse", "HEAD")])
    content = {path: blobs.read(entry.digest) for path, entry in tree.items() if entry.digest}
    assert (content["run.bat"], content["same.txt"]) == (b"one\r\ntwo\r\n", b"one\ntwo\n")
    assert content["v.c"] == f"$Id: {git(repo, 'rev-parse', 'HEAD:v.c')} $\n".encode()
    assert content["model"] == b"weights"
    assert (tree['odd \n\t"é.sh'].mode, tree["link"].target) == (0o755, "same.txt")
