import asyncio
import json
import re
import sys

import pytest
from bisection.histories import git, make_history, regression

from carve.commands.bisect import setup as bisect_setup
from carve.commands.bisect.job import bisect
from carve.commands.trials import limits as trial_limits
from carve.errors import CarveError
from carve.evidence.records import RunStatus, SourceCommit
from carve.evidence.runs import load_run, open_run
from carve.options.requests import BisectRequest


def script(text):
    """A history in which only the number changes, which the script sees as $n."""
    return lambda _number: {"check": f"#!/bin/sh\nread n < number\n{text}\n"}


def test_a_flaky_regression_among_broken_commits(repo, search):
    commits = make_history(repo, 64, regression(41, percent=30, broken={20, 32, 44}))
    result = search()
    assert (result.first_bad, result.last_good) == (commits[41], commits[40])
    assert result.confidence >= 0.95
    assert "the basket is empty" in result.target[-1]
    for candidate in result.candidates:
        run = load_run(candidate.path)
        assert run.header.source == SourceCommit(str(repo.resolve()), candidate.commit)
        assert run.recipe.criteria.fingerprint
        assert sum(trial.outcome == "target" for trial in run.trials) == candidate.matched
        assert len(run.trials) == candidate.trials
    assert json.loads((result.path / "bisect.json").read_text())["first_bad"] == commits[41]


def test_the_command_line_on_ray_and_its_evidence(repo, carve):
    commits = make_history(repo, 8, regression(3))
    command = "git describe | grep ^v1 && ./check"
    done = carve("bisect", "--good", "v1", "-j", 2, "--json", "--", command, cwd=repo)
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["first_bad"]) == (0, "found", commits[3])
    runs = {row["commit"]: row["path"] for row in result["candidates"]}
    assert "the basket is empty" in carve("compare", runs[commits[2]], runs[commits[3]]).stdout


def test_the_text_result_shows_escapes_and_exits_2_for_a_range(repo, carve):
    commits = make_history(repo, 6, regression(4, broken={3, 4}))
    git(repo, "commit", "--allow-empty", "-m", "\x1b[2Jwipe")
    done = carve("bisect", "--good", "v1", "--no-ray", "--", "./check", cwd=repo)
    assert done.returncode == 2
    assert f"3 suspects in {commits[2][:12]}..{commits[5][:12]}" in done.stdout
    assert "ImportError" in done.stdout
    assert "\\x1b[2Jwipe" in done.stdout


def test_noise_in_the_message_is_no_other_failure(repo, search):
    text = '[ $n -lt 3 ] || { echo "ValueError: order $$$$ was lost" >&2; exit 1; }'
    commits = make_history(repo, 6, script(text))
    assert search().first_bad == commits[3]


def test_a_flaky_failure_that_never_reads_the_same_blames_nothing(repo, search):
    words = "$(head -c 200 /dev/urandom | LC_ALL=C tr -dc a-z)"
    text = f"[ $n -lt 2 ] || [ $((CARVE_TRIAL_INDEX % 2)) = 1 ] || {{ echo {words}; exit 1; }}"
    commits = make_history(repo, 4, script(text))
    result = search()
    assert (result.status, result.first_bad) == ("inconclusive", None)
    assert "--any-failure" in result.reason
    assert search(expect={"any_failure": True}).first_bad == commits[2]


def test_a_test_that_always_failed_is_not_the_target(repo, search):
    suite = (
        "import unittest\nclass Shop(unittest.TestCase):\n"
        "    def test_always(self): self.fail('old')\n"
        "    def test_basket(self): self.assertTrue({} < 2, 'new')\n"
    )
    commits = make_history(repo, 2, lambda number: {"test_shop.py": suite.format(number)})
    command = [sys.executable, "-m", "unittest"]
    assert search(command).first_bad == commits[2]
    blocked = search(command, no_narrow=True)
    assert (blocked.status, blocked.first_bad) == ("inconclusive", None)
    assert "--healthy-exit-code" in blocked.reason
    assert search(command, no_narrow=True, healthy_exit_codes=[0, 1]).first_bad == commits[2]


