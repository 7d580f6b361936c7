"""How options are declared, and how a set of them is given its values."""

import annotationlib
import math
import os
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self, cast, dataclass_transform, get_origin

from carve.errors import CarveError
from carve.options.kinds import OptionType


class Option(NamedTuple):
    name: str
    annotation: Any
    section: str  # Its heading in --help.
    help: str
    default: Any
    within: tuple[float, float] | None  # The range of a number.
    metavar: str | None
    flags: str  # As click reads them, with spaces between: "-o --output", "--with-git/--no-git".
    unless_given: str = ""  # What happens without it, where no default value says so.
    variable: str | None = None  # Read from the environment. Colons separate several values.
    is_positional: bool = False  # In Python.
    is_required: bool = False

    @property
    def kind(self) -> type[OptionType[Any, Any]]:
        return cast(type[OptionType[Any, Any]], get_origin(self.annotation) or self.annotation)

    @property
    def shown_default(self) -> str:
        is_worth_saying = self.default and self.default != self.kind.unset
        return self.unless_given or (self.kind.show(self.default) if is_worth_saying else "")

    def value_of(self, given: object) -> object:
        flag = next(flag for flag in self.flags.split() if flag.startswith("--"))
        try:
            value: Any = self.kind.convert(given)
        except CarveError as error:
            raise CarveError(f"{flag}: {error}") from None
        if self.within:
            for number in value if self.kind.repeats else [value]:
                require_range(flag, number, *self.within)
        return value


def require_range(flag: str, value: float, low: float, high: float = math.inf) -> None:
    if not low <= value <= high:
        allowed = f"lies between {low:,} and {high:,}" if high < math.inf else f"is {low:,} or more"
        raise CarveError(f"{flag} {value} is out of range: it {allowed}")


def option(help: str, metavar: str | None = None, **details: Any) -> Any:
    """`details` are fields of `Option`. Declared again in a subclass, it keeps all but its help."""
    return {"help": help, **details} | ({"metavar": metavar} if metavar else {})


def argument(help: str, *, kw_only: bool, **details: Any) -> Any:
    """One that Python takes by position. Type checkers need `kw_only=False` spelt out."""
    return option(help, is_positional=not kw_only, is_required="default" not in details, **details)


@dataclass_transform(kw_only_default=True, field_specifiers=(argument,))
class Options:
    """A set of options with their values, each converted and within its range.

    An option that was not given, or is None, reads as its default. `vars()` has only those that
    were given. Change one with `copy.replace`.
    """

    declared: ClassVar[dict[str, Option]] = {}
    positional: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, section: str = "Options") -> None:
        inherited = {k: v for base in cls.__bases__ for k, v in vars(base)["declared"].items()}
        own = {}
        for name, annotation in annotationlib.get_annotations(cls).items():
            kind: Any = get_origin(annotation) or annotation
            flag = "--" + name.replace("_", "-")
            plain = Option(
                name, annotation, section, "", kind.unset, kind.within, kind.metavar, flag
            )
            own[name] = it = inherited.get(name, plain)._replace(
                annotation=annotation, **vars(cls)[name]
            )
            setattr(cls, name, None if it.default is None else it.value_of(it.default))
        cls.declared = own | inherited | own  # Its own come first.
        first = max((vars(base)["positional"] for base in cls.__bases__), key=len)
        cls.positional = (*first, *(name for name, it in own.items() if it.is_positional))

    def __init__(self, *by_position: object, **given: object) -> None:
        for name, value in (dict(zip(self.positional, by_position, strict=False)) | given).items():
            if name not in self.declared:
                raise TypeError(f"{type(self).__name__} has no option {name}")
            if value is not None:
                setattr(self, name, self.declared[name].value_of(value))

    def __replace__(self, **changes: object) -> Self:
        return type(self)(**vars(self) | changes)

    @classmethod
    def part_of(cls, other: Options) -> Self:
        """Those of another set's options that this one has too."""
        return cls(**{name: value for name, value in vars(other).items() if name in cls.declared})

    @classmethod
    def from_user(cls, given: Mapping[str, object]) -> Self:
        """The environment stands in for what was not given."""
        values = dict(given)
        for name, it in cls.declared.items():
            if it.variable and values.get(name) is None and (text := os.environ.get(it.variable)):
                values[name] = [*filter(None, text.split(":"))] if it.kind.repeats else text
        return cls(**values)
