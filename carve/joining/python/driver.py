"""The lines that call a Python test, in place of its runner."""

import ast
from collections.abc import Iterator, Sequence

from carve.joining.joined import NeedsRunner
from carve.joining.python.flatten import Flattener, Project, Variable, is_main_guard
from carve.joining.python.scopes import PythonModule

type Function = ast.FunctionDef | ast.AsyncFunctionDef
_BUILT_IN_FIXTURES = {
    "tmp_path": ("import pathlib, tempfile", "pathlib.Path(tempfile.mkdtemp())"),
    "monkeypatch": ("import pytest", "pytest.MonkeyPatch()"),
}


def functions_of(node: ast.Module | ast.ClassDef) -> Iterator[Function]:
    return (it for it in node.body if isinstance(it, ast.FunctionDef | ast.AsyncFunctionDef))


class Driver:
    """Calls every test that survives, since the failing one may need those before it."""

    def __init__(
        self, project: Project, flat: Flattener, tests: PythonModule, setups: Sequence[PythonModule]
    ) -> None:
        """`setups` are the conftest modules."""
        self._project, self._flat, self._module = project, flat, tests
        self._imports: dict[str, None] = {}
        self._lines: list[str] = []
        self._depth = 0
        self._values: dict[str, str] = {}  # Of the present test's parameters and fixtures.
        self._variables: dict[str, str] = {}
        self._fixtures = {
            function.name: (module, function, decorator)
            for module in (*setups, tests)
            for function in functions_of(module.tree)
            for decorator in function.decorator_list
            if _called(decorator).endswith("fixture")
        }

    def lines(self) -> list[str]:
        """Also takes from the modules what only a runner understands."""
        module = self._module
        for holder, _, decorator in self._fixtures.values():
            _remove(holder, decorator)
        for function in functions_of(module.tree):
            if function.name in ("setUpModule", "setup_module"):
                self._add(
                    f"{self._name(module, function.name)}({'None' * len(function.args.args)})"
                )
        tests = [
            it
            for it in functions_of(module.tree)
            if it.name.startswith("test") and it.name not in self._fixtures
        ]
        for node in module.tree.body:
            if isinstance(node, ast.If) and is_main_guard(node.test):
                module.replace(*module.span(node), "")
            elif isinstance(node, ast.ClassDef):
                self._drive_class(node)
            elif node in tests:
                assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
                self._drive(node, self._name(module, node.name), node.args.args, [])
        if not self._lines:
            raise NeedsRunner
        return [*self._imports, *self._lines]

    def _drive_class(self, node: ast.ClassDef) -> None:
        family = self._family(self._module, node)
        methods = {it.name: it for member in reversed(family) for it in functions_of(member)}
        is_case = any("TestCase" in ast.unparse(it) for member in family for it in member.bases)
        tests = [it for name, it in methods.items() if name.startswith("test")]
        if not tests or not (is_case or node.name.startswith("Test")):
            return
        name = self._name(self._module, node.name)
        self._lines += [f"{name}.{it}()" for it in ("setUpClass", "setup_class") if it in methods]
        for test in sorted(tests, key=lambda it: it.name) if is_case else tests:
            case = f"{name}()"
            if setups := [methods[it] for it in ("setUp", "setup_method") if it in methods]:
                case = self._variable("case")
                self._lines.append(f"{case} = {name}()")
                for setup in setups:
                    self._lines.append(
                        f"{case}.{setup.name}({'None' * (len(setup.args.args) > 1)})"
                    )
            parameters = [] if is_case else test.args.args[1:]
            self._drive(test, f"{case}.{test.name}", parameters, node.decorator_list)

    def _family(self, module: PythonModule, node: ast.ClassDef) -> list[ast.ClassDef]:
        """The class, and those of its ancestors that are in the tree."""
        family = [node]
        for base in node.bases:
            first, *rest = ast.unparse(base).split(".")
            meaning = self._project.meaning(module, module.scope, first)
            while rest and isinstance(meaning, PythonModule):
                meaning = self._project.member(meaning, rest.pop(0))
            for it in meaning.module.tree.body if isinstance(meaning, Variable) else ():
                assert isinstance(meaning, Variable)
                if isinstance(it, ast.ClassDef) and it.name == meaning.name and it is not node:
                    family += self._family(meaning.module, it)
        return family

    def _drive(
        self, test: Function, callee: str, parameters: list[ast.arg], outer: list[ast.expr]
    ) -> None:
        module, self._depth, self._values = self._module, 0, {}
        for decorator in (*outer, *test.decorator_list):
            match decorator:
                case ast.Call(_, [names, cases, *_]) if _called(decorator).endswith("parametrize"):
                    self._loop(names, cases)
            if ".mark." in _called(decorator):
                _remove(module, decorator)
        for name, (_, _, decorator) in self._fixtures.items():
            if "autouse=True" in ast.unparse(decorator):
                self._value(name, test)
        call = f"{callee}({self._arguments(test, parameters)})"
        if isinstance(test, ast.AsyncFunctionDef):
            self._imports["import asyncio"] = None
            call = f"asyncio.run({call})"
        self._add(call)
        self._show_values(test)

    def _loop(self, names: ast.expr, cases: ast.expr) -> None:
        module = self._module
        try:
            given = ast.literal_eval(names)
        except ValueError:
            raise NeedsRunner from None
        words = given.replace(",", " ").split() if isinstance(given, str) else given
        self._values |= {word: self._variable(word) for word in words}
        targets = ", ".join(self._values[word] for word in words)
        targets += "," * (len(words) == 1 and not isinstance(given, str))
        listed = ast.parse(f"({module.edited(*module.span(cases))})", mode="eval").body
        for at, case in enumerate(getattr(listed, "elts", ())):
            if isinstance(case, ast.Call) and _called(case).endswith("pytest.param"):
                is_bare = len(words) == 1 and isinstance(given, str)
                listed.elts[at] = case.args[0] if is_bare else ast.Tuple(case.args)  # type: ignore[attr-defined]
        self._add(f"for {targets} in {ast.unparse(listed)}:")
        self._depth += 1

    def _arguments(self, function: Function, parameters: list[ast.arg]) -> str:
        required = parameters[: len(parameters) - len(function.args.defaults)]
        # `mock.patch` fills the first ones.
        patches = sum(
            isinstance(it, ast.Call) and _called(it).endswith("patch") and len(it.args) == 1
            for it in function.decorator_list
        )
        values = {it.arg: self._value(it.arg, function) for it in required[patches:]}
        return ", ".join(f"{name}={value}" if patches else value for name, value in values.items())

    def _value(self, name: str, user: Function) -> str:
        if name in self._values:
            return self._values[name]
        if name in self._fixtures and self._fixtures[name][1] is not user:
            module, function, _ = self._fixtures[name]
            maker = self._name(module, name)
            value = f"{maker}({self._arguments(function, function.args.args)})"
            if any(isinstance(it, ast.Yield) for it in ast.walk(function)):
                # A generator that nothing holds would be closed, and tear its value down.
                holder = self._variable(f"{name}_fixture")
                self._add(f"{holder} = {value}")
                value = f"next({holder})"
        elif name in _BUILT_IN_FIXTURES:
            needed, value = _BUILT_IN_FIXTURES[name]
            self._imports[needed] = None
        elif not any(isinstance(it, ast.Name) and it.id == name for it in ast.walk(user)):
            return "None"
        else:
            raise NeedsRunner
        self._values[name] = self._variable(f"{name}_value")
        self._add(f"{self._values[name]} = {value}")
        return self._values[name]

    def _show_values(self, test: Function) -> None:
        """pytest prints what an `assert` compared. Python itself has to be told to."""
        module = self._module
        for node in ast.walk(test) if test in ast.walk(module.tree) else ():
            match node:
                case ast.Assert(ast.Compare(left, [_], [right]), None):
                    shown = []
                    for side, name in ((left, "left"), (right, "right")):
                        start, end = module.span(side)
                        text = module.edited(start, end)
                        if not isinstance(side, ast.Name) and not _is_short_constant(side):
                            name += "_" * sum(
                                it.id == name for it in ast.walk(test) if isinstance(it, ast.Name)
                            )
                            module.replace(start, end, f"({name} := {text})")
                            text = name
                        shown.append(text)
                    end = module.span(node)[1]
                    module.replace(end, end, f", ({', '.join(shown)})")

    def _variable(self, wish: str) -> str:
        """One test's variables can serve the next."""
        if wish not in self._variables:
            self._variables[wish] = self._flat.namespace.claim(wish, self._module)
        return self._variables[wish]

    def _name(self, module: PythonModule, name: str) -> str:
        return self._flat.name_of(Variable(module, name), module)

    def _add(self, line: str) -> None:
        self._lines.append("    " * self._depth + line)


def _called(decorator: ast.expr) -> str:
    return ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator)


def _remove(module: PythonModule, decorator: ast.expr) -> None:
    start, end = module.span(decorator)
    module.replace(module.text.rindex("@", 0, start), end, "")


def _is_short_constant(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and len(ast.unparse(node)) < 30
