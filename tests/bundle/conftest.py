import json
import subprocess
import sys

import pytest


@pytest.fixture
def replay(tmp_path_factory):
    """Run a repro.py from another directory, with nothing but the standard library."""
    elsewhere, temporary = tmp_path_factory.mktemp("elsewhere"), tmp_path_factory.mktemp("tmp")

    def run(home, *args, **env):
        done = subprocess.run(
            [sys.executable, "-I", "-S", home / "repro.py", *map(str, args)],
            cwd=elsewhere,
            env={"PATH": "/usr/bin:/bin", "TMPDIR": str(temporary), **env},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not done.stderr
        assert not [*elsewhere.iterdir(), *temporary.iterdir()]
        return done

    return run


@pytest.fixture
def all_text():
    def read(root):
        return "".join(f.read_text("latin-1") for f in root.rglob("*") if f.is_file())

    return read


@pytest.fixture
def carve_json(carve):
    def run(subcommand, *args, **options):
        done = carve(subcommand, "--json", *args, **options)
        result = json.loads(done.stdout)
        assert "error" not in result, result
        return result

    return run