def test_setup_runs_for_each_commit_and_its_failure_is_stepped_round(repo, search, tmp_path):
    commits = make_history(repo, 8, regression(7))
    setup = f"cat number >> {tmp_path}/built; ! grep -qx 4 number && cp check program"
    result = search("git status --short; ./program", setup=setup)
    assert result.first_bad == commits[7]
    assert [row.reason for row in result.candidates if row.reason] == ["--setup failed"]
    assert (tmp_path / "built").read_text().split().count("8") == 1  # For two trials in a row.


@pytest.mark.parametrize("given", [None, 1])
def test_a_setup_that_hangs_is_stopped_and_stepped_round(repo, search, monkeypatch, given):
    monkeypatch.setattr(bisect_setup, "_SHORTEST_TIMEOUT", 0)
    monkeypatch.setattr(trial_limits, "_SHORTEST_TIMEOUT", 0)
    commits = make_history(repo, 8, regression(7))
    setup = "true & wait; if grep -qx 4 number; then sleep 600; fi"
    result = search(setup=setup, setup_timeout=given)
    assert result.first_bad == commits[7]
    (reason,) = (row.reason for row in result.candidates if row.reason)
    assert "--setup-timeout" in reason


@pytest.mark.parametrize(
    ("culprit", "status", "words"), [(0, "no_culprit", "good commit"), (9, "no_failure", "never")]
)
def test_ends_that_are_not_as_claimed(repo, search, culprit, status, words):
    make_history(repo, 4, regression(culprit))
    result = search(min_rate=0.5)
    assert (result.status, result.first_bad, result.exit_status) == (status, None, 2)
    assert words in result.reason


def test_a_predicate_that_the_bad_commit_does_not_meet(repo, search):
    make_history(repo, 4, regression(2))
    result = search(expect={"signature": ["out of stock"]})
    assert result.status == "inconclusive"
    assert "the basket is empty" in result.reason


def test_exit_codes_stop_or_skip_even_where_the_predicate_matches(repo, search):
    commits = make_history(repo, 8, script("[ $n = 4 ] && exit 125; [ $n -lt 7 ]"))
    anything = {"any_failure": True}
    assert search(expect=anything, skip_exit_codes=[125]).first_bad == commits[7]
    for rule in ({}, {"repeat": 2}):
        stopped = search(expect=anything, inconclusive_exit_codes=[125], **rule)
        assert (stopped.status, stopped.first_bad) == ("inconclusive", None)
        assert commits[4][:12] in stopped.reason


def test_the_fixed_rule(repo, search):
    commits = make_history(repo, 8, script("[ $n -lt 5 ] || [ $FAILTRACE_TRIAL_INDEX = 1 ]"))
    result = search(jobs=3, repeat=3, min_failures=2)
    assert (result.first_bad, result.confidence) == (commits[5], None)
    assert search(repeat=3, min_failures=3).status == "no_failure"


def test_finding_a_fix(repo, search):
    commits = make_history(repo, 6, script("[ $n -ge 4 ]"))
    assert search(expect={"expect_exit": 0}, healthy_exit_codes=[1]).first_bad == commits[4]


def test_a_hang_as_the_failure(repo, search):
    commits = make_history(repo, 2, script("[ $n -lt 2 ] || exec sleep 100"))
    result = search(expect={"expect_timeout": True}, timeout=1, repeat=1, jobs=2)
    assert result.first_bad == commits[2]


def test_a_hang_that_began_before_there_was_a_timeout_is_stopped(repo, search, monkeypatch):
    monkeypatch.setattr(trial_limits, "_SHORTEST_TIMEOUT", 0.5)
    monkeypatch.setattr(trial_limits, "derived_timeout", lambda seconds, _load: seconds)
    make_history(repo, 1, script("[ $n = 0 ] || exec sleep 1000"))
    result = search(jobs=2, repeat=1)
    assert result.status == "inconclusive"
    assert "--expect-timeout" in result.reason


