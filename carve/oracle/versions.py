"""The software that a failing run used."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Versions:
    system: str
    # Interpreters, compilers and other programs, each with its version if it tells one.
    programs: tuple[str, ...] = ()
    python: str | None = None  # Of the first interpreter that started.
    # Each as `name==version`.
    python_packages: tuple[str, ...] = ()
    node_packages: tuple[str, ...] = ()
    raised_in: str | None = None  # The package inside which the error was raised.
