"""Hypothesis strategies that several suites use."""

import dataclasses
import os
import typing
from pathlib import Path

from hypothesis import strategies as st

from carve.oracle.criteria import Criteria, Pattern
from carve.tree.snapshot import Entry


def values_of(kind):
    """Any value of a type, with no field left at its default, so that new fields are covered."""
    hints = typing.get_type_hints(kind) if isinstance(kind, type) else {}
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if kind is Criteria:  # It refuses what is no regex, flag or exit status.
        patterns = st.lists(st.builds(Pattern, st.text(min_size=1)), max_size=2).map(tuple)
        return st.builds(Criteria, patterns)
    if dataclasses.is_dataclass(kind) or kind is Entry:
        return st.builds(kind, **{name: values_of(hint) for name, hint in hints.items()})
    if origin is typing.Union:
        return st.one_of(*map(values_of, inner))
    if origin is dict:
        return st.dictionaries(*map(values_of, inner), max_size=2)
    if origin is list:
        return st.lists(values_of(inner[0]), max_size=2)
    if origin is tuple and inner[-1] is ...:
        return st.lists(values_of(inner[0]), max_size=2).map(tuple)
    if origin is tuple:
        return st.tuples(*map(values_of, inner))
    return {
        str: st.binary(max_size=8).map(os.fsdecode),  # As file names are.
        int: st.integers(-(2**63), 2**63 - 1),
        float: st.floats(allow_nan=False, allow_infinity=False),
        Path: st.binary(max_size=8).map(os.fsdecode).map(Path),
    }.get(kind, st.from_type(kind))
