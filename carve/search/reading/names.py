"""Which names each unit defines and uses.

This is a guess from the words in the text, made the same way for every language. A wrong guess
costs a probe, never the result.
"""

import re
from collections.abc import Hashable, Iterable

from carve.languages.json import JSON
from carve.languages.language import TEXT, Part
from carve.search.reading.outline import Body, Declaration, Key, Member, Outline, Unit

# Scopes that all files share. The others are a function's unit, a file's path and a module.
MEMBER = "."  # After a dot; in most languages, any name that is not local.
QUOTED = "'"  # In a string, where it may mean anything.
KEYWORD = "="  # The name of an argument.
MODULE = "/"  # A file, by its stem.
WEAK_SCOPES = (MEMBER, QUOTED, KEYWORD)

WORD = re.compile(r"[A-Za-z_]\w*")
STRING = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'""")
_BARE = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*|(?<=\.\.\.)[A-Za-z_]\w*")
_DOTTED = re.compile(r"(?<!\w)(\w*+)(?=(?:\.|->)\s*([A-Za-z_]\w*))")
_KEYWORD = re.compile(r"\s*([A-Za-z_]\w*)=(?!=)")
_SIGNATURE_NAME = re.compile(r"[(,]\s*(\w+)")
_ASSIGNMENT = re.compile(
    r"""\s*(?P<declares>(?:(?:export|pub|static|const|let|var|val|my|our|local|mut|readonly
    |using|await(?=\s+using))\s+)*)
    (?P<targets>[$@%]?[A-Za-z_][\w$]*(?:(?:\.|->)\w+)*(?:\s*,\s*[A-Za-z_][\w.]*)*|[{(\[][\w\s,:$@%]*[})\]])
    \s*(?::(?!=)[^=\n]*?)?(?P<operator>:=|[-+*/|&]?=(?![=~>])|;?\s*$)""",
    re.VERBOSE,
)
_ITEM_KEY = re.compile(r"""\s*["']?([A-Za-z_][\w-]*)["']?\s*(?::|=(?!=))""")
_PARAMETER = re.compile(r"\s*[*.]*([A-Za-z_]\w*)")
_CALL = re.compile(r"[\w)\]]\(|\b(await|yield|new)\b|\+\+|--")
_IMPORTED = re.compile(r"([\w.]+|\*)(?:\s+as\s+(\w+))?(\s*,[ \t]*)?")
_NAME_LIST = re.compile(
    r"""\s*(?:(?P<exports>export\s+(?:type\s+)?|module\.exports\s*=\s*)|import\s+(?:type\s+)?
    |(?:const|let|var)\s*(?=[^=]*=\s*require\())\{(?P<names>[\w\s,:]*)\}""",
    re.VERBOSE,
)
_LISTED = re.compile(r"\w[\w :]*(?:, *)?")
_ANNOTATED = (Part.FUNCTION, Part.PARAMETER)
_ANNOTATION = re.compile(r"(?:->|:)[ \t]*[\w.| ]+(?:\[[^=\n]*\])?[\w.| ]*")


def stem_of(path: str) -> str:
    """The name by which other files import this one."""
    *directories, name = path.split("/")
    stem = name.lstrip(".").partition(".")[0]
    stem = directories[-1] if directories and stem in ("__init__", "index", "mod") else stem
    return str((WORD.findall(stem) or [stem])[-1])


def add_names(outline: Outline) -> None:
    _Namer(outline).run()


