"""Making JavaScript tests run by themselves, in place of their runner."""

import re

from ast_grep_py import SgNode

from carve.joining.javascript.parsed import ScriptModule, arguments_of, declared_by, walk
from carve.joining.joined import NeedsRunner
from carve.search.reading.syntax import extent

_CALLED = re.compile(
    r"(?:\w+\.)?(describe|suite|context|it|test|(?:before|after)(?:Each|All)?)(?:\.only)?"
)


def unwrap_tests(module: ScriptModule) -> None:
    """Put the body of each suite, test and set-up in place of its call."""
    if not _unwrap(module, module.statements):
        raise NeedsRunner


def _unwrap(module: ScriptModule, statements: list[SgNode]) -> bool:
    found = False
    for statement in statements:
        call = statement.child(0)
        callee = call.field("function") if call and call.kind() == "call_expression" else None
        called = callee and _CALLED.fullmatch(callee.text())
        callback = arguments_of(call)[-1] if call and called and arguments_of(call) else None
        if not (called and callback and (body := callback.field("body"))):
            continue
        found = True
        if called[1].startswith("after"):
            module.drop(statement)
            continue
        given = callback.field("parameters") or callback.field("parameter")
        used = {node.text() for node in walk(body) if node.kind() == "identifier"}
        if given and used & set(re.findall(r"\w+", given.text())):
            raise NeedsRunner
        (start, end), (first, last) = extent(statement), extent(body)
        inner = [node for node in body.children() if node.is_named()]
        names = [name for node in inner for name in declared_by(node)]
        awaits = callback.text().startswith("async")
        returns = any(node.kind() == "return_statement" for node in inner)
        if body.kind() != "statement_block" or returns or (awaits and not module.is_esm):
            module.replace(start, extent(callback)[0], "await (" if module.is_esm else ";(")
            module.replace(extent(callback)[1], end, ")();")
        elif set(names) & set(module.declared):
            module.replace(start, first, "")
            module.replace(last, end, "")
            _unwrap(module, inner)
        else:
            module.declared += names
            module.replace(start, first + 1, "")
            module.replace(last - 1, end, "")
            lost = module.indent_at(extent(inner[0])[0]) if inner else ""
            _dedent(module, body, lost)
            _unwrap(module, inner)
    return found


def _dedent(module: ScriptModule, body: SgNode, indent: str) -> None:
    first, last = extent(body)
    strings = [extent(node) for node in body.find_all(kind="template_string")]
    for start in (it for it in module.starts if first < it < last):
        is_in_string = any(opens < start < closes for opens, closes in strings)
        if module.text.startswith(indent, start) and not is_in_string:
            module.replace(start, start + len(indent), "")
