"""Turning Python modules that import each other into parts of one namespace."""

import ast
import builtins
import itertools
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from carve.joining.joined import Line
from carve.joining.module import Namespace, in_order, reached, words_of
from carve.joining.python.scopes import Import, ImportSite, PythonModule, Scope, bound_name

# What stands for a module that is used as a value, since all are now the same one.
_THIS_MODULE = "__import__(__name__)"
_MAIN_GUARD = re.compile(r"__name__ == '__main__'|'__main__' == __name__")


class Variable(NamedTuple):
    module: PythonModule
    name: str


class Outside(NamedTuple):
    """What an import from outside the tree binds. Modules that import the same share it."""

    what: str
    name: str


type Meaning = PythonModule | Variable | Outside


class _Use(NamedTuple):
    module: PythonModule
    start: int
    end: int
    meaning: Meaning
    needs_global: bool  # In a function, `util.x = 1` must not turn into a local `x = 1`.


class Project:
    """Owns the modules of a tree, and knows which one an import means."""

    def __init__(self, texts: Mapping[str, str], roots: Sequence[str]) -> None:
        self._texts, self._roots = texts, roots
        self._modules: dict[str, PythonModule] = {}
        self.named: set[str] = set()  # The modules that strings name.
        self._folders = {path[:at] for path in texts for at, it in enumerate(path) if it == "/"}

    def module(self, path: str) -> PythonModule:
        if path not in self._modules:
            module = self._modules[path] = PythonModule(path, self._texts.get(path, ""))
            for site in module.imports:
                if isinstance(site.top, ast.If) and "TYPE_CHECKING" in ast.unparse(site.top.test):
                    continue
                is_lazy = module.text.startswith("lazy", module.span(site.node)[0])
                for other in self._loaded(module, site.node):
                    module.loads.append(
                        (module.start(site.top), other, site.scope.runs_later or is_lazy)
                    )
            for top in module.tree.body:
                for name, other in self._named_in(top):
                    self.named.add(name)
                    module.loads.append((module.start(top), other, True))
        return self._modules[path]

    def packages_of(self, path: str) -> list[PythonModule]:
        """Those around it, from the outermost inwards."""
        inits = [f"{path[:at]}/__init__.py" for at, it in enumerate(path) if it == "/"]
        return [self.module(init) for init in inits if init in self._texts]

    def find(self, name: str, level: int = 0, importer: str = "") -> PythonModule | None:
        top = name.partition(".")[0]
        if level:
            roots = [os.path.join(importer, *[".."] * level)]
        elif top in sys.stdlib_module_names:
            roots = list(self._roots)
        else:
            # The program may have put any folder on its path, except a package.
            roots = [
                *self._roots,
                *(it for it in sorted(self._folders) if f"{it}/__init__.py" not in self._texts),
            ]
        found = (self._at(os.path.join(root, *name.split("."))) for root in roots)
        return next(filter(None, found), None)

    def meaning(self, module: PythonModule, scope: Scope, name: str) -> Meaning | None:
        """None for a local variable, a builtin, or a name that nothing defines."""
        owner = scope.owner(name)
        if owner is module.scope:
            return self._member(module, name, frozenset(), is_inside=True)
        meaning = self._imported(module, owner, name, frozenset())
        return None if isinstance(meaning, Outside) else meaning

    def member(self, module: PythonModule, name: str) -> Meaning | None:
        return self._member(module, name, frozenset())

    def target(
        self,
        module: PythonModule,
        node: Import,
        alias: ast.alias,
        seen: frozenset[Variable] = frozenset(),
    ) -> Meaning:
        if isinstance(node, ast.Import):
            what = alias.name if alias.asname else bound_name(alias)
            found = self.find(alias.name) and self.find(what)
            return found or Outside(what, bound_name(alias))
        source = self.source(module, node)
        member = source and self._member(source, alias.name, seen)
        return member or Outside(f"{node.module}.{alias.name}", bound_name(alias))

    def source(self, module: PythonModule, node: ast.ImportFrom) -> PythonModule | None:
        return self.find(node.module or "", node.level, module.path)

    def _at(self, stem: str) -> PythonModule | None:
        stem = os.path.normpath(stem)
        init = os.path.normpath(f"{stem}/__init__.py")
        if init not in self._texts and f"{stem}.py" in self._texts:
            return self.module(f"{stem}.py")
        return self.module(init) if stem in self._folders or stem == "." else None

    def _submodule(self, module: PythonModule, name: str) -> PythonModule | None:
        folder, file = os.path.split(module.path)
        return self._at(os.path.join(folder, name)) if file == "__init__.py" else None

    def _named_in(self, statement: ast.stmt) -> Iterator[tuple[str, PythonModule]]:
        """As `mock.patch("shop.cart.total")` does, or a table of plugins, or generated code."""
        nodes = list(ast.walk(statement))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if (
                isinstance(node, ast.Constant)
                and isinstance(node.value, str)
                and node not in docstrings
            ):
                for dotted in re.findall(r"(?<![\w./])[A-Za-z_]\w*(?:\.\w+)+", node.value):
                    for name in itertools.accumulate(dotted.split("."), "{}.{}".format):
                        if not (other := self.find(name)):
                            break
                        yield name, other

    def _loaded(self, module: PythonModule, node: Import) -> Iterator[PythonModule]:
        if isinstance(node, ast.Import):
            found = [self.find(alias.name) for alias in node.names]
        elif source := self.source(module, node):
            found = [source, *(self._submodule(source, alias.name) for alias in node.names)]
        else:
            return
        for other in filter(None, found):
            yield from (*self.packages_of(other.path), other)

    def _member(
        self, module: PythonModule, name: str, seen: frozenset[Variable], is_inside: bool = False
    ) -> Meaning | None:
        variable = Variable(module, name)
        if variable not in seen:
            seen |= {variable}
            if name in module.scope.bound:
                return self._imported(module, module.scope, name, seen) or variable
            for star in reversed(module.scope.bound.get("*", [])):
                assert star and isinstance(star[0], ast.ImportFrom)
                source = self.source(module, star[0])
                if source and (found := self._member(source, name, seen, is_inside=True)):
                    return found
        return None if is_inside else self._submodule(module, name)

    def _imported(
        self, module: PythonModule, scope: Scope, name: str, seen: frozenset[Variable]
    ) -> Meaning | None:
        """What a name stands for, if nothing but imports of one thing bind it."""
        meanings = {how and self.target(module, *how, seen) for how in scope.bound[name]}
        return meanings.pop() if len(meanings) == 1 else None


