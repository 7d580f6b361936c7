"""In each language, the result holds the fault and passes once it is put right."""

import shutil
import subprocess

import pytest
from samples import RIGHT, SAMPLES, WRONG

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
