from carve.languages.language import Language, Part, Shape

SCALA = Language(
    "scala",
    "scala",
    nodes={
        Shape.STATEMENTS: "template_body",
        Part.TYPE: "object_definition trait_definition",
        Part.LOOP: "for_expression while_expression",
    },
    is_name_first=True,
    imports_one_name=True,
    is_compiled=True,
    ends_in_its_value=True,
)
