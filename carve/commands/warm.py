"""Build output that stays in a slot between probes."""

import itertools
import re
from collections.abc import Sequence

from carve.tree.scan import globs


def warm_patterns(texts: Sequence[str]) -> tuple[str, ...]:
    """The regexes of `Task.warm`. A stored reduction's name depends on their exact text."""
    patterns = itertools.dropwhile(lambda it: not it.include, globs(texts, "--warm").patterns)
    return tuple(
        "!" * (not it.include) + re.sub(r"\?P<\w+>", "?:", it.regex.pattern)
        for it in patterns
        if it.regex
    )
