"""What carve knows of each language, a file for each.

To add one whose grammar ast-grep has, describe it in a new file, list it here, and give it a sample
in tests/search/test_languages.py.
"""

import re

from carve.languages.bash import BASH
from carve.languages.c import CPP, C
from carve.languages.csharp import CSHARP
from carve.languages.css import CSS
from carve.languages.go import GO
from carve.languages.java import JAVA
from carve.languages.javascript import JAVASCRIPT, TSX, TYPESCRIPT
from carve.languages.json import JSON
from carve.languages.kotlin import KOTLIN
from carve.languages.language import TEXT, Language
from carve.languages.lua import LUA
from carve.languages.php import PHP
from carve.languages.python import PYTHON
from carve.languages.ruby import RUBY
from carve.languages.rust import RUST
from carve.languages.scala import SCALA
from carve.languages.swift import SWIFT

LANGUAGES = {
    language.name: language
    for language in (
        *(BASH, C, CPP, CSHARP, CSS, GO, JAVA, JAVASCRIPT, JSON, KOTLIN),
        *(LUA, PHP, PYTHON, RUBY, RUST, SCALA, SWIFT, TSX, TYPESCRIPT),
    )
}
_BY_SUFFIX = {word: it for it in LANGUAGES.values() for word in it.suffixes.split()}
_BY_INTERPRETER = {word: it for it in LANGUAGES.values() for word in it.interpreters.split()}
_SHEBANG = re.compile(rf"#!.*\b({'|'.join(_BY_INTERPRETER)})[\d.]*\b")


def language_of(path: str, text: str = "") -> Language:
    name = path.rpartition("/")[2]
    if "." in name:
        return _BY_SUFFIX.get(name.rpartition(".")[2].lower(), TEXT)
    interpreter = _SHEBANG.match(text[:200])
    return _BY_INTERPRETER[interpreter[1]] if interpreter else TEXT
