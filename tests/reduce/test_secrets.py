"""What is made for sharing holds no secret, and still replays. Every secret here is made up."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import carve
from carve.oracle import secrets
from carve.oracle.criteria import Criteria
from carve.oracle.observation import Ending, Observation
from carve.oracle.observe import observe
from carve.oracle.secrets import Secret, Secrets
from carve.replay.redaction import Redactor

HERE = {"no_ray": True, "jobs": 1}
PYTHON = [sys.executable, "-IS"]
KEY = "-----BEGIN PRIVATE KEY-----\nmadeupAAAA1111bbbbCCCC2222ddddEEEE3333ffffGGGG4444\n-----END PRIVATE KEY-----"  # noqa: E501
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def leaks(*places):
    files = [file for place in places for file in (place, *place.rglob("*")) if file.is_file()]
    return [file.name for file in files if b"madeup" in file.read_bytes()]


def shared(result):
    return result.path / "REPRO.md", result.path / ".carve"


def replay(home, *args, **env):
    done = subprocess.run([*PYTHON, home / "repro.py", *args], env=os.environ | env)
    return done.returncode


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "spelled",
    [
        str,
        repr,
        json.dumps,
        quote,
        lambda value: repr(repr(value.encode())),
        lambda value: f"'{value[:13]}...{value[-12:]}'",
        lambda value: f"{value[:5]}[30 chars]{value[-5:]}",
        lambda value: value[:20],
        lambda value: "\n".join(textwrap.wrap(value, 20)),
    ],
)
@given(st.text("QWZJ7 \n\\'\"é/", min_size=20, max_size=40))
def test_a_value_is_found_however_it_was_printed(spelled, middle):
    value = f"QW1ZJ2QZ3{middle}JW4ZQ5WJ6"
    found = Secrets(secrets.all_values([("API_KEY", value)]))
    masked = found.mask(f"bad key <{spelled(value)}> in use", "${}".format)
    assert masked.startswith("bad key <") and masked.endswith("> in use")
    assert not re.search("[QWZJ1-7]{8}|QW1ZJ|Q5WJ6", masked)


@pytest.mark.parametrize(
    ("words", "found"),
    [
        (["app", "--password", "two words"], {"PASSWORD": "two words"}),
        (["app", "--api-key=k1", "--apiToken=tok1"], {"API_TOKEN": "tok1"}),
        (["DB_PASS='a b c' app --secret \"s3cr\"; ls"], {"DB_PASS": "a b c", "SECRET": "s3cr"}),
        (["curl -H 'Authorization: Bearer abcd12345' x"], {"AUTHORIZATION": "abcd12345"}),
        (["psql", "postgres://me:pw1234@db/shop"], {"URL_PASSWORD": "pw1234"}),
        (["java", "-Ddb.password=hunter2"], {"DDB_PASSWORD": "hunter2"}),
        (["pytest", "tests/test_token.py::test_password", "--max-tokens", "1000"], {}),
        (["pytest tests/test_secret.py::TestAuth::test_login -k token --key name"], {}),
        (["app --token $TOKEN --password-file secrets.txt --auth=false; grep secret notes"], {}),
    ],
)
def test_arguments_whose_names_mark_them(words, found):
    assert {it.name: it.value for it in secrets.in_command(words)} == found


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_blanking_moves_nothing(encoding):
    redactor = Redactor((), Secrets([Secret("TOKEN", "één\r\ntwee-twee", True)]))
    data = "a één\r\ntwee-twee b\n".encode(encoding)
    blanked = redactor.blank(data)
    assert len(blanked) == len(data)
    assert re.fullmatch(r"a \*+\r\n\*{9} b\n", blanked.decode(encoding))


@needs_git
def test_private_files_are_named_and_not_shown(make_tree, tmp_path):
    private = {
        "config/.env.local": "\ufeffMODE=strict\r\nexport PW='madeup-0001' # dev\r\n",
        "local/settings.txt": "madeup in a folder that git ignores\n",
        "hidden.txt": "madeup, and ignored for this clone only\n",
        "mine.txt": "madeup, for my eyes\n",
        "closed/note.txt": "madeup, behind a closed door\n",
        "deploy": KEY,
    }
    public = {"tracked.log": "plain one\n", ".env.example": "PW=plain two\n"}
    source = make_tree({**private, **public, ".gitignore": "local/\n*.log\n"})
    subprocess.run("git init -q && git add -f tracked.log", shell=True, cwd=source, check=True)
    (source / ".git/info/exclude").write_text("hidden.txt\n")
    (source / "mine.txt").chmod(0o600)
    (source / "closed").chmod(0o700)
    command = f"cat {' '.join([*private, *public])} >/dev/null && echo 'error: boom' && exit 3"
    result = carve.reduce(command, source, level="files", report="page.html", **HERE)
    assert sorted(result.private) == sorted(private)
    assert not leaks(*shared(result), tmp_path / "page.html")
    page = (result.path / "REPRO.md").read_text()
    assert page.count("The result holds this file") == len(private)
    assert "plain one" in page and "plain two" in page
    assert (result.path / "deploy").read_text() == KEY


def test_values_from_a_dotenv_file_stay_out_of_pages_and_bundles(make_tree, tmp_path):
    app = """\
