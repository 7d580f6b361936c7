from carve.languages.language import Language, Part, Shape
from carve.languages.marks import Marks

_MARKS = Marks(
    blocks="block constructor_body switch_block_statement_group",
    call="CarveFILE.mark(MARK - FIRST, TEXT); ",
    recorder="""
final class CarveFILE {
  private static final byte[] hits = new byte[COUNT];
  static void mark(int mark, java.lang.String text) {
    if (hits[mark] >= HITS) return;
    hits[mark]++;
    try (java.io.Writer log = new java.io.FileWriter("LOG", true)) {
      log.write(text);
    } catch (java.io.IOException error) {
      throw new java.lang.Error(error);
    }
  }
}
""",
)

JAVA = Language(
    "java",
    "java",
    nodes={
        Shape.STATEMENTS: "constructor_body enum_body_declarations",
        Shape.HEADED_STATEMENTS: "switch_block_statement_group",
        Shape.ITEMS: "array_initializer",
        Part.VALUE: "local_variable_declaration",
        Part.BRANCH: "try_with_resources_statement",
        Part.LOOP: "enhanced_for_statement",
        Part.CLAUSE: "switch_block_statement_group",
    },
    dead_end=b"throw null;",
    imports_one_name=True,
    is_compiled=True,
    marks=_MARKS,
)
