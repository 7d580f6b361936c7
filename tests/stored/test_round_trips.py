from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import values_of

from carve.commands.bisect.result import BisectResult
from carve.commands.minimize.result import MinimizeResult
from carve.commands.trials.verify import VerifyResult
from carve.evidence.context import Context
from carve.evidence.folders import read_record, write_record
from carve.evidence.records import Header, Trial
from carve.replay.manifest import ManifestItem
from carve.replay.plan import ReplayPlan

KINDS = [Header, Context, ReplayPlan, ManifestItem, MinimizeResult, VerifyResult, BisectResult]


@pytest.mark.parametrize("kind", [*KINDS, Trial])
@settings(max_examples=15)
@given(data=st.data())
def test_a_record_survives_a_round_trip(tmp_path, kind, data):
    record = data.draw(values_of(kind))
    if kind is Trial:  # Its output lies in files of its own.
        record = replace(record, seen=replace(record.seen, stdout=None, stderr=None, report=None))
    write_record(tmp_path / "record.json", record, sync=False)
    assert read_record(tmp_path / "record.json", kind) == record
