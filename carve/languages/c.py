"""C and C++."""

import re
from dataclasses import replace

from carve.languages.language import Language, Part, Shape

C = Language(
    "c",
    "c h",
    nodes={
        Shape.HEADED_STATEMENTS: "preproc_ifdef",
        Shape.ITEMS: "enumerator_list initializer_list",
        Part.FUNCTION: "preproc_function_def",
        Part.TYPE: "class_specifier enum_specifier struct_specifier union_specifier",
        Part.VALUE: "preproc_def",
        Part.IMPORT: "preproc_include",
        Part.BRANCH: "linkage_specification preproc_ifdef",
        Part.LOOP: "for_range_loop",
    },
    stand_ins=(
        # A macro such as API or INLINE before a declaration.
        (
            r"(?m)^(?:static |extern )?[A-Z][A-Z\d]*_[A-Z\d_]{3,}(?=\s+\w+[\s*]+\w)",
            lambda macro: "const".ljust(len(macro[0])),
        ),
        # A C++ guard, which opens or closes half a block.
        (
            r'(?m)^# *if.*__cplusplus.*\s+(?:extern "C"\s*\{|\}).*\s+# *endif',
            lambda guard: "_(" + re.sub(".", " ", guard[0][2:-2]) + ");",
        ),
    ),
)
CPP = replace(C, name="cpp", suffixes="cc cpp cxx hh hpp hxx")
