"""The same small suite for each test runner, whose tests each write their name to a log.

In `plain`, one test fails by itself. In `polluted`, it fails only after the test `fouls`.
"""

import shutil
import sys
from dataclasses import dataclass, field

# In the order of the alphabet, which is the one that some runners take.
NAMES = ("early", "fouls", "middle", "sums", "tardy")
PYTHON = sys.executable


@dataclass
class Suite:
    command: str  # Run by a shell, so that carve cannot add an argument.
    test: str  # With NAME and BODY in it.
    head: str
    paths: tuple[str, str]  # Of the file with the failing test, and of another.
    spoil: str
    check: str  # It fails if VALUE is added to the shared number, or if that was spoiled.
    tail: str = ""
    files: dict = field(default_factory=dict)
    needs: str = ""

    @property
    def is_installed(self):
        return not self.needs or bool(shutil.which(self.needs))

    def project(self, log, polluted=False):
        bodies = {
            "fouls": self.spoil if polluted else "",
            "sums": self.check.replace("VALUE", "0" if polluted else "4"),
        }

        def source(names, unit):
            tests = (self.test.replace("NAME", n).replace("BODY", bodies.get(n, "")) for n in names)
            return (self.head + "".join(tests) + self.tail).replace("UNIT", unit)

        sources = source(NAMES, "Cart"), source(("far", "farther"), "Shelf")
        files = self.files | dict(zip(self.paths, sources, strict=True))
        return {path: text.replace("LOG", str(log)) for path, text in files.items()}


_STATE_PY = "number = 3\ndef note(name):\n    with open('LOG', 'a') as f: f.write(name + '\\n')\n"
_UNITTEST = {
    "test": "    def test_NAME(self):\n        state.note('NAME')\n        BODY\n",
    "head": "import unittest\nimport state\nclass UNITTests(unittest.TestCase):\n",
    "paths": ("test_cart.py", "test_shelf.py"),
    "check": "self.assertEqual(state.number + VALUE, 3)",
    "spoil": "state.number = 7",
}
_PYTEST = {
    "test": "def test_NAME():\n    state.note('NAME')\n    BODY\n",
    "head": "import state\n",
    "paths": ("test_cart.py", "test_shelf.py"),
    "check": "assert state.number + VALUE == 3",
    "spoil": "state.number = 7",
}
_MANAGE = """import sys
from django.conf import settings
from django.core.management import execute_from_command_line
settings.configure()
execute_from_command_line(sys.argv)
"""
_TOX = "[testenv]\nskip_install = true\nallowlist_externals = *\ncommands = {} -m pytest\n"


def _javascript(command, needs, imports=""):
    return Suite(
        command,
        "  it('NAME', () => {\n    state.note('NAME')\n    BODY\n  })\n",
        f"{imports}const state = require('../state.js')\ndescribe('UNIT', () => {{\n",
        ("test/cart.test.js", "test/shelf.test.js"),
        "state.number = 7",
        "require('assert').strictEqual(state.number + VALUE, 3)",
        "})\n",
        {
            "state.js": "exports.number = 3\n"
            "exports.note = name => require('fs').appendFileSync('LOG', name + '\\n')\n",
            "package.json": '{"scripts": {"test": "NODE_OPTIONS=--no-warnings jest"}}\n',
        },
        needs,
    )


