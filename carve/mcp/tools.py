"""What the tools take and return, as schemas drawn from the requests and the results."""

import inspect
from typing import Any

from mcp.types import Tool, ToolAnnotations
from pydantic import TypeAdapter

from carve.api.calls import JOBS
from carve.api.requests import arguments_of
from carve.errors import NoFailure

_READ_ONLY = ("compare", "inspect")
_NEED_A_FAILURE = ("check", "reduce", "minimize")
_ADDED_TO_RESULTS = {
    "notes": {"type": "array", "items": {"type": "string"}, "description": "What carve remarked."},
    "clipped": {"type": "boolean", "description": "Long texts and lists were cut short."},
}
_NO_FAILURE = {
    "properties": {"status": {"const": NoFailure.status}, "error": {"type": "string"}},
    "required": ["status", "error"],
}


def describe(name: str) -> Tool:
    request, job = JOBS[name]
    result = inspect.signature(job).return_annotation
    output = _tidy(TypeAdapter(result).json_schema(mode="serialization"))
    output["properties"] |= _ADDED_TO_RESULTS
    if name in _NEED_A_FAILURE:
        found = {key: output.pop(key) for key in ("properties", "required")}
        output["anyOf"] = [found, _NO_FAILURE]
    runs_nothing = name in (*_READ_ONLY, "bundle")
    return Tool(
        name=name,
        description=inspect.getdoc(request),
        input_schema=_tidy(arguments_of(request).json_schema()),
        output_schema=output,
        annotations=ToolAnnotations(
            read_only_hint=name in _READ_ONLY,
            destructive_hint=not runs_nothing,
            open_world_hint=not runs_nothing,
        ),
    )


def _tidy(schema: Any) -> Any:
    """Titles only repeat names, and clients' validators know no format called `path`."""
    if isinstance(schema, list):
        return list(map(_tidy, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: _tidy(value)
        for key, value in schema.items()
        if not (key in ("title", "format") and isinstance(value, str))
    }
