"""In each language, the result holds the fault and passes once it is put right."""

import shutil
import subprocess

import pytest
from samples import RIGHT, SAMPLES, UNTRACED, WRONG

import carve


@pytest.mark.parametrize("language", SAMPLES)
def test_the_result_passes_with_the_fix(language, make_tree, tmp_path):
    tool, command, files = SAMPLES[language]
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    options = {"no_ray": True, "jobs": 1, "verify": 1, "output": tmp_path / "out"}
    result = carve.reduce(command, make_tree(files), **options)
    assert (result.verified, result.cause) == (True, "kept")
    assert result.runs <= 20
    left = {file: file.read_text() for name in files if (file := result.path / name).exists()}
    text = "".join(left.values())
    assert WRONG in text
    assert not [word for word in ("spare", "other", "comment", "carve") if word in text]
    for file, content in left.items():
        file.write_text(content.replace(WRONG, RIGHT))
    assert subprocess.run(command, shell=True, cwd=result.path).returncode == 0


@pytest.mark.parametrize("name", UNTRACED)
def test_without_a_trace_all_that_the_names_lead_to_stays(name, make_tree, tmp_path):
    command = f"grep -q assert {name} && echo 'error: wrong price' && exit 1"
    options = {"no_ray": True, "jobs": 1, "verify": 1, "output": tmp_path / "out"}
    result = carve.reduce(command, make_tree({name: UNTRACED[name]}), **options)
    lines = UNTRACED[name].splitlines()
    assert (result.path / name).read_text().splitlines() == lines[:4] + lines[7:]