_PLUGINS = "".join(
    f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
    for name, version in (("resources", "3.3.0"), ("compiler", "3.10.1"), ("surefire", "2.22.3"))
)
_POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
<properties><maven.compiler.source>17</maven.compiler.source>
<maven.compiler.target>17</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>
<version>4.x</version></dependency></dependencies><build><plugins>{_PLUGINS}</plugins></build>
</project>
"""

SUITES = {
    "pytest": Suite(f"{PYTHON} -m pytest -q", **_PYTEST, files={"state.py": _STATE_PY}),
    "pytest behind make": Suite(
        "make -s test",
        **_PYTEST,
        files={
            "src/state.py": _STATE_PY,
            "Makefile": f"test:\n\tPYTHONPATH=src {PYTHON} -m pytest\n",
        },
        needs="make",
    ),
    "pytest behind tox": Suite(
        "tox -q",
        **_PYTEST,
        files={"state.py": _STATE_PY, "tox.ini": _TOX.format(PYTHON)},
        needs="tox",
    ),
    "unittest": Suite(f"{PYTHON} -m unittest", **_UNITTEST, files={"state.py": _STATE_PY}),
    "unittest behind make": Suite(
        "make -s test",
        **_UNITTEST,
        files={
            "src/state.py": _STATE_PY,
            "Makefile": "test:\n\tPYTHONPATH=src python3 -m unittest\n",
        },
        needs="make",
    ),
    "django": Suite(
        '"$(dirname "$(command -v django-admin)")/python" manage.py test',
        **_UNITTEST,
        files={"state.py": _STATE_PY, "manage.py": _MANAGE},
        needs="django-admin",
    ),
    "jest behind npm": _javascript("npm test", "jest"),
    "vitest": _javascript("vitest run --globals", "vitest"),
    "mocha": _javascript("mocha", "mocha"),
    "node": _javascript("node --test", "node", "const { describe, it } = require('node:test')\n"),
    "go": Suite(
        "go test ./...",
        'func TestUNIT_NAME(t *testing.T) {\n\tnote("NAME")\n\tBODY\n}\n',
        'package shop\nimport "testing"\n',
        ("cart_test.go", "shelf_test.go"),
        "number = 7",
        'if number+VALUE != 3 { t.Errorf("got %d, want 3", number+VALUE) }',
        files={
            "go.mod": "module shop\ngo 1.19\n",
            "state.go": 'package shop\nimport "os"\nvar number = 3\nfunc note(name string) {\n'
            '\tf, _ := os.OpenFile("LOG", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0666)\n'
            '\tf.WriteString(name + "\\n")\n}\n',
        },
        needs="go",
    ),
    "cargo": Suite(
        "cargo test --offline --no-fail-fast -- --test-threads 1",
        '#[test]\nfn NAME() {\n    shop::note("NAME");\n    BODY\n}\n',
        "use std::sync::atomic::Ordering::SeqCst;\n",
        ("tests/cart.rs", "tests/shelf.rs"),
        "shop::NUMBER.store(7, SeqCst);",
        "assert_eq!(shop::NUMBER.load(SeqCst) + VALUE, 3);",
        files={
            "Cargo.toml": '[package]\nname = "shop"\nedition = "2021"\n'
            "[lib]\ntest = false\ndoctest = false\n",
            "src/lib.rs": "use std::{fs::OpenOptions, io::Write, sync::atomic::AtomicI32};\n"
            "pub static NUMBER: AtomicI32 = AtomicI32::new(3);\npub fn note(name: &str) {\n"
            '    let log = OpenOptions::new().append(true).create(true).open("LOG");\n'
            '    writeln!(log.unwrap(), "{name}").unwrap();\n}\n',
        },
        needs="cargo",
    ),
    "maven": Suite(
        "mvn -B -o -Dmaven.repo.local=/usr/share/maven-repo test",
        '  @org.junit.Test public void NAME() throws Exception {\n    State.note("NAME");\n'
        "    BODY\n  }\n",
        "@org.junit.FixMethodOrder(org.junit.runners.MethodSorters.NAME_ASCENDING)\n"
        "public class UNITTest {\n",
        ("src/test/java/CartTest.java", "src/test/java/ShelfTest.java"),
        "State.number = 7;",
        "org.junit.Assert.assertEquals(3, State.number + VALUE);",
        "}\n",
        {
            "pom.xml": _POM,
            "src/test/java/State.java": "class State {\n  static int number = 3;\n"
            "  static void note(String name) throws Exception {\n"
            '    try (var log = new java.io.FileWriter("LOG", true)) { log.write(name + "\\n"); }\n'
            "  }\n}\n",
        },
        "mvn",
    ),
    "ctest behind make": Suite(
        "cmake -S . -B build >/dev/null && CTEST_OUTPUT_ON_FAILURE=1 make -s -C build test",
        'add_test(NAME sh -c "echo NAME >>LOG; BODY")\n',
        "",
        ("cart.cmake", "shelf.cmake"),
        "",
        "echo error: got 7; exit 1",
        files={
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(shop NONE)\n"
            "enable_testing()\ninclude(cart.cmake)\ninclude(shelf.cmake)\n"
        },
        needs="ctest",
    ),
    "rspec": Suite(
        "rspec",
        "  it 'NAME' do\n    note('NAME')\n    BODY\n  end\n",
        "require './state'\nRSpec.describe 'UNIT' do\n",
        ("spec/cart_spec.rb", "spec/shelf_spec.rb"),
        "$number = 7",
        "expect($number + VALUE).to eq(3)",
        "end\n",
        {"state.rb": "$number = 3\ndef note(it) = File.write('LOG', it + $/, mode: 'a')\n"},
        "rspec",
    ),
}