def test_limits_leave_the_suspects_so_far(repo, search):
    commits = make_history(repo, 64, regression(41))
    result = search(max_runs=9)
    assert (result.status, result.trials, result.first_bad) == ("limit_reached", 9, None)
    assert result.suspect_count < 64
    assert commits[41] in [commit.hash for commit in result.suspects]
    assert search(max_total_output_bytes=10).status == "limit_reached"


def test_an_interrupt_keeps_the_trials(repo, tmp_path):
    make_history(
        repo, 8, script(f"case $n in 0) ;; 8) exit 1;; *) touch {tmp_path}/on; sleep 100;; esac")
    )

    async def interrupted():
        request = BisectRequest(command="./check", good="v1", cwd=repo, jobs=1, no_ray=True)
        job = asyncio.create_task(bisect(request))
        while not (tmp_path / "on").exists() and not job.done():
            await asyncio.sleep(0.02)
        job.cancel()
        return await job

    result = asyncio.run(interrupted())
    assert (result.status, result.first_bad, result.suspect_count) == ("interrupted", None, 8)
    runs = [load_run(row.path) for row in result.candidates]
    assert {run.header.status for run in runs} == {RunStatus.INTERRUPTED}
    assert sum(len(run.trials) for run in runs) == result.trials >= 3


def test_a_runaway_regex_ends_the_search(repo, search):
    make_history(repo, 2, script(f"echo {'a' * 60}b"))
    result = search(expect={"expect": ["(a+)+$"]})
    assert (result.status, result.trials) == ("inconclusive", 1)
    assert "regex" in result.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"good": "v9"}, "--good 'v9' does not name one commit"),
        ({"good": "--all"}, "does not name one commit"),
        ({"good": "v1..main"}, "does not name one commit"),
        ({"bad": "HEAD:check"}, "--bad 'HEAD:check' does not name"),
        ({"good": "main"}, "the same commit"),
        ({"good": "main", "bad": "v1"}, "is older than"),
        ({"confidence": 95}, "--confidence 95 is out of range"),
        ({"confidence": float("nan")}, "out of range"),
        ({"repeat": 2, "min_failures": 3}, "--min-failures must lie between"),
        ({"repeat": 2, "confidence": 0.9}, "fixed rule"),
        ({"inconclusive_exit_codes": [0]}, "0 cannot be given to both"),
        ({"healthy_exit_codes": [256]}, "out of range"),
        ({"carry": ["../elsewhere"]}, "no such path inside"),
        ({"command": ["no-such-program"]}, "no such command"),
        ({"expect": {"expect_timeout": True}}, "needs --timeout"),
    ],
)
def test_bad_input(repo, search, options, message):
    make_history(repo, 2, regression(1))
    with pytest.raises(CarveError, match=re.escape(message)):
        search(**options)


def test_no_repository(tmp_path, carve):
    done = carve("bisect", "--good", "v1", "--json", "--", "true")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (2, "refused")
    assert "needs a git repository" in done.stderr


def test_a_bisections_id_names_its_runs_and_they_ask_for_enough_trials(repo, search):
    text = "[ $n -lt 2 ] || [ $((CARVE_TRIAL_INDEX % 3)) != 1 ] || { echo boom; exit 1; }"
    commits = make_history(repo, 3, script(text))
    result = search()
    culprit = open_run(result.id[-12:], repo)
    assert culprit.header.source.commit == result.first_bad == commits[2]
    assert culprit.recipe.repeat > len(culprit.trials)
    assert (1 - result.rate) ** culprit.recipe.repeat < 0.001
    assert {row.first_match for row in result.candidates} == {None, 1}
    assert open_run(result.path, repo).path == culprit.path
    assert open_run(f"{result.id}:{commits[1]}", repo).header.source.commit == commits[1]
    with pytest.raises(CarveError, match=f"say which.*{commits[2][:12]}"):
        open_run(f"{result.id}:zzz", repo)
