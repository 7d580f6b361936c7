"""Run references, damaged records, compare and inspect."""

import asyncio
import json
import random
import re

import pytest

from carve.commands.trials.compare import compare
from carve.commands.trials.inspect import inspect
from carve.errors import CarveError
from carve.evidence.diff import diff_streams
from carve.evidence.location import store_for
from carve.evidence.recorder import Recorder
from carve.evidence.records import Recipe, SourceCommit
from carve.evidence.runs import find_run, load_run
from carve.options.requests import CompareRequest, InspectRequest
from carve.oracle.observation import Ending, Observation


@pytest.fixture
def look(project):
    return lambda **options: asyncio.run(inspect(InspectRequest(cwd=project, **options)))


@pytest.fixture
def contrast(project):
    return lambda *runs, **options: asyncio.run(
        compare(CompareRequest(*runs, cwd=project, **options))
    )


def store_run(directory, *outputs, source=None):
    with Recorder(directory, Recipe(("x",), "/", repeat=len(outputs)), source) as recorder:
        for status, output in enumerate(outputs):
            recorder.add(
                Observation(Ending.EXITED, status, stdout=output, stdout_bytes=len(output))
            )
    return directory


def test_references(project):
    runs = store_for(project) / "runs"
    old = store_run(runs / "20260101T000000000000Z-abcdef012345", b"")
    new = store_run(runs / "20260102T000000000000Z-abcdef019999", b"")
    (runs / "20260103T000000000000Z-000000000000").symlink_to(old)
    nested = store_run(project / "latest", b"")
    for reference, meant in {
        "latest": new,
        "last": new,
        "./latest": nested,
        old.name: old,
        "abcdef012": old,
        "20260101": old,
        str(old): old,
        str(old / "run.json"): old,
    }.items():
        assert find_run(reference, project) == meant
    for reference, message in {
        "abcdef01": f"(?s)ambiguous.*{old.name}.*{new.name}",
        "abc": "too short",
        "ffffffff": "no run ffffffff",
        "./sub": "holds no run.json",
        "": "name a run",
    }.items():
        with pytest.raises(CarveError, match=message):
            find_run(reference, project)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("run.json", '{"format_version": 1, "id', "damaged"),
        ("run.json", "[]", "damaged"),
        ("run.json", "[" * 100_000, "damaged"),
        ("run.json", '{"format_version": 99}', "format version 99"),
        ("run.json", None, "missing"),
        ("trials/001/result.json", '{"format_version": 1, "index": "one"}', "damaged"),
        ("trials/002/result.json", None, "1 trial of 2"),
        ("trials/001/stdout.txt", "other", "had 1 byte"),
        ("trials/001/stdout.txt", None, "missing"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_damage_is_named_and_latest_does_not_fall_back(project, look, file, content, message):
    runs = store_for(project) / "runs"
    store_run(runs / "20260101T000000000000Z-aaaaaaaaaaaa", b"a", b"b")
    newest = store_run(runs / "20260102T000000000000Z-bbbbbbbbbbbb", b"a", b"b")
    (newest / file).unlink()
    if content:
        (newest / file).write_text(content)
    with pytest.raises(CarveError, match=message):
        look(trial=1)


def test_no_changed_value_crashes_a_reader(record, look, contrast):
    path, chance = record(repeat=3, signature=["checkout"]).path, random.Random(1)

    def places(value):
        keys = value if isinstance(value, dict) else range(len(value))
        for key in keys:
            yield value, key
            if isinstance(value[key], dict | list):
                yield from places(value[key])

    refused = 0
    for file in [path / "run.json", path / "trials/003/result.json"] * 100:
        original = file.read_text()
        data = json.loads(original)
        holder, key = chance.choice(list(places(data)))
        holder[key] = chance.choice([None, -1, "", "x", [], [None], {}, 1e400, True, 10**400])
        file.write_text(json.dumps(data))
        try:
            look(), contrast()
        except CarveError:
            refused += 1
        file.write_text(original)
    assert refused > 50


def test_a_link_in_a_run_shows_no_other_file(project, look):
    output = store_run(project / "shared", b"[]") / "trials/001/stdout.txt"
    output.unlink()
    output.symlink_to(project / "cases.json")
    with pytest.raises(CarveError, match="link"):
        look(run="shared", trial=1)


def test_another_jobs_run_can_be_read(project, look, contrast):
    one = store_run(project / "a", b"x\n", source=SourceCommit(str(project), "a" * 40))
    other = store_run(project / "b", b"y\n", source=SourceCommit(str(project), "b" * 40))
    assert look(run=str(one)).run.source.commit == "a" * 40
    result = contrast(str(one), str(other))
    assert [change.field for change in result.changes] == ["source"]
    assert result.stdout.diff == ("@@ -1,1 +1,1 @@", "-x", "+y")


def test_an_error_in_a_job_is_recorded(tmp_path):
    with pytest.raises(CarveError), Recorder(tmp_path / "run", Recipe(("x",), "/")):
        raise CarveError("the cluster went away")
    header = load_run(tmp_path / "run").header
    assert (header.status, header.reason) == ("error", "the cluster went away")


def test_compare_prefers_a_clean_pass_and_a_match(record, contrast):
    script = "case $CARVE_TRIAL_INDEX in 1) kill -KILL $$;; 2) exit 7;; esac; ./check"
    record(script, signature=["checkout failed"])
    result = contrast()
    assert (result.selected_trials.a.index, result.selected_trials.b.index) == (4, 3)
    assert result.stdout.diff == ("@@ -1,2 +1,1 @@", " start in <tmp>", "-done")
    assert not result.warnings
    assert "SIGKILL" in contrast(trial_b=1).warnings[0]
    with pytest.raises(CarveError, match="no trial 7"):
        contrast(trial_a=7)


def test_compare_two_runs(record, contrast, monkeypatch):
    one = record(capture_env=["ZONE"])
    monkeypatch.setenv("ZONE", "UTC")
    other = record("./check || true", capture_env=["ZONE"], concurrency=2, signature=["not said"])
    result = contrast(one.id, "latest")
    assert result.run_b.id == other.id
    assert {c.field for c in result.changes} == {"command", "concurrency", "environment", "target"}
    assert [(v.name, v.a, v.b) for v in result.environment] == [("ZONE", None, "UTC")]
    assert result.match_rate_change == pytest.approx(-1 / 3)
    assert (result.stdout.identical, result.stdout.diff) == (False, ())
    assert contrast(one.id, "latest", raw=True).stdout.diff
    with pytest.raises(CarveError, match="no failing trial"):
        contrast()


def test_comparing_two_passes_points_to_a_match(record, contrast):
    one, other = record(repeat=1).id, record(repeat=3).id
    assert "--trial-b 3" in contrast(one, other).warnings[0]
    assert contrast(one, other, trial_b=3).warnings == ()


def diff_of(tmp_path, old, new, max_lines=10_000, max_bytes=1 << 16):
    paths = tmp_path / "old", tmp_path / "new"
    for path, lines in zip(paths, (old, new), strict=True):
        path.write_text("".join(f"{line}\n" for line in lines))
    return diff_streams(paths, None, max_lines, max_bytes)


def test_a_diff_turns_one_side_into_the_other(tmp_path):
    chance = random.Random(2)
    for _ in range(200):
        shared = ["same"] * chance.randrange(10)
        old, new = (shared + chance.choices("abcd", k=chance.randrange(30)) for _ in range(2))
        patched, position = [], 0
        for line in diff_of(tmp_path, old, new).diff:
            if header := re.match(r"@@ -(\d+),(\d+)", line):
                start = int(header[1]) - (header[2] != "0")
                patched, position = patched + old[position:start], start
                continue
            if line[0] != "+":
                assert old[position] == line[1:]
                position += 1
            patched += [line[1:]] * (line[0] != "-")
        assert patched + old[position:] == new


def test_a_diff_is_bounded_and_finds_a_late_difference(tmp_path):
    log = [f"line {number}" for number in range(50_000)]
    late = diff_of(tmp_path, [*log, "ok"], [*log, "boom"])
    assert (late.diff[0], late.diff[-1], late.truncated) == (
        "@@ -49998,4 +49998,4 @@",
        "+boom",
        False,
    )
    long = diff_of(tmp_path, log, log[::-1], max_lines=7)
    assert (len(long.diff), long.truncated) == (7, True)


def test_inspect_pages_through_trials(record, look):
    record(repeat=10)
    first = look(filter="matched", limit=2)
    second = look(filter="matched", limit=2, offset=first.next_offset)
    assert [trial.index for trial in first.trials + second.trials] == [3, 6, 9]
    assert second.next_offset is None
    assert [trial.index for trial in look(offset=-1).trials] == [10]


def test_pages_of_output_join_up(project, look):
    store_run(project / "run", "añ€😀".encode() * 5 + b"\xff\xe2\x82")
    for size in range(4, 12):
        text, offset = "", 0
        while offset is not None:
            (page,) = look(
                run="run", trial=1, stream="stdout", offset=offset, max_bytes=size
            ).output
            text, offset = text + page.text, page.next_offset
        assert text == "añ€😀" * 5 + r"\xff\xe2\x82"


def test_escapes_are_shown_and_not_obeyed(carve, project):
    command = r"[ $CARVE_TRIAL_INDEX = 1 ] || { printf 'error: \033[2J\033]0;hi\007\r!'; exit 1; }"
    for args in (["run", command], ["compare", "--raw"], ["inspect", "--trial", "2"]):
        done = carve(*args, cwd=project)
        assert "error: " in done.stdout
        assert not re.search("[\x1b\x07]", done.stdout + done.stderr)
        assert args[0] == "run" or r"\x1b[2J" in done.stdout
