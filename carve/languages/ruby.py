from carve.languages.language import Language, Part, Shape
from carve.languages.marks import Marks

_MARKS = Marks(
    blocks="program body_statement block_body then else do ensure",
    call='::IO.write("LOG", TEXT, mode: "a") if (($carve ||= ::Hash.new(0))[MARK] += 1) <= HITS; ',
)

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
    ends_in_its_value=True,
    marks=_MARKS,
    stub=b'raise "cut"',
)
