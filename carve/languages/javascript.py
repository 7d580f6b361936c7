"""JavaScript and TypeScript."""

import re
from dataclasses import replace

from carve.languages.language import Language, Part, Shape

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
)
TYPESCRIPT = replace(JAVASCRIPT, name="typescript", suffixes="ts cts mts", interpreters="")
TSX = replace(TYPESCRIPT, name="tsx", suffixes="tsx")
