"""What Pygments and Markdown renderers call a file's language.

Only names that leave little doubt are listed, since no label is better than a wrong one. Pygments'
own guesses are poor: to it go.mod is Modula-2, and a .pl file Prolog.
"""

import posixpath

from carve.languages import LANGUAGES

# A word that starts with a dot is a suffix. Any other is a whole name, or one before a suffix.
_FILES = {
    "clojure": ".clj .cljs .cljc",
    "cmake": ".cmake cmakelists.txt",
    "cpp": ".ipp .ino",
    "cython": ".pyx .pxd",
    "diff": ".diff .patch",
    "dockerfile": ".dockerfile dockerfile containerfile",
    "elixir": ".ex .exs",
    "erlang": ".erl .hrl",
    "fortran": ".f .f90",
    "fsharp": ".fs .fsx",
    "groovy": ".groovy .gradle jenkinsfile",
    "haskell": ".hs",
    "hcl": ".tf .tfvars .hcl",
    "html": ".html .htm",
    "ini": ".ini .cfg",
    "jinja": ".j2 .jinja .jinja2",
    "json": ".ipynb",
    "julia": ".jl",
    "make": ".mk makefile gnumakefile",
    "markdown": ".md",
    "ocaml": ".ml .mli",
    "perl": ".pl .pm",
    "powershell": ".ps1",
    "protobuf": ".proto",
    "python": ".bzl .bazel",
    "ruby": ".rake .gemspec gemfile rakefile",
    "text": ".txt",
    "toml": ".toml pipfile cargo.lock poetry.lock uv.lock",
    "xml": ".xml .xsd .xsl .svg .csproj",
    "yaml": ".yaml .yml",
}
_NAMED_AS_THEIR_SUFFIX = (
    "awk dart graphql jsx less nix properties r rst scss sql svelte tex vue zig"
)
_LANGUAGES = (
    {f".{suffix}": name for name, it in LANGUAGES.items() for suffix in it.suffixes.split()}
    | {f".{name}": name for name in _NAMED_AS_THEIR_SUFFIX.split()}
    | {word: language for language, words in _FILES.items() for word in words.split()}
)


def file_type(path: str) -> str:
    name = posixpath.basename(path).lower()
    stem, suffix = posixpath.splitext(name)
    ways = (name, suffix, stem) if suffix != ".lock" else (name,)
    return next((_LANGUAGES[way] for way in ways if way in _LANGUAGES), "")
