"""C and C++."""

import re
from dataclasses import replace

from carve.languages.language import Language, Part, Shape
from carve.languages.marks import Home, Marks

_MARKS = Marks(
    blocks="compound_statement case_statement",
    call="carve_mark_FILE(MARK - FIRST, TEXT); ",
    declaration="int carve_MARK __attribute__((unused)) = carve_mark_FILE(MARK - FIRST, TEXT); ",
    # Weak, so that a header may hold it. It includes nothing, since that would fix the features.
    recorder="""#ifndef CARVE_MARKS
#define CARVE_MARKS
int carve_open(const char *, int, ...) __asm__("open");
long carve_write(int, const void *, unsigned long) __asm__("write");
int carve_close(int) __asm__("close");
#endif
#ifndef CARVE_MARKS_FILE
#define CARVE_MARKS_FILE
int carve_mark_FILE(int, const char *);
__attribute__((weak)) int carve_mark_FILE(int mark, const char *text) {
  static unsigned char hits[COUNT];
  int log;
  if (hits[mark] >= HITS) return 0;
  hits[mark]++;
  if ((log = carve_open("LOG", 02001)) < 0) __builtin_trap();
  carve_write(log, text, __builtin_strlen(text));
  return carve_close(log);
}
#endif
#line 1
""",
    home=Home.START,
    unmarked=r"[^;{()]*\bconste(?:xpr|val)\b",
)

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
        # The same in lower case, before a function's type.
        (
            r"(?m)^(?:(?=\w*_)\w{5,}\s+)+(?=(?!const\b)\w+[ \t*]+\w+ ?\()",
            lambda macros: re.sub(r"\w+", lambda it: "const".ljust(len(it[0])), macros[0]),
        ),
        # A C++ guard, which opens or closes half a block.
        (
            r'(?m)^# *if.*__cplusplus.*\s+(?:extern "C"\s*\{|\}).*\s+# *endif',
            lambda guard: "_(" + re.sub(".", " ", guard[0][2:-2]) + ");",
        ),
    ),
    family="c",
    is_compiled=True,
    stub=b"__builtin_trap();",
    marks=_MARKS,
)
CPP = replace(C, name="cpp", suffixes="cc cpp cxx hh hpp hxx", has_destructors=True)
