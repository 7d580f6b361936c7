"""The kinds of edit, each with a first guess at its risk: the chance that it loses the failure.

The guesses are rounded from how each kind fared on the corpus. Verdicts soon correct them.
"""

import enum
import functools
import math
from typing import NamedTuple

from carve.languages.language import Part
from carve.search import tuning


class Outlook(enum.IntEnum):
    """How the search treats a kind, whatever it learns of its risk."""

    SPARE = enum.auto()  # Expected to go, many at a time.
    OPEN = enum.auto()  # Could go either way, so it gets a second try on a smaller tree.
    DOUBTFUL = enum.auto()  # Tried once.
    NEEDED = enum.auto()  # Waits for the last sweep, unless slots are idle.


class EditKind(NamedTuple):
    """Edits of one kind share their odds."""

    outlook: Outlook
    prior: float
    why: str
    what: str = ""  # What is cut, as the report calls it.

    @functools.cache  # noqa: B019
    def of(self, what: str) -> EditKind:
        """The same reason for another thing, which learns odds of its own."""
        return self._replace(what=what)

    def among(self, members: int) -> EditKind:
        """Of a long list, few members tend to be needed. Lengths are rounded, to share odds."""
        prior = tuning.NEEDED_PER_LIST / 4 ** (members.bit_length() // 2)
        return self._replace(outlook=SPARE, prior=prior) if prior < self.prior else self


SPARE, OPEN, DOUBTFUL, NEEDED = Outlook

# Paths.
PRODUCT = EditKind(SPARE, 0.01, "", "build products")
EMPTY_DIRECTORY = EditKind(SPARE, 0.01, "empty", "directory")
NOT_OPENED = EditKind(SPARE, 0.001, "not opened")
ONLY_A_HEADER = EditKind(SPARE, 0.1, "only a header", "file")
ANY_PATH = EditKind(OPEN, 0.3, "")
OPENED_FILE = EditKind(OPEN, 0.6, "opened", "file")
NAMED_FILE = EditKind(OPEN, 0.7, "named", "file")
IN_THE_COMMAND = EditKind(DOUBTFUL, 0.9, "in the command")
OPENED_DIRECTORY = EditKind(NEEDED, 0.93, "opened", "directory")
IMPORTED_FILE = EditKind(NEEDED, 0.95, "imported", "file")

# What lies outside a slice. Most of it is of the kinds in the next group.
NOT_DEPENDED_ON = EditKind(SPARE, 0.004, "not depended on")
RAN_FOR_OTHERS = EditKind(SPARE, 0.04, "ran for what goes", "function")
STUB = EditKind(SPARE, 0.002, "far from what ran", "body")
OTHER_DATA = EditKind(SPARE, 0.1, "of other tests", "file")
BUILT_FILE = EditKind(SPARE, 0.25, "only built", "file")
ANY_TEST = EditKind(OPEN, 0.5, "", "test")
TEST_IN_THE_OUTPUT = EditKind(OPEN, 0.7, "in the output", "test")

# What never ran, and what no live name leads to.
COMMENT = EditKind(SPARE, 0.00001, "", "comment")
GUESSED_COMMENT = EditKind(SPARE, 0.003, "guessed", "comment")
NEVER_RAN = EditKind(SPARE, 0.0001, "never ran", "statement")
HOLDS_NOTHING_LIVE = EditKind(SPARE, 0.01, "holds nothing live")
OTHER_TEST = EditKind(SPARE, 0.002, "another", "test")
UNUSED_FUNCTION = EditKind(SPARE, 0.0003, "unused", "function")
SPECIAL_FUNCTION = EditKind(SPARE, 0.004, "special", "function")
DECORATED_FUNCTION = EditKind(SPARE, 0.01, "decorated", "function")
NO_LONGER_CALLED = EditKind(SPARE, 0.02, "no longer called", "function")
SEEMS_UNUSED = EditKind(SPARE, 0.03, "seems unused")
SETTING = EditKind(SPARE, 0.2, "", "setting")
REQUIRED_PARAMETER = EditKind(SPARE, 0.14, "required", "parameter")
PARAMETER_WITH_NAMESAKES = EditKind(OPEN, 0.4, "has namesakes", "parameter")
PARAMETER_AFTER_STAR = EditKind(OPEN, 0.5, "after a star", "parameter")
POSITIONAL_PARAMETER = EditKind(DOUBTFUL, 0.9, "positional", "parameter")
UNREFERENCED = {
    what: EditKind(outlook, prior, "unreferenced", what)
    for what, outlook, prior in (
        *((part, SPARE, 0.1) for part in Part),
        (Part.FUNCTION, SPARE, 0.002),
        ("export", SPARE, 0.002),
        *((part, SPARE, 0.01) for part in (Part.TYPE, Part.VALUE, Part.IMPORT, Part.ARGUMENT)),
        (Part.FILE, SPARE, 0.03),
        ("attribute", SPARE, 0.03),
        (Part.PARAMETER, SPARE, 0.05),
        (Part.EFFECT, SPARE, 0.06),
        (Part.ITEM, OPEN, 0.3),
    )
}

# Definitions that seem to be in use.
NEVER_CALLED = EditKind(SPARE, 0.04, "never called")
ASSIGNED_AGAIN = EditKind(OPEN, 0.5, "again", "assignment")
PERHAPS_USED = EditKind(OPEN, 0.6, "perhaps used")
USED_UNSEEN = EditKind(OPEN, 0.7, "used unseen")
CALLED = EditKind(DOUBTFUL, 0.87, "called")
NAMED_BUT_NEVER_CALLED = EditKind(DOUBTFUL, 0.9, "named, never called")
USED = EditKind(NEEDED, 0.93, "used")
USED_PARAMETER = EditKind(NEEDED, 0.97, "used", "parameter")
WITH_USERS = EditKind(DOUBTFUL, 0.82, "", "with users")
WITH_USERS_THAT_STAYED = EditKind(NEEDED, 0.95, "that stayed", "with users")
UNREAD_PARAMETER = EditKind(OPEN, 0.35, "with its arguments", "parameter")

# Other live code.
ITEM = EditKind(OPEN, 0.35, "", "item")
UNKNOWN = EditKind(OPEN, 0.4, "")
STATEMENT = EditKind(OPEN, 0.5, "")
NAMED_ARGUMENT = EditKind(OPEN, 0.4, "named", "argument")
POSITIONAL_ARGUMENT = EditKind(OPEN, 0.7, "", "argument")
RETURN = EditKind(DOUBTFUL, 0.75, "", "return")
BUILT_IN_DECORATOR = EditKind(DOUBTFUL, 0.9, "of the language", "decorator")
HOLDS_WHAT_IS_USED = EditKind(DOUBTFUL, 0.9, "holds what is used")
LARGE = EditKind(DOUBTFUL, 0.92, "", "large")
IN_THE_OUTPUT = EditKind(NEEDED, 0.97, "in the output")
BODY = EditKind(OPEN, 0.5, "", "body")
BODY_THAT_RAN = EditKind(OPEN, 0.6, "ran", "body")
BODY_THAT_RETURNS = EditKind(DOUBTFUL, 0.8, "returns", "body")

# A block gives way to one of its arms.
IDLE_TRY = EditKind(SPARE, 0.01, "idle try", "unwrap")
ARM_THAT_RAN = EditKind(SPARE, 0.15, "ran", "unwrap")
ONLY_ARM = EditKind(OPEN, 0.35, "", "unwrap")
ONE_OF_SEVERAL_ARMS = EditKind(OPEN, 0.6, "one of several", "unwrap")
LOOP_BODY = EditKind(OPEN, 0.6, "loop", "unwrap")
EARLY_EXIT = EditKind(OPEN, 0.7, "early exit", "unwrap")
OTHER_BLOCK = EditKind(DOUBTFUL, 0.8, "block", "unwrap")
BINDS_A_NAME = EditKind(NEEDED, 0.97, "binds a name", "unwrap")
IDLE_FIRST_ARM = EditKind(SPARE, 0.05, "idle", "first arm")
FIRST_ARM = EditKind(OPEN, 0.6, "", "first arm")

# Inside a line, and rewrites.
DEEP_UNIT = EditKind(OPEN, 0.5, "", "nesting")
DEEP_NODE = EditKind(OPEN, 0.6, "in a line", "nesting")
COMMENT_IN_A_LINE = EditKind(SPARE, 0.05, "in a line", "comment")
LIST_MEMBER = EditKind(OPEN, 0.5, "", "list member")
LIST_MEMBER_AGAIN = EditKind(DOUBTFUL, 0.85, "again", "list member")
OPTIONAL_PART = EditKind(OPEN, 0.6, "", "part of a statement")
MAIN_OPERAND = EditKind(OPEN, 0.5, "most of it", "operand")
OPERAND = EditKind(OPEN, 0.7, "", "operand")
CONDITION = EditKind(DOUBTFUL, 0.8, "", "expression as a statement")
STATEMENTS = EditKind(OPEN, 0.6, "in a line", "unwrap")
TAIL = EditKind(DOUBTFUL, 0.75, "", "end of a statement")
BRACKETS = EditKind(OPEN, 0.6, "", "brackets")
SIMPLER_VALUE = EditKind(OPEN, 0.6, "", "simpler value")
SIMPLER_NAME = EditKind(OPEN, 0.7, "for a name", "simpler value")
SIMPLER_TYPE = EditKind(OPEN, 0.3, "", "simpler type")
INLINED_VALUE = EditKind(OPEN, 0.35, "", "inlined value")
INLINED_FUNCTION = EditKind(OPEN, 0.5, "", "inlined function")
INLINED_BASE = EditKind(OPEN, 0.4, "", "inlined base class")
FOLD = EditKind(SPARE, 0.02, "on one line", "space")
SPACE = EditKind(SPARE, 0.05, "", "space")
CODE_TOKEN = EditKind(OPEN, 0.7, "code", "token")
OWN_NAME = EditKind(SPARE, 0.1, "declared", "shorter name")
OTHER_NAME = EditKind(OPEN, 0.6, "", "shorter name")
NAME_IN_THE_FAILURE = EditKind(NEEDED, 0.97, "in the failure", "shorter name")
BREAKS_SYNTAX = EditKind(DOUBTFUL, 0.85, "breaks the syntax")

# The last sweep. Their order is all that matters, since every one of them is run.
PIECE = EditKind(OPEN, 0.45, "", "piece of a file")
SWEPT_BYTE = EditKind(NEEDED, 0.97, "", "single byte")
SWEPT_PATH = EditKind(OPEN, 0.7, "path", "single line")
SWEPT_LINE = EditKind(DOUBTFUL, 0.9, "", "single line")
SWEPT_AGAIN = EditKind(NEEDED, 0.99, "again", "single line")
SWEPT_PART_OF_A_BLOCK = EditKind(NEEDED, 0.998, "part of a block", "single line")

RETRY = EditKind(DOUBTFUL, 0.8, "", "retry")
RETRY_FAR_SMALLER = EditKind(DOUBTFUL, 0.8, "far smaller", "retry")
# That a cut which succeeded alone clashes with the others, and still does after a subset test.
CLASH = EditKind(SPARE, 0.03, "", "merge")
LATE_CLASH = EditKind(SPARE, 0.002, "after subsets", "merge")

# Leaving changes out of a patch.
DEPENDENT_CHANGES = EditKind(OPEN, 0.4, "dependent", "change")
SWEPT_CHANGE = EditKind(DOUBTFUL, 0.8, "last sweep", "change")


def change(risk: float) -> EditKind:
    """The risk is rounded, so that like changes share their odds."""
    prior = min(0.7, 2 ** (round(2 * math.log2(risk)) / 2))
    return EditKind(SPARE if prior < tuning.BULK_RISK else OPEN, prior, "", "change")
