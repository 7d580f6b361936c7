"""Which variable each name in a Python module means."""

import ast
import re
from dataclasses import dataclass, field

from carve.joining.joined import CannotJoin
from carve.joining.module import Module
from carve.languages.python import PYTHON

type Import = ast.Import | ast.ImportFrom
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(eq=False)
class Scope:
    node: ast.AST
    outer: Scope | None = None
    # For each name, the imports that bind it. None stands for any other binding.
    bound: dict[str, list[tuple[Import, ast.alias] | None]] = field(default_factory=dict)
    declared: dict[str, ast.Global | ast.Nonlocal] = field(default_factory=dict)

    def owner(self, name: str, is_inner: bool = False) -> Scope:
        """The scope of the variable that this name means here. By default, the module's."""
        if self.outer is None:
            return self
        if isinstance(self.declared.get(name), ast.Global):
            return self.chain[-1]
        is_hidden = is_inner and isinstance(self.node, ast.ClassDef)
        if name in self.bound and name not in self.declared and not is_hidden:
            return self
        return self.outer.owner(name, is_inner=True)

    @property
    def chain(self) -> list[Scope]:
        return [self, *(self.outer.chain if self.outer else ())]

    @property
    def runs_later(self) -> bool:
        return any(isinstance(scope.node, _FUNCTIONS) for scope in self.chain)


@dataclass(frozen=True)
class Mention:
    """A name in the text, with the attributes that follow it: each with the offset of its end."""

    scope: Scope
    name: str
    start: int
    attributes: tuple[tuple[str, int], ...] = ()
    is_assigned: bool = False  # Or deleted. This is said of the last attribute.


@dataclass(frozen=True)
class ImportSite:
    node: Import
    scope: Scope
    top: ast.stmt  # The top-level statement that it is, or is in.
    block: list[ast.stmt]


class PythonModule(Module):
    """A parsed file. A directory without `__init__.py` is one with no text."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        try:
            self.tree = ast.parse(PYTHON.parsable(self.text))
        except (SyntaxError, ValueError) as error:
            raise CannotJoin(f"{path} is not valid Python 3: {error}") from error
        self.scope = Scope(self.tree)
        self.mentions: list[Mention] = []
        self.imports: list[ImportSite] = []
        for top in self.tree.body:
            self._top = top
            self._visit(top, self.scope, self.tree.body)

    def span(self, node: ast.expr | ast.stmt | ast.pattern | ast.excepthandler) -> tuple[int, int]:
        assert node.end_lineno and node.end_col_offset is not None
        return self._at(node.lineno, node.col_offset), self._at(
            node.end_lineno, node.end_col_offset
        )

    def start(self, node: ast.stmt) -> int:
        """Of its first line, which may be a decorator's."""
        return self.starts[
            min(it.lineno for it in (node, *getattr(node, "decorator_list", ()))) - 1
        ]

    def _at(self, line: int, column: int) -> int:
        """Python counts a column in bytes."""
        start = self.starts[line - 1]
        return start + len(self.text[start : start + column].encode()[:column].decode())

    def _visit(self, node: ast.AST, scope: Scope, block: list[ast.stmt]) -> None:
        inner = scope
        if isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
            inner = Scope(node, scope)
        attributes: list[tuple[str, int]] = []
        is_assigned = isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load)
        while isinstance(node, ast.Attribute):
            attributes.insert(0, (node.attr, self.span(node)[1]))
            node = node.value
            if not isinstance(node, (ast.Attribute, ast.Name)):
                return self._visit(node, scope, block)
        match node:
            case ast.Name(name, context):
                start = self.span(node)[0]
                self.mentions.append(Mention(scope, name, start, tuple(attributes), is_assigned))
                if not isinstance(context, ast.Load):
                    self._bind(scope, name)
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                self.imports.append(ImportSite(node, scope, self._top, block))
                for alias in aliases:
                    self._bind(scope, bound_name(alias), (node, alias))
            case ast.Global(names) | ast.Nonlocal(names):
                for name in names:
                    scope.declared[name] = node
                    self._mention(node, scope, name, r"[ ,]")
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                self._mention(node, scope, name, r"(?:def|class)\s+")
                self._bind(scope, name)
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
                self._mention(node, scope, name, r"(?:^|\bas\s+)")
                self._bind(scope, name)
        if isinstance(node, _FUNCTIONS):
            given = node.args
            for it in (
                *given.posonlyargs,
                *given.args,
                given.vararg,
                *given.kwonlyargs,
                given.kwarg,
            ):
                if it:
                    self._bind(inner, it.arg)
        for name, value in ast.iter_fields(node):
            # Decorators, defaults and bases are worked out in the scope around.
            is_inside = name == "body" or isinstance(node, _COMPREHENSIONS)
            children = value if isinstance(value, list) else [value]
            for child in children:
                if isinstance(child, ast.AST):
                    self._visit(child, inner if is_inside else scope, children)

    def _bind(self, scope: Scope, name: str, how: tuple[Import, ast.alias] | None = None) -> None:
        (scope.owner(name) if name in scope.declared else scope).bound.setdefault(name, []).append(
            how
        )

    def _mention(
        self, node: ast.stmt | ast.pattern | ast.excepthandler, scope: Scope, name: str, lead: str
    ) -> None:
        """For a name that has no node of its own, and so no offset."""
        start, end = self.span(node)
        if found := re.search(rf"{lead}({re.escape(name)})\b", self.text[start:end]):
            self.mentions.append(Mention(scope, name, start + found.start(1)))


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]
