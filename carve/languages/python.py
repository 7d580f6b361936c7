import re
import warnings

from carve.languages.language import Language, Part, Shape
from carve.languages.marks import Home, Marks


def _compiles(text: str) -> bool:
    """The grammar lets pass an empty block, a lone `try` and much else that Python refuses."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "", "exec", dont_inherit=True)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return False
    return True


_MARKS = Marks(
    blocks="module block",
    call="_carveFILE(MARK)\n",
    recorder="""def _carveFILE(mark, hits={}, open=open):
    hits[mark] = hits.get(mark, 0) + 1
    if hits[mark] <= HITS:
        with open("LOG", "a") as log:
            log.write("%d\\n" % mark)
""",
    home=Home.FIRST_STATEMENT,
)

PYTHON = Language(
    "python",
    "py pyi",
    interpreters="python",
    nodes={
        Shape.ITEMS: "dictionary set tuple",
        Shape.NAMED_MEMBER: "default_parameter keyword_argument typed_default_parameter",
        Part.IMPORT: "future_import_statement import_from_statement",
        Part.RETURN: "raise_statement",
        Part.BRANCH: "match_statement",
        Part.CLAUSE: "except_clause",
    },
    wrappers={"decorated_definition": "definition"},
    stand_ins=(
        (r"\blazy +(import|from)\b", lambda it: it[1].ljust(len(it[0]))),
        # Unpacking in a comprehension.
        (
            r"(?<=[\[({])\s*\*\*?(?=[\w.]+(?:\(\S*\))?\s+(?:async )?for\b)",
            lambda it: " " * len(it[0]),
        ),
    ),
    compiles=_compiles,
    has_docstrings=True,
    filler=b"pass",
    allows_last_comma=True,
    simplest_statement=b"0",
    terminator=b"",
    is_file_scoped=True,
    assigning_declares=True,
    is_name_first=True,
    module_import=re.compile(r"\s*(?:lazy\s+)?(?:from\s+([\w.]+)\s+)?import\b"),
    marks=_MARKS,
    stub=b'raise NotImplementedError("cut")',
)
