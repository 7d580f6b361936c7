import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

# The same examples on every machine, however slow it is. A property that uses a fixture gets it
# once for all of its examples.
settings.register_profile(
    "carve",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("carve")


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's stored evidence, or joins their cluster."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    for name in ("CARVE_STORE", "CARVE_ADDRESS", "RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    # Under `make test`, a test's own make would take itself for a nested one, and say so.
    for name in ("MAKELEVEL", "MAKEFLAGS", "MFLAGS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def writable_test_directory(tmp_path, monkeypatch):
    """Commands tell tests of their runs through files there. tests/sandbox does without this."""
    monkeypatch.setenv("CARVE_WRITABLE", str(tmp_path))


@pytest.fixture
def make_tree(tmp_path):
    """Write {path: text or bytes} into a new directory. Text that starts with #! is executable."""

    def make(files, name="project"):
        root = tmp_path / name
        root.mkdir(exist_ok=True)
        for path, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(data)
            if data.startswith(b"#!"):
                (root / path).chmod(0o755)
        return root

    return make


@pytest.fixture
def carve(tmp_path):
    """Run the real command line, by default from the test's directory."""

    def run(*args, cwd=tmp_path, **options):
        done = subprocess.run(
            [sys.executable, "-P", "-m", "carve", *map(str, args)],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            **options,
        )
        assert "carve/cli/main.py" not in done.stderr, f"carve crashed:\n{done.stderr}"
        return done

    return run
