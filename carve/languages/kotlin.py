from carve.languages.language import Language, Part, Shape

KOTLIN = Language(
    "kotlin",
    "kt kts",
    nodes={
        Shape.STATEMENTS: "import_list",
        Shape.PARAMETERS: "function_value_parameters",
        Part.IMPORT: "import_header",
        Part.BRANCH: "try_expression when_expression",
        Part.CLAUSE: "catch_block finally_block when_entry",
    },
    dead_end=b"TODO()",
    allows_last_comma=True,
    is_name_first=True,
    imports_one_name=True,
    is_compiled=True,
    ends_in_its_value=True,
)
