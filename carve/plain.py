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
_SCALARS = (str, int, float, bool, bytes, types.NoneType)


def to_plain(value: Any) -> Any:
    """Dataclasses become dicts, tuples lists, enums their values and paths strings."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return {field.name: to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}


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
def _reader(kind: Any) -> Callable[[Any], Any]:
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
        readers = [_reader(argument) for argument in arguments]
        return lambda data: tuple(read(item) for read, item in zip(readers, data, strict=True))
    if kind is Any or origin is typing.Literal:
        return lambda data: data
    if kind in _SCALARS:
        accepted = (float, int) if kind is float else (kind,)
        return lambda data: _expect(data, *accepted)
    if dataclasses.is_dataclass(kind):
        hints, build = typing.get_type_hints(kind), cast(Any, kind)
        return lambda data: build(
            **{
                name: _reader(hints[name])(item)
                for name, item in _expect(data, dict).items()
                if name in hints
            }
        )
    if issubclass(kind, tuple):
        fields = _reader(types.GenericAlias(tuple, tuple(typing.get_type_hints(kind).values())))
        return lambda data: kind(*fields(data))
    return cast(Callable[[Any], Any], kind)  # An enum or a path.
