"""JavaScript and TypeScript."""

import re
from dataclasses import replace

from carve.languages.language import Language, Part, Shape
from carve.languages.marks import Marks

_MARKS = Marks(
    blocks="program statement_block switch_case switch_default",
    # A function may be sent elsewhere as text. Jest lets its mocks use only names like this one.
    call='typeof mockCarveFILE == "function" && mockCarveFILE(MARK); ',
    # It is TypeScript as well, under the strictest options.
    recorder="""
function mockCarveFILE(mark = 0) {
  const hits = globalThis.Object(mockCarveFILE);
  if ((hits[mark] = (hits[mark] | 0) + 1) > HITS) return;
  const fs = '(process.getBuiltinModule || (it => process.mainModule.require(it)))("fs")';
  globalThis.Function(fs + '.appendFileSync("LOG", "' + mark + '\\\\n")')();
}
""",
    unmarked=r"(?:export\s+)?declare\b",
)

JAVASCRIPT = Language(
    "javascript",
    "js cjs mjs jsx",
    interpreters="node",
    nodes={
        Shape.STATEMENTS: "statement_block",
        Shape.HEADED_STATEMENTS: "switch_case switch_default",
        Shape.ITEMS: "export_clause named_imports object object_pattern object_type",
        Shape.FUNCTION_VALUE: "function_expression generator_function",
        Part.FUNCTION: "generator_function_declaration method_definition",
        Part.TYPE: "abstract_class_declaration type_alias_declaration",
        Part.BRANCH: "statement_block",
        Part.LOOP: "for_in_statement",
        Part.CLAUSE: "switch_case switch_default",
    },
    wrappers={"export_statement": "declaration"},
    stand_ins=(
        (r"\b(?:await +)?using(?= +[\w$]+ *(?:[=:]|of\b))", lambda it: "const".ljust(len(it[0]))),
        (
            r"(?<=\bimport )(?:defer(?= *\*)|source(?= +[\w$]+ +from\b))",
            lambda it: " " * len(it[0]),
        ),
    ),
    allows_last_comma=True,
    is_file_scoped=True,
    is_name_first=True,
    names_import=re.compile(r"\s*import\b(?:\s+defer(?=\s*\*))?(.*?)\bfrom\b", re.DOTALL),
    family="javascript",
    marks=_MARKS,
    stub=b'throw new Error("cut");',
)
TYPESCRIPT = replace(
    JAVASCRIPT, name="typescript", suffixes="ts cts mts", interpreters="", erases_types=True
)
TSX = replace(TYPESCRIPT, name="tsx", suffixes="tsx")
