from carve.languages.language import Language, Part

CSHARP = Language(
    "csharp",
    "cs",
    nodes={Part.TYPE: "struct_declaration", Part.BRANCH: "namespace_declaration using_statement"},
    dead_end=b"throw null;",
    is_compiled=True,
)
