import asyncio

import pytest
from virtual_clock import simulate

from carve.search.search import Search
from carve.search.settings import Settings
from carve.tree.blobs import Blobs
from carve.tree.scan import Selection, scan
from carve.tree.snapshot import Kind
from carve.tree.tree import Tree


def files_of(tree):
    entries = tree.snapshot.entries
    return {path: tree.read(path) for path in tree.layout if entries[path].kind is Kind.FILE}


@pytest.fixture
def tree_of(make_tree, tmp_path):
    blobs = Blobs(tmp_path / "blobs")
    names = (f"project-{number}" for number in range(10_000))
    yield lambda files: Tree.of(scan(make_tree(files, next(names)), blobs, Selection()), blobs)
    blobs.close()


@pytest.fixture
def reduce_files(tree_of):
    """Search with an oracle over {path: bytes}, which gives a verdict or (verdict, output)."""

    def reduce(files, oracle, slots=1, trace=None, jitter=0.0, failure="", **settings):
        async def run(proposal):
            answer = oracle(files_of(proposal.candidate.tree))
            reproduced, output = answer if isinstance(answer, tuple) else (answer, "")
            return bool(reproduced), output, None

        tree = tree_of(files)
        search = Search(tree, Settings(**settings), failure=failure)
        if trace:
            search.learn(tree, trace)
        score = asyncio.run(simulate(search, run, slots, jitter=jitter))
        return files_of(search.best), score

    return reduce
