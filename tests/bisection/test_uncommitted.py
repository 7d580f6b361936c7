"""bisect does not silently run the committed version of what the user has edited."""

import subprocess

import pytest

from carve.commands.bisect.history import read_history
from carve.commands.bisect.uncommitted import require_committed
from carve.errors import CarveError

FILES = {
    "t.sh": '. "$(dirname "$0")/ci/lib.sh"; cat app.py\n',
    "ci/lib.sh": "",
    "Makefile": "test:\n\tsh t.sh\n",
    "app.py": "",
    "tests/test_a.py": "",
    "tests/test_b.py": "",
}


@pytest.fixture
def shop(make_tree):
    root = make_tree(FILES, "shop")
    commit = "git add . && git -c user.name=test -c user.email=test@example.com commit -qm"
    steps = f"git init -q && {commit} 0 && git tag v1 && touch mine && {commit} culprit"
    subprocess.run(f"{steps} && touch other && {commit} 2", shell=True, cwd=root, check=True)
    return root


@pytest.mark.parametrize(
    ("command", "edited", "is_refused"),
    [
        ("sh t.sh", "t.sh", True),
        ("sh t.sh", "ci/lib.sh", True),
        ("make test", "Makefile", True),
        ("make test", "t.sh", True),
        ("python -m tests.test_a", "tests/test_a.py", True),
        ("pytest tests/test_a.py::test_new", "tests/test_a.py", True),
        ("pytest tests", "tests/test_b.py", True),
        ("pytest -q", "tests/test_b.py", True),
        ("pytest tests/test_a.py", "tests/test_b.py", False),
        ("pytest -q", "app.py", False),
        ("sh t.sh", "app.py", False),
    ],
)
def test_an_edit_is_refused_or_named(shop, command, edited, is_refused):
    (shop / edited).write_text(FILES[edited] + "# edited\n")
    history, notes = read_history(shop, "v1", "HEAD"), []
    if is_refused:
        with pytest.raises(CarveError, match=f"add --carry {edited}"):
            require_committed(history, command.split(), (), notes.append)
    else:
        require_committed(history, command.split(), (), notes.append)
        assert edited in notes[0]


def test_the_edited_script_finds_the_culprit_once_it_is_carried(shop, search):
    (shop / "t.sh").write_text("if [ -e mine ]; then echo 'error: mine'; exit 1; fi\n")
    with pytest.raises(CarveError, match="not committed"):
        search("sh t.sh", repeat=2)
    assert search("sh t.sh", repeat=2, carry="t.sh").suspects[0].subject == "culprit"
