from carve.languages.language import Language, Part

SWIFT = Language(
    "swift", "swift", nodes={Part.BRANCH: "guard_statement"}, is_name_first=True, is_compiled=True
)
