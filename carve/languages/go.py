import re

from carve.languages.language import Language, Part, Shape

GO = Language(
    "go",
    "go",
    nodes={
        Shape.STATEMENTS: "const_declaration import_spec_list statement_list var_spec_list",
        Shape.BARE_STATEMENTS: "statement_list",
        Shape.ITEMS: "literal_value",
        Shape.FUNCTION_VALUE: "func_literal",
        Part.VALUE: "const_spec var_spec",
        Part.IMPORT: "import_spec",
        Part.BRANCH: "expression_switch_statement",
        Part.CLAUSE: "default_case expression_case",
    },
    declaration_group=re.compile(r"(const|var) \("),
    dead_end=b"panic(0)",
    allows_last_comma=True,
    refuses_unused=True,
    is_name_first=True,
    imports_one_name=True,
)
