from carve.languages.language import Language, Part, Shape
from carve.languages.marks import Home, Marks

_MARKS = Marks(
    blocks="block",
    call="carve_mark(MARK - FIRST, TEXT); ",
    # It brings its own `std`, for the crates that have none.
    recorder="""fn carve_mark(mark: usize, text: &str) { extern crate std;
            const NONE: std::sync::atomic::AtomicU8 = std::sync::atomic::AtomicU8::new(0);
            static SEEN: [std::sync::atomic::AtomicU8; COUNT] = [NONE; COUNT];
            if SEEN[mark].load(std::sync::atomic::Ordering::Relaxed) < HITS {
                let _ = SEEN[mark].fetch_add(1, std::sync::atomic::Ordering::Relaxed);
                let mut log = std::fs::OpenOptions::new().append(true).open("LOG").unwrap();
                std::io::Write::write_all(&mut log, text.as_bytes()).unwrap();
            }
        } """,
    home=Home.OUTERMOST_BLOCK,
    unmarked=r"(?:pub\b[^\s]*\s+)?(?:const|static|enum|struct|type)\b",
)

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
    is_compiled=True,
    ends_in_its_value=True,
    has_destructors=True,
    marks=_MARKS,
)
