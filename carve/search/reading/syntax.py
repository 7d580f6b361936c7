"""Parsing a file, and telling whether it still parses."""

import functools

from ast_grep_py import SgNode, SgRoot

from carve.languages import language_of
from carve.languages.language import TEXT, Language, Shape
from carve.search import tuning
from carve.search.reading.view import View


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


def syntax_errors(view: View) -> int:
    """Only a change in the answer means anything: the file may be newer than either parser."""
    language = language_of(view.path, view.text)
    if view.is_wide or len(view.data) > tuning.MAX_CHECKED_BYTES or language is TEXT:
        return 0
    if language.compiles and language.compiles(language.parsable(view.text)):
        return 0
    return bool(language.compiles) + len(parse(view.text, language).find_all(kind="ERROR"))
