import asyncio
import json
from pathlib import Path

import pytest

from carve.errors import CarveError
from carve.evidence.runs import open_run

LINES = "".join(f"line {number}\n" for number in range(60))
NEEDS_TWO = "grep -q 'line 17' {input} && grep -q 'line 42' {input}"
LEFT = "line 17\nline 42\n"


def test_command_line_on_ray_records_what_it_found(carve, make_tree):
    check = '#!/bin/sh\ngrep -q BUG "$1" && echo "bad order" >&2 && exit 3\nexit 0\n'
    project = make_tree({"data/in.json": '[1, "BUG", 3]', "check": check})
    done = carve("minimize", "--input", "data/in.json", "--cwd", project, "--json",
                 "--", "./check", "{input}")  # fmt: skip
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["final_verified"]) == (0, "completed", True)
    assert Path(result["minimized_path"]).read_text() == '"BUG"'
    assert (project / "data/in.json").read_text() == '[1, "BUG", 3]'
    assert sorted(path.name for path in project.iterdir()) == ["check", "data"]
    stored = json.loads(Path(result["path"], "result.json").read_text())
    assert stored["minimized_path"] == result["minimized_path"]
    run = open_run(result["path"], project)
    assert {trial.verdict for trial in run.trials} == {"matched"}
    assert (run.path / "trials/001/stderr.txt").read_text() == "bad order\n"


def test_command_line_without_a_failure(carve, make_tree):
    project = make_tree({"in.txt": "a\n"})
    done = carve("minimize", "--input", "in.txt", "--no-ray", "--json", "--", "true", cwd=project)
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["final_verified"]) == (2, "no_failure", False)


def test_command_line_names_variables_without_their_values(carve, make_tree):
    project = make_tree({".env": "TOKEN=hunter2\nOTHER=1\n"})
    done = carve("minimize", "--input", ".env", "--no-ray", '[ -z "$TOKEN" ]', cwd=project)
    assert done.returncode == 0
    assert "TOKEN" in done.stdout and "2 → 1 variable" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize("spelling", ["{input}", "../in.txt", "{tmp}/in.txt"])
def test_an_input_outside_the_working_directory(shrink, tmp_path, spelling):
    (tmp_path / "in.txt").write_text(LINES)
    when = NEEDS_TWO.replace("{input}", spelling.replace("{tmp}", str(tmp_path)))
    assert shrink({}, "../in.txt", when, level="lines").minimized_path.read_text() == LEFT


def test_a_link_to_the_input_leads_to_the_candidate(shrink, make_tree, tmp_path):
    (tmp_path / "real.txt").write_text(LINES)
    (make_tree({}) / "in.txt").symlink_to(tmp_path / "real.txt")
    result = shrink({}, "in.txt", NEEDS_TWO.replace("{input}", "in.txt"), level="lines")
    assert result.minimized_path.read_text() == LEFT
    assert (tmp_path / "real.txt").read_text() == LINES


def test_the_working_directory_as_the_input(shrink):
    result = shrink({"a": "a", "d/b": "BUG"}, ".", "grep -rq BUG {input}")
    assert sorted(path.name for path in result.minimized_path.rglob("*")) == ["b", "d"]


@pytest.mark.skipif(not Path("/proc/sys/fs/inotify").exists(), reason="needs inotify")
def test_a_script_that_reads_the_original_is_refused(shrink, tmp_path):
    (tmp_path / "in.txt").write_text("BUG\n")
    with pytest.raises(CarveError, match="cuts would not reach it"):
        shrink({"check": f"#!/bin/sh\ngrep -q BUG {tmp_path}/in.txt"}, "../in.txt", "./check")


def test_a_command_that_ignores_its_input_is_pointed_out(shrink):
    result = shrink({"in.txt": "a\nb\n"}, "in.txt", "true")
    assert result.minimized_path.read_text() == ""
    assert "every character gone" in result.warnings[0]


def test_a_limit_gives_a_verified_input_and_resume_goes_on(shrink):
    files = {"in.txt": LINES}
    first = shrink(files, "in.txt", NEEDS_TWO, jobs=1, level="lines", max_evaluations=12)
    assert (first.status, first.final_verified, first.exit_status) == ("limit_reached", True, 2)
    assert max(first.evaluations, first.runs) <= 12
    assert 2 < first.after.lines < 60
    notes = []
    second = shrink(files, "in.txt", NEEDS_TWO, level="lines", resume=True, listener=notes.append)
    assert f"Resuming from {first.after.lines} lines." in [progress.note for progress in notes]
    assert (second.minimized_path.read_text(), second.exit_status) == (LEFT, 0)


def test_the_smallest_budget_covers_the_baseline_and_the_final_check(shrink):
    result = shrink({"in.txt": LINES}, "in.txt", NEEDS_TWO, max_evaluations=2)
    assert (result.status, result.final_verified, result.evaluations) == ("limit_reached", True, 2)
    assert result.minimized_path.read_text() == LINES


def test_running_out_of_bytes_keeps_the_best_input_unverified(shrink):
    result = shrink({"in.txt": LINES}, "in.txt", NEEDS_TWO, max_candidate_bytes=3 * len(LINES))
    assert (result.status, result.final_verified, result.final_run) == (
        "limit_reached",
        False,
        None,
    )
    assert set(LEFT.splitlines()) <= set(result.minimized_path.read_text().splitlines())
    with pytest.raises(CarveError, match="stopped before its final check"):
        open_run(result.id, result.cwd)


def test_an_interrupt_saves_the_best_input(shrink):
    def interrupt(progress):
        if progress.size and progress.size.lines < 60:
            for task in asyncio.all_tasks():
                if task.get_coro().__name__ == "minimize" and not task.cancelling():
                    task.cancel()

    result = shrink({"in.txt": LINES}, "in.txt", f"sleep 0.05; {NEEDS_TWO}", listener=interrupt)
    assert (result.status, result.final_verified) == ("interrupted", False)
    left = result.minimized_path.read_text()
    assert "line 17" in left and "line 42" in left and len(left) < len(LINES)
    assert json.loads((result.path / "result.json").read_text())["status"] == "interrupted"


def test_repeats_carry_a_failure_that_shows_in_every_third_run(shrink, tmp_path):
    third = f"echo >> {tmp_path}/count && [ $(($(wc -l < {tmp_path}/count) % 3)) = 0 ]"
    when = f"{NEEDS_TWO} && {third}"
    result = shrink({"in.txt": LINES}, "in.txt", when, jobs=1, level="lines", repeat=3)
    assert (result.minimized_path.read_text(), result.exit_status) == (LEFT, 0)
    assert open_run(result.final_run, tmp_path).trials[-1].verdict == "matched"
    assert not result.sampling_warnings


def test_max_runs_is_a_budget_and_utf16_is_previewed(carve, make_tree):
    lines = "".join(f"line {n}\n" for n in range(12))
    source = make_tree({"in.txt": lines.encode("utf-16")})
    command = "tr -d '\\0' <in.txt | grep -aq 'line 7' && echo 'error: boom' && exit 1"
    words = ("minimize", "--input", "in.txt", "--no-ray", "-j", 1, "--command", command)
    stopped = json.loads(carve(*words, "--json", "--max-runs", 5, cwd=source).stdout)
    assert stopped["status"] == "limit_reached" and stopped["runs"] <= 5
    assert carve(*words, cwd=source).stdout.startswith("\n  │ line 7\n\n")
