"""Which code is a test, which test fails, and which code drives the rest."""

import re
from collections.abc import Sequence

from carve.languages.bash import BASH
from carve.languages.language import Part
from carve.search.clues import Clues
from carve.search.reading.names import QUOTED, WORD
from carve.search.reading.outline import Key, Outline, Unit
from carve.search.slice import wording
from carve.search.slice.program import VARIABLES, Program, keys_of, scope_of

# Read by the system's headers, or by a test runner.
_SETTING = re.compile(r"_[A-Z_\d]+_SOURCE|_FILE_OFFSET_BITS|NDEBUG|pytest\w+|collect_ignore\w*")


class Roles:
    """A driver is a failing test, a `main`, or a script: code that sets up, acts and checks."""

    def __init__(self, program: Program, clues: Clues) -> None:
        self.program, self.clues = program, clues
        self.tests: set[Unit] = set()  # With their groups, and the statements that call one.
        self.failing: dict[Unit, None] = {}  # The tests of which any may be the failing one.
        self.test_files: list[Outline] = []  # Those that a runner finds, and may do without.
        self.drivers: set[Unit] = set()
        self.named: set[Key] = set()  # By any code, kept or not.
        self.commanded: set[str] = set()  # The files that the command names.
        self.loaders: set[str] = set()  # The files that only prepare tests, as conftest.py does.
        self.reads_output = self.command_reads_output = False
        self._settings: set[Outline] = set()

    def assign(self, outlines: Sequence[Outline], commanded: set[str], imported: set[str]) -> None:
        self.named = {key for outline in outlines for unit in outline.units for key in unit.uses}
        self.commanded = commanded
        titles = self._titles(outlines)
        self.tests = set(titles)
        self._choose_failing(titles)
        with_tests = {unit.outline for unit in titles}
        for outline in outlines:
            self.drivers.update(
                unit
                for unit in outline.units
                if unit.part is Part.FUNCTION and unit.names[:1] in (("main",), ("Main",))
            )
            path, statements = outline.path, outline.root.children
            if outline.language.is_compiled or (path in imported and path not in commanded):
                continue
            is_found = path not in commanded and wording.is_test_file(path.rpartition("/")[2])
            self.test_files += [outline] * is_found
            if path not in commanded and all(
                it.part in (*VARIABLES, Part.IMPORT, Part.COMMENT) for it in statements
            ):
                self._settings.add(outline)
            elif outline not in with_tests or path in commanded:
                self.drivers.add(outline.root)
        beside_tests = {it.path for it in outlines if wording.is_test_file(it.path)}
        if self.failing and self.program.execution.files - beside_tests:
            self.loaders = beside_tests - {unit.outline.path for unit in self.failing}
        self.command_reads_output = bool(
            re.search(r"[^|]\|[^|]|\$\(|>(?!&)", self.clues.command_text)
        )
        self.reads_output = self.command_reads_output or any(
            (wording.SHELL_CAPTURES if it.language is BASH else wording.CAPTURES).search(it.masked)
            for it in outlines
        )

    def _titles(self, outlines: Sequence[Outline]) -> dict[Unit, str]:
        titles = {
            unit: title
            for outline in outlines
            for unit in outline.units[1:]
            if (title := wording.test_title(unit)) is not None
        }
        functions = {
            key: unit for unit in titles if unit.part is Part.FUNCTION for key in unit.keys
        }
        for unit in (unit for outline in outlines for unit in outline.units[1:]):
            called = [functions[key] for key in unit.uses if key in functions and key[0] != QUOTED]
            if len(set(called)) == 1 and not called[0].holds(unit) and unit.part is not Part.IMPORT:
                # A function that others call is theirs to keep. A plain call of it is the test.
                title = titles.pop(called[0], called[0].names[0])
                if unit.part in (Part.STATEMENT, Part.ITEM) and unit.lines == 1:
                    titles[unit] = title
                    self.drivers.add(called[0])
        return titles

    def _choose_failing(self, titles: dict[Unit, str]) -> None:
        program = self.program
        ran = [
            unit
            for unit in titles
            if (program.was_called(unit) if unit.is_scope else program.ran(unit)) is not False
            if not any(inner in titles for inner in unit.descendants())
        ]
        named = [
            unit
            for unit in ran
            if (words := WORD.findall(titles[unit])) and self.clues.failure.issuperset(words)
        ]
        self.failing = dict.fromkeys(named or ran)
        self.drivers.update(unit for unit in ran if unit.is_scope)

    def is_in_a_test(self, unit: Unit) -> bool:
        holder: Unit | None = unit
        while holder and holder not in self.tests:
            holder = holder.parent
        return holder is not None

    def is_named(self, unit: Unit) -> bool:
        return any(key in self.named for key in keys_of(unit) if key[0] != QUOTED)

    def is_setting(self, unit: Unit) -> bool:
        """Whether it is a value for some program outside the tree to read."""
        return unit.outline in self._settings or any(map(_SETTING.fullmatch, unit.names))

    def is_read(self, docstring: Unit) -> bool:
        """What a test defines for itself it may well look at, as in a command's help."""
        holder = docstring.parent
        return bool(
            holder and holder.parent and scope_of(holder).parent and self.is_in_a_test(holder)
        )
