import asyncio

import pytest

from carve.commands.minimize.job import minimize
from carve.options.requests import MinimizeRequest


@pytest.fixture
def shrink(make_tree):
    """Minimize in this process. The failure is that the shell condition `when` holds."""

    def run(files, input, when, jobs=2, name="project", listener=lambda _: None, **options):
        script = f"if {when}; then echo boom; exit 1; fi"
        request = MinimizeRequest(
            script,
            input,
            signature="boom",
            cwd=make_tree(files, name),
            jobs=jobs,
            no_ray=True,
            **options,
        )
        return asyncio.run(minimize(request, listener))

    return run
