"""Joining the modules of a tree into one file. It has no I/O, and only proposes: a run decides."""

from collections import Counter

from carve.joining import c, javascript, python
from carve.joining.joined import CannotJoin, Joined, Subject
from carve.languages import language_of

_JOINERS = {
    "python": python.join,
    **dict.fromkeys(("javascript", "typescript", "tsx"), javascript.join),
    **dict.fromkeys(("c", "cpp"), c.join),
}


def join(subject: Subject) -> list[Joined]:
    """The ways to try, the best first. Raises `CannotJoin` if there is none."""
    lines = Counter[str]()
    for path, text in subject.texts.items():
        lines[language_of(path, text).name] += text.count("\n") + 1
    for language, _ in lines.most_common():
        if joiner := _JOINERS.get(language):
            try:
                return joiner(subject)
            except RecursionError:
                raise CannotJoin("their code is nested too deeply") from None
    raise CannotJoin("carve joins only Python, JavaScript, TypeScript, C and C++")
