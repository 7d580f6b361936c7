#!/usr/bin/env python3
"""Pick one-line faults at random among those that fail a test, and print them for faults.toml.

seed.py marshmallow --count 4
seed.py click --sources 'src/click/*.py' --suite 'env PYTHONPATH=src python -m pytest -q'
"""

import argparse
import ast
import json
import random
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import projects

SWAPS = {
    **{" == ": " != ", " != ": " == ", " === ": " !== ", " !== ": " === ", " is not ": " is "},
    **{" < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > ", " + ": " - ", " - ": " + "},
    **{" and ": " or ", " or ": " and ", " && ": " || ", " || ": " && ", "if not ": "if "},
    **{"True": "False", "False": "True", "true": "false", "false": "true", "if (!": "if ("},
}
# A whole statement that only has an effect.
OMITTABLE = re.compile(r"(?:raise \w+\(.*\)|[\w.]+\(.*\)|[\w.]+ [-+]= .*[\w)])")


def mutants(file: Path) -> list[tuple[str, str]]:
    text = file.read_text()
    lines = [line.strip() for line in text.splitlines()]
    found = []
    for line in lines:
        if text.count(line) == 1 and not line.startswith(("#", "/", "*", ">>>", "assert", '"')):
            found += [(line, line.replace(a, b, 1)) for a, b in SWAPS.items() if a in line]
            found += [(line, "pass")] * bool(file.suffix == ".py" and OMITTABLE.fullmatch(line))
    return [(right, wrong) for right, wrong in found if wrong == "pass" or wrong not in text]


def function_around(text: str, line: str) -> str | None:
    number = text[: text.index(line)].count("\n") + 1
    functions = (it for it in ast.walk(ast.parse(text)) if isinstance(it, ast.FunctionDef))
    around = [it for it in functions if it.lineno < number <= it.end_lineno]
    return around[-1].name if around else None


def failing_command(suite: list[str], tree: Path, env: dict[str, str]) -> list[str] | None:
    """Under pytest, the first failing test alone."""
    argv = ["timeout", "-s", "KILL", "60", *suite, *["-x"] * ("pytest" in suite)]
    done = subprocess.run(argv, cwd=tree, env=env, capture_output=True, text=True, errors="replace")
    said = done.stdout + done.stderr
    if done.returncode in (0, -9, 137) or re.search(r"error(\[E|: expected)|SyntaxError", said):
        return None
    if "pytest" not in suite:
        return suite
    test = re.search(r"(?m)^FAILED ([^\s\[]+)", said)
    return test and [*(word for word in suite if not word.startswith("test")), test[1]]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("case")
    parser.add_argument("--count", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sources", action="append")
    parser.add_argument("--suite", type=shlex.split)
    parser.add_argument("--corpus", type=Path, default=Path("~/.cache/carve-corpus"))
    args = parser.parse_args()
    recipe = projects.RECIPES.get(args.case, {})
    project = projects.project(args.case, args.corpus.expanduser())
    env = project.env | {"PYTHONDONTWRITEBYTECODE": "1"}

    with tempfile.TemporaryDirectory() as scratch:
        projects.copy(project.tree, tree := Path(scratch, "tree"))
        files = sorted(it for glob in args.sources or recipe["sources"] for it in tree.glob(glob))
        choices = [(file, *mutant) for file in files for mutant in mutants(file)]
        random.Random(args.seed).shuffle(choices)
        found = 0
        for file, right, wrong in choices:
            text = file.read_text()
            function = function_around(text, right) if file.suffix == ".py" else ""
            file.write_text(text.replace(right, wrong))
            suite = args.suite or recipe["suite"]
            command = function is not None and failing_command(suite, tree, env)
            file.write_text(text)
            if command:
                found += 1
                fault = {"name": f"{args.case}-{args.seed}-{found}", "case": args.case}
                fault |= {"file": str(file.relative_to(tree)), "function": function}
                fault |= {"right": right, "wrong": wrong, "command": command}
                rows = (f"{key} = {json.dumps(value)}" for key, value in fault.items() if value)
                print("\n[[fault]]", *rows, sep="\n", flush=True)
            if found == args.count:
                break


if __name__ == "__main__":
    main()
