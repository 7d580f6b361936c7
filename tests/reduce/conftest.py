import shutil

import pytest
from reducing import UNPRIVILEGED, Reducer


@pytest.fixture
def reduce(tmp_path, request):
    """Every use also checks that no process and no temporary file is left."""
    (tmp_path / "temporary").mkdir()
    options = ["--smallest"] if request.node.get_closest_marker("smallest") else []
    return Reducer(tmp_path, tmp_path / "temporary", options)


@pytest.fixture
def log(tmp_path):
    """A file outside the tree, for commands to tell of their runs."""
    return tmp_path / "log"


@pytest.fixture
def unprivileged():
    if UNPRIVILEGED and not shutil.which(UNPRIVILEGED[0]):
        pytest.skip("root needs setpriv to be bound by modes")
    return UNPRIVILEGED
