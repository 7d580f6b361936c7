"""Which files of a tree are code that runs, and which files a statement names."""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from carve.languages import language_of
from carve.languages.bash import BASH
from carve.languages.language import TEXT, Language, Part
from carve.search.clues import view_of
from carve.search.reading.names import MODULE, QUOTED, STRING, WORD, stem_of
from carve.search.reading.outline import Outline, Unit
from carve.search.reading.read import read
from carve.search.settings import Settings
from carve.search.slice import wording
from carve.search.slice.execution import Execution
from carve.tree.delta import Spans, combine
from carve.tree.snapshot import Kind, Role
from carve.tree.tree import Tree

# Programs in languages that carve has no grammar for.
_OTHER_CODE = re.compile(
    r"\.(?:p[lm]|t|tcl|[rR]|jl|exs?|erl|hs|ml|zig|nim|dart|groovy|clj|awk|ps1|zsh|fish|bats|f90|m)$"
)
_LOADS = re.compile(r"\b(?:import|from|require\w*|source|include\w*|dofile|use|mod)\b|^\s*\. ")
_LOADING_LINE = re.compile(rb"(?m)^.*\b(?:import|from|require\w*|source|include\w*|sh|bash)\b.*")
_FILE_NAME = re.compile(r"[\w@+.-]+(?:/[\w@+.-]+)*")


def code_language(tree: Tree, path: str) -> Language | None:
    """That of a file which could run. For one in a language without a grammar, it is TEXT."""
    entry = tree.snapshot.entries[path]
    if entry.kind is not Kind.FILE or entry.role not in (Role.CUT, Role.KEEP) or not entry.lines:
        return None
    has_suffix = "." in posixpath.basename(path)
    start = "" if has_suffix else tree.sliceable(path)[:200].decode("latin-1")
    language = language_of(path, start)
    is_script = start.startswith("#!") or _OTHER_CODE.search(path)
    return language if language.runs or is_script else None


class CodeFiles:
    """Owns the outlines of the code. Any other file that the run opened is data."""

    def __init__(self, tree: Tree, execution: Execution, is_diagnostic: bool) -> None:
        """With `is_diagnostic`, the failure is what a compiler or a linter says of its input."""
        self.execution = execution
        entries = tree.snapshot.entries
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._outlines: dict[str, tuple[Spans, Outline]] = {}
        self._modules = functools.cache(self._find_modules)
        self.opened = []
        for path in tree.layout:
            if entries[path].kind is not Kind.DIRECTORY:
                self._by_stem[stem_of(path)].append(path)
                self._by_name[posixpath.basename(path)].append(path)
                self.opened += [path] * execution.was_opened(path)
        languages = {path: it for path in self.opened if (it := code_language(tree, path))}
        ran = execution.files | (set() if is_diagnostic else execution.unwatched)
        running = {languages[path] for path in ran & languages.keys()} - {TEXT}
        self.code = [
            path
            for path, language in languages.items()
            if path in ran or (any(map(language.is_related, running)) and not is_diagnostic)
        ]
        # A program that is read, yet neither run nor imported, is some other program's input.
        idle = {p for p in self.code if p not in ran and execution.watches(p)}
        if idle := {path for path in idle if not languages[path].is_compiled}:
            lines = (line for path in self.code for line in _LOADING_LINE.findall(tree.read(path)))
            loaded = set(WORD.findall(b" ".join(lines).decode("latin-1")))
            self.code = [p for p in self.code if p not in idle or stem_of(p) in loaded]

    def outline(self, tree: Tree, path: str) -> Outline:
        spans, outline = self._outlines.get(path, (None, None))
        if outline is None or spans != tree.layout[path]:
            outline = read(view_of(tree, path), Settings())
            self._outlines[path] = (tree.layout[path], outline)
        return outline

    def idle_statements(self, tree: Tree) -> dict[str, Spans]:
        """Those that never ran. A cut that makes one run has changed what some other line does."""
        return {
            path: combine(
                unit.span
                for unit in self.outline(tree, path).units[1:]
                if wording.is_statement(unit) and unit.part is not Part.COMMENT
                if self.execution.ran(path, *unit.span[:2]) is False
                if self.execution.ran(path, unit.span[0], unit.anchor + 1) is False
            )
            for path in self.code
        }

    def imported_by(self, unit: Unit) -> Iterator[str]:
        """The code that a statement loads, or would load if it ran."""
        language = unit.outline.language
        stems = {name for scope, name in unit.uses if scope == MODULE}
        if (
            not language.module_import
            and unit.parent
            and _LOADS.search(text := wording.header(unit))
        ):
            stems = {name for scope, name in unit.uses if scope == QUOTED}
            if unit.part is Part.IMPORT or text.lstrip().startswith(("mod ", "pub")):
                stems = stems or set(WORD.findall(text))
        for stem in stems:
            paths, opened = self._modules(stem, language)
            yield from opened or _nearest(paths, unit.outline.path, unit.text)

    def _find_modules(self, stem: str, language: Language) -> tuple[list[str], list[str]]:
        """The files that code in this language could mean by a name, and those that were opened."""
        paths = [
            path
            for path in self._by_stem.get(stem, ())
            if language_of(path).is_related(language) or path.endswith(".json")
        ]
        return paths, list(filter(self.execution.was_opened, paths))

    def named_by(self, unit: Unit) -> Iterator[str]:
        """The files whose names stand in a statement's strings."""
        if unit.outline.language in (BASH, TEXT):
            yield from self.named_in(wording.header(unit), unit.outline.path)
        elif any(scope == QUOTED for scope, _ in unit.uses):
            strings = STRING.findall(wording.header(unit))
            yield from self.named_in(" ".join(strings), unit.outline.path, needs_suffix=True)

    def named_in(self, text: str, near: str = "", needs_suffix: bool = False) -> Iterator[str]:
        for name in _FILE_NAME.findall(text):
            if "." in name or "/" in name or not needs_suffix:
                paths = self._by_name.get(posixpath.basename(name), [])
                opened = list(filter(self.execution.was_opened, paths))
                yield from _nearest(opened or paths, near, text)


def _nearest(paths: list[str], near: str, text: str) -> Iterable[str]:
    """Of files with one name, those whose folders the text names, or that lie beside it."""
    words = {*WORD.findall(text), *WORD.findall(near)}

    def strangeness(path: str) -> tuple[int, int]:
        folders = set(WORD.findall(posixpath.dirname(path)))
        return len(folders - words), -len(folders)

    least = min(map(strangeness, paths), default=None)
    return [path for path in paths if strangeness(path) == least]
