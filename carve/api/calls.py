"""Each job as a pair of functions, whose arguments and manual are those of its request."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from inspect import Parameter, Signature
from typing import Any, cast

from carve.api.requests import accepted_type, request_from
from carve.api.running import Start, run_awaiting, run_blocking
from carve.commands.progress import Job, Listener, silent
from carve.options.declaring import Option, Options

JOBS: dict[str, tuple[type[Options], Job[Any, Any]]] = {}


def functions[**P, Q: Options, R](
    request: Callable[P, Q], job: Job[Q, R]
) -> tuple[Callable[P, R], Callable[P, Coroutine[Any, Any, R]]]:
    """One that blocks, and one to await. The job is listed in `JOBS`."""
    kind = cast(type[Q], request)
    JOBS[job.__name__] = kind, job
    signature = _signature(kind, inspect.signature(job).return_annotation)
    by_position = [signature.parameters[name] for name in kind.positional]
    # Python itself would refuse an unknown keyword with a TypeError.
    lenient = Signature([*by_position, Parameter("rest", Parameter.VAR_KEYWORD)])

    def prepare(*arguments: Any, progress: Any = None, **options: Any) -> tuple[Start[R], Listener]:
        given = lenient.bind(*arguments, **options).arguments
        given |= given.pop("rest", {})
        return functools.partial(job, request_from(kind, given)), progress or silent

    def blocking(*arguments: P.args, **options: P.kwargs) -> R:
        return run_blocking(*prepare(*arguments, **options))

    async def awaitable(*arguments: P.args, **options: P.kwargs) -> R:
        return await run_awaiting(*prepare(*arguments, **options))

    for function, suffix in ((blocking, ""), (awaitable, "_async")):
        function.__name__ = function.__qualname__ = job.__name__ + suffix
        function.__module__, function.__doc__ = "carve", kind.__doc__
        vars(function)["__signature__"] = signature
    return blocking, awaitable


def _signature(kind: type[Options], result: type) -> Signature:
    def parameter(option: Option) -> Parameter:
        it = Parameter(
            option.name, Parameter.KEYWORD_ONLY, default=None, annotation=accepted_type(option)
        )
        default = Parameter.empty if option.is_required else option.default
        return (
            it.replace(kind=it.POSITIONAL_OR_KEYWORD, default=default)
            if option.is_positional
            else it
        )

    names = dict.fromkeys((*kind.positional, *kind.declared))
    parameters = [parameter(kind.declared[name]) for name in names]
    progress = Parameter("progress", Parameter.KEYWORD_ONLY, default=None, annotation=Listener)
    return Signature([*parameters, progress], return_annotation=result)
