"""The kinds of option: what each accepts, and the value that a job gets."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from carve.errors import CarveError
from carve.units import parse_duration, show_bytes


class OptionType[Given, Value]:
    """A caller passes a `Given`, and the job reads a `Value`.

    Where a kind has a parameter `D`, it is the type of the default: `Count` reads as `int | None`,
    and `Count[int]` as `int`.
    """

    metavar: ClassVar[str | None] = None
    word: ClassVar[type] = str  # What one word on the command line is read as.
    repeats: ClassVar[bool] = False  # The flag may be given several times.
    unset: ClassVar[object] = None  # The default, unless the option has its own.
    within: ClassVar[tuple[float, float] | None] = None  # Likewise its range.
    forms: ClassVar[str] = ""  # Tells MCP clients how to write it.

    @staticmethod
    def convert(given: Any) -> object:
        """It takes its own results too, so that a request can be copied."""
        return given

    @staticmethod
    def show(default: Any) -> str:
        return str(default)

    if TYPE_CHECKING:  # This is how type checkers learn of both types.

        def __get__(self, request: object, owner: object) -> Value: ...
        def __set__(self, request: object, given: Given | None) -> None: ...


class Flag[D = bool](OptionType[bool, bool | D]):
    word, unset = bool, False

    @staticmethod
    def show(default: bool) -> str:
        return "yes" if default else "no"


class Text[D = None](OptionType[str, str | D]):
    metavar = "TEXT"


class Choice[Names, D = None](OptionType[Names, Names | D]):
    """`Names` is a `Literal`."""


class Integer[D = None](OptionType[int, int | D]):
    metavar, word = "N", int


class Count[D = None](OptionType[int, int | D]):
    metavar, word, within = "N", int, (1, math.inf)


class Bytes[D = None](Count[D]):
    @staticmethod
    def show(default: int) -> str:
        return show_bytes(default).replace(".0 ", " ")


class Number[D = None](OptionType[float, float | D]):
    metavar, word = "N", float


class Duration[D = None](OptionType[float | str, float | D]):
    metavar, forms = "DURATION", "Seconds, or text such as 500ms or 10m."

    @staticmethod
    def convert(given: float | str) -> float:
        return parse_duration(given if isinstance(given, str) else f"{given:f}s")


class Age(Duration[float]):
    """A duration that may also be in days, or zero."""

    within = (0, 36_500 * 24 * 3600)

    @staticmethod
    def convert(given: float | str) -> float:
        if not isinstance(given, str):
            return given
        days = re.fullmatch(r"(\d+(?:\.\d+)?)d|0(?:ms|s|m|h)?", given)
        return float(days[1] or 0) * 24 * 3600 if days else parse_duration(given)


class Location[D = None](OptionType[str | Path, Path | D]):
    metavar, word = "PATH", Path

    @staticmethod
    def convert(given: str | Path) -> Path:
        return Path(given)


class NameOrPath[D = None](OptionType[str | Path, str | D]):
    @staticmethod
    def convert(given: str | Path) -> str:
        return str(given)


class RunName[D = None](NameOrPath[D]):
    forms = "`latest`, an id, eight or more characters of one, or a result's `path`."


class Command[D = None](OptionType[str | Sequence[str], str | Sequence[str] | D]):
    forms = "A list is literal argv. A string is run by /bin/sh."


class Texts(OptionType[str | Sequence[str], tuple[str, ...]]):
    metavar, repeats, unset = "TEXT", True, ()

    @staticmethod
    def convert(given: str | Sequence[str]) -> tuple[str, ...]:
        return (given,) if isinstance(given, str) else tuple(given)


class Globs(Texts):
    metavar, forms = "GLOB", "Gitignore patterns."


class VariableNames(Texts):
    metavar = "KEY,KEY"

    @staticmethod
    def convert(given: str | Sequence[str]) -> tuple[str, ...]:
        return tuple(name.strip() for text in Texts.convert(given) for name in text.split(","))


class Assignments(OptionType[Mapping[str, str] | Sequence[str], tuple[str, ...]]):
    metavar, repeats, unset = "KEY[=VALUE]", True, ()
    forms = "A mapping, or a list of KEY=VALUE and of KEY to pass on."

    @staticmethod
    def convert(given: Mapping[str, str] | Sequence[str]) -> tuple[str, ...]:
        if isinstance(given, Mapping):
            return tuple(f"{key}={value}" for key, value in given.items())
        return tuple(given)


class ExitCodes(OptionType[Sequence[int], tuple[int, ...]]):
    metavar, word, repeats, unset, within = "N", int, True, (), (0, 255)

    @staticmethod
    def convert(given: Sequence[int]) -> tuple[int, ...]:
        return tuple(given)


class Amounts(OptionType[dict[str, float], dict[str, float]]):
    metavar, unset = "JSON", "{}"

    @staticmethod
    def convert(given: dict[str, float] | str) -> dict[str, float]:
        try:
            amounts = json.loads(given) if isinstance(given, str) else given
            return {name: float(amount) for name, amount in amounts.items()}
        except ValueError, TypeError, AttributeError:
            wanted = 'a JSON object of amounts, such as {"GPU": 1}'
            raise CarveError(f"{given} is not {wanted}") from None
