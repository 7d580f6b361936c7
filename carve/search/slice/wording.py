"""What the text of a statement says about it, in the words that most languages share.

Each guess here leans the same way: what is not recognised stays in the result.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from carve.languages.bash import BASH
from carve.languages.language import TEXT, Part
from carve.search.reading.names import STRING, WORD
from carve.search.reading.outline import Unit


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()))


# Calls that change nothing, and the keywords that look like calls.
PURE = _any_of(
    r"""if elif while until for foreach switch match return and or not in is function fn catch with
    sizeof typeof lambda async len str repr int float bool list dict set frozenset tuple range abs
    min max sum sorted round isinstance type format join split l?strip rstrip trim lower upper keys
    values items startswith endswith includes contains String Number Boolean toString to_string
    stringify strlen strcmp strncmp memcmp vec Some Ok Err Sprintf length size bind
    test \[\[? true false : expr basename dirname seq wc grep cut tr"""
)
OUTPUT = _any_of(
    r"""e?print(?:ln|f)? Print(?:ln|f)? puts echo say pprint log debug info trace Logf? WriteLine
    dbg"""
)
# Calls that act outside the program, or on something that all of it shares.
ACTS = re.compile(
    r"""(?ix) f?open.* | .*write.* | (?:mk|make|rm|ch)dirs?.* | remove.* | unlink.* | rename.*
    | touch | .*system | .*popen | spawn.* | exec.* | fork | run | call | check_.* | start.* | stop
    | connect.* | listen | send.* | post | request | fetch | commit | save | dump | flush | close
    | .*(?:patch|mock|spy|stub|register|install|config|seed|signal|lock|sleep|env|init|exit).*
    | set_?(?:timeout|interval|attr|locale|up) | use_?fake.* | require | import.* | load.*"""
)
CHECK_CALL = re.compile(
    r"(?i)(?:debug_)?assert.*|expect.*|check|require|raises|throws|ok|is|eq|to[A-Z]\w*|.*equals?"
)
_CHECK = re.compile(
    r"""\s*(?:await\s+|with\s+[^\n]*?(?=raises|assert)|(?:self|this|t|\$this)(?:\.|->))?
    (?: (?i:(?:debug_|test_|ck_|mu_|cu_|g_)?assert)\w* | (?:EXPECT|CHECK|REQUIRE)\w* | raises
      | (?:expect|check|ok|is|is_deeply|like|(?:deep|strict)?[eE]qual|same|throws)\s*[({]
      | require\.[A-Z] )
    | [^\n]*\.should\b | \s*(?:raise|die|fail|abort)\b[^\n]*\b(?:if|unless)\b""",
    re.VERBOSE,
)
_COMPLAINS = re.compile(
    r"(?i:fail)|exit\s*\(?\s*[1-9]|\bt\.(?:Error|Fatal)|\b(?:raise|throw|abort|panic|die)\b"
    r"|return -?[1-9]"
)
_SHELL_CHECK = re.compile(
    r"\s*(?:\[|test\b|diff\b|cmp\b|grep\b)|(?s:.*)\|\|\s*[{(]?\s*(?:fail|die)"
)
EQUALITY = re.compile(
    r"""[=!]= | (?i:equal|snapshot|golden|_eq\b|\beq\b|_ne\b|same) | \btoBe\( | \bis(?:_deeply)?\(
    | \b(?:diff|cmp|strn?cmp|memcmp)\b
    | (?:\[|\btest)\s(?![^\n]*\$\{?(?:\?|status|rc\b))[^\n]*\s(?:=|-eq|-ne)\s""",
    re.VERBOSE,
)
# What lets a program or its test read what is printed.
CAPTURES = re.compile(
    r"""(?i)capsys|capfd|caplog|capture|redirect|stringio|assertlogs|spyon|mock|subprocess|popen
    |child_process|exec\.command|stdout\s*=|dup2|freopen|output\b|doctest|setout|ob_start""",
    re.VERBOSE,
)
SHELL_CAPTURES = re.compile(r"\$\((?!\()|`|[^|]\|[^|]|>")
# Through these, code reads variables that it does not name.
REFLECTS = re.compile(r"\b(?:locals|globals|vars|eval|exec|compact|binding)\b|\$\{!")
# What a language, a library or a test framework calls without naming it.
CONSTRUCTOR = _any_of("__init__ __new__ __post_init__ constructor initialize __construct init")
CALLED_UNSEEN = _any_of(
    r"""__\w+ main Main TestMain init [sS]et[Uu]p\w* [tT]ear[Dd]own\w* pytest_\w+
    to_?(?:String|JSON|s) valueOf then next on\w+ equals hashCode compareTo String Error Unwrap
    Len Less Swap Read Write Close (?:Un)?[mM]arshal\w+ method_missing each inspect operator\W*
    ~\w+"""
)
OVERRIDES = re.compile(r"(?i)[^({]*\b(?:override|virtual)\b|[^{]*\)[^{]*\boverride\b")
CLEANS_UP = re.compile(r"(?i)free|close|stop|destroy|shutdown|terminate|release|dispose|delete")

_TEST_FILE = re.compile(r"(?i)(?:^|[/_.-])(?:_*tests?_*|specs?|t)[/_.-]|(?-i:Tests?\.)")
_TEST_NAME = re.compile(
    r"test|(?:Test|Benchmark|Example|Fuzz)(?!Main$|[a-z])|(?:\w+_)?TEST(?:_\w+)?$"
)
_TEST_ATTRIBUTE = re.compile(
    r"(?:\s*[#@\[].*)*?\s*(?:#\[(?:\w+::)*test\b|@\w*Test\b|\[(?:Fact|Test))"
)
_TEST_BLOCK = re.compile(
    r"""\s*(?:await\s+)?(?:\w+\.)?(?:x?it|test|x?describe|context|suite|specify|subtest|Run)
    (?:\.\w+)*(?:\s*\(?\s*(["'`])(?P<title>.*?)\1|(?<=each)[(`]|\s+[A-Z])""",
    re.VERBOSE,
)
_EXPORT = re.compile(r"\s*(?:export\s+(?:default|type\s*[{*]|[{*=])|module\.exports\s*=)")
_TYPE = re.compile(
    r"""\s*(?:export\s+)?(?:declare\s | (?:interface|type)\s+\w | (?:import|export)\s+type\b
    | (?:async\s+)?function\b[^{}]*;\s*$ | abstract\s(?!class) | (?:readonly\s+)?\w+!:)""",
    re.VERBOSE,
)
_FOR_TYPE_CHECKERS = re.compile(r"\s*if (?:\w+\.)?TYPE_CHECKING:")
_FUNCTION_VALUE = re.compile(
    r"[^=(]*[=:]\s*(?:async\s+)?(?:function\b|lambda\b|(?:\([^()]*\)|\w+)[^=(\n]*=>)"
    r"|\s*this\.(\w+) = this\.\1\.bind\(this\)"
)
# An arrow function whose parameters are too involved for the pattern above.
_ARROW = re.compile(r"[^=(]*=\s*(?:async\s+)?(?:<|\((?!\s*(?:async\b|function\b|\()))")
_ALIAS = re.compile(r"\s*\w+ = this\.\w+;?\s*")
_SIGNATURE = re.compile(r"(?s)\s*(?:\w+ )*\w+\??[<(].*;\s*")
_TYPE_ARGUMENTS = re.compile(r"<[^<>]*>|\[[^\[\]]*\]")
_BASE = re.compile(r"(?:[(,<]|extends)\s*(?:\w+\.)*([A-Z]\w+)\b(?!\.)")
_OWNER = re.compile(
    r"""\s*(?:\#\[.*\s*)*(?:(?:unsafe\s+)?impl\b\s*(?:<.*?>\s+)?(?:(?:\w+::)*(?P<trait>\w+).*?\sfor\s+)?
    [&\w\s']*?(?:\w+::)*(?P<impl>[A-Z]\w*) | func\s*\(\w*\s*\*?(?P<receiver>\w+)
    | (?P<object>\w+)\.(?:prototype\.)?\w+\s*=(?!=) | [^(={;]*?(?P<class>\w+)::~?\w+\s*\()""",
    re.VERBOSE,
)
_CALL = re.compile(r"(\.\s*)?(?<![\w$])([A-Za-z_$][\w$]*+)((?:\??(?:\.|->|::)\w++){0,40}+)!?\s*\(")
_COMMAND = re.compile(
    r"(?m)(?:^|[;|&(`{!]|\b(?:then|do|if|elif|else|while|until)\b)\s*(?:\w+=\S*[ \t]+)*"
    r"(?!\w+\+?=|(?:then|do|done|if|elif|else|fi|while|until|for|case|esac|local)\b)([\w./\[:$-]+)"
)
_SHELL_INERT = re.compile(r"'[^']*'|\$\(\(.*?\)\)|\$\{\w*")
_SUBJECT = re.compile(r"\s*(?:(?:await|del|delete)\s+|[*(+-]+)?\$?([A-Za-z_]\w*)")
_MUTATES = re.compile(r"(?<![=!<>])=(?![=>~])|\+\+|--|^\s*(?:del|delete)\b")
COMPOUND = (Part.BRANCH, Part.LOOP, Part.CLAUSE)


class Call(NamedTuple):
    receiver: str | None  # The first name before a dot: "" after an expression, or None.
    name: str


def is_statement(unit: Unit) -> bool:
    """As opposed to a part of one, such as an argument."""
    if unit.part in (Part.CLAUSE, Part.LINE, Part.BLOCK) or unit.outline.language is TEXT:
        return True
    return bool(unit.body and unit.body.is_code)


def statement_of(unit: Unit) -> Unit:
    while unit.parent and not is_statement(unit):
        unit = unit.parent
    return unit


def chain_of(unit: Unit) -> Unit:
    """For a clause such as `else`, the statement that it belongs to."""
    while unit.parent and unit.part is Part.CLAUSE:
        unit = unit.parent
    return unit


def parts_of(unit: Unit) -> Iterator[Unit]:
    """A statement and its parts, without the statements that it holds."""
    yield unit
    for child in unit.children:
        if not is_statement(child):
            yield from parts_of(child)


def header(unit: Unit) -> str:
    """Its text without the statements that it holds."""
    masked, pieces, at = unit.outline.masked, [], unit.start
    inner = (child for part in parts_of(unit) for child in part.children if is_statement(child))
    for child in sorted(inner, key=lambda child: child.start):
        pieces.append(masked[at : child.start])
        at = child.end
    return "".join([*pieces, masked[at : unit.end]])


def count_lines(text: str) -> int:
    return sum(bool(line.strip()) for line in text.splitlines())


def code_of(text: str) -> str:
    """Without the strings that can hold no code."""
    return STRING.sub(lambda it: it[0] if "{" in it[0] or "$" in it[0] else "0", text)


def calls(unit: Unit, text: str) -> list[Call]:
    if unit.outline.language is BASH:
        return [Call(None, name) for name in _COMMAND.findall(_SHELL_INERT.sub("", code_of(text)))]
    found = []
    for dot, first, rest in _CALL.findall(code_of(text)):
        name = WORD.findall(rest)[-1] if WORD.search(rest) else first
        found.append(Call("" if dot else first if rest else None, name))
    return found


def subject(text: str) -> str:
    """The name that a statement starts with: what it assigns to, or calls."""
    found = _SUBJECT.match(text)
    return found[1] if found else ""


def mutates(text: str) -> bool:
    return bool(_MUTATES.search(STRING.sub("0", text).partition("(")[0] or text))


def is_output(unit: Unit, text: str) -> bool:
    first = WORD.findall(re.match(r"[\s\w.:]*", text)[0])  # type: ignore[index]
    if unit.outline.language is BASH:
        is_sent = re.search(r"[|<]|>(?!&2)|&&|;\s*\S", STRING.sub("", text))
        return first[:1] in (["echo"], ["printf"]) and not is_sent
    if re.match(
        r"\s*(?:fprintf\s*\(\s*std|(?:std::)?c(?:out|err)\b|(?:puts|print|echo|say) )", text
    ):
        return True
    is_logger = len(first) == 1 or re.search(r"(?i)log|console|fmt|system|^t$", "".join(first[:-1]))
    is_redirected = re.search(r"\bfile=(?!sys\.)", text)
    return bool(first and OUTPUT.fullmatch(first[-1]) and is_logger and not is_redirected)


def is_check(unit: Unit) -> bool:
    """An assertion, or a condition that only serves to report a failure."""
    if unit.outline.language is BASH and unit.part is not Part.BRANCH:
        return bool(_SHELL_CHECK.match(unit.text))
    if _CHECK.match(unit.text):
        return True
    is_short = unit.lines <= 8 and not any(it.part is Part.CLAUSE for it in unit.children)
    return (
        is_short and subject(unit.text) in ("if", "unless") and bool(_COMPLAINS.search(unit.text))
    )


def gives_up(unit: Unit) -> bool:
    return subject(unit.text) in ("raise", "throw", "panic", "abort")


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def test_title(unit: Unit) -> str | None:
    """The name of the test or group of tests that a unit is, if it is one."""
    if unit.part is Part.FUNCTION and unit.names:
        name = unit.names[0]
        if _TEST_ATTRIBUTE.match(unit.text[:300]):
            return name
        if _TEST_NAME.match(name) and (is_test_file(unit.outline.path) or "_" in name):
            return header(unit).partition("(")[2] if name.isupper() else name
    elif unit.outline.language is not BASH and is_statement(unit):
        block = _TEST_BLOCK.match(unit.outline.masked, unit.start, unit.end)
        if block and (unit.is_scope or re.search(r"=>|\b(?:function|func|do|sub)\b|\{", unit.text)):
            return block["title"] or ""
    return None


def is_export(unit: Unit) -> bool:
    return bool(_EXPORT.match(unit.outline.masked, unit.start))


def assigns(text: str) -> bool:
    """Whether an expression sets a variable. Named arguments and shell tests do not."""
    text = re.sub(r"(?<=[(,])\s*\w+=(?!=)|\[\s.*\s\]", "", STRING.sub("0", text))
    return bool(re.search(r"(?<![=!<>])=(?![=>~])|\+\+|(?<! )--|\b(?:read|shift)\b", text))


def only_declares(unit: Unit) -> bool:
    """Whether it is a function that only says what others must look like."""
    decorators = (it.text for it in unit.children if it.part is Part.DECORATOR)
    return any(re.search(r"overload|abstractmethod", text) for text in decorators)


def is_only_a_type(unit: Unit) -> bool:
    """Whether it is only there for a type checker, and leaves no code to run."""
    if unit.parent and _FOR_TYPE_CHECKERS.match(unit.outline.masked, unit.parent.start):
        return unit.parent.part is Part.BRANCH and unit.part is not Part.CLAUSE
    if not unit.outline.language.erases_types:
        return False
    is_member = unit.parent and unit.parent.part is Part.TYPE and not unit.is_scope
    return bool(_TYPE.match(unit.text) or (is_member and _SIGNATURE.fullmatch(unit.text)))


def only_looks_up(table: str, text: str) -> bool:
    """Whether the text uses a table only by key, and so does not see its other entries."""
    lookup = rf"\b{table}\s*(?:\[|\.get\()|\b(?:if|and|or|not)\s+\w+\s+(?:not\s+)?in\s+{table}\b"
    return not re.search(rf"\b{table}\b", re.sub(lookup, "", text))


def is_alias(unit: Unit) -> bool:
    """Whether it is a field that only gives another member a second name."""
    return bool(unit.parent and unit.parent.part is Part.TYPE and _ALIAS.fullmatch(unit.text))


def is_function(unit: Unit) -> bool:
    """Whether it gives a function a name, and so runs nothing by itself."""
    if unit.part is Part.FUNCTION:
        return True
    if unit.part is Part.ITEM and unit.is_scope and not unit.keys:
        return bool(re.match(r"\s*(?:async |get |set )?\w+\(.*\{\s", unit.text))
    if is_alias(unit):
        return True
    patterns = (_FUNCTION_VALUE, _ARROW) if unit.is_scope else (_FUNCTION_VALUE,)
    masked = unit.outline.masked
    return bool(unit.keys) and any(it.match(masked, unit.start, unit.end) for it in patterns)


def constructors_of(kind: Unit) -> list[Unit]:
    return [it for it in kind.children if it.names and CONSTRUCTOR.fullmatch(it.names[0])]


def base_names(kind: Unit) -> list[str]:
    """Those of the types that a type's own heading says it inherits from."""
    heading, count = header(kind)[:500], 1
    while count:
        heading, count = _TYPE_ARGUMENTS.subn("", heading)
    return _BASE.findall(re.split(r"\{|:\s*\n|\bimplements\b", heading)[0])


def owner(unit: Unit) -> tuple[str, str]:
    """For methods that are written outside their type: that type, and the trait that they serve."""
    found = _OWNER.match(unit.outline.masked, unit.start, min(unit.end, unit.start + 300))
    if not found:
        return "", ""
    name = found["impl"] or found["receiver"] or found["object"] or found["class"]
    return name, found["trait"] or ""
