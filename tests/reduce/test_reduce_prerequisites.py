"""Commands that write inside a virtual environment or node_modules."""

import shutil
import subprocess
import venv

import pytest
from reducing import FAIL, logged, padding, state_of

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")
LIBRARY = "unused = 1\ndef boom():\n    raise KeyError('id')\n"
CLIENT = {
    "schema.txt": "name\nbroken\nage\n",
    "main.js": "require('client')\n",
    "node_modules/client/index.js": (
        "if (require('.made').includes('broken')) throw new Error('bad field in ' + __dirname)\n"
    ),
}


def in_pristine_copy(done, source, prerequisite, command):
    """Run the result without carve, beside an untouched copy of what it needs."""
    copy = shutil.copytree(done.out, done.out.with_name("pristine"))
    shutil.copytree(source / prerequisite, copy / prerequisite, symlinks=True)
    return subprocess.run(command, shell=True, cwd=copy, capture_output=True, text=True)


def test_an_install_into_the_environment_serves_only_its_own_run(reduce, make_tree):
    source = make_tree({"src/shop.py": LIBRARY, "check.py": "import shop\nshop.boom()\n"})
    venv.create(source / ".venv", symlinks=True)
    before = state_of(source)
    command = "cp src/*.py .venv/lib/*/site-packages; .venv/bin/python check.py"
    done = reduce(source, "--", command, ray=True).verified()
    assert "KeyError: 'id'" in in_pristine_copy(done, source, ".venv", command).stderr
    assert done.lines("src/shop.py") == LIBRARY.splitlines()[1:]
    assert state_of(source) == before


@needs_node
@pytest.mark.parametrize("stale", [None, "module.exports = 'broken'\n"])
def test_a_generated_client_is_found_by_other_packages(reduce, make_tree, stale):
    source = make_tree(CLIENT | ({"node_modules/.made/index.js": stale} if stale else {}))
    command = (
        "rm -rf node_modules/.made; mkdir node_modules/.made; "
        "echo \"module.exports = '$(xargs < schema.txt)'\" > node_modules/.made/index.js; "
        "node main.js"
    )
    done = reduce(source, "--", command).verified()
    assert "Error: bad field" in in_pristine_copy(done, source, "node_modules", command).stderr
    assert done.lines("schema.txt") == ["broken"]


@pytest.mark.smallest
def test_a_cut_that_deletes_a_package_spoils_no_other_run(reduce, make_tree):
    files = {
        "settings.sh": f"{padding(2)}junk=junk\n{padding(2, 'y')}",
        # The message names the package's real path, which must read the same in any copy.
        "node_modules/dep/run.sh": 'cd node_modules/dep; echo "error: in $(pwd -P)" >&2; exit 3\n',
    }
    command = ". ./settings.sh; rm -f node_modules/dep/${junk:-run.sh}; sh node_modules/dep/run.sh"
    done = reduce(make_tree(files), "--no-sandbox", "--", command).verified()
    assert done.lines("settings.sh") == ["junk=junk"]
    assert "its own copy" in done.stderr


def test_caches_stay_in_their_run_and_cost_no_copy(reduce, make_tree, log):
    source = make_tree(
        {"t.sh": padding(5) + FAIL, "node_modules/dep/a.js": "", "node_modules/.vite/old": ""}
    )
    command = (
        f"cd node_modules; ls .vite .cache >> {log} 2>/dev/null; mkdir -p .vite .cache; "
        "touch .vite/new .cache/new; cd ..; sh t.sh"
    )
    assert "its own copy" not in reduce(source, "--", command).verified().stderr
    assert not logged(log)


def test_every_run_counts_against_the_budget(reduce, make_tree, log):
    source = make_tree({"t.sh": padding(40) + FAIL, "node_modules/dep/a.js": ""})
    command = f"echo >> {log}; echo >> node_modules/dep/a.js; sh t.sh"
    done = reduce(source, "--max-runs", 7, "--", command).verified("limit_reached")
    assert len(logged(log)) == done.json["runs"] == 7


@pytest.mark.smallest
def test_only_can_name_a_package(reduce, make_tree):
    source = make_tree({"node_modules/dep/t.sh": padding(3) + FAIL, "node_modules/other/a.js": "1"})
    done = reduce(source, "--only", "node_modules/dep", "--", "sh", "node_modules/dep/t.sh")
    assert done.verified().lines("node_modules/dep/t.sh") == [FAIL.strip()]
