"""What a JavaScript or TypeScript module declares, imports and exports."""

from collections.abc import Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from carve.joining.module import Module
from carve.languages import language_of
from carve.languages.javascript import JAVASCRIPT
from carve.search.reading.syntax import extent, parse

WHOLE = "*"  # All that a module exports, as one value.
SHORTHANDS = ("shorthand_property_identifier", "shorthand_property_identifier_pattern")
FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "method_definition")
_VARIABLES = ("lexical_declaration", "variable_declaration")
_NAMES = ("identifier", "type_identifier", *SHORTHANDS)
# The fields in which a name is declared, and not used.
_DECLARING = ("name", "parameter", "parameters", "pattern", "alias")


@dataclass(frozen=True)
class Request:
    """An import, or a call of `require`."""

    source: str
    node: SgNode
    top: SgNode  # The top-level statement that it is, or is in.
    # From the local name to the imported one. None if `top` does more than bind these.
    names: dict[str, str] | None


class ScriptModule(Module):
    def __init__(self, path: str, text: str) -> None:
        is_json = path.endswith(".json")
        super().__init__(path, f"module.exports = {text}" if is_json else text)
        self.root = parse(self.parsable, JAVASCRIPT if is_json else language_of(path, text))
        nodes = list(walk(self.root))
        self.identifiers = [node for node in nodes if node.kind() in _NAMES]
        self.words = {node.text() for node in self.identifiers}
        self.statements = [node for node in self.root.children() if node.is_named()]
        self.declared = [name for node in self.statements for name in declared_by(node)]
        self.requests: list[Request] = []
        self.exports: dict[str, str] = {}  # From the exported name to the local one.
        self.passed_on: dict[str, tuple[str, str]] = {}  # To a source, and the name there.
        self.stars: list[str] = []
        self.is_esm = False
        self.default: SgNode | None = None  # An `export default` of a value with no name.
        self.export_uses = [
            node
            for node in nodes
            if (node.kind(), node.text())
            in (("member_expression", "module.exports"), ("identifier", "exports"))
        ]
        for top in self.statements:
            if top.kind() == "import_statement":
                self._read_import(top)
            elif top.kind() == "export_statement":
                self._read_export(top)
            self._read_requires(top)
        self.assignment = self._read_assignment()

    @property
    def free(self) -> set[str]:
        """The names that it uses and declares nowhere: those of globals."""
        return (
            self.words - {it.text() for it in self.identifiers if _declares(it)} - {*self.declared}
        )

    def drop(self, node: SgNode) -> None:
        self.replace(*extent(node), "")

    def _read_import(self, top: SgNode) -> None:
        self.is_esm, names = True, {}
        for node in walk(top):
            around = (parent := node.parent()) and parent.kind()
            if node.kind() == "import_specifier":
                name = _field(node, "name")
                names[_field(node, "alias") or name] = name
            elif node.kind() == "identifier" and around in ("import_clause", "namespace_import"):
                names[node.text()] = "default" if around == "import_clause" else WHOLE
        self.requests.append(Request(_field(top, "source")[1:-1], top, top, names))
        self.declared += names

    def _read_export(self, top: SgNode) -> None:
        self.is_esm, source = True, _field(top, "source")[1:-1]
        kinds = [child.kind() for child in top.children()]
        if declaration := top.field("declaration"):
            self.replace(extent(top)[0], extent(declaration)[0], "")
            for name in declared_by(declaration):
                self.exports["default" if "default" in kinds else name] = name
        elif (value := top.field("value")) and value.kind() != "identifier":
            self.default = top
        else:
            self.drop(top)
            if value:
                self.exports["default"] = value.text()
            for node in top.find_all(kind="export_specifier"):
                name = _field(node, "name")
                if source:
                    self.passed_on[_field(node, "alias") or name] = source, name
                else:
                    self.exports[_field(node, "alias") or name] = name
            if everything := top.find(kind="namespace_export"):
                self.passed_on[everything.children()[-1].text()] = source, WHOLE
            self.stars += [source] * ("*" in kinds)
        if source:
            self.requests.append(Request(source, top, top, {}))

    def _read_requires(self, top: SgNode) -> None:
        for call in top.find_all(kind="call_expression"):
            given = arguments_of(call)
            is_literal = [it.kind() for it in given] == ["string"]
            if is_literal and _field(call, "function") in ("require", "import"):
                names = self._bound_by(call, top)
                self.requests.append(Request(given[0].text()[1:-1], call, top, names))

    def _bound_by(self, call: SgNode, top: SgNode) -> dict[str, str] | None:
        """For `const a = require("a")` and `const {b, c: d} = require("b")`."""
        parts = [child for child in top.children() if child.is_named()]
        if _field(call, "function") != "require" or len(parts) != 1:
            return None
        if extent(parts[0]) == extent(call):
            return {}
        value, pattern = parts[0].field("value"), parts[0].field("name")
        if not (top.text().startswith(("const", "var")) and value and pattern):
            return None
        if extent(value) != extent(call):
            return None
        if pattern.kind() == "identifier":
            return {pattern.text(): WHOLE}
        members = plain_members(pattern)
        return members and {local: name for name, local in members.items()}

    def _read_assignment(self) -> SgNode | None:
        """The statement `module.exports = …`, if that is the only use of the exports."""
        for top in self.statements if len(self.export_uses) == 1 else ():
            node = top.child(0) if top.kind() == "expression_statement" else None
            if node and _field(node, "left") == "module.exports" and (value := node.field("right")):
                if value.kind() == "identifier":
                    self.exports[WHOLE] = value.text()
                elif value.kind() == "object":
                    self.exports |= plain_members(value) or {}
                return top
        return None


def walk(node: SgNode) -> Iterator[SgNode]:
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children())


def arguments_of(call: SgNode) -> list[SgNode]:
    given = call.field("arguments")
    return (
        [it for it in given.children() if it.is_named() and it.kind() != "comment"] if given else []
    )


def declared_by(statement: SgNode) -> list[str]:
    if statement.kind() == "export_statement":
        inner = statement.field("declaration")
        return declared_by(inner) if inner else []
    if statement.kind() in _VARIABLES:
        patterns = filter(None, (child.field("name") for child in statement.children()))
        return [it.text() for pattern in patterns for it in walk(pattern) if it.kind() in _NAMES]
    name = _field(statement, "name")
    return [name] if name and statement.kind().endswith("_declaration") else []


def plain_members(node: SgNode) -> dict[str, str] | None:
    """For an object or a pattern whose values are all names: from each key to its name."""
    members = {}
    for child in node.children():
        value = child.field("value")
        if child.kind() in SHORTHANDS:
            members[child.text()] = child.text()
        elif value and value.kind() == "identifier":
            members[_field(child, "key")] = value.text()
        elif child.is_named() and child.kind() != "comment":
            return None
    return members


def _declares(name: SgNode) -> bool:
    node = name
    while parent := node.parent():
        held = (parent.field(field) for field in _DECLARING)
        if any(it and extent(it) == extent(node) for it in held):
            return True
        if not parent.kind().endswith(("pattern", "parameters")):
            return parent.kind() == "for_in_statement"
        node = parent
    return False


def _field(node: SgNode, name: str) -> str:
    return found.text() if (found := node.field(name)) else ""
