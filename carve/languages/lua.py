from carve.languages.language import Language, Part, Shape

LUA = Language(
    "lua",
    "lua",
    nodes={
        Shape.ITEMS: "table_constructor",
        Part.LOOP: "repeat_statement",
        Part.CLAUSE: "else_statement elseif_statement",
    },
    allows_last_comma=True,
)
