"""Which grammar reads a file, and what the grammars call things.

Tree-sitter grammars share most of their vocabulary, so one set of names serves them all.
"""

import re

from carve.search.reading.outline import Part

_SUFFIXES = {
    "bash": "sh bash",
    "c": "c h",
    "cpp": "cc cpp cxx hh hpp hxx",
    "csharp": "cs",
    "css": "css",
    "go": "go",
    "java": "java",
    "javascript": "js cjs mjs jsx",
    "json": "json jsonl ndjson",
    "kotlin": "kt kts",
    "lua": "lua",
    "php": "php",
    "python": "py pyi",
    "ruby": "rb",
    "rust": "rs",
    "scala": "scala",
    "swift": "swift",
    "tsx": "tsx",
    "typescript": "ts cts mts",
}
_BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_BY_INTERPRETER = {"python": "python", "node": "javascript", "bash": "bash", "sh": "bash"}

# In these a top-level name belongs to its file. In the rest, any file can use it.
FILE_SCOPED = {"python", "javascript", "typescript", "tsx"}
FILLERS = {"python": b"pass", "bash": b":"}
# In these a function that returns a value needs some statement that cannot end.
DEAD_ENDS = {
    "go": b"panic(0)",
    "rust": b"todo!()",
    "java": b"throw null;",
    "csharp": b"throw null;",
    "kotlin": b"TODO()",
}
# In these an import names one thing, for its own file.
NAMED_IMPORTS = {"go", "java", "kotlin", "scala"}
# In these a list may end with a comma.
LOOSE_COMMAS = {*FILE_SCOPED, "go", "rust", "ruby", "php", "kotlin", "lua"}
COMMENTS = ("comment", "line_comment", "block_comment", "multiline_comment")


def language_of(path: str, text: str) -> str | None:
    name = path.rpartition("/")[2]
    if "." in name:
        return _BY_SUFFIX.get(name.rpartition(".")[2].lower())
    interpreter = re.match(r"#!.*\b(python|node|bash|sh)[\d.]*\b", text[:200])
    return _BY_INTERPRETER[interpreter[1]] if interpreter else None


# A macro such as API or INLINE before a declaration, and a C++ guard, which opens half a block.
_C_ATTRIBUTE = re.compile(r"(?m)^(?:static |extern )?[A-Z][A-Z\d]*_[A-Z\d_]{3,}(?=\s+\w+[\s*]+\w)")
_C_GUARD = re.compile(r'(?m)^# *if.*__cplusplus.*\s+(?:extern "C"\s*\{|\}).*\s+# *endif')


def parsable(text: str, language: str) -> str:
    """The text with what the grammar would stumble on replaced by something just as long."""
    if language not in ("c", "cpp"):
        return text
    text = _C_ATTRIBUTE.sub(lambda macro: "const".ljust(len(macro[0])), text)
    return _C_GUARD.sub(lambda guard: "_(" + re.sub(".", " ", guard[0][2:-2]) + ");", text)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


CODE_LISTS = _words(
    """block statement_block compound_statement class_body declaration_list field_declaration_list
    statement_list statements switch_body switch_block body_statement constructor_body do_group
    interface_body enum_body_declarations template_body match_block then import_spec_list
    var_spec_list const_declaration"""
)
BARE_LISTS = _words("block body_statement then statements statement_list")
# These hold their statements directly, after a header.
OPEN_LISTS = _words(
    """preproc_if preproc_ifdef preproc_else preproc_elif case_statement switch_case switch_default
    switch_block_statement_group case_item"""
)
SHELL_OPEN_LISTS = _words("if_statement else_clause elif_clause")
ITEM_LISTS = {
    **dict.fromkeys(
        _words(
            """object array list dictionary tuple set hash initializer_list enumerator_list
            literal_value array_initializer field_initializer_list enum_variant_list enum_body
            array_expression table_constructor array_creation_expression object_type
            object_pattern named_imports export_clause use_list"""
        ),
        Part.ITEM,
    ),
    **dict.fromkeys(_words("argument_list arguments value_arguments"), Part.ARGUMENT),
    **dict.fromkeys(_words("parameters parameter_list formal_parameters"), Part.PARAMETER),
}
FUNCTION_VALUES = _words(
    """arrow_function function_expression generator_function func_literal lambda_expression
    closure_expression lambda_literal do_block anonymous_function"""
)
# These are units even where they share a line, since they tie a caller to a parameter by name.
NAMED_MEMBERS = _words("keyword_argument default_parameter typed_default_parameter")
WRAPPERS = {"decorated_definition": "definition", "export_statement": "declaration"}

PARTS = {
    kind: part
    for part, kinds in {
        Part.FUNCTION: """function_definition function_declaration generator_function_declaration
            method_definition method_declaration constructor_declaration function_item method
            singleton_method preproc_function_def macro_definition""",
        Part.TYPE: """class_definition class_declaration abstract_class_declaration class
            interface_declaration enum_declaration record_declaration struct_declaration
            type_alias_declaration type_definition type_declaration struct_specifier enum_specifier
            union_specifier class_specifier struct_item enum_item trait_item type_item""",
        Part.VALUE: """declaration field_declaration local_variable_declaration preproc_def
            const_item static_item const_spec var_spec""",
        Part.IMPORT: """import_statement import_from_statement future_import_statement
            import_declaration import_spec preproc_include use_declaration using_directive""",
        Part.RETURN: """return_statement raise_statement throw_statement break_statement
            continue_statement goto_statement""",
        Part.BRANCH: """if_statement try_statement with_statement switch_statement match_statement
            preproc_if preproc_ifdef compound_statement statement_block block labeled_statement
            if unless begin impl_item mod_item namespace_definition linkage_specification
            expression_switch_statement try_with_resources_statement switch_expression""",
        Part.LOOP: """for_statement for_in_statement while_statement do_statement
            enhanced_for_statement for_range_loop c_style_for_statement""",
        Part.CLAUSE: """else_clause elif_clause except_clause finally_clause catch_clause
            preproc_else preproc_elif case_statement switch_case switch_default case_clause
            expression_case default_case switch_block_statement_group case_item else elsif rescue
            ensure""",
        Part.DECORATOR: "decorator",
    }.items()
    for kind in kinds.split()
}
