"""A joined file must do what its modules did. Each project here prints, and is run both ways."""

import shutil
import subprocess
import sys
from textwrap import dedent

import pytest

from carve.joining import join
from carve.joining.joined import CannotJoin, Joined, Subject
from carve.joining.sameness import is_same_error
from carve.oracle.failure import Failure
from carve.oracle.fingerprint import find_failures
from carve.oracle.normalise import Site

PYTHON = (sys.executable, "-B")
PROGRAMS = {
    "python: names that clash": (
        (*PYTHON, "main.py", "an argument"),
        {
            "main.py": """
                import sys
                import shop.cart, shop.tax as rates
                from shop import total as sum_up
                def size(é="é"):
                    total = shop.cart.total
                    return total([1]) + len("ab")
                print(size(), rates.total(5), sum_up([2]), rates.Rate(), rates.len(0), sys.argv[1:])
                def patch():
                    old, rates.count = rates.count, 40
                    return old
                print(patch(), rates.count, rates.bump())
                print(rates.count, shop.cart.count, shop.cart.Rate())""",
            "shop/__init__.py": "from .cart import *\n__all__ = ['total']",
            "shop/cart.py": """
                from os import path
                count = 7
                class Rate:
                    def __repr__(self): return type(self).__name__ + path.sep
                def total(items): return sum(items)
                if __name__ == "__main__":
                    print("never")""",
            "shop/tax.py": """
                from sys import path
                count = 0
                class Rate:
                    count = count
                    def __repr__(self): return f"{type(self).__name__}{count}{type(path)}"
                def total(count): return [count * 2 for _ in "a"]
                def len(it): return "mine"
                def bump():
                    global count
                    count += 1""",
        },
    ),
    "python: cycles, late imports and fallbacks": (
        (*PYTHON, "-m", "app"),
        {
            "app/__init__.py": "print('package')",
            "app/__main__.py": "print('main')\nfrom .base import Base; print(Base().child(), 1)",
            "app/base.py": """
                from __future__ import annotations
                try:
                    from .fast import speed
                except ImportError:
                    from .slow import speed
                if True:
                    from .slow import other
                class Base:
                    def child(self) -> Child:
                        from . import child
                        return child.Child.kind, speed, other""",
            "app/slow.py": "speed, other = 'slow', 2",
            "app/child.py": "from app.base import Base\nclass Child(Base):\n    kind = 'child'",
        },
    ),
    "python: modules that strings name": (
        (*PYTHON, "main.py"),
        {
            "main.py": """
                import importlib
                from unittest import mock
                from lib import clock
                with mock.patch("lib.clock.now", lambda: 2):
                    print(clock.later(), importlib.import_module("lib.plugin").NAME)
                print(getattr(clock, "now")())""",
            "lib/clock.py": "def now(): return 1\ndef later(): return now() + 1",
            "lib/plugin.py": "NAME = 'plugin'",
        },
    ),
    "python: a folder that the program puts on its path": (
        (*PYTHON, "main.py"),
        {
            "main.py": "import sys\nsys.path.append('vendor')\nimport tool\nprint(tool.NAME)",
            "vendor/tool.py": "NAME = 'tool'",
        },
    ),
    "commonjs": (
        ("node", "bin/main.js", "word"),
        {
            "bin/main.js": """#!/usr/bin/env node
                'use strict'
                const path = require('path')
                const { size, Range: Span } = require('..')
                const old = require('../lib/old')
                const URL = 'mine'
                console.log(size, new Span().make(), old.get(), URL, path.sep, process.argv[2])
                console.log(require('../data.json').a, { size })""",
            "package.json": '{"main": "lib/all"}',
            "data.json": '{"a": 1}',
            "lib/all.js": "const size = 3\nconst Range = require('./range')\n"
            "module.exports = { size, Range }",
            "lib/range.js": "class Range { make() { return new Part().of } }\n"
            "module.exports = Range\nconst Part = require('./part')",
            "lib/part.js": "const Range = require('./range')\n"
            "module.exports = class { of = Range.name }",
            "lib/old.js": """
                const path = require("node:path");
                var size = 4
                exports.get = () => [{ size }, typeof URL, path.sep]
                if (require.main === module) console.log('never')""",
        },
    ),
    "es modules": (
        ("node", "main.mjs"),
        {
            "main.mjs": """
                import { sep } from 'node:path'
                import make, { count as n, bump, inner } from './all.mjs'
                import * as counter from './counter.mjs'
                import legacy, { two } from './legacy.cjs'
                const count = 'own'
                bump()
                console.log(make(), n, count, counter.step, inner.step, legacy.two, two, sep)""",
            "all.mjs": "export * from './counter.mjs'\nexport * as inner from './counter.mjs'\n"
            "export { default } from './make.mjs'",
            "counter.mjs": "export let count = 0\nconst by = 2\nexport { by as step }\n"
            "export function bump() { count += by }",
            "make.mjs": "import { sep, basename } from 'node:path'\n"
            "export default () => basename('a' + sep + 'b')",
            "legacy.cjs": "exports.two = require('node:os').EOL.length + 1",
        },
    ),
    "typescript": (
        ("node", "main.ts"),
        {
            "main.ts": """
                import { area, type Shape } from './shapes.ts'
                interface Size { big: boolean }
                const square: Shape = { side: 2 }, size: Size = { big: true }
                console.log(area(square), size)""",
            "shapes.ts": "type Size = number\nexport interface Shape { side: Size }\n"
            "export function area(it: Shape): Size { return it.side ** 2 }",
        },
    ),
    "c": (
        ("make", "-s"),
        {
            "Makefile": "CFLAGS = -Iinclude -DSTEP=2\nrun: app\n\t./app word\n"
            "app: app.o sum.o\n\t$(CC) -o $@ $^ -lm",
            "include/sum.h": "#pragma once\nstruct pair { int a, b; };\nint sum(struct pair);",
            "app.c": """
                #include <stdio.h>
                #include "sum.h"
                typedef char unit;
                static int helper(void) { int LIMIT = 1; return LIMIT + sizeof(unit); }
                int main(int count, char **words) {
                  printf("helper %d %d %s\\n", helper(), sum((struct pair){4, 5}), words[1]);
                }""",
            "sum.c": """
                #define _GNU_SOURCE
                #include <math.h>
                #include <sum.h>
                #define LIMIT 9
                typedef long unit;
                static int helper(int it) { return exp10(it) + STEP + LIMIT + sizeof(unit); }
                int sum(struct pair it) { return helper(it.a) + it.b; }""",
        },
    ),
    "c++": (
        ("/bin/sh", "-c", "g++ a.cc b.cc -o a && ./a"),
        {
            "a.cc": 'extern "C" int printf(const char *, ...);\nint other();\n'
            'namespace { int value = 1; }\nint main() { printf("%d %d", value, other()); }',
            "b.cc": "namespace { int value = 2; }\nint other() { return value; }",
        },
    ),
}
SHOP = "def total(items):\n    return sum(items) + 1\n"
TESTS = {
    "unittest": (
        (*PYTHON, "-m", "unittest"),
        {
            "shop.py": SHOP,
            "test_shop.py": """
                import unittest, shop
                class Base(unittest.TestCase):
                    def setUp(self): self.items = [1, 2]
                class Total(Base):
                    def test_total(self): self.assertEqual(shop.total(self.items), 3)
                if __name__ == "__main__":
                    unittest.main()""",
        },
    ),
    "pytest": (
        (*PYTHON, "-m", "pytest", "-qp", "no:cacheprovider"),
        {
            "shop.py": SHOP,
            "conftest.py": """
                import pytest
                @pytest.fixture
                def items(request, tmp_path):
                    items = [1, 2]
                    yield items
                    items.clear()""",
            "test_shop.py": """
                import pytest
                from shop import total
                @pytest.mark.parametrize("more, sum", [(0, 4), pytest.param(5, 8, id="five")])
                def test_total(items, more, sum):
                    assert total([*items, more]) == sum""",
        },
    ),
    "node:test": (
        ("node", "--test", "--test-reporter=tap"),
        {
            "shop.js": "exports.total = async (items) => items.length",
            "shop.test.js": """
                const { describe, it, beforeEach } = require('node:test')
                const assert = require('node:assert')
                const { total } = require('./shop')
                describe('shop', () => {
                  let items
                  beforeEach(() => {
                    items = `a
                      b`
                  })
                  it('totals', async () => {
                    assert.strictEqual(await total(items), 3)
                  })
                })""",
        },
    ),
}


