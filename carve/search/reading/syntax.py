"""Parsing a file, and telling whether it still parses."""

import functools
import re

from ast_grep_py import SgNode, SgRoot

from carve.languages import language_of
from carve.languages.language import TEXT, Language, Shape
from carve.search import tuning
from carve.search.reading.view import View

_LONG_LINE = re.compile(r"(?m)^.{50000}")


def parse(text: str, language: Language) -> SgNode:
    return SgRoot(language.parsable(text), language.name).root()


def extent(node: SgNode) -> tuple[int, int]:
    where = node.range()
    return where.start.index, where.end.index


def find_all(node: SgNode, language: Language, shape: Shape) -> list[SgNode]:
    return find_kinds(node, language, language.kinds[shape])


def find_kinds(node: SgNode, language: Language, kinds: frozenset[str]) -> list[SgNode]:
    return [found for kind in _known(language, kinds) for found in node.find_all(kind=kind)]


@functools.cache
def _known(language: Language, kinds: frozenset[str]) -> list[str]:
    """Asking for a node name that the grammar lacks is an error."""

    def is_known(kind: str) -> bool:
        try:
            parse("", language).find(kind=kind)
        except RuntimeError:
            return False
        return True

    return sorted(filter(is_known, kinds))


def is_slow_to_parse(text: str) -> bool:
    """The parser counts each node's column from the start of its line."""
    return bool(_LONG_LINE.search(text))


def syntax_errors(view: View, language: Language | None = None) -> int:
    """Only a change in the answer means anything: the file may be newer than either parser."""
    language = language or language_of(view.path, view.text)
    if view.is_wide or len(view.data) > tuning.MAX_CHECKED_BYTES or language is TEXT:
        return 0
    return _errors(view.text, language)


@functools.lru_cache(maxsize=tuning.PARSED_FILES)
def _errors(text: str, language: Language) -> int:
    if language.compiles and language.compiles(language.parsable(text)):
        return 0
    root = parse(text, language)
    # The parser makes up a token that it misses, and gives it no text.
    missing = root.find_all(regex="^$") if text.strip() else []
    return bool(language.compiles) + len(root.find_all(kind="ERROR")) + len(missing)
