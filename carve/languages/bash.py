from carve.languages.language import Language, Part, Shape

BASH = Language(
    "bash",
    "sh bash",
    interpreters="bash sh",
    nodes={
        Shape.STATEMENTS: "do_group",
        Shape.HEADED_STATEMENTS: "case_item elif_clause else_clause if_statement",
        Part.LOOP: "c_style_for_statement",
        Part.CLAUSE: "case_item",
    },
    filler=b":",
    is_data=True,
)
