from carve.languages.language import Language, Part
from carve.languages.marks import Marks

_MARKS = Marks(
    blocks="program compound_statement case_statement default_statement",
    call="($GLOBALS['carveMARK'] = ($GLOBALS['carveMARK'] ?? 0) + 1) > HITS "
    """or file_put_contents("LOG", TEXT, FILE_APPEND) or exit(99); """,
)

PHP = Language(
    "php",
    "php",
    nodes={Part.IMPORT: "namespace_use_declaration", Part.CLAUSE: "else_if_clause"},
    allows_last_comma=True,
    marks=_MARKS,
    stub=b'throw new \\Error("cut");',
)