@pytest.fixture
def both_ways(make_tree):
    """Run a project, join it, and run the first way of joining it in an empty directory."""

    def run(argv, files, name):
        root = make_tree(files, name)
        done = subprocess.run(argv, cwd=root, capture_output=True, text=True)
        return done, find_failures(done.stdout, done.stderr, Site(str(root)))[0]

    def both(argv, files):
        if not shutil.which(argv[0]) or ("g++" in argv[-1] and not shutil.which("g++")):
            pytest.skip("needs its compiler or runtime")
        files = {path: dedent(text).lstrip("\n") + "\n" for path, text in files.items()}
        before = run(argv, files, "before")
        joined = join(Subject(files, argv, before[1]))[0]
        return before, run(joined.argv, {joined.path: joined.text}, "after"), joined, files

    return both


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_joined_program_prints_the_same(both_ways, name):
    (before, _), (after, _), joined, files = both_ways(*PROGRAMS[name])
    assert (before.returncode, bool(before.stdout)) == (0, True), before.stderr
    assert (after.returncode, after.stdout) == (0, before.stdout), after.stderr + joined.text
    # A line that was not edited leads back to itself.
    originals = {line for text in files.values() for line in text.splitlines()}
    for text, origin in joined.lines:
        if origin and text in originals:
            assert files[origin[0]].splitlines()[origin[1] - 1] == text


