"""From flat arguments to a job's request. A function's signature says what they may be."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any, NotRequired, TypedDict, cast, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from carve.errors import CarveError

Function = Callable[..., Any]


@functools.cache
def arguments_of(function: Function) -> TypeAdapter[dict[str, Any]]:
    """All that a function of the API takes, but for its callback."""
    hints = get_type_hints(function, include_extras=True)
    (options,) = get_args(hints["options"])
    fields = {
        name: hints[name] if parameter.default is parameter.empty else NotRequired[hints[name]]
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in ("progress", "options")
    }
    for name, kind in get_type_hints(options, include_extras=True).items():
        fields[name] = NotRequired[kind]
    arguments = cast(Any, TypedDict)(options.__name__, fields)
    return TypeAdapter(with_config(ConfigDict(extra="forbid"))(arguments))


def checked(function: Function, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """None stands for an argument that was not given."""
    try:
        given = {name: value for name, value in arguments.items() if value is not None}
        return arguments_of(function).validate_python(given)
    except ValidationError as error:
        problems = {
            problem["loc"][0]: "no such argument"
            if problem["type"] == "extra_forbidden"
            else problem["msg"]
            for problem in reversed(error.errors())
        }
        raise CarveError("; ".join(f"{name}: {why}" for name, why in problems.items())) from None


def request_from[T](kind: type[T], arguments: Mapping[str, Any]) -> T:
    """Each argument goes to the field of its name, however deep in the request that lies."""
    values = {"address": os.environ.get("CARVE_ADDRESS") or None, **arguments}
    fields = {}
    for name, hint in get_type_hints(kind).items():
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            fields[name] = request_from(hint, values)
        elif name in values:
            fields[name] = values[name]
    return kind(**fields)
