from carve.languages.language import Language, Part, Shape

JAVA = Language(
    "java",
    "java",
    nodes={
        Shape.STATEMENTS: "constructor_body enum_body_declarations",
        Shape.HEADED_STATEMENTS: "switch_block_statement_group",
        Shape.ITEMS: "array_initializer",
        Part.VALUE: "local_variable_declaration",
        Part.BRANCH: "try_with_resources_statement",
        Part.LOOP: "enhanced_for_statement",
        Part.CLAUSE: "switch_block_statement_group",
    },
    dead_end=b"throw null;",
    imports_one_name=True,
)