class _Namer:
    def __init__(self, outline: Outline) -> None:
        self.outline, self.language = outline, outline.language
        self.has_lazy_annotations = "from __future__ import annotations" in outline.masked
        self.module = "module " + stem_of(outline.path)
        self.locals: dict[Unit, set[str]] = {}
        self.imported: set[str] = set()
        self.aliases: dict[str, str] = {}
        self.texts: dict[Unit, str] = {}
        self.name_lists: dict[Unit, bool] = {}  # Whether each exports its names.
        # Names that are assigned without being declared. Their scope is known only later.
        self.assigned: dict[Unit, list[str]] = {}

    def run(self) -> None:
        root, path = self.outline.root, self.outline.path
        root.names = (stem_of(path),)
        root.keys = ((MODULE, root.names[0]), (QUOTED, root.names[0]))
        self.texts[root] = _own_text(root)
        for unit in root.children if self.language.names_import else ():
            self._split_name_list(unit)
        for unit in self.outline.units[1:]:
            is_unread = (
                unit.part is Part.BLOCK
                and self.language is not TEXT
                and unit.parent
                and unit.parent.is_scope
            )
            if unit.part is not Part.COMMENT and not is_unread:
                self._define(unit, _own_text(unit))
        for unit, names in self.assigned.items():
            unit.keys += tuple(self._resolve(unit, name) for name in names)
        self.outline.parameters = {
            unit.names[0] for unit in self.texts if unit.part is Part.PARAMETER and unit.names
        }
        for unit, text in self.texts.items():
            unit.uses += tuple(self._uses(unit, text))
        if self.language.refuses_unused:
            self.outline.must_be_used = _declarations(self.outline)
        if self.language.module_import:
            root.uses += tuple((MODULE, package) for package in path.split("/")[:-1])

    def _define(self, unit: Unit, text: str) -> None:
        part, language = unit.part, self.language
        if part is Part.IMPORT and language.module_import:
            return self._define_module_import(unit, text, language.module_import.match(text))
        clause = part is Part.IMPORT and language.names_import and language.names_import.match(text)
        if clause:
            words = [word for word in WORD.findall(clause[1]) if word not in ("as", "type")]
            unit.uses = tuple((MEMBER, word) for word in words)
            self._declare(unit, words)
            text = text[clause.end() :]
        elif part is Part.IMPORT and language.imports_one_name:
            # Go's may have an alias first, and a version last.
            words = [word for word in WORD.findall(text) if not re.fullmatch(r"import|v\d+", word)]
            has_alias = re.match(r'\s*(import\s+)?(?!import)\w+\s+"', text)
            if words and not unit.children and "*" not in text and words[0] != "_":
                unit.names = (words[0] if has_alias else words[-1],)
                unit.keys = ((self.outline.path, unit.names[0]),)
                self.imported.add(unit.names[0])
        elif unit.names:
            self._declare(unit, unit.names)
            if "export" in text[:40].split():
                unit.keys += tuple((MEMBER, name) for name in unit.names)
            for name in unit.names:
                text = (
                    re.sub(rf"\b{name}\b", "", text, count=1)
                    if text.count(name) > 1
                    else text.replace(name, "")
                )
            if part is Part.VALUE and _CALL.search(text.partition("=")[2]):
                unit.part = Part.EFFECT
        elif (
            part is Part.PARAMETER
            and self.language.is_file_scoped
            and (found := _PARAMETER.match(text))
        ):
            name, text = found[1], text[found.end() :]
            if name not in ("self", "cls") and unit.parent:
                self.locals.setdefault(unit.parent, set()).add(name)
                unit.names, unit.keys, unit.uses = (
                    (name,),
                    ((unit.parent, name),),
                    ((KEYWORD, name),),
                )
        elif part is Part.ARGUMENT and (found := _KEYWORD.match(text)):
            # It is needed only while the parameter that it fills is.
            self.outline.keywords.add(found[1])
            unit.names, unit.keys, text = (found[1],), ((KEYWORD, found[1]),), text[found.end() :]
        elif part is Part.ITEM:
            text = self._define_item(unit, text)
        elif part in (Part.STATEMENT, Part.LINE, Part.BLOCK) and (found := _ASSIGNMENT.match(text)):
            text = self._define_assignment(unit, text, found)
        self.texts[unit] = text

    def _split_name_list(self, unit: Unit) -> None:
        """Make a unit of each name in an import or an export, even if they share a line."""
        found = _NAME_LIST.match(self.outline.masked, unit.start, unit.end)
        if found and not unit.children:
            body, cut = Body(), self.outline.view.cut
            for name in _LISTED.finditer(self.outline.masked, *found.span("names")):
                self.outline.add(Part.ITEM, unit, *name.span(), name.start(), body)
                body.members.append(Member(cut(*name.span())))
        if found:
            self.name_lists[unit] = bool(found["exports"])

    def _define_listed_name(self, unit: Unit, text: str, is_export: bool) -> str:
        words = [word for word in WORD.findall(text) if word not in ("as", "type")] or [""]
        source, name = words[0], words[-1]
        if not is_export:
            unit.part, unit.uses = Part.IMPORT, ((MEMBER, source),)
            self._declare(unit, [name])
            return ""
        source, name = (name, source) if ":" in text else (source, name)
        unit.names, unit.keys = (name,), ((MEMBER, name),)
        unit.uses = ((MEMBER, source),) * (source != name)
        return str(source)

    def _define_item(self, unit: Unit, text: str) -> str:
        assert unit.parent
        if unit.parent in self.name_lists:
            return self._define_listed_name(unit, text, self.name_lists[unit.parent])
        if key := _ITEM_KEY.match(text):
            name, text = WORD.findall(key[1])[-1], text[key.end() :]
        elif unit.parent.text.lstrip().startswith(
            ("module.exports", "export", "enum", "typedef enum")
        ):
            name = "".join(WORD.findall(text)[:1])
        elif unit.parent.names == ("__all__",) and (name := "".join(WORD.findall(text))):
            # Listing a name is no use of it. The entry stays or goes with what it lists.
            unit.names, unit.keys = (name,), ((self.outline.path, name), (self.module, name))
            unit.uses = unit.keys[:1]
            return ""
        else:
            return text
        unit.names, unit.keys = (name,), ((MEMBER, name),)
        return text

    def _define_assignment(self, unit: Unit, text: str, found: re.Match[str]) -> str:
        targets, operator, rest = found["targets"], found["operator"], text[found.end() :]
        is_annotation = self.language.assigning_declares and ":" in found[0]
        if "=" not in operator and not (found["declares"] or is_annotation):
            return text
        if targets == "module.exports":
            return rest
        unit.part = Part.EFFECT if _CALL.search(rest) and not unit.is_scope else Part.VALUE
        if "using" in found["declares"]:
            unit.part = Part.EFFECT  # It is disposed of, whatever it holds.
        if rest.lstrip().startswith("require("):
            unit.part = Part.IMPORT
        # `x += 1` reads x as well.
        is_update = operator.startswith(tuple("-+*/|&"))
        plain, used = [], text[found.span("targets")[not is_update] : found.start("operator")]
        for target in targets.replace("->", ".").split(","):
            *owners, name = WORD.findall(target) or [""]
            if "." in target:
                unit.names += (name,)
                unit.keys += ((MEMBER, name),)
                used += " " + ".".join(owners)
            elif name:
                plain.append(name)
                if targets[0] == "{":
                    unit.uses += ((MEMBER, (owners or [name])[0]),)
        if found["declares"] or operator == ":=" or self.language.assigning_declares:
            self._declare(unit, plain)
            if "export" in found["declares"]:
                unit.keys += tuple((MEMBER, name) for name in plain)
        else:
            unit.names += tuple(plain)
            self.assigned[unit] = plain
        return f"{used} {rest}"

    def _define_module_import(self, unit: Unit, text: str, head: re.Match[str] | None) -> None:
        if not head:
            return
        source = [word for word in (head[1] or "").split(".") if word]
        if head[1] and not source:
            source = self.outline.path.split("/")[-2:-1]
        unit.uses = tuple((MODULE, word) for word in source)
        imported = list(_IMPORTED.finditer(text, head.end()))
        body, view = Body(strict_commas="(" not in text, owner=unit.span), self.outline.view
        for match in imported:
            if match[1] == "*":
                self.outline.star_imports += ["module " + word for word in source[-1:]]
                continue
            owner, words = unit, match[1].split(".")
            if len(imported) > 1:
                start, end = unit.start + match.start(), unit.start + match.end()
                name_end = unit.start + match.end(2 if match[2] else 1)
                lines = self.outline.whole_lines(start, name_end) or (start, end)
                owner = self.outline.add(Part.IMPORT, unit, *lines, start, body)
                comma = view.cut(name_end, end) if match[3] else None
                body.members.append(Member(view.cut(start, name_end), comma))
            owner.uses += tuple((MODULE, word) for word in words)
            owner.uses += tuple(("module " + word, match[1]) for word in source[-1:])
            if match[2]:
                self.aliases[match[2]] = words[-1]
            if source != ["__future__"]:
                self._declare(owner, [match[2] or words[0]])

    def _declare(self, unit: Unit, names: Iterable[str]) -> None:
        holder = _holder(unit)
        for name in names:
            unit.names += (name,) * (name not in unit.names)
            scopes: tuple[Hashable, ...] = (MEMBER,)
            if holder and (holder.is_scope or self.language.assigning_declares):
                self.locals.setdefault(holder, set()).add(name)
                scopes = (holder,) if holder.is_scope else (holder, MEMBER)
            elif not holder and self.language.is_file_scoped:
                scopes = (self.outline.path, self.module)
                if unit.part is not Part.IMPORT:
                    # A capital after a dot is mostly a module's class or constant.
                    scopes += (QUOTED, MEMBER) if name[0].isupper() else (QUOTED,)
            unit.keys += tuple((scope, name) for scope in scopes)

    def _resolve(self, unit: Unit, name: str) -> Key:
        # A class's names are seen from its own statements, not from inside its methods.
        holder, depth = _holder(unit), 0
        while holder:
            if (holder.is_scope or not depth) and name in self.locals.get(holder, ()):
                return (holder, name)
            holder, depth = _holder(holder), depth + 1
        is_imported = name in self.imported and unit.part is not Part.IMPORT
        return (self.outline.path if self.language.is_file_scoped or is_imported else MEMBER, name)

    def _uses(self, unit: Unit, text: str) -> set[Key]:
        quoted: list[str] = []
        if self.language.is_data:
            # Prose is no reference, and documentation would keep everything alive.
            quoted = WORD.findall(text) if self.language is not JSON or text.count(" ") < 40 else []
        elif '"' in text or "'" in text:
            strings = STRING.findall(text)
            quoted = [
                word for string in strings if " " not in string for word in WORD.findall(string)
            ]
            text = STRING.sub(lambda string: string[0] if "{" in string[0] else "0", text)
        uses: set[Key] = {(scope, word) for word in quoted for scope in (QUOTED, MEMBER)}
        if self.language is JSON:
            return uses
        if unit.part is Part.FUNCTION:
            uses.update((KEYWORD, name) for name in _SIGNATURE_NAME.findall(text))
        if self.has_lazy_annotations and unit.part in _ANNOTATED:
            text = (
                _ANNOTATION.sub("", text)
                if unit.part is not Part.FUNCTION or unit.children
                else text
            )
        # A function's own text has its parameters, and a one-line body too.
        uses.update(self._resolve(unit, name) for name in set(_BARE.findall(text)))
        for owner, name in _DOTTED.findall(text):
            uses.add((MEMBER, name))
            if self.language.module_import and owner and owner != "self":
                uses.add(("module " + self.aliases.get(owner, owner), name))
        return uses


def _declarations(outline: Outline) -> list[Declaration]:
    """For a language that refuses an import or a variable that nothing reads."""
    readers: dict[Key, list[Unit]] = {}
    for unit in outline.units:
        for key in unit.uses:
            readers.setdefault(key, []).append(unit)
    return [
        Declaration(
            unit.span,
            [u.anchor for key in unit.keys for u in readers.get(key, ()) if u is not unit],
        )
        for unit in outline.units[1:]
        if unit.keys
        and all(scope != MEMBER for scope, _ in unit.keys)
        and any(key in readers for key in unit.keys)
    ]


def _holder(unit: Unit) -> Unit | None:
    """The function or class whose names a unit sees first."""
    holder = unit.parent
    if holder and unit.part in (Part.DECORATOR, Part.PARAMETER):
        holder = holder.parent
    while holder and not (holder.is_scope or holder.part is Part.TYPE):
        holder = holder.parent
    return holder


def _own_text(unit: Unit) -> str:
    masked, parts, at = unit.outline.masked, [], unit.start
    for child in unit.children:
        parts.append(masked[at : child.start])
        at = child.end
    return "".join([*parts, masked[at : unit.end]])
