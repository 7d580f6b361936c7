import re

from carve.languages.language import Language, Part, Shape
from carve.languages.marks import Marks

_MARKS = Marks(
    blocks="block statement_list expression_case type_case default_case communication_case",
    call="carveMarkFILE(MARK-FIRST, TEXT); ",
    imports=(r"(?m)^package +\w+", '; import (carveos "os"; carveatomic "sync/atomic")'),
    recorder="""
var carveHitsFILE [COUNT]int32

func carveMarkFILE(mark int, text string) {
	if hits := &carveHitsFILE[mark]; carveatomic.LoadInt32(hits) < HITS {
		carveatomic.AddInt32(hits, 1)
		log, err := carveos.OpenFile("LOG", carveos.O_WRONLY|carveos.O_APPEND, 0)
		if err != nil {
			panic(err)
		}
		log.WriteString(text)
		log.Close()
	}
}
""",
)

GO = Language(
    "go",
    "go",
    nodes={
        Shape.STATEMENTS: "const_declaration import_spec_list statement_list var_spec_list",
        Shape.BARE_STATEMENTS: "statement_list",
        Shape.ITEMS: "literal_value",
        Shape.FUNCTION_VALUE: "func_literal",
        Part.VALUE: "const_spec var_spec",
        Part.IMPORT: "import_spec",
        Part.BRANCH: "expression_switch_statement",
        Part.CLAUSE: "default_case expression_case",
    },
    declaration_group=re.compile(r"(const|var) \("),
    dead_end=b"panic(0)",
    allows_last_comma=True,
    refuses_unused=True,
    is_name_first=True,
    imports_one_name=True,
    is_compiled=True,
    marks=_MARKS,
)
