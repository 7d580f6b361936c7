"""How to make the code of a language report which of its statements run."""

import enum
from dataclasses import dataclass


class Home(enum.Enum):
    """Where the recorder is defined."""

    START = enum.auto()
    FIRST_STATEMENT = enum.auto()  # After what must come first in a file.
    OUTERMOST_BLOCK = enum.auto()  # In each, for a language whose modules hide their names.
    END = enum.auto()


@dataclass(frozen=True)
class Marks:
    """A mark appends its number to a file. If it cannot, it is a trap: it ends the program.

    So a marked run that shows the same failure and leaves no number has run none of this code.
    These words are filled in: LOG is that file, MARK the number, TEXT its line as a string
    literal, and HITS how often to report it. FILE is a number for the source file, which has
    COUNT marks from FIRST on.
    """

    blocks: str  # The nodes whose statements run one after another.
    call: str  # It is put before each statement.
    declaration: str = ""  # The same where only a declaration may stand.
    recorder: str = ""  # What the call needs. Outside Home.START and Home.END it is one line.
    home: Home = Home.END
    imports: tuple[str, str] | None = None  # A pattern, and what the recorder needs after it.
    unmarked: str = ""  # The start of what the compiler evaluates, or never does.
    unmarked_statement: str = ""  # One that a mark before it would change.
