import asyncio
import shutil
from pathlib import Path

from carve.commands.bundle.job import bundle
from carve.commands.minimize.job import minimize
from carve.options.requests import BundleRequest, MinimizeRequest


def minimized(source, input, command, **options):
    request = MinimizeRequest(
        command, input, signature="BOOM", cwd=source, jobs=1, no_ray=True, **options
    )
    return asyncio.run(minimize(request))


def bundled(source, run, **options):
    return asyncio.run(bundle(BundleRequest(cwd=source, run=run, **options)))


def test_the_minimized_input_takes_the_place_of_the_original(make_tree, replay, all_text):
    source = make_tree({"d/in.json": '["private", "BOOM"]', "t.sh": "cat $1 d/in.json; exit 3\n"})
    result = minimized(source, "d/in.json", ["sh", "t.sh", "{input}"])
    by_id = bundled(source, result.id[-12:], files=["t.sh"])
    assert "private" not in all_text(by_id.path / "input")
    assert (by_id.required_env, by_id.warnings) == ((), ())
    files = ["t.sh", "d/in.json"]
    by_run = bundled(source, result.final_run, files=files, input=result.minimized_path)
    shutil.rmtree(source)
    shutil.rmtree(result.path)
    for made in (by_id, by_run):
        done = replay(made.path)
        assert (done.returncode, "private" in done.stdout) == (1, False)


def test_a_minimized_directory_from_outside(make_tree, replay):
    source, inputs = make_tree({}), make_tree({"a": "x\n", "b": "BOOM\n"}, "inputs")
    made = bundled(source, minimized(source, inputs, "cat {input}/*; exit 3").path)
    shutil.rmtree(inputs)
    assert replay(made.path).returncode == 1


def test_minimized_variables_stay_out_until_asked_for(make_tree, replay, all_text):
    source = make_tree({".env": "GONE=1\nKEY=opensesame\n"})
    result = minimized(source, ".env", '[ -n "$KEY" ] && echo "BOOM $GONE." && exit 3')
    plain = bundled(source, result.path)
    assert plain.required_env == ("KEY",)
    assert "opensesame" not in all_text(plain.path)
    done = replay(bundled(source, result.path, input=result.minimized_path).path, GONE="back")
    assert (done.returncode, "BOOM ." in done.stdout) == (1, True)


def test_a_replay_makes_all_the_runs_that_a_candidate_was_allowed(make_tree, replay, carve_json):
    source = make_tree({"in.txt": "x\nBOOM\n"})
    result = minimized(source, "in.txt", "cat {input}; exit 3", level="lines", repeat=5)
    assert carve_json("inspect", result.id[-12:], cwd=source)["run"]["trials"] == 1
    flaky = ["sh", "-c", "[ $CARVE_TRIAL_INDEX = 5 ] || exit 0; cat $CARVE_INPUT; exit 3"]
    made = carve_json("bundle", result.id, "--", *flaky, cwd=source)
    assert "Reproduced, in 1 of " in replay(Path(made["path"])).stdout
