"""What a run can change, with namespaces, with Landlock and with neither."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

FAIL = "echo 'Error: boom' >&2; exit 1\n"
confined = pytest.mark.parametrize("kind", ["namespaces", "user", "landlock"])
both = pytest.mark.parametrize("kind", ["user", "landlock"])


def markers(directory):
    return sorted(str(it.relative_to(directory)) for it in directory.rglob("marker"))


def commit(source, files):
    for path, text in files.items():
        (source / path).write_text(text)
    git = "git init -q; git add -A; git -c user.name=t -c user.email=t@example.org commit -qm c"
    subprocess.run(git, shell=True, cwd=source, check=True)


@confined
def test_a_cut_tree_changes_only_what_is_listed(machine, make_tree, tmp_path, kind):
    source = make_tree({"t.sh": f"whole=1\n{FAIL}", "node_modules/m/f": "", "data/f": ""})
    decoy = make_tree({"named": "", "in env": "", "open/f": "", "closed/f": ""}, "decoy")
    for cache in (".cache/pip", ".npm", ".cargo", ".m2", "go/pkg"):
        (machine.home / cache).mkdir(parents=True)
    (tmp_path / "alias").symlink_to(source)
    elsewhere = tempfile.TemporaryDirectory()
    places = f"~ ~/.[cnm]* ~/go/pkg {decoy} {decoy}/*/ .. ../alias {elsewhere.name}"
    script = f"""
        echo >>{decoy}/named; echo >>"$GIVEN"; echo >>../decoy/closed/$(echo f)
        grep -q whole t.sh || for place in {places} . node_modules/m data; do
            echo >>"$place/marker"
        done 2>/dev/null
        sh t.sh
    """
    options = ("--writable", decoy / "open", "--env", f"GIVEN={decoy}/in env", "--link", "data")
    with elsewhere:
        result = machine.carve(
            "reduce", source, "--smallest", *options, "--expect", "boom", "--", script
        )
        assert not os.listdir(elsewhere.name)
    assert result["verified"] and result["after"]["lines"] == 1
    assert markers(tmp_path) == ["decoy/open/marker", "project/data/marker"]
    lines = {name: (decoy / name).read_text().count("\n") for name in ("named", "in env")}
    assert lines == dict.fromkeys(lines, result["runs"])
    assert (decoy / "closed/f").read_text().count("\n") <= 2  # The untouched tree's first run.


@pytest.mark.parametrize("kind", ["none"])
def test_with_neither_carve_says_so_once(machine, make_tree, kind):
    source = make_tree({"t.sh": f"x=1\n{FAIL}"})
    said = machine.carve("reduce", source, "--smallest", "--", "sh", "t.sh")["said"]
    assert said.count("not confined") == 1 and said.index("not confined") < said.index("Locked")
    assert "confined" not in machine.carve("check", source, "--no-sandbox", "--", "sh t.sh")["said"]


@pytest.mark.parametrize("kind", ["namespaces", "landlock", "none"])
def test_check_shows_what_applies_and_needs_no_further_run(machine, make_tree, kind):
    result = machine.carve("check", make_tree({"t.sh": FAIL}), "--", "sh", "t.sh")
    assert (result["sandbox"], result["runs"]) == (kind, 4)


@both
def test_a_needed_write_is_refused_by_name_and_can_be_allowed(machine, make_tree, kind):
    (state := machine.home / "my state").mkdir()
    source = make_tree({"t.sh": f'set -e\nmktemp "$HOME/my state/XXXX" >/dev/null\n{FAIL}'})
    error = machine.carve("check", source, "--", "sh", "t.sh", status=2)["error"]
    assert f"--writable '{state}'" in error
    machine.carve("check", source, "--", "sh", "t.sh", env={"CARVE_WRITABLE": f"/nowhere:{state}"})
    machine.carve("check", source, "--no-sandbox", "--", "sh", "t.sh")


def test_a_write_that_fails_in_silence_is_named_too(machine, make_tree):
    (state := machine.home / "state").mkdir()
    source = make_tree({"t.sh": f"{{ echo >>~/state/marker; }} 2>/dev/null || exit 9\n{FAIL}"})
    assert f"{state}/marker" in machine.carve("check", source, "--", "sh t.sh", status=2)["error"]


def test_the_sandboxs_own_failure_does_not_pass_for_a_loosely_described_one(machine, make_tree):
    source = make_tree({"t.sh": f"touch ~/marker || exit 1\n{FAIL}"})
    refused = machine.carve("check", source, "--any-failure", "--", "sh", "t.sh", status=2)
    assert "--writable" in refused["error"]


@pytest.mark.parametrize(("kind", "is_real"), [("user", False), ("landlock", True)])
def test_a_cache_that_must_be_written(machine, make_tree, kind, is_real):
    (cache := machine.home / ".cache/tool").mkdir(parents=True)
    (cache / "kept").write_text("from before")
    script = f"set -e\ngrep -q before ~/.cache/tool/kept\necho >>~/.cache/tool/marker\n{FAIL}"
    result = machine.carve("check", make_tree({"t.sh": script}), "--", "sh", "t.sh")
    assert ("real caches" in result["said"]) == is_real
    assert ((cache / "marker").read_text() != "\n") == is_real


def test_each_run_has_a_tmp_of_its_own_over_the_real_one(machine, make_tree):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "input").write_text("Error: boom\n")
        script = f"cd {folder}\n[ $whole ] || mkdir made || exit 0\ncat input >&2; exit 1\n"
        result = machine.carve(
            "reduce", make_tree({"t.sh": f"whole=1\n{script}"}), "--smallest", "--", "sh t.sh"
        )
        assert os.listdir(folder) == ["input"] and result["after"]["lines"] == 2


def test_must_pass_may_need_more_than_the_command(machine, make_tree):
    source = make_tree({"t.sh": FAIL})
    options = ("--must-pass", "mktemp ~/XXXX", "--", "sh", "t.sh")
    assert "--writable" in machine.carve("check", source, *options, status=2)["error"]


@both
def test_setup_prepares_the_machine_and_the_prerequisites(machine, make_tree, kind):
    source = make_tree(
        {"t.sh": "cat ~/tool node_modules/m/new >&2; exit 1", "node_modules/m/f": ""}
    )
    setup = "printf 'Error: ' >~/tool; echo boom >node_modules/m/new"
    result = machine.carve("check", source, "--setup", setup, "--", "sh", "t.sh")
    assert result["failure"]["error"] == "Error: boom"
    assert os.listdir(source / "node_modules/m") == ["f"]


@both
def test_minimize(machine, make_tree, kind):
    source = make_tree({"input.sh": f"sub=build\necho >>~/$sub/marker\n{FAIL}"})
    (machine.home / "build").mkdir()
    options = ("--input", "input.sh", "--level", "lines", "--expect", "boom")
    machine.carve("minimize", *options, "--", "grep -q marker {input} && sh {input}", cwd=source)
    assert markers(machine.home) == ["build/marker"]


@both
def test_bisect_and_run(machine, make_tree, kind):
    source, state = make_tree({}), make_tree({}, "state")
    commit(source, {"t.sh": "{ echo >>~/marker; } 2>/dev/null\ntrue\n"})
    commit(source, {"t.sh": (source / "t.sh").read_text() + FAIL})
    assert machine.carve("bisect", "--good", "HEAD~", "--", "sh t.sh", cwd=source)["first_bad"]
    assert not markers(machine.home)
    needy = ("--repeat", 2, "--", f"mktemp {state}/XXXX")
    assert f"--writable {state}" in machine.carve("run", *needy, cwd=source, status=2)["reason"]
    assert machine.carve("run", "--writable", state, *needy, cwd=source)["failed"] == 0


@both
def test_a_replay_changes_neither_the_project_nor_the_machine(machine, make_tree, kind):
    script = f"echo >>node_modules/m/marker && echo >>.venv/marker && {{ {FAIL} }}"
    source = make_tree({"t.sh": script, "node_modules/m/f": "", ".venv/pyvenv.cfg": ""})
    machine.carve("reduce", "--level", "files", "--", "sh", "t.sh", cwd=source)
    replay = ("sh", source / "carve-out/.carve/repro.sh")
    env = {"HOME": os.environ["HOME"]}  # Python may be found through it.
    assert machine.run(*replay, env=env).returncode == 1
    escape = ("--command", f"cd {machine.home}; touch $PWD/marker")
    assert "--writable" in machine.run(*replay, *escape, env=env).stdout
    assert not markers(machine.directory)
    machine.run(*replay, *escape, "--writable", machine.home, env=env)
    assert markers(machine.directory) == ["home/marker"]


def test_carve_follows_no_link_that_stands_for_the_temporary_directory(machine, make_tree):
    decoy, source = make_tree({"marker": ""}, "decoy"), make_tree({"t.sh": FAIL})
    command = f'rmdir "$TMPDIR" && ln -s {decoy} "$TMPDIR"; sh t.sh'
    machine.carve("check", source, "--no-sandbox", "--", command)
    assert markers(decoy) == ["marker"]
