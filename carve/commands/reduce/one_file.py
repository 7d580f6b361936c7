"""What a result says of --one-file."""

from collections.abc import Callable
from dataclasses import dataclass, field

from carve.display import show_command


@dataclass(frozen=True)
class OneFile:
    file: str | None  # None if the files could not be joined.
    why_not: str | None = None
    command_before: tuple[str, ...] = ()
    conditions_before: tuple[str, ...] = ()
    beside: tuple[str, ...] = ()  # Files that could not be joined, such as data.
    renamed: dict[str, str] = field(default_factory=dict)  # From the new name to the old.

    def describe(self, quote: Callable[[str], str] = str) -> list[str]:
        if not self.file:
            return [f"The files were not joined, because {self.why_not}."]
        renames = ", ".join(f"{quote(old)} is {quote(new)}" for new, old in self.renamed.items())
        beside = ", ".join(map(quote, self.beside))
        return [
            f"The files were joined into {quote(self.file)}, which changed the command and the "
            f"failure's place. The command was {quote(show_command(self.command_before))}, and the "
            f"failure was {quote('; '.join(self.conditions_before))}.",
            *[f"Where names clashed, {renames}."] * bool(renames),
            *[f"These could not be joined, and stayed beside it: {beside}."] * bool(beside),
        ]
