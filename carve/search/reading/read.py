"""From a file to its outline, by the best reader that it has."""

import bisect
import re

from carve.languages import LANGUAGES, language_of
from carve.languages.json import JSON
from carve.languages.language import TEXT, Language, Part
from carve.search import tuning
from carve.search.reading.grammar import Ran, read_syntax
from carve.search.reading.json_text import read_json
from carve.search.reading.layout import read_layout
from carve.search.reading.names import add_names
from carve.search.reading.outline import Outline, Unit
from carve.search.reading.syntax import is_slow_to_parse
from carve.search.reading.view import View
from carve.search.settings import Hint, Settings

_BLANK_LINES = re.compile(r"(?m)^(?:[ \t\r\f]*\n)+|^[ \t]+\Z")


def has_grammar(view: View, language: Language) -> bool:
    return not view.is_wide and (language is JSON or not is_slow_to_parse(view.text))


def read(view: View, settings: Settings, ran: Ran | None = None) -> Outline:
    """With `ran`, the body of a function that never ran is one unit, which saves time."""
    is_plain = settings.language == TEXT.name
    language = LANGUAGES.get(settings.language or "") or language_of(view.path, view.text)
    if is_plain or (Hint.GRAMMAR not in settings.hints and not settings.language):
        language = TEXT
    language = language if has_grammar(view, language) else TEXT
    outline = Outline(view, language)
    if language is JSON and not read_json(outline):
        outline.language = TEXT
    if outline.language is TEXT:
        read_layout(outline, is_plain)
    elif language is not JSON:
        read_syntax(outline, ran)
    if not view.is_wide:
        _add_comments(outline)
        if not is_plain and not settings.structure_only and len(view.data) < tuning.MAX_NAMED_BYTES:
            add_names(outline)
    return outline


def _add_comments(outline: Outline) -> None:
    view, strings = outline.view, sorted(outline.strings)
    for blank in _BLANK_LINES.finditer(outline.masked, view.first):
        start, end = blank.span()
        inside = bisect.bisect(strings, (start, start)) - 1
        if inside < 0 or strings[inside][1] <= start:
            span, lines = view.cut(start, end), view.text.count("\n", start, end)
            unit = Unit(Part.COMMENT, outline, outline.root, start, end, span, span[0], lines)
            outline.comments.append(unit)
