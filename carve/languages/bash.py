from carve.languages.language import Language, Part, Shape
from carve.languages.marks import Marks

_MARKS = Marks(
    blocks="program compound_statement do_group if_statement elif_clause else_clause case_item",
    call='command echo MARK >>"LOG" || exit 99; ',
    # The mark would take the place of the command whose status these read.
    unmarked_statement=r"(?s).*?(?:\$\{?\?|PIPESTATUS)|(?:exit|return)\s*$",
)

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
    ends_in_its_value=True,
    marks=_MARKS,
)
