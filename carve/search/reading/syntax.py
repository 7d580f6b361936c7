"""Whether a file still parses. Only a change in the answer means anything: grammars have gaps."""

import warnings

from ast_grep_py import SgRoot

from carve.search.reading.languages import language_of, parsable
from carve.search.reading.view import View

_MAX_BYTES = 300_000


def syntax_errors(view: View) -> int:
    """Zero if there is no quick way to tell."""
    if view.is_wide or len(view.data) > _MAX_BYTES:
        return 0
    language = language_of(view.path, view.text)
    if language == "python":
        return _python_errors(view.data)
    if language is None:
        return 0
    return len(SgRoot(parsable(view.text, language), language).root().find_all(kind="ERROR"))


def _python_errors(data: bytes) -> int:
    """The grammar lets pass an empty block, a lone `try` and much else that Python refuses."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(data, "", "exec", dont_inherit=True)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return 1
    return 0
