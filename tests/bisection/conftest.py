import asyncio

import pytest

from carve.commands.bisect.job import bisect
from carve.options.requests import BisectRequest


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "shop"


@pytest.fixture
def search(repo):
    """Run the job in this process."""

    def run(command="./check", jobs=1, setup=None, expect=None, **options):
        request = BisectRequest(
            command=command,
            jobs=jobs,
            no_ray=True,
            setup=setup,
            **expect or {},
            **{"good": "v1", "cwd": repo} | options,
        )
        return asyncio.run(bisect(request))

    return run