@pytest.mark.parametrize("name", TESTS)
def test_a_test_fails_alike_without_its_runner(both_ways, name):
    (_, old), (_, new), joined, _ = both_ways(*TESTS[name])
    assert (bool(old.test), new.test, joined.argv[-1]) == (True, "", joined.path)
    assert is_same_error(old, new, joined), (old, new, joined.text)


@pytest.mark.parametrize(
    ("tool", "old", "new", "place", "is_same"),
    [
        ("unittest", "shop.errors.Empty: no items", "Empty: no items", "total", True),
        ("unittest", "KeyError: 'a'", "KeyError: 'a'", "shop_total", True),
        ("unittest", "KeyError: 'a'", "KeyError: 'a'", "other", False),
        ("unittest", "KeyError: 'a'", "KeyError: 'b'", "total", False),
        ("unittest", "KeyError: 'a'", "KeyError", "total", False),
        ("unittest", "ValueError: got 1", "ValueError: got -1", "total", False),
        (
            "pytest",
            "assert 'ab...yz' == 3\n+ where f()",
            "AssertionError: ('abcyz', 3)",
            "total",
            True,
        ),
        ("pytest", "assert 4 == 3", "AssertionError: (5, 3)", "total", False),
        ("pytest", "assert False", "NameError: name 'a' is not defined", "total", False),
    ],
)
def test_only_the_same_error_from_the_same_function_counts(tool, old, new, place, is_same):
    joined = Joined("repro.py", [], (), frozenset(), True, {"shop_total": "total"})
    before = Failure(tool, "test_it", old, "shop.py in total")
    after = Failure("python", "", new, f"repro.py in {place}")
    assert is_same_error(before, after, joined) == is_same


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"a.rb": "raise"}, "joins only"),
        ({"a.py": "print 1"}, "a.py is not valid Python"),
        ({"a.py": "1" + " + 1" * 2000}, "too deeply|not valid"),
        ({"a.py": "1", "b.py": "2"}, "which of the files"),
    ],
)
def test_what_cannot_be_joined_has_a_reason(files, reason):
    with pytest.raises(CannotJoin, match=reason):
        join(Subject(files, ("make",), Failure("", "", "", "")))
