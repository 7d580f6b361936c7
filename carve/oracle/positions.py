"""Takes out of an error message what changes when the input around the error is cut.

That is where in the input it is, what stands beside it, and which other names are alike. The rules
apply to a finished message, so they serve for every tool, and for fingerprints that were stored.
"""

import functools
import re

_N = r"[\d\x01-\x03]++(?!\w)"  # a number, or its mask in a template
_UNIT = r"(?i:(?:byte |char(?:acter)? )?(?:offset|position|pos)|byte|char(?:acter)?|row|lines)"
_FIRST = r"(\w++|[^'\"\n])?"  # The first token of an excerpt is the one that was not expected.
_REST = r"(?s:.){0,100000}?"
# A message that compares values keeps them all: the position or suggestion may be what is tested.
_COMPARES = (
    r"[=!]= |\bassert |^[-+] |\b(?:[Ee]xpected|Received|[Aa]ctual)(?: \w+)?:|\b(?:left|got|want):"
    r"|Which is:|\bgot\b.{0,200}\bwant|\bwant.{0,200}\bgot\b|\bbut (?:got|was)\b|' not found in '"
    r"|\bexpected .{0,300} to (?:be|\w* ?equal|contain|include|match|throw)\b"
)

_Rules = tuple[tuple[str, str], ...]
_POSITIONS: _Rules = (
    (rf"\b((?:at|in|on|near) {_UNIT}:? #?){_N}", r"\1<n>"),
    (rf"((?:\(|#\d, |differ: )(?:char|byte|offset|pos)[ =]){_N}(?=[),:])", r"\1<n>"),
    (rf"\b((?:near|from|parsed at|Illegal \w+ in \w+ at) index ){_N}", r"\1<n>"),
    (rf"\b((?:lineNumber|columnNumber|valid_up_to|byte offset): #?){_N}", r"\1<n>"),
    (rf"(?<=<n>)(?:[:-]{_N})+", ""),  # the end of a range, or a column
    (rf"((?:Syntax|YAML|Pars|Unexpected).{{0,300}})\({_N}:{_N}\)", r"\1(<n>)"),  # Babel, js-yaml
    (rf"(TokenError: .*)\({_N}, {_N}\)", r"\1(<n>)"),
    (rf"(?:^|(?<=: )){_N}:{_N}(?=: \D)|(?<=error at ){_N}:{_N}(?:,{_N})?", "<n>"),
    (rf"(<\w+>|\(\w+\)|^-e|\b[Ii]nput|stdin|template: \w+)(?::{_N}){{1,2}}(?=:)", r"\1"),
    (rf"(\.[A-Za-z]\w{{0,7}}),{_N}(?=:|$)", r"\1"),  # what is left of Terser's file:3,5
    (r"(line <n>: )`.*'$", r"\1<source>"),  # bash
)
_SUGGESTIONS: _Rules = (
    (r" ?\((?i:did you (?:mean|forget)|possible options:)[^()]{0,300}\)", ""),
    (
        r"(?:^|[.;,]? )(?:Or )?(?:(?i:did you (?:mean|forget)|do you mean|perhaps you meant)"
        r"|Perhaps you forgot|maybe(?= [\"']))\b.{0,300}?\?(?![\w'\"])",
        "",
    ),
    (r", maybe you meant '[^']*'\?|, but does have (?:field |method )?\w+", ""),  # argparse, Go
    (r"^(?:help|tip|hint): .*\b(?:similar|did you mean|perhaps you meant)\b.*", ""),
)
_ACROSS_LINES: _Rules = (
    # A list of suggestions, one to a line: Ruby, Elixir, git.
    (r"^ *(?:Did you mean[?:].*|The most similar commands? (?:is|are))(?:\n[ \t*]*\S+$)*", ""),
    # rustc's label says that a name is not found, or suggests another, or is absent.
    (r"^(error\[E0(?:4(?:05|12|22|25|32|33)|531|560|599|609)\]: .*)\n.*", r"\1"),
    (rf"(Unexpected token '.'), \.{{0,3}}\"{_REST}\"\.{{0,3}}(?= is not valid JSON)", r"\1"),
    (rf"(?:\d+: )?(unexpected token at '){_FIRST}.*( \(JSON::\w+\))\n{_REST}'$", r"\1\2'\3"),
    (rf"(?:\d+: )?(unexpected token at '){_FIRST}{_REST}'(?= \(JSON::|$)", r"\1\2'"),
    (rf'(\(before "|(?:<n>|\d), near ") *{_FIRST}{_REST}"(?=\) at |$)', r'\1\2"'),  # Perl
)
# tsc has another code for an error when it has a suggestion.
_TSC = {
    "TS2552": "TS2304", "TS2551": "TS2339", "TS2561": "TS2353", "TS2820": "TS2322",
    "TS2662": "TS2304", "TS2663": "TS2304", "TS2833": "TS2503",
}  # fmt: skip
_LISTING = r"(?m)(?:^ *+(?:> *+)?[\d\x01]*+ *+[|│].*(?:\n|\Z)|^ *+-*+\^[\^~]* *(?:\n|\Z))+"
_COMPARED = r"\s*+(?:[-+] |['\"].*' !== )"  # Node points at where two values differ.
_POINTED = r"(?m)(?<=\n)(.*)\n[ \t]*+~*+\^[\^~]* *$"


@functools.lru_cache(maxsize=256)
def essence(message: str) -> str:
    """The message without positions, excerpts of source, and suggestions."""
    links = without_excerpts(message).split("\ncaused by ")
    message = "\ncaused by ".join(
        link if _compares(link) else _apply(_POSITIONS + _SUGGESTIONS, link) for link in links
    )
    message = re.sub(r"(?<=error )TS\d+", lambda code: _TSC.get(code[0], code[0]), message)
    message = message.replace("known properties, but ", "known properties, and ")
    return "\n".join(filter(None, map(str.strip, message.split("\n"))))


def without_excerpts(text: str) -> str:
    """Any output, without the source that it quotes."""
    text = re.sub(_LISTING, _labels, text)
    if "^" in text:
        text = re.sub(_POINTED, lambda m: m[0] if re.match(_COMPARED, m[1]) else "", text)
    return _apply(_ACROSS_LINES, text)


def _compares(text: str) -> bool:
    """RSpec's first line is the statement that failed, which is not what it found."""
    return bool(re.search(_COMPARES, re.sub(r"Failure/Error:.*", "", text), re.MULTILINE))


def _labels(listing: re.Match[str]) -> str:
    """Numbered lines are source only beside a pointer. What the pointer says is kept."""
    text = listing[0]
    numbered = r"(?m)^ *+(?:> *+)?[\d\x01]++ *+[|│].*"
    if not re.search(numbered, text) or not re.search(r"(?m)^[ |│-]*+[\^┬]|^ *+> ", text):
        return text
    labels = re.findall(r"(?m)[^\W\d].*|`.*", re.sub(numbered, "", text))
    return "".join(f"{label}\n" for label in labels)


def _apply(rules: _Rules, text: str) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text
