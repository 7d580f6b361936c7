from carve.languages.language import Language, Part, Shape
from carve.languages.marks import Home, Marks

_MARKS = Marks(
    blocks="chunk block",
    call="carve_FILE(TEXT); ",
    recorder="""local carve_FILE; do local hits, open = {}, io.open
            carve_FILE = function(text) hits[text] = (hits[text] or 0) + 1
            if hits[text] <= HITS then local log = open("LOG", "a") log:write(text) log:close() end
            end end; """,
    home=Home.FIRST_STATEMENT,
)

LUA = Language(
    "lua",
    "lua",
    nodes={
        Shape.ITEMS: "table_constructor",
        Part.LOOP: "repeat_statement",
        Part.CLAUSE: "else_statement elseif_statement",
    },
    allows_last_comma=True,
    marks=_MARKS,
)