class Flattener:
    """Owns the joined file's names, and edits each module to use them."""

    def __init__(self, project: Project, entries: Sequence[PythonModule], keep: Variable | None):
        """`keep` keeps its name, whatever else has the same."""
        self._project, self._entries = project, entries
        self.modules = [it for it in reached(entries) if isinstance(it, PythonModule)]
        self._hoisted: dict[str, Line] = {}
        self._avoid: dict[Meaning, set[str]] = defaultdict(set)
        self._names: dict[Meaning, str] = {}
        uses = [use for module in self.modules for use in self._uses(module)]
        builtin = {
            mention.name
            for module in self.modules
            for mention in module.mentions
            if hasattr(builtins, mention.name) and mention.scope.owner(mention.name) is module.scope
            if not project.meaning(module, mention.scope, mention.name)
        }
        self.namespace = Namespace(builtin, words_of(self.modules))
        if keep:
            self.name_of(keep, keep.module)
        # A runner finds tests and fixtures by their names.
        for use in sorted(uses, key=lambda use: not _is_own(use.meaning, entries[-1])):
            name = self.name_of(use.meaning, use.module)
            if use.needs_global:
                name = f"globals()[{name!r}]"
            if name != use.module.text[use.start : use.end]:
                use.module.replace(use.start, use.end, name)
        for module in self.modules:
            self._fit_statements(module)
            for site in module.imports:
                self._rewrite_import(module, site)

    def lines(self) -> list[Line]:
        hoisted = sorted(self._hoisted.values(), key=lambda line: "__future__" not in line.text)
        if self._project.named:
            hoisted += [Line("import sys")] * ("import sys" not in self._hoisted)
        aliases = (
            f'sys.modules["{it}"] = sys.modules[__name__]' for it in sorted(self._project.named)
        )
        return [*hoisted, *map(Line, aliases), *in_order(self._entries)]

    def name_of(self, meaning: Meaning, user: PythonModule) -> str:
        if isinstance(meaning, PythonModule):
            return _THIS_MODULE
        if meaning not in self._names:
            module = meaning.module if isinstance(meaning, Variable) else user
            self._names[meaning] = self.namespace.claim(meaning.name, module, self._avoid[meaning])
        return self._names[meaning]

    def _uses(self, module: PythonModule) -> Iterator[_Use]:
        project = self._project
        for mention in module.mentions:
            meaning = project.meaning(module, mention.scope, mention.name)
            end = mention.start + len(mention.name)
            for attribute, attribute_end in mention.attributes:
                if not isinstance(meaning, PythonModule):
                    break
                if not (member := project.member(meaning, attribute)):
                    break
                meaning, end = member, attribute_end
            if meaning is None:
                continue
            if not isinstance(meaning, PythonModule):
                # As in `parser = util.parser`, a local variable may hide the shorter name.
                is_local = mention.scope.owner(meaning.name) is not module.scope
                if is_local and project.meaning(module, mention.scope, meaning.name) != meaning:
                    self._avoid[meaning].add(meaning.name)
            is_assigned = mention.is_assigned and end == mention.attributes[-1][1]
            yield _Use(
                module,
                mention.start,
                end,
                meaning,
                is_assigned and mention.scope is not module.scope,
            )

    def _fit_statements(self, module: PythonModule) -> None:
        for header in re.finditer(r"\A#!.*|(?m:^#.*coding[:=].*)", module.text[:400]):
            module.replace(*header.span(), "")
        for node in module.tree.body:
            match node:
                case ast.Assign([ast.Name("__all__")]) | ast.AugAssign(ast.Name("__all__")):
                    module.replace(*module.span(node), "")
                case ast.ClassDef(name) if (
                    new := self.name_of(Variable(module, name), module)
                ) != name:
                    # Messages show a class's name, and visitors go by it.
                    end = module.text.index("\n", module.span(node)[1])
                    module.replace(end, end, f'\n{new}.__name__ = {new}.__qualname__ = "{name}"')
                case ast.If(test, _, []) if module is not self._entries[-1]:
                    if is_main_guard(test):
                        module.replace(*module.span(node), "")

    def _rewrite_import(self, module: PythonModule, site: ImportSite) -> None:
        node, project = site.node, self._project
        outside, assignments = [], []
        for alias in node.names:
            name = bound_name(alias)
            meaning = project.meaning(module, site.scope, name) if name != "*" else None
            target = project.target(module, node, alias)
            new = self.name_of(meaning, module) if meaning else name
            if isinstance(node, ast.ImportFrom):
                source = project.source(module, node)
                is_own = source and (name == "*" or project.member(source, alias.name))
            else:
                is_own = project.find(alias.name)
            if not is_own:
                outside.append(ast.alias(alias.name, alias.asname if new == name else new))
            elif name != "*" and meaning != target:
                assignments.append(f"{new} = {self.name_of(target, module)}")

        start, end = module.span(node)
        statements = []
        if isinstance(node, ast.Import):
            statements = [ast.unparse(ast.Import([alias])) for alias in outside]
        elif outside:
            statements = [ast.unparse(ast.ImportFrom(node.module, outside, node.level))]
        # Only the standard library is sure not to depend on what has run before.
        if statements and site.top is node and _is_standard(node, outside):
            for text in statements:
                self._hoisted.setdefault(text, Line(text, (module.path, node.lineno)))
            statements = []
        if statements and list(map(ast.dump, outside)) == list(map(ast.dump, node.names)):
            return
        is_alone = module.text[module.line_start(start) : start].strip() == ""
        is_alone &= not module.text[end:].lstrip(" ").startswith(";")
        only_imports = all(isinstance(it, ast.Import | ast.ImportFrom) for it in site.block)
        needs_filler = site.top is not node and only_imports and site.block[0] is node
        filler = "pass" if needs_filler or not is_alone else ""
        separator = "\n" + module.indent_at(start) if is_alone else "; "
        module.replace(start, end, separator.join(statements + assignments) or filler)


def _is_standard(node: Import, aliases: list[ast.alias]) -> bool:
    names = (
        [it.name for it in aliases]
        if isinstance(node, ast.Import)
        else ["." * node.level + str(node.module)]
    )
    return all(name.partition(".")[0] in sys.stdlib_module_names for name in names)


def _is_own(meaning: Meaning, module: PythonModule) -> bool:
    return isinstance(meaning, Variable) and meaning.module is module


def is_main_guard(test: ast.expr) -> bool:
    return bool(_MAIN_GUARD.fullmatch(ast.unparse(test)))
