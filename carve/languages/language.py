"""What there is to know of a language, and the node names that most grammars share."""

import enum
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from carve.languages.marks import Marks


class Part(enum.StrEnum):
    """What a piece of a file is, if it is one that could be cut."""

    FILE = "file"
    COMMENT = "comment"  # Blank lines and docstrings too.
    IMPORT = "import"
    FUNCTION = "function"
    TYPE = "type"
    VALUE = "value"  # An assignment or a declaration.
    EFFECT = "effect"  # An assignment whose right side calls something.
    STATEMENT = "statement"
    RETURN = "return"
    BRANCH = "branch"  # A statement that holds others: if, try, with, #if, a plain block.
    LOOP = "loop"
    CLAUSE = "clause"  # else, catch, case.
    DECORATOR = "decorator"
    PARAMETER = "parameter"
    ARGUMENT = "argument"
    ITEM = "item"  # Of a list or a mapping.
    LINE = "line"  # In no known language.
    BLOCK = "block"


class Shape(enum.Enum):
    """How a node holds parts, or stands among them."""

    STATEMENTS = enum.auto()
    BARE_STATEMENTS = enum.auto()  # With no brackets of their own.
    HEADED_STATEMENTS = enum.auto()  # Held directly, after a header.
    ITEMS = enum.auto()
    ARGUMENTS = enum.auto()
    PARAMETERS = enum.auto()
    FUNCTION_VALUE = enum.auto()
    NAMED_MEMBER = enum.auto()  # It ties a caller to a parameter by name, even within a line.
    ATTRIBUTE = enum.auto()  # It stands before what it is on, and must go with that.
    COMMENT = enum.auto()


_SHARED_NODES: Mapping[Part | Shape, str] = {
    Shape.STATEMENTS: """block class_body compound_statement declaration_list field_declaration_list
        interface_body match_block statements switch_block switch_body""",
    Shape.BARE_STATEMENTS: "block statements",
    Shape.HEADED_STATEMENTS: "case_statement preproc_elif preproc_else preproc_if",
    Shape.ITEMS: "array array_creation_expression enum_body field_initializer_list list use_list",
    Shape.ARGUMENTS: "argument_list arguments value_arguments",
    Shape.PARAMETERS: "formal_parameters parameter_list parameters",
    Shape.FUNCTION_VALUE: "anonymous_function arrow_function lambda_expression lambda_literal",
    Shape.COMMENT: "block_comment comment line_comment multiline_comment",
    Part.FUNCTION: """constructor_declaration function_declaration function_definition
        macro_definition method_declaration""",
    Part.TYPE: """class class_declaration class_definition enum_declaration interface_declaration
        record_declaration type_declaration type_definition""",
    Part.VALUE: "declaration field_declaration",
    Part.IMPORT: "import_declaration import_statement use_declaration using_directive",
    Part.RETURN: """break_statement continue_statement goto_statement return_statement
        throw_statement""",
    Part.BRANCH: """block compound_statement if_expression if_statement labeled_statement
        namespace_definition preproc_if switch_expression switch_statement try_statement
        with_statement""",
    Part.LOOP: "do_statement for_statement foreach_statement while_statement",
    Part.CLAUSE: """case_clause case_statement catch_clause elif_clause else else_clause
        finally_clause preproc_elif preproc_else""",
    Part.DECORATOR: "decorator",
}
_MEMBERS = {
    Shape.ITEMS: Part.ITEM,
    Shape.ARGUMENTS: Part.ARGUMENT,
    Shape.PARAMETERS: Part.PARAMETER,
}


@dataclass(frozen=True, eq=False)
class Language:
    """Facts about one language. All of them are hints: a wrong one costs runs, never the result."""

    name: str  # Also that of its grammar.
    suffixes: str
    interpreters: str = ""  # As a `#!` line names them.

    # The grammar's node names, beyond the shared ones.
    nodes: Mapping[Part | Shape, str] = field(default_factory=dict)
    # Nodes that only wrap a definition, each with the field that holds it.
    wrappers: Mapping[str, str] = field(default_factory=dict)
    # What the grammar stumbles on, each with something just as long that it reads alike.
    stand_ins: Sequence[tuple[str, Callable[[re.Match[str]], str]]] = ()
    # For a grammar that lets much pass: whether the language's own parser takes this text.
    compiles: Callable[[str], bool] | None = None
    has_docstrings: bool = False
    declaration_group: re.Pattern[str] | None = None  # What opens several declarations.

    # Mends.
    filler: bytes = b""  # Stands in an emptied body.
    dead_end: bytes = b""  # The same where a value must be returned: a statement that cannot end.
    result_mark: str = ""  # Before the type of a result that needs no `return`.
    allows_last_comma: bool = False
    refuses_unused: bool = False  # An import or a variable must go with its last use.

    # What a rewrite may put in a node's place. What the grammar does not take costs no run.
    simplest_type: bytes = b"int"
    simplest_statement: bytes = b";"
    terminator: bytes = b";"  # Makes a statement of an expression.

    # Names.
    is_data: bool = False  # Any word in it may name something elsewhere.
    is_file_scoped: bool = False  # A top-level name belongs to its file.
    assigning_declares: bool = False
    is_name_first: bool = False  # A parameter's name comes before its type.
    imports_one_name: bool = False  # An import names one thing, for its own file.
    # The head of an import from modules that are files. Its group is the module.
    module_import: re.Pattern[str] | None = None
    # The head of an import whose source comes last. Its group holds the names.
    names_import: re.Pattern[str] | None = None

    # Running, which the slice must know of.
    family: str = ""  # Languages of one family call each other, and are built together.
    marks: Marks | None = None
    is_compiled: bool = False  # Every name must be defined, even in code that never runs.
    erases_types: bool = False  # Many of the tools that run it never look at its types.
    ends_in_its_value: bool = False  # A block's last statement gives its result.
    has_destructors: bool = False  # A variable that nothing reads may still act.
    stub: bytes = (
        b""  # Stands for code that never ran, and fails if it does. By default `dead_end`.
    )

    def is_related(self, other: Language) -> bool:
        return self is other or bool(self.family and self.family == other.family)

    @property
    def runs(self) -> bool:
        return bool(self.marks or self.is_compiled)

    @property
    def trap(self) -> bytes:
        return self.stub or self.dead_end

    @functools.cached_property
    def kinds(self) -> Mapping[Part | Shape, frozenset[str]]:
        """The node names of each part and shape."""
        return {
            key: frozenset(f"{_SHARED_NODES.get(key, '')} {self.nodes.get(key, '')}".split())
            for key in (*Part, *Shape)
        }

    @functools.cached_property
    def parts(self) -> Mapping[str, Part]:
        """The part that a node is, by its name."""
        return {kind: part for part in Part for kind in self.kinds[part]}

    @functools.cached_property
    def lists(self) -> Mapping[str, Part]:
        """For a node that holds members between commas, the part that each of them is."""
        return {kind: part for shape, part in _MEMBERS.items() for kind in self.kinds[shape]}

    def parsable(self, text: str) -> str:
        for pattern, stand_in in self.stand_ins:
            text = re.sub(pattern, stand_in, text)
        return text


# Any other text. It has no grammar, and is cut along indentation and brackets.
TEXT = Language("text", "", is_data=True)
