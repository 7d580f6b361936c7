"""These fail when the search needs clearly more runs or rounds than it does."""

import json
import random
import statistics

import pytest

from carve.languages.python import PYTHON
from carve.oracle.observation import Trace
from carve.search.clues import Blame
from carve.search.edit import Edit
from carve.search.kinds import NOT_DEPENDED_ON, OPTIONAL_PART, SWEPT_LINE, UNUSED_FUNCTION
from carve.search.odds import Odds
from carve.search.planner import Planner
from carve.search.search import Search
from carve.search.settings import Level, Settings

# The baseline and the final check, which the simulation leaves out.
OTHER_RUNS, OTHER_ROUNDS = 5, 3


def numbered(count):
    return "".join(f"line {number}\n" for number in range(count))


def has_lines(wanted):
    lines = {f"line {number}".encode() for number in wanted}
    return lambda files: lines <= set(files.get("input.txt", b"").splitlines())


def test_three_lines_of_a_thousand(reduce_files):
    runs = []
    for seed in range(12):
        wanted = sorted(random.Random(seed).sample(range(1000), 3))
        result, score = reduce_files(
            {"input.txt": numbered(1000)}, has_lines(wanted), keep_files=True, language="text"
        )
        assert result["input.txt"].decode() == "".join(f"line {number}\n" for number in wanted)
        runs.append(score.runs + OTHER_RUNS)
    assert statistics.mean(runs) <= 50 and max(runs) <= 60


@pytest.mark.parametrize("indent", [None, 1])
def test_two_elements_of_five_hundred(reduce_files, indent):
    runs = []
    for seed in range(12):
        wanted = sorted(random.Random(seed).sample(range(500), 2))
        result, score = reduce_files(
            {"input.json": json.dumps(list(range(500)), indent=indent)},
            lambda files, wanted=wanted: set(wanted) <= set(json.loads(files["input.json"])),
            keep_files=True,
            structure_only=True,
        )
        assert json.loads(result["input.json"]) == wanted
        runs.append(score.runs + OTHER_RUNS)
    assert max(runs) <= 40


def test_alternating_lines_in_a_wide_pool(reduce_files):
    result, score = reduce_files(
        {"input.txt": numbered(200)}, has_lines(range(0, 200, 2)), slots=64
    )
    assert result["input.txt"].count(b"\n") == 100
    assert score.rounds + OTHER_ROUNDS <= 15


def test_two_files_of_two_thousand(reduce_files):
    files = {f"d{n % 20}/e{n % 7}/f{n}.dat": f"{n}\n" for n in range(2000)}
    wanted = {"d3/e4/f123.dat", "d17/e6/f1777.dat"}
    result, score = reduce_files(files, lambda left: wanted <= left.keys(), level=Level.FILES)
    assert result.keys() == wanted
    assert score.runs <= 60


def chain_project(modules=12, functions=15):
    """Each module's first function calls the next module's. The other functions are unused."""
    files = {"main.py": "import m0\nm0.f0_0(1)\n"}
    for m in range(modules):
        is_last = m == modules - 1
        text = f'"""Module {m}."""\n' + ("" if is_last else f"import m{m + 1}\n")
        for f in range(functions):
            call = "return 1 // 0" if is_last else f"return m{m + 1}.f{m + 1}_0(y)"
            text += f"\n\ndef f{m}_{f}(x):\n    # Add.\n    y = x + {f}\n    if y < 0:\n"
            text += f"        y = -y\n    {call if f == 0 else 'return y'}\n"
        files[f"m{m}.py"] = text
    return files


def run_python(files):
    """Run main.py in this process, with the other files as its modules."""
    import builtins
    import types

    def load(name, *_):
        if f"{name}.py" not in files:
            raise ImportError(f"No module named '{name}'")
        module = types.ModuleType(name)
        module.__dict__["__builtins__"] = {**vars(builtins), "__import__": load}
        exec(files[f"{name}.py"], module.__dict__)
        return module

    try:
        load("main")
    except Exception as error:
        return isinstance(error, ZeroDivisionError), f"{type(error).__name__}: {error}"
    return False, ""


@pytest.mark.parametrize(("slots", "most_runs", "most_rounds"), [(1, 130, 130), (32, 400, 12)])
def test_a_chain_of_calls(reduce_files, slots, most_runs, most_rounds):
    result, score = reduce_files(chain_project(), run_python, slots=slots)
    assert sum(text.count(b"\n") for text in result.values()) <= 48
    assert score.runs <= most_runs and score.rounds <= most_rounds


def test_hints_that_mislead_are_soon_given_up(reduce_files):
    files = chain_project()
    honest, honest_score = reduce_files(files, run_python)
    lies = Trace(opened=("m3.py",), executed={path: (1,) for path in files if path != "m5.py"})
    misled, score = reduce_files(files, run_python, trace=lies, failure="f2_7 f9_3")
    assert misled == honest
    assert score.runs <= 3 * honest_score.runs


def test_a_probe_that_hangs_does_not_hold_up_the_last_sweep(tree_of):
    search = Search(tree_of({"input.txt": numbered(200)}), Settings())
    oracle = has_lines(range(1, 200, 2))
    hanging, kinds = search.propose(4), set()
    assert hanging.group
    hanging.group.chance = 0.9
    while proposal := search.propose(4):
        kinds.add(proposal.kind)
        tree = proposal.candidate.tree
        search.tell(proposal, oracle({path: tree.read(path) for path in tree.layout}))
    assert SWEPT_LINE.what in kinds and not search.finished


def test_a_failed_group_is_split_even_if_most_of_it_goes_only_together():
    alone = Edit(100, UNUSED_FUNCTION, "a.py", ((0, 1, b""),), 2)
    ring = [Edit(at, NOT_DEPENDED_ON, "a.py", ((at, at + 1, b""),), 1) for at in range(1, 60)]
    for edit in ring:
        edit.needs = [other for other in ring if other is not edit]
    planner = Planner(Odds(), {})
    planner.offer([alone, *ring], 1000, is_last=False, is_wide=False)
    planner.failed([alone, *ring], 1000, Blame())
    groups = planner.groups(set(), slots=2, width=2)
    assert sorted(len(group.edits) for group in groups) == [1, len(ring)]


@pytest.mark.parametrize(("gain", "is_retried"), [(3, True), (0.2, False)])
def test_a_rewrite_that_frees_lines_is_tried_again_at_the_end(gain, is_retried):
    rewrite = Edit(1, OPTIONAL_PART, "a.py", ((0, 1, b""),), gain, grammar=PYTHON)
    planner = Planner(Odds(), {rewrite.id: 1000})
    planner.offer([rewrite], 950, is_last=True, is_wide=False)
    assert bool(planner.edits) == is_retried


def test_a_record_that_the_output_names_is_not_taken_for_dead(tree_of):
    records = {f"record{number}": {"size": number} for number in range(200)}
    tree = tree_of({"data.json": json.dumps(records, indent=1)})
    search = Search(tree, Settings(), output="record77\nError: boom\n", failure="Error: boom")
    for _ in range(12):
        candidate = (proposal := search.propose(1)).candidate.tree
        has_data = "data.json" in candidate.layout
        if has_data and len(proposal.edits) > 3:
            assert b'"record77"' in candidate.read("data.json")
        search.tell(proposal, has_data and b'"size": 77' in candidate.read("data.json"))
        if search.best.size.lines < 10:
            break
    assert search.best.size.lines < 10
