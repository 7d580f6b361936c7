import asyncio
import math
import shlex
from fractions import Fraction

import pytest

from carve.commands.trials.verify import verify
from carve.errors import CarveError
from carve.evidence import rates
from carve.options.requests import VerifyRequest

FIX = ["source:the fix"]


@pytest.fixture
def check(project):
    def call(command=("./check",), **options):
        options = {"cwd": project, "baseline": "latest"} | options
        return asyncio.run(verify(VerifyRequest(command=command, **options)))

    return call


def rewrite(project, body="echo done"):
    (project / "check").write_text(f"#!/bin/sh\n{body}\n")


def test_the_whole_workflow(carve, carve_json, project):
    assert carve_json("run", "--", "./check")[0] == 1
    status, result = carve_json("verify", "latest", "--", "./check")
    assert (status, result["status"], result["candidate"]["trials"]) == (1, "target_observed", 10)
    rewrite(project)
    status, result = carve_json("verify", "latest", "--", "./check")
    assert (status, result["status"], result["candidate"]) == (2, "inconclusive", None)
    assert "no trial was made" in carve_json("inspect", result["id"])[1]["error"]
    done = carve("verify", "latest", "--allow-change", *FIX, "--command", "./check -v", cwd=project)
    assert (done.returncode, "--allow-change command:" in done.stderr) == (2, True)
    done = carve("verify", "latest", "--allow-change", *FIX, "./check", cwd=project)
    assert done.returncode == 0
    assert "0 of 16 trials matched" in done.stdout
    assert "a rate of 17% or more" in done.stdout
    done = carve("verify", "latest", cwd=project)
    assert (done.returncode, "never runs a stored command" in done.stderr) == (2, True)


def test_run_and_verify_in_copies_on_local_ray(carve, carve_json, project):
    done = carve("run", "--repeat", 4, "-j", 2, "touch left; ./check", cwd=project)
    assert (done.returncode, "4 trials: 1 matched" in done.stdout) == (1, True)
    rewrite(project)
    _, subcommand, *arguments = shlex.split(done.stdout.splitlines()[-1])
    status, result = carve_json(subcommand, "--repeat", 4, *arguments)
    assert (subcommand, status, result["status"]) == ("verify", 0, "target_not_observed")
    assert (result["candidate"]["where"], result["plan"]["concurrency"]) == ("copies", 2)
    assert not (project / "left").exists()


@pytest.mark.parametrize(
    ("baseline", "reason"),
    [
        ({"repeat": 2}, "never showed the failure"),
        ({"capture_context": False}, "does not record its source"),
        ({"max_total_output_bytes": 200}, "incomplete"),
        ({"command": "./check && exit 7", "signature": ["checkout"]}, "4 unhealthy trials"),
        ({"command": "echo 1 >> cases.json; ./check"}, "files changed while the baseline ran"),
    ],
)
def test_an_unfit_baseline_runs_nothing(record, check, project, baseline, reason):
    record(**baseline)
    result = check("touch ran", allow_change=["command:x", "source:x"])
    assert (result.status, result.baseline_eligibility.eligible) == ("inconclusive", False)
    assert reason in " ".join(result.reasons)
    assert not (project / "ran").exists()


def test_the_directory_must_be_the_same(record, check, project, tmp_path):
    baseline = str(record("false").path)
    assert (
        "the baseline ran in" in check("false", baseline=baseline, cwd=project / "sub").reasons[0]
    )
    (tmp_path / "alias").symlink_to(project)
    assert check("false", baseline=baseline, cwd=tmp_path / "alias").status == "target_observed"


@pytest.mark.parametrize(
    ("field", "edit", "options"),
    [
        ("source", "sub/note", {}),
        ("source", "untracked.py", {}),
        ("inputs", "cases.json", {}),
        ("setup", "deps.lock", {}),
        ("setup", None, {"teardown": "true"}),
        ("command", None, {"command": ["./check", "-x"]}),
        ("environment", None, {"env": ["NEW=1"]}),
        ("timeout", None, {"timeout": 50}),
        ("concurrency", None, {"concurrency": 2}),
        ("concurrency", None, {"jobs": 1, "no_ray": True}),
    ],
)
def test_every_change_needs_its_own_allowance(record, check, project, field, edit, options):
    (project / "deps.lock").write_text("1")
    record(context_input=["cases.json"], context_setup=["deps.lock"], repeat=3)
    if edit:
        (project / edit).write_text("changed")
    refused = check(**options)
    assert (refused.status, [c.field for c in refused.changes]) == ("inconclusive", [field])
    assert check(allow_change=[f"{field}:meant"], **options).status == "target_observed"


