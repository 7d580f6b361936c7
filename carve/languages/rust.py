from carve.languages.language import Language, Part, Shape

RUST = Language(
    "rust",
    "rs",
    nodes={
        Shape.ITEMS: "array_expression enum_variant_list",
        Shape.FUNCTION_VALUE: "closure_expression",
        Shape.ATTRIBUTE: "attribute_item",
        Part.FUNCTION: "function_item",
        Part.TYPE: "enum_item struct_item trait_item type_item",
        Part.VALUE: "const_item static_item",
        Part.BRANCH: "impl_item mod_item",
    },
    dead_end=b"todo!()",
    result_mark="->",
    allows_last_comma=True,
    is_name_first=True,
)
