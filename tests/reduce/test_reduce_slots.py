"""Slots as the commits of a bisection use them."""

import contextlib
import os
from pathlib import Path

import pytest
from reducing import contents

from carve.options.groups import Selection
from carve.tree.blobs import Blobs
from carve.tree.scan import scan
from carve.workers.node import stamps
from carve.workers.node.slot import Slot


@pytest.mark.parametrize("find_from", [0, 10**9])
def test_after_a_build_only_what_differs_is_written(make_tree, tmp_path, monkeypatch, find_from):
    monkeypatch.setattr(stamps, "_FIND_FROM", find_from)
    source = make_tree({"src/same": "1", "src/edited": "1", "src/mangled": "1", "docs/gone": "1"})
    with contextlib.closing(Blobs(tmp_path / "pack")) as blobs:
        first = scan(source, blobs, Selection())
        (source / "src/edited").write_text("2")
        second = scan(source, blobs, Selection())
        slot = Slot(make_tree({}, "slot"), blobs)
        slot.hold(first, dict.fromkeys(first.paths, ()), "")
        root = Path(slot.root)
        with (root / "src/same").open() as same:
            (root / "src/mangled").write_text("built")
            (root / "docs/gone").unlink()
            (root / "src/build").mkdir()
            (root / "src/build/out").touch()
            slot.adopt()
            assert slot.restore()
            (root / "src/build/out").write_text("changed by a trial")
            assert not slot.restore()
            slot.hold(second, dict.fromkeys(second.paths, ()), "")
            assert contents(root) == contents(source) and not (root / "src/build").exists()
            assert os.path.samestat(os.fstat(same.fileno()), (root / "src/same").stat())
