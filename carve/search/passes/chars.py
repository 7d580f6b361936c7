"""Cuts of text that has no syntax: words first, then the characters of those that stay.

That is all of a file in no known language, and the strings and comments of the others. At the very
end it is their code too, since many a tool fails before it would notice.
"""

import re
from collections.abc import Iterator

from carve.languages.language import TEXT
from carve.search import kinds, tuning
from carve.search.assessment import Assessment
from carve.search.edit import Edit
from carve.search.kinds import EditKind
from carve.search.reading.outline import Outline, run_length
from carve.search.rewrites.source import sources
from carve.search.survey import Survey

_TOKEN = re.compile(r"[ \t]*(?:\w+|\S)|[ \t\r]+|\n")
# One character of UTF-8, or else one byte.
_CHARACTER = re.compile(rb"[\xc2-\xf4][\x80-\xbf]{1,3}|.", re.DOTALL)
_PROSE = re.compile(r"\w*(?:comment|_content|_fragment|text|_pattern)|preproc_arg|word|ERROR")

_Range = tuple[int, int]


def char_edits(assessed: Assessment) -> Iterator[Edit]:
    survey = assessed.survey
    parsed = {it.view.path: it.syntax for it in sources(survey) if it.syntax.language is not TEXT}
    for path, outline in survey.outlines.items():
        view = outline.view
        if not survey.may_cut(path) or view.is_wide:
            continue
        whole, text = (view.first, len(view.data)), _TextCuts(survey, outline)
        if syntax := parsed.get(path):
            for node in syntax.nodes:
                if not node.children and _PROSE.fullmatch(node.kind):
                    yield from text.words(kinds.UNKNOWN.of("string"), (node.start, node.end))
            if survey.is_last and survey.settings.cuts_anything:
                yield from text.words(kinds.BREAKS_SYNTAX.of("token"), whole)
        elif not survey.settings.structure_only:
            yield from text.words(kinds.UNKNOWN.of("token"), whole)


class _TextCuts:
    def __init__(self, survey: Survey, outline: Outline) -> None:
        self.view, self.name, self.rejected = outline.view, outline.name, survey.memory.rejected
        self.is_tiny = survey.tree.size.bytes <= tuning.EVERY_CHARACTER_BYTES

    def words(self, kind: EditKind, where: _Range) -> Iterator[Edit]:
        return self._runs(kind, [it.span() for it in _TOKEN.finditer(self.view.text, *where)])

    def _runs(self, kind: EditKind, pieces: list[_Range]) -> Iterator[Edit]:
        """Each piece, or each run of them, and the parts of those that stayed."""
        view, step = self.view, run_length(len(pieces))
        is_code = kind.why == kinds.BREAKS_SYNTAX.why
        likely = kind if is_code else kind.among(-(-len(pieces) // step))
        for at in range(0, len(pieces), step):
            start, end = pieces[at][0], pieces[at : at + step][-1][1]
            joins_lines = is_code and view.text[start:end] == "\n" and end < len(view.text)
            if joins_lines or not view.can_replace(start, end, b""):
                continue
            span = view.cut(start, end)
            name = hash((self.name(span[0]), self.name(span[1] - 1)))
            gain = (end - start) / tuning.BYTES_PER_LINE
            yield Edit(name, likely, view.path, (span,), gain, is_required=is_code and self.is_tiny)
            if name in self.rejected and step > 1:
                yield from self._runs(kind, pieces[at : at + step])
            elif name in self.rejected:
                characters = [it.span() for it in _CHARACTER.finditer(view.data, start, end)]
                if len(characters) > 1:
                    yield from self._runs(kind.of("character"), characters)
