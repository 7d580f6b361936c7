"""Where a file defines its tests, and what is left of it without them."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ast_grep_py import SgNode

from carve.languages import language_of
from carve.search.reading.syntax import extent, parse
from carve.tree.delta import Span, Spans, combine
from carve.tree.tree import Tree

_MARK = re.compile(
    rb"def test|class \w*Test|func Test|#\[[\w:]*test|@\w*Test\b"
    rb"|\b(?:it|test|specify|describe)(?:[.(]| ['\"{d])"
)
_MAX_BYTES = 2 << 20
_SEPARATOR = r"(?:::| > |[ .#$]|(?=[.#]))"
_PLACEHOLDER = r"%[\w#]|[$#]\{.*?\}|\$[\w.]+|\\."
_CALLEE = re.compile(
    r"[xf]?(?:it|test|specify|(describe|context|suite))"
    r"(?:\.(?:only|skip|todo|concurrent|sequential|fail\w*|each|for|skipIf|runIf)\b(?:[(`].*)?)*",
    re.DOTALL,
)


@dataclass(frozen=True)
class Definition:
    """A test, or a class or other group of tests."""

    title: str | None  # None if it is computed.
    first: SgNode  # Its decorators and attributes belong to it.
    last: SgNode
    is_group: bool = False
    is_optional: bool = True  # Whether a group can go once its tests have.

    @property
    def pattern(self) -> str:
        literal = re.split(_PLACEHOLDER, "%s" if self.title is None else self.title)
        return ".*".join(map(re.escape, literal))

    @property
    def is_literal(self) -> bool:
        return self.title is not None and not re.search(_PLACEHOLDER, self.title)


type _Chain = tuple[Definition, ...]  # A definition, after the groups that it is in.


def _field(node: SgNode, name: str) -> str:
    return found.text() if (found := node.field(name)) else ""


def _title(call: SgNode) -> str | None:
    arguments = call.field("arguments")
    first = next((it for it in arguments.children() if it.is_named()), None) if arguments else None
    return first.text()[1:-1] if first and first.kind() in ("string", "template_string") else None


def _in_python(node: SgNode) -> Definition | None:
    inner = node.field("definition") if node.kind() == "decorated_definition" else node
    if not inner or inner.kind() not in ("function_definition", "class_definition"):
        return None
    name = _field(inner, "name")
    if inner.kind() == "class_definition":
        uses = len(re.findall(rf"\b{name}\b", node.ancestors()[-1].text()))
        is_case = "Test" in name + _field(inner, "superclasses")
        return Definition(name, node, node, is_group=True, is_optional=is_case and uses == 1)
    is_fixture = "fixture" in node.text().partition("def ")[0]
    return Definition(name, node, node) if name.startswith("test") and not is_fixture else None


def _in_javascript(node: SgNode) -> Definition | None:
    call = node.child(0) if node.kind() == "expression_statement" else None
    callee = call and _CALLEE.fullmatch(_field(call, "function"))
    return Definition(_title(call), node, node, bool(callee[1])) if call and callee else None


def _in_ruby(node: SgNode) -> Definition | None:
    method = _field(node, "method") if node.kind() == "call" and node.field("block") else ""
    is_group = method in ("describe", "context", "feature")
    is_test = method in ("it", "specify", "example", "scenario", "its")
    return Definition(_title(node), node, node, is_group) if is_group or is_test else None


def _in_go(node: SgNode) -> Definition | None:
    name = _field(node, "name") if node.kind() == "function_declaration" else ""
    is_test = re.match(r"Test(?!Main$)|Example|Fuzz|Benchmark", name)
    return Definition(name, node, node) if is_test else None


def _in_rust(node: SgNode) -> Definition | None:
    if node.kind() == "mod_item":
        return Definition(_field(node, "name"), node, node, is_group=True, is_optional=False)
    first, is_test = node, False
    while node.kind() == "function_item" and (it := first.prev()) and it.kind() == "attribute_item":
        first, is_test = it, is_test or bool(re.match(r"#\[[\w:]*test\b", it.text()))
    return Definition(_field(node, "name"), first, node) if is_test else None


def _in_java(node: SgNode) -> Definition | None:
    if node.kind() == "class_declaration":
        return Definition(_field(node, "name"), node, node, is_group=True, is_optional=False)
    modifiers = node.child(0) if node.kind() == "method_declaration" else None
    is_test = modifiers and re.search(r"@[\w.]*Test\b", modifiers.text())
    return Definition(_field(node, "name"), node, node) if is_test else None


def _is_value(node: SgNode) -> bool:
    return node.is_named() and node.kind() != "comment"


def _case_lists(test: SgNode) -> Iterator[SgNode]:
    """Those of pytest's `parametrize`, and of JavaScript's `each`, unless ids go with them."""
    for part in test.children():
        call = part.child(1) if part.kind() == "decorator" else part.field("function")
        arguments = call and call.field("arguments")
        if (
            call
            and arguments
            and re.search(r"\.(?:parametrize|each|for)$", _field(call, "function"))
        ):
            is_pinned = re.search(r"\bids ?= ?[\[(]", arguments.text())
            lists = [it for it in arguments.children() if it.kind() in ("list", "array")]
            yield from lists[-1:] if not is_pinned else ()


def only_cases(table: Sequence[tuple[int, int]], kept: Collection[int]) -> Spans:
    """What to cut from a list, commas included, to leave these of its items."""
    last = max(kept)
    before = [(table[at][0], table[at + 1][0], b"") for at in range(last) if at not in kept]
    after = [(table[last][1], table[-1][1], b"")] * (last < len(table) - 1)
    return combine(before + after)


_READERS: dict[str, Callable[[SgNode], Definition | None]] = {
    **dict.fromkeys(("javascript", "typescript", "tsx"), _in_javascript),
    **{"python": _in_python, "ruby": _in_ruby, "go": _in_go, "rust": _in_rust, "java": _in_java},
}


def may_define_tests(tree: Tree, path: str) -> bool:
    entry = tree.snapshot.entries[path]
    is_source = entry.lines and entry.size < _MAX_BYTES and language_of(path).name in _READERS
    return bool(is_source and _MARK.search(tree.original(path)))


class TestFile:
    """The tests of one file, as it was before any cut."""

    def __init__(self, tree: Tree, path: str) -> None:
        self._data, language = tree.original(path), language_of(path)
        self._root = parse(self._data.decode("utf-8-sig", "replace"), language)
        self._language = language.name
        self._chains = list(self._walk(_READERS[language.name]))
        self._tests = [chain for chain in self._chains if not chain[-1].is_group]
        self._lines = self._data.split(b"\n")
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self._lines)]

    def names(self, separator: str | None) -> list[str]:
        """Of the tests whose titles are spelled out, with as many of their groups' as are."""
        tails = (
            [it.title or "" for it in itertools.takewhile(lambda it: it.is_literal, chain[::-1])]
            for chain in self._tests
        )
        return [separator.join(tail[::-1]) if separator else tail[0] for tail in tails if tail]

    def defines(self, name: str) -> bool:
        return any(chain[-1].is_literal for chain in self._matching(name))

    def without_tests_but(self, names: Iterable[str]) -> Spans:
        names = list(names)
        kept = {id(part) for name in names for chain in self._matching(name) for part in chain}
        words = {word for name in names for word in re.findall(r"\w+", name)}
        gone = [
            it
            for *_, it in self._chains
            if id(it) not in kept
            and it.is_optional
            and not (self._language == "python" and it.is_group and it.title in words)
        ]
        spans = {it.last: span for it in gone if (span := self._span(it.first, it.last))}
        if self._language == "python":
            spans |= dict(self._fillers(spans))
        cut = combine(spans.values())
        return combine([*cut, *self._unused_imports(cut)]) if self._language == "go" else cut

    def tables(self, name: str) -> list[list[tuple[int, int]]]:
        """Where the cases of a test lie, for each list that is written out as its parameters."""
        text = self._root.text()
        start = self._data.find(text.encode())  # Not found if a byte was not UTF-8.

        def offset(at: int) -> int:
            return start + len(text[: at - extent(self._root)[0]].encode())

        lists = (found for *_, test in self._matching(name) for found in _case_lists(test.first))
        rows = ([it for it in each.children() if _is_value(it)] for each in lists if start >= 0)
        return [
            [(offset(first), offset(last)) for first, last in map(extent, row)]
            for row in rows
            if len(row) > 1
        ]

    def _walk(self, read: Callable[[SgNode], Definition | None]) -> Iterator[_Chain]:
        pending: list[tuple[SgNode, _Chain]] = [(self._root, ())]
        while pending:
            node, outer = pending.pop()
            if found := read(node):
                yield (outer := (*outer, found))
                if not found.is_group:
                    continue
            node = node.field("definition") or node  # What Python's decorators stand before.
            if node.kind() != "function_definition":
                pending += [(it, outer) for it in reversed(node.children()) if not it.is_leaf()]

    def _matching(self, name: str) -> list[_Chain]:
        """The tests that fit a name best. A runner may add a module before it, and parameters."""

        def fit(chain: _Chain) -> tuple[bool, int, bool]:
            titles = [it.pattern for it in chain]
            tails = (_SEPARATOR.join(titles[at:]) for at in range(len(chain)))
            parts = sum(bool(re.search(rf"(?:^|[ .:#]){tail}(?:$|[\[/])", name)) for tail in tails)
            return chain[-1].is_literal and parts > 0, parts, parts == len(chain)

        fits = list(map(fit, self._tests))
        best = max(fits, default=(False, 0, False))
        return [it for it, own in zip(self._tests, fits, strict=True) if best[1] and own == best]

    def _span(self, first: SgNode, last: SgNode) -> Span | None:
        """Its lines and the blank ones after them, if nothing else stands on those."""
        top, bottom = first.range().start.line, last.range().end.line
        data = self._data[self._starts[top] : self._starts[bottom + 1]]
        text = data.decode("utf-8", "replace").strip()
        if not (text.startswith(first.text().strip()) and text.endswith(last.text().strip())):
            return None
        while bottom + 1 < len(self._lines) and not self._lines[bottom + 1].strip():
            bottom += 1
        return self._starts[top], min(self._starts[bottom + 1], len(self._data)), b""

    def _fillers(self, spans: dict[SgNode, Span]) -> Iterator[tuple[SgNode, Span]]:
        """Where a block of Python would be left empty, its last test becomes `pass`."""
        for node, (start, end, _) in spans.items():
            block = node.parent()
            if block and block.kind() == "block" and not node.next():
                members = (it for it in block.children() if it.kind() != "comment")
                if all(member in spans for member in members):
                    text = self._data[start:end]
                    indent = len(text) - len(text.lstrip())
                    yield node, (start + indent, start + len(text.rstrip()), b"pass")

    def _unused_imports(self, cut: Sequence[Span]) -> Iterator[Span]:
        """Go refuses to compile them."""
        edges = [0, *(at for start, end, _ in cut for at in (start, end)), len(self._data)]
        left = b"".join(self._data[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
        for spec in self._root.find_all(kind="import_spec"):
            package = re.sub(r"[./]v\d+$", "", _field(spec, "path")[1:-1])
            name = _field(spec, "name") or re.split(r"[/-]", package)[-1]
            use = re.compile(rb"\b%b\.\w" % re.escape(name.encode()))
            parent = spec.parent()
            whole = parent if parent and parent.kind() == "import_declaration" else spec
            if use.search(self._data) and not use.search(left):
                yield from filter(None, [self._span(whole, whole)])
