"""Reduce a failing directory to the fewest files and lines that still fail the same way.

    result = carve.reduce(["pytest", "-q"], "path/to/project", time_budget="10m")

Every subcommand that does a job is a function here, with an `_async` twin.
"""

# ruff: noqa: F403, F405
# Every slot's supervisor imports this package, with only the standard library at hand.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from carve.api import *
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'carve' has no attribute {name!r}")
        import carve.api

        return getattr(carve.api, name)


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "BisectResult",
    "BundleResult",
    "CarveError",
    "CheckResult",
    "CompareResult",
    "InspectResult",
    "Interrupted",
    "MinimizeResult",
    "NoFailure",
    "Progress",
    "ReduceResult",
    "RunResult",
    "VerifyResult",
    "bisect",
    "bisect_async",
    "bundle",
    "bundle_async",
    "check",
    "check_async",
    "compare",
    "compare_async",
    "inspect",
    "inspect_async",
    "minimize",
    "minimize_async",
    "reduce",
    "reduce_async",
    "run",
    "run_async",
    "verify",
    "verify_async",
]
