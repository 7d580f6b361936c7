"""Joining C and C++ files into one translation unit."""

import os
import re
from collections.abc import Iterator, Mapping

from ast_grep_py import SgNode

from carve.display import SHELL
from carve.joining import command
from carve.joining.joined import CannotJoin, Joined, Line, Subject
from carve.joining.module import Module, Namespace, in_order, reached, words_of
from carve.languages import language_of
from carve.search.reading.syntax import parse

_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*([<"])([^>"]+)[>"].*')
_UNIT = re.compile(r"\.(?:c|cc|cpp|cxx)$")
# Strings and comments match too, so that no word is found inside them.
_WORD = re.compile(r"""(?s)/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+""")
# These choose what the system's headers declare, so they must stand before all of those.
_FEATURE = re.compile(r"(?m)^[ \t]*#[ \t]*define[ \t]+_\w+_SOURCE\b.*")
_FLAG = re.compile(
    r"(?<![^\s=\"'(])-(?:[DU]\w[^\s$;)]*|std=[\w+]+|O\w*|f[a-z]{2}[\w=,-]+|l\w+|pthread|g\d?"
    r"|m(?:32|arch|avx|sse)[\w=.-]*|W(?:no-)?error[\w=-]*|[IL]/[^\s$]+)(?![^\s;)\"'])"
)
_COMPILER = re.compile(r"(?<![\w.$/-])(?:gcc|clang|g\+\+|clang\+\+)(?:-\d+)?(?![\w.+-])")
_PROGRAM = re.compile(r"(?m)(?<![^\s@])\./[\w/.$()<@^-]+([^&;|$\n]*)")


class SourceFile(Module):
    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        found = list(_definitions(parse(self.parsable, language_of(path)), is_private=False))
        self.private = list(dict.fromkeys(name for name, is_private in found if is_private))
        self.public = {name for name, _ in found} - set(self.private)
        self.words = set(_WORD.findall(self.text))


def join(subject: Subject) -> list[Joined]:
    texts = subject.sources("c", "cpp")
    files = {path: SourceFile(path, text) for path, text in texts.items()}
    for includer in files.values():
        _read_includes(includer, files, subject.texts)
    included = {other for file in files.values() for _, other, _ in file.loads}
    units = [it for path, it in files.items() if _UNIT.search(path) and it not in included]
    if not units:
        raise CannotJoin("no C or C++ file is left that a compiler would start from")
    place = subject.failure.place.partition(" in ")[0]
    namespace = Namespace(
        {name for it in files.values() for name in it.public}, words_of(files.values())
    )
    for unit in sorted(units, key=lambda unit: unit.path != place):
        _keep_private(unit, namespace, units)

    features = {}
    for module in (modules := reached(units)):
        for found in _FEATURE.finditer(module.text):
            module.replace(*found.span(), "")
            features[found[0].strip()] = module.path, module.text.count("\n", 0, found.start()) + 1
    lines = [*(Line(*it) for it in features.items()), *in_order(_definers_first(units))]
    is_cpp = any(not unit.path.endswith(".c") for unit in units)
    file, paths = "repro.cpp" if is_cpp else "repro.c", [module.path for module in modules]
    commands = [_build_and_run(subject, file, is_cpp)]
    if (same := command.retargeted(subject.argv, [it.path for it in units], file)) != subject.argv:
        commands.insert(0, same)
    return [
        Joined(file, lines, argv, frozenset(paths), False, namespace.renamed) for argv in commands
    ]


def _read_includes(file: Module, files: dict[str, SourceFile], texts: Mapping[str, str]) -> None:
    for found in re.finditer(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once\b", file.text):
        file.replace(*found.span(), "")
    for found in _INCLUDE.finditer(file.text):
        near = os.path.normpath(os.path.join(os.path.dirname(file.path), found[2]))
        anywhere = (path for path in texts if f"/{path}".endswith(f"/{found[2]}"))
        if path := near if near in texts and found[1] == '"' else next(anywhere, None):
            file.replace(*found.span(), "")
            file.loads.append((found.start(), files.get(path) or Module(path, texts[path]), False))


def _definitions(node: SgNode, is_private: bool) -> Iterator[tuple[str, bool]]:
    """The names at the top level, each with whether only its own file sees it."""
    for child in node.children():
        kind, body = child.kind(), child.field("body")
        if kind.startswith("preproc_") or kind in ("ERROR", "template_declaration"):
            yield from _definitions(child, is_private)
        elif body and kind in ("namespace_definition", "linkage_specification"):
            yield from _definitions(
                body, is_private or not (child.field("name") or child.field("value"))
            )
        for type_ in filter(None, (child, child.field("type"))):
            if type_.kind().endswith("_specifier") and (members := type_.field("body")):
                named = [type_, *(it for it in members.children() if it.kind() == "enumerator")]
                yield from ((name.text(), True) for it in named if (name := it.field("name")))
        is_own = is_private or kind == "type_definition"
        is_own |= any(it.text() == "static" for it in child.children())
        for declarator in child.field_children("declarator"):
            is_prototype = kind == "declaration" and "(" in declarator.text().partition("=")[0]
            word = re.search(r"[A-Za-z_][\w:]*", re.sub(r"\bconst\b", "", declarator.text()))
            if word and (is_own or not (is_prototype or child.text().startswith("extern"))):
                yield word[0], is_own


def _keep_private(unit: SourceFile, namespace: Namespace, units: list[SourceFile]) -> None:
    """What was private to a file must not meet another file's names."""
    headers = {word for it in reached([unit])[1:] for word in _WORD.findall(it.text)}
    renames = {name: namespace.claim(name, unit) for name in unit.private if name not in headers}
    for word in _WORD.finditer(unit.text):
        if renames.get(word[0], word[0]) != word[0]:
            unit.replace(*word.span(), renames[word[0]])
    for macro in dict.fromkeys(re.findall(r"(?m)^[ \t]*#[ \t]*define[ \t]+(?!_)(\w+)", unit.text)):
        if any(macro in other.words for other in units if other is not unit):
            unit.tail.append(f"#undef {macro}")


def _definers_first(units: list[SourceFile]) -> list[SourceFile]:
    """Cuts may have taken the prototypes, which one file cannot do without in any other order."""
    ordered: list[SourceFile] = []
    seen: set[SourceFile] = set()

    def add(unit: SourceFile) -> None:
        if unit not in seen:
            seen.add(unit)
            for other in units:
                if other.public & unit.words and "main" not in other.public:
                    add(other)
            ordered.append(unit)

    for unit in sorted(units, key=lambda unit: "main" in unit.public):
        add(unit)
    return ordered


def _build_and_run(subject: Subject, file: str, is_cpp: bool) -> tuple[str, ...]:
    """With the compiler, flags and arguments that the command or the build files spell out."""
    builds = subject.texts.keys() - subject.sources("c", "cpp").keys()
    text = "\n".join([*(subject.texts[path] for path in sorted(builds)), " ".join(subject.argv)])
    flags = list(dict.fromkeys(_FLAG.findall(text)))
    compilers = [it for it in _COMPILER.findall(text) if ("++" in it) == is_cpp]
    compiler = compilers[-1] if compilers else "c++" if is_cpp else "cc"
    libraries = [flag for flag in flags if flag.startswith("-l")]
    options = [flag for flag in flags if flag not in libraries]
    arguments = ["", *_PROGRAM.findall(text)][-1].rstrip()
    build = " ".join([compiler, *options, file, "-o", "repro", *libraries])
    return *SHELL, f"{build} && exec ./repro{arguments}"
