"""The wheel holds all that carve needs, away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_reduces_the_example(tmp_path):
    site = tmp_path / "site"
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--target", site, ROOT]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)

    def python(*args):
        env = {**os.environ, "PYTHONPATH": str(site)}
        done = subprocess.run([sys.executable, *args], cwd=tmp_path, env=env, capture_output=True)
        return done.returncode, done.stdout.decode()

    assert python("-c", "import carve; print(carve.__file__)")[1].startswith(str(site))
    command = [sys.executable, "-m", "unittest", "discover", "-s", "tests"]
    status, output = python(
        "-m", "carve", ROOT / "docs/examples/invoice", "--smallest", "--json", "--", *command
    )
    result = json.loads(output)
    assert (status, result["status"], result["verified"]) == (0, "completed", True)
    assert result["after"]["lines"] <= 35
    assert "KeyError" in (tmp_path / "carve-out/.carve/report.html").read_text()
    assert python("-I", "-S", "carve-out/.carve/repro.py")[0] == 1