import shop_front
cfg = dict(line.strip().split("=", 1) for line in open(".env"))
OLD = "madeup-0x7f3a9c2b1d40-at-12:30:45"
open("server.key").read()
raise ValueError(f"{cfg['PW']!r} {cfg['PW'][:9]}... {cfg['HOST']} {len(OLD)}")
"""
    env = "PW=madeup-0x7f3a9c2b1d40-at-12:30:45\nHOST=madeup.example\nAPP=shop_front\n"
    source = make_tree({"app.py": app, "shop_front.py": "", ".env": env, "server.key": "madeup"})
    command = [sys.executable, "-S", "app.py"]
    result = carve.reduce(command, source, level="files", report="page.html", **HERE)
    assert not leaks(*shared(result), tmp_path / "page.html")
    assert "madeup" not in repr(result)
    page = (result.path / "REPRO.md").read_text()
    assert "import shop_front" in page and 'OLD = "*****' in page and "$HOST" in page
    assert replay(result.path / ".carve") == 1

    bundle = carve.bundle(result.path, include_evidence=True)
    assert leaks(bundle.path) == ["app.py"]
    assert any("app.py is shared as it is" in warning for warning in bundle.warnings)
    assert (bundle.prerequisites, replay(bundle.path)) == (("server.key",), 2)
    assert replay(bundle.path, "--project", source) == 1
    whole = carve.bundle(result.path, files=[".env", "server.key"]).path
    assert (whole / "source/.env").read_text() == env and replay(whole) == 1


def test_variables_and_arguments_stay_out_and_the_receivers_own_replay(make_tree, monkeypatch):
    app = """\
import os, sys, unittest
unittest.TestCase().assertEqual([os.environ[it] for it in ("CERT", "A", "CI_TOKEN")], sys.argv[2:])
"""
    monkeypatch.setenv("CI_TOKEN", "madeup0003")
    env = {"CERT": KEY, "A": "madeup\\words 'only'"}
    command = [*PYTHON, "app.py", "--password", "madeup-0004"]
    source = make_tree({"app.py": app})
    result = carve.reduce(command, source, env=env, level="files", **HERE)
    run = carve.run(command, cwd=source, env=env, repeat=1)
    bundle = carve.bundle(run.path, files="app.py", include_evidence=True)
    assert not leaks(result.path, bundle.path)
    assert bundle.required_env == ("A", "CERT", "PASSWORD")
    assert carve.inspect(bundle.path / "logs", trial=1).output[1].total_bytes
    assert replay(result.path / ".carve", **env) == 2
    for home in (result.path / ".carve", bundle.path):
        assert replay(home, **env, PASSWORD="madeup-0004") == 1


def test_a_secret_that_only_the_node_knows_is_masked_there(make_tree):
    output = b"x" * 1495 + b"madeup-pid=123\nerror: madeup-pid=123 refused\n" + b"y" * 5000
    run = Observation(Ending.EXITED, 1, root=str(make_tree({})))
    seen = observe(run, output, b"", Criteria(), "", {"NODE_TOKEN": "madeup-pid=123"})
    assert "madeu" not in repr(seen) and "$NODE_TOKEN refused" in repr(seen.failures)


@pytest.mark.parametrize(("name", "text"), [("deploy", KEY), ("local/a.txt", "madeup\n")])
def test_a_private_file_of_the_passing_version_stays_out_of_the_patches(make_tree, name, text):
    files = {
        "t.sh": f"test -s {name} || {{ echo 'error: boom'; exit 1; }}\n",
        ".gitignore": "local/\n",
    }
    good = make_tree(files | {name: text}, "good")
    result = carve.reduce("sh t.sh", make_tree(files), good=str(good), **HERE)
    assert not leaks(result.path)
    assert "Its change is not shown" in result.proof.patch


def test_notes_and_refusals_are_masked_too(make_tree):
    source = make_tree(
        {".env": "PW=madeup-words\rOTHER=1\r", "t.sh": "tr '\\r' ' ' <.env; exit 1\n"}
    )
    with pytest.raises(carve.NoFailure, match=r"PW=\$PW"):
        carve.reduce("sh t.sh", source, signature="absent", **HERE)
    notes = []
    carve.reduce(
        "sh t.sh", source, level="files", progress=lambda it: notes.append(it.note), **HERE
    )
    assert "$PW" in str(notes) and "madeup" not in str(notes)
