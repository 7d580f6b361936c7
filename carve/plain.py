"""Dataclasses to and from plain data, for msgpack on the wire and JSON on disk."""

import dataclasses
import enum
import functools
import os
import types
import typing
from collections.abc import Callable
from typing import Any, TypeVar, cast

T = TypeVar("T")
# Most values are of these types, and every probe passes through here, so they cost no call.
_SCALARS = frozenset((str, int, float, bool, bytes, types.NoneType))
_Reader = Callable[[Any], Any]


def to_plain(value: Any) -> Any:
    """Dataclasses become dicts, tuples lists, enums their values and paths strings."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, (tuple, list)):
        return [item if type(item) in _SCALARS else to_plain(item) for item in value]
    if isinstance(value, enum.Enum):
        return value._value_
    if not isinstance(value, dict):
        if hasattr(value, "__fspath__"):
            return os.fspath(value)
        value = {name: getattr(value, name) for name in _field_names(cast(Any, type(value)))}
    return {key: item if type(item) in _SCALARS else to_plain(item) for key, item in value.items()}


@functools.cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind))


def from_plain(kind: type[T], data: Any) -> T:
    """The inverse of `to_plain`. Missing fields take their defaults, and unknown ones are skipped.

    Data of another shape raises TypeError or ValueError.
    """
    return cast(T, _reader(cast(Any, kind))(data))


def _expect(data: Any, *kinds: type) -> Any:
    if not isinstance(data, kinds):
        raise TypeError(f"expected {kinds[0].__name__}, found {type(data).__name__}")
    return data


@functools.cache
def _reader(kind: Any) -> _Reader:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        (inner,) = (option for option in arguments if option is not types.NoneType)
        return lambda data: None if data is None else _reader(inner)(data)
    if origin is dict:
        value = _reader(arguments[1])
        return lambda data: {key: value(item) for key, item in _expect(data, dict).items()}
    if origin is list or (origin is tuple and arguments[-1] is ...):
        return lambda data: origin(map(_reader(arguments[0]), _expect(data, list, tuple)))
    if origin is tuple:
        return _row_reader(arguments, lambda *items: items)
    if kind is Any or origin is typing.Literal:
        return lambda data: data
    if kind in _SCALARS:
        accepted = (float, int) if kind is float else (kind,)
        return lambda data: _expect(data, *accepted)
    if dataclasses.is_dataclass(kind):
        hints, build = typing.get_type_hints(kind), cast(Any, kind)
        ready = {name: _ready_types(hint) for name, hint in hints.items()}
        return lambda data: build(
            **{
                name: item if type(item) in ready[name] else _reader(hints[name])(item)
                for name, item in _expect(data, dict).items()
                if name in hints
            }
        )
    if issubclass(kind, tuple):
        return _row_reader(tuple(typing.get_type_hints(kind).values()), kind)
    return cast(_Reader, kind)  # An enum or a path.


def _row_reader(kinds: tuple[Any, ...], build: Callable[..., Any]) -> _Reader:
    columns = [(_ready_types(kind), _reader(kind)) for kind in kinds]
    return lambda data: build(
        *[
            item if type(item) in ready else read(item)
            for (ready, read), item in zip(columns, data, strict=True)
        ]
    )


def _ready_types(kind: Any) -> frozenset[object]:
    """Those that a field of this kind takes as they are."""
    is_union = typing.get_origin(kind) in (types.UnionType, typing.Union)
    return _SCALARS.intersection(typing.get_args(kind) if is_union else [kind])
