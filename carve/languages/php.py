from carve.languages.language import Language, Part

PHP = Language(
    "php",
    "php",
    nodes={Part.IMPORT: "namespace_use_declaration", Part.CLAUSE: "else_if_clause"},
    allows_last_comma=True,
)
