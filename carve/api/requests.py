"""From the arguments of a Python caller or an MCP client to a request."""

import math
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict, cast, get_args

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, WithJsonSchema, with_config

from carve.errors import CarveError
from carve.options.declaring import Option, Options
from carve.options.kinds import Choice


def accepted_type(option: Option) -> Any:
    if option.kind is Choice:
        return get_args(option.annotation)[0]
    bases = (types.get_original_bases(kind)[0] for kind in option.kind.__mro__)
    return next(get_args(base)[0] for base in bases if len(get_args(base)) == 2)


def arguments_of(kind: type[Options]) -> TypeAdapter[dict[str, Any]]:
    fields = {name: _field(option) for name, option in kind.declared.items()}
    arguments = cast(Any, TypedDict)(kind.__name__, fields)
    return TypeAdapter(with_config(ConfigDict(extra="forbid"))(arguments))


def _field(option: Option) -> Any:
    default = option.shown_default and f"Default: {option.shown_default}."
    description = " ".join(filter(None, (option.help, option.kind.forms, default)))
    accepted = accepted_type(option)
    limits = (accepted in (int, float) and option.within) or ()
    if accepted == str | Path:
        accepted = Annotated[accepted, WithJsonSchema({"type": "string"})]
    ends = zip(("minimum", "maximum"), limits, strict=False)
    told = Field(description=description, json_schema_extra={k: v for k, v in ends if v < math.inf})
    field: Any = Annotated[accepted, told]
    return field if option.is_required else NotRequired[field]


def request_from[Q: Options](kind: type[Q], arguments: Mapping[str, Any]) -> Q:
    """None stands for an argument that was not given."""
    try:
        given = {name: value for name, value in arguments.items() if value is not None}
        return kind.from_user(arguments_of(kind).validate_python(given))
    except ValidationError as error:
        problems = {
            problem["loc"][0]: "no such argument"
            if problem["type"] == "extra_forbidden"
            else problem["msg"]
            for problem in reversed(error.errors())
        }
        raise CarveError("; ".join(f"{name}: {why}" for name, why in problems.items())) from None