def test_a_commit_and_a_captured_variable_are_changes(record, check, project, git, monkeypatch):
    record(capture_env=["FLAVOUR"])
    rewrite(project)
    git(project, "commit", "-am", "fix")
    monkeypatch.setenv("FLAVOUR", "")
    assert {change.field for change in check().changes} == {"source", "environment"}


def test_a_second_edit_of_an_edited_file_is_a_change(record, check, project):
    rewrite(project, "exit 1")
    record()
    rewrite(project, "exit 2")
    assert [(change.field, change.detail) for change in check().changes] == [("source", "check")]


def test_what_the_command_writes_is_not_source(record, check, project):
    command = "date +%N$$ >> run.log; ./check"
    assert record(command, store=project / "evidence").has_context
    result = check(command, store=project / "evidence")
    assert (result.status, result.changes) == ("target_observed", ())


@pytest.mark.parametrize("scope", [{"capture_context": True}, {"context_source": ["check"]}])
def test_outside_git(record, check, make_tree, scope):
    plain = make_tree({"check": "#!/bin/sh\nexit 1\n"}, "plain")
    assert not record(cwd=plain, repeat=1).has_context
    record(cwd=plain, **scope)
    rewrite(plain)
    assert check(cwd=plain).status == "inconclusive"
    assert check(cwd=plain, allow_change=FIX).status == "target_not_observed"
    rewrite(plain, "echo '# edited meanwhile' >> check")
    assert "files changed while" in check(cwd=plain, allow_change=FIX).reasons[0]


@pytest.mark.parametrize(
    "body",
    [
        "[ $CARVE_TRIAL_INDEX != 2 ] || exit 9; echo start",
        "[ $CARVE_TRIAL_INDEX != 2 ] || kill -KILL $$; echo start",
        "[ $CARVE_TRIAL_INDEX = 2 ] || echo start",
        "echo start; echo 1 >> cases.json",
    ],
)
def test_one_unhealthy_trial_or_a_moving_source_is_inconclusive(record, check, project, body):
    record(stderr_contains=["checkout failed"], require_stdout_contains=["start"])
    rewrite(project, body)
    result = check(allow_change=FIX)
    assert (result.status, result.exit_status, result.candidate.matched) == ("inconclusive", 2, 0)


def test_healthy_exit_codes_replace_zero(record, check, project):
    rewrite(project, "[ $CARVE_TRIAL_INDEX != 1 ] || echo boom; exit 5")
    record(signature=["boom"], repeat=2)
    rewrite(project, "exit 5")
    assert check(allow_change=FIX).status == "inconclusive"
    assert check(allow_change=FIX, healthy_exit_codes=[5]).status == "target_not_observed"
    rewrite(project, "exit 0")
    assert check(allow_change=FIX, healthy_exit_codes=[5]).status == "inconclusive"


def test_a_failure_that_became_rarer_is_caught_by_the_added_trials(record, check, project):
    record()
    rewrite(project, "[ $CARVE_TRIAL_INDEX != 9 ] || { echo 'error: other'; exit 1; }")
    result = check(allow_change=FIX)
    assert (result.status, result.candidate.trials) == ("target_observed", 9)
    assert "errors differ" in result.warnings[0]
    hasty = check(allow_change=FIX, repeat=6)
    assert hasty.status == "target_not_observed"
    assert "23% of the time" in hasty.warnings[0]


@pytest.mark.parametrize("allowance", ["source", "source: ", "everything:trust me"])
def test_bad_allowances(check, allowance):
    with pytest.raises(CarveError, match="--allow-change"):
        check(allow_change=[allowance])


def test_trials_needed_is_the_least_that_fishers_test_accepts():
    for trials in range(1, 25):
        for hits in range(1, trials + 1):
            needed = rates.trials_needed(hits, trials)
            enough, short = (
                Fraction(math.comb(trials, hits), math.comb(trials + clean, hits))
                for clean in (needed, needed - 1)
            )
            assert enough < Fraction(1, 20) <= short
            assert rates.chance_of_luck(hits, trials, needed) == pytest.approx(float(enough))


@pytest.mark.parametrize("trials", [1, 3, 10, 50])
@pytest.mark.parametrize("rate", [0.15, 0.2, 0.3, 0.5, 0.9])
def test_a_fix_that_does_nothing_rarely_passes(trials, rate):
    baselines = {
        hits: math.comb(trials, hits) * rate**hits * (1 - rate) ** (trials - hits)
        for hits in range(1, trials + 1)
    }
    passes = sum(
        chance * (1 - rate) ** rates.trials_needed(hits, trials)
        for hits, chance in baselines.items()
    )
    assert passes / sum(baselines.values()) < 0.05
