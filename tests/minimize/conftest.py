import asyncio
from pathlib import Path

import pytest

from carve.commands.command import Expectation
from carve.commands.minimize.job import MinimizeRequest, minimize
from carve.commands.session import Experiment
from carve.workers.pool.pool import Placement


@pytest.fixture
def shrink(make_tree):
    """Minimize in this process. The failure is that the shell condition `when` holds."""

    def run(files, input, when, jobs=2, name="project", listener=lambda _: None, **options):
        script = f"if {when}; then echo boom; exit 1; fi"
        request = MinimizeRequest(
            Path(input),
            Experiment(script, Expectation(signature=["boom"])),
            cwd=make_tree(files, name),
            placement=Placement(jobs=jobs, no_ray=True),
            **options,
        )
        return asyncio.run(minimize(request, listener))

    return run
