from carve.languages.language import Language, Part, Shape

RUBY = Language(
    "ruby",
    "rb",
    nodes={
        Shape.STATEMENTS: "body_statement do else ensure then",
        Shape.BARE_STATEMENTS: "body_statement then",
        Shape.ITEMS: "hash",
        Shape.FUNCTION_VALUE: "do_block",
        Part.FUNCTION: "method singleton_method",
        Part.BRANCH: "begin if unless",
        Part.LOOP: "for until while",
        Part.CLAUSE: "elsif ensure rescue",
    },
    allows_last_comma=True,
)
