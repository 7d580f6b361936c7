"""Turning CommonJS and ES modules that load each other into parts of one scope.

A name is changed throughout its module, inner variables and all, which needs no analysis of scopes.
"""

import contextlib
import json
import os
import re
from collections.abc import Mapping

from carve.joining.javascript.parsed import FUNCTIONS, SHORTHANDS, WHOLE, Request, ScriptModule
from carve.joining.joined import Line
from carve.joining.module import Namespace, in_order, reached, words_of
from carve.search.reading.syntax import extent

_ENDINGS = ("", ".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".json")
_MAKE_REQUIRE = 'const require = process.getBuiltinModule("module").createRequire(import.meta.url)'


class Package:
    """Owns the modules of a tree, and knows which one a request means."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._modules: dict[str, ScriptModule] = {}

    def module(self, path: str) -> ScriptModule:
        if path not in self._modules:
            module = self._modules[path] = ScriptModule(path, self._texts[path])
            for request in module.requests:
                if other := self.find(module, request.source):
                    is_later = any(it.kind() in FUNCTIONS for it in request.node.ancestors())
                    module.loads.append((extent(request.top)[0], other, is_later))
        return self._modules[path]

    def find(self, importer: ScriptModule, source: str) -> ScriptModule | None:
        if not source.startswith("."):
            return None
        stem = os.path.join(os.path.dirname(importer.path), source)
        # TypeScript is imported by the name that it has once compiled.
        stems = [stem, re.sub(r"js(x?)$", r"ts\1", stem), f"{stem}/index"]
        with contextlib.suppress(KeyError, ValueError, TypeError):
            main = json.loads(self._texts[os.path.normpath(f"{stem}/package.json")])["main"]
            stems[2:2] = [f"{stem}/{main}", f"{stem}/{main}/index"]
        paths = (os.path.normpath(stem + ending) for stem in stems for ending in _ENDINGS)
        return next((self.module(path) for path in paths if path in self._texts), None)


class Linker:
    """Owns the joined file's names, and edits each module to use them."""

    def __init__(self, package: Package, entry: ScriptModule, first: ScriptModule | None) -> None:
        """The names of `first` stay as they are, whatever else has the same."""
        self._package, self._entry = package, entry
        self.modules = [it for it in reached([entry]) if isinstance(it, ScriptModule)]
        self.is_esm = any(module.is_esm for module in self.modules)
        free = {name for module in self.modules for name in module.free}
        self._needs_require = self.is_esm and "require" in free
        self.namespace = Namespace(free, words_of(self.modules))
        self._names: dict[tuple[ScriptModule, str], str] = {}
        self._copies: dict[tuple[ScriptModule, str], str] = {}  # Imports that need a variable.
        self._hoisted: dict[str, tuple[ScriptModule, Request]] = {}
        for module in sorted(self.modules, key=lambda module: module is not first):
            imported = {name for it in module.requests for name in it.names or ()}
            for name in module.declared:
                if name not in imported:
                    self._name(module, name)
        for module in self.modules:
            self._link(module)

    def lines(self) -> list[Line]:
        head = [Line(_MAKE_REQUIRE)] * self._needs_require
        if not self.is_esm and any(map(_strict_line, self.modules)):
            head.append(Line('"use strict";'))
        for module, request in self._hoisted.values():
            head += module.lines(*extent(request.top))
            module.drop(request.top)
        return head + in_order([self._entry])

    def _name(self, module: ScriptModule, local: str) -> str:
        """What the joined file calls a top-level name of a module."""
        key = module, local
        if key not in self._names:
            self._names[key] = local  # In case imports go round in a circle.
            value = self._imported(module, local)
            if value and value.isidentifier() and (value == local or value not in module.words):
                self._names[key] = value
            else:
                self._names[key] = self.namespace.claim(local, module)
                if value:
                    self._copies[key] = value
        return self._names[key]

    def _imported(self, module: ScriptModule, local: str) -> str | None:
        """An expression for what this name imports, if the joined file has that already."""
        for request in module.requests:
            if request.names and local in request.names:
                if other := self._package.find(module, request.source):
                    return self._export(other, request.names[local], local)
                first, _ = self._hoist(module, request)
                return None if first is module else self._name(first, local)
        return None

    def _hoist(self, module: ScriptModule, request: Request) -> tuple[ScriptModule, Request]:
        """Return the first of the statements that import the same from outside the tree."""
        text = re.sub(r"[\s;'\"]|node:", "", request.top.text())
        return self._hoisted.setdefault(text, (module, request))

    def _export(self, module: ScriptModule, name: str, wish: str) -> str:
        if name == WHOLE or (name == "default" and not module.is_esm):
            return self._whole(module, wish)
        if name in module.exports:
            return self._name(module, module.exports[name])
        if name == "default" and module.default:
            return self._new_name(module, name, wish)
        source, there = module.passed_on.get(name, ("", name))
        for other in self._sources(module, [source] if source else module.stars):
            if source or not other.is_esm or name in self._exported(other):
                return self._export(other, there, wish)
        return f"{self._whole(module, module.label)}.{name}"

    def _exported(
        self, module: ScriptModule, seen: frozenset[ScriptModule] = frozenset()
    ) -> list[str]:
        names = [*module.exports, *module.passed_on, *["default"] * bool(module.default)]
        for other in set(self._sources(module, module.stars)) - seen:
            names += self._exported(other, seen | {module})
        return sorted(set(names))

    def _sources(self, module: ScriptModule, sources: list[str]) -> list[ScriptModule]:
        return list(filter(None, (self._package.find(module, source) for source in sources)))

    def _whole(self, module: ScriptModule, wish: str) -> str:
        if WHOLE in module.exports:
            return self._name(module, module.exports[WHOLE])
        is_new = (module, WHOLE) not in self._names
        name = self._new_name(module, WHOLE, wish)
        if is_new and module.is_esm:
            values = {
                key: self._export(module, key, module.label) for key in self._exported(module)
            }
            members = (
                key if key == value else f"{key}: {value}"
                for key, value in values.items()
                if not re.search(rf"\b(?:type|interface) {re.escape(key)}\b", module.text)
            )
            module.tail.append(f"const {name} = {{ {', '.join(members)} }};")
        return name

    def _new_name(self, module: ScriptModule, what: str, wish: str) -> str:
        """For a value that has none in its own module."""
        if (module, what) not in self._names:
            # An inner variable could hide it where `exports` is used inside a function.
            avoid = module.words if module.export_uses and not module.assignment else ()
            self._names[module, what] = self.namespace.claim(wish, module, avoid)
        return self._names[module, what]

    def _link(self, module: ScriptModule) -> None:
        renames = {name: self._name(module, name) for name in module.declared}
        for node in module.identifiers:
            old, parent = node.text(), node.parent()
            if (new := renames.get(old, old)) == old or not parent:
                continue
            if node.kind() in SHORTHANDS:
                new = f"{old}: {new}"
            elif parent.kind() == "import_specifier":
                alias = parent.field("alias")
                new = (
                    f"{old} as {new}"
                    if not alias
                    else new
                    if extent(alias) == extent(node)
                    else old
                )
            module.replace(*extent(node), new)
        for request in module.requests:
            self._replace_request(module, request)
        self._replace_exports(module)
        for found in re.finditer(r"\A#!.*", module.text):
            module.replace(*found.span(), "")
        for found in filter(None, [_strict_line(module)]):
            module.replace(*found.span(), "")
        for found in re.finditer(r"require\.main ===? module|import\.meta\.main", module.text):
            module.replace(*found.span(), str(module is self._entry).lower())

    def _replace_request(self, module: ScriptModule, request: Request) -> None:
        other = self._package.find(module, request.source)
        if request.names is None:
            if other:
                value = self._whole(other, other.label)
                is_dynamic = request.node.text().startswith("import")
                module.replace(
                    *extent(request.node), f"Promise.resolve({value})" if is_dynamic else value
                )
        elif other or (request.names and self._hoist(module, request)[1] is not request):
            word = "type" if request.top.text().startswith("import type ") else "const"
            copies = (
                f"{word} {self._name(module, local)} = {self._copies[module, local]};"
                for local in request.names
                if (module, local) in self._copies
            )
            module.replace(*extent(request.top), "\n".join(copies))

    def _replace_exports(self, module: ScriptModule) -> None:
        if module.default and (value := module.default.field("value")):
            name = self._new_name(module, "default", module.label)
            module.replace(extent(module.default)[0], extent(value)[0], f"const {name} = ")
        elif module.assignment and WHOLE in module.exports:
            module.drop(module.assignment)
        elif module.export_uses and not module.is_esm:
            name = self._whole(module, module.label)
            for node in module.export_uses:
                module.replace(*extent(node), f"const {name}" if module.assignment else name)
            if not module.assignment:
                module.replace(0, 0, f"let {name} = {{}};\n")
        elif not module.is_esm and module is not self._entry:
            module.replace(0, 0, f"const {self._whole(module, module.label)} = {{}};\n")


def _strict_line(module: ScriptModule) -> re.Match[str] | None:
    return re.search(r"""(?m)^["']use strict["'];?""", module.text)
