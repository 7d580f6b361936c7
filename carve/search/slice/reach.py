"""What stays: all that ran for the failure, and what the code would soon need once it is fixed.

Units are marked as a garbage collector marks objects, but each with a distance, which grows
as a fix gets less likely to reach it. What ran is at 0. A name that is used further out than
`tuning.FARTHEST` keeps nothing, unless the slice is still small.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from carve.languages.language import Part
from carve.search import tuning
from carve.search.reading.outline import Outline, Unit
from carve.search.slice import wording
from carve.search.slice.contents import DELETE, Contents
from carve.search.slice.distances import Distances
from carve.search.slice.files import CodeFiles, code_language
from carve.search.slice.program import VARIABLES, Program, holder_of, scope_of
from carve.search.slice.roles import Roles
from carve.search.slice.statements import Statements
from carve.search.slice.uses import Uses
from carve.search.slice.wording import COMPOUND, is_statement, statement_of
from carve.search.survey import Survey


def deletion_id(unit: Unit) -> int:
    return unit.id + DELETE * bool(unit.parent)


class Slice:
    """Owns the marking of one tree. After `mark`, a unit without a distance may be cut."""

    def __init__(self, survey: Survey, files: CodeFiles, checks_types: bool, stubs: bool) -> None:
        self.survey, self.files, self.rejected = survey, files, survey.memory.rejected
        self.program = program = Program(files.execution, checks_types)
        self.outlines: dict[str, Outline] = {}
        self.named_files: set[str] = set()  # Data that stays whether or not it was opened.
        self.roles = Roles(program, survey.clues)
        self._statements = Statements(program, self.roles)
        self._distances = distances = Distances(program)
        self._uses = Uses(program, self.roles, distances)
        self._contents = contents = Contents(
            self._statements, distances, self._uses, files, self.outlines, self.rejected, stubs
        )
        self._importers: dict[str, list[Unit]] = defaultdict(list)
        self.distance, self.ties = distances.of, distances.ties
        self.stubs, self.erased = contents.stubs, contents.erased

    def mark(self) -> Iterator[None]:
        """Yields now and then, so that a large tree can be marked a slice at a time."""
        tree, clues = self.survey.tree, self.survey.clues
        for path in filter(tree.layout.__contains__, self.files.code):
            self._read(path)
            yield
        outlines = list(self.outlines.values())
        for outline in outlines:
            for unit in outline.units:
                for path in self.files.imported_by(unit):
                    if unit.parent and unit.outline.path != path:
                        self._importers[path].append(unit)
        commanded = set(self.files.named_in(clues.command_text))
        self.roles.assign(outlines, commanded, set(self._importers))
        yield
        for path in sorted(commanded):
            self._keep_file(path, 0)
        for outline in outlines:
            self._start(outline)
            yield
        distances = self._distances
        while True:
            for count, (unit, distance) in enumerate(distances.newly_kept(), 1):
                self._follow(unit, distance)
                if count % tuning.SLICE_UNITS == 0:
                    yield
            if not (self._keep_registered() or self._keep_an_importer() or distances.widen()):
                return distances.close()

    def _read(self, path: str) -> Outline:
        outline = self.outlines[path] = self.files.outline(self.survey.tree, path)
        self.program.add(outline)
        self._uses.add(outline)
        return outline

    def _start(self, outline: Outline) -> None:
        root = outline.root
        is_fixed = not self.survey.may_cut(outline.path)
        self._contents.open(root, 0)
        if root in self.roles.drivers and outline.path in self.files.execution.files:
            self._distances.keep(root, 0)
        for unit in outline.units:
            if is_fixed or unit in self.roles.failing or self._ran_unnamed(unit):
                self._distances.keep(unit, 0)
            elif deletion_id(unit) in self.rejected:
                is_idle = unit.is_scope and self.program.was_called(unit) is False
                self._distances.keep(
                    unit, tuning.FARTHEST if is_idle or unit.part is Part.TYPE else 0
                )

    def _ran_unnamed(self, unit: Unit) -> bool:
        """Whether it is a function that ran, and that something may have called unseen."""
        if not (unit.is_scope and wording.is_function(unit) and self.program.was_called(unit)):
            return False
        if self.roles.is_in_a_test(unit) or scope_of(unit).parent:
            return False
        is_free = not holder_of(unit).parent and not wording.owner(unit)[0]
        is_plain = not any(child.part is Part.DECORATOR for child in unit.children)
        return not (is_free and is_plain and self.roles.is_named(unit))

    def _follow(self, unit: Unit, distance: float) -> None:
        program = self.program
        ran = self.program.statement_ran(unit)
        # What runs or is compiled breaks without what it names, however far out it is.
        is_required = ran or self.program.is_compiled(unit)
        need = min(distance, tuning.FARTHEST) if is_required else distance
        # A line that ran and did not call a function is no likelier to do so than an idle arm is.
        call = distance + tuning.ARM * (ran and self._had_its_chance(unit, distance))
        others = []
        for key in unit.uses:
            if isinstance(key[0], Unit):  # A local variable costs a line, and soon goes amiss.
                self._uses.note_from(unit, key, need, call, True)
            else:
                others.append(key)
        if self._distances.is_near(need, partial(self._follow, unit, distance)):
            for key in (*others, *program.hidden_uses(unit)):
                self._uses.note_from(unit, key, need, call, is_required)
            for key in program.firm_uses(unit):
                self._uses.note(key, need, call, is_required)
            for method in program.own_methods(unit):
                (self._distances.keep if ran else self._distances.keep_if_near)(method, call)
            for kind in program.builds_unseen(unit) if ran else ():
                self._distances.keep(kind, need)
            for path in (*self.files.imported_by(unit), *self.files.named_by(unit)):
                self._keep_file(path, need)
        for key in unit.keys if not unit.outline.language.assigning_declares else ():
            if isinstance(key[0], Unit) or key[0] == unit.outline.path:
                declaration = program.definers[key][0]
                self._distances.keep(declaration, distance)
        if unit.part in COMPOUND or not unit.parent:
            for child in unit.children:
                if child.part is Part.CLAUSE or not is_statement(child):
                    self._distances.keep(child, distance)
        if unit.parent:
            self._contents.open(unit, distance)

    def _had_its_chance(self, unit: Unit, distance: float) -> bool:
        """Whether a line that ran has made the calls that it leads to."""
        statement = statement_of(unit)
        if statement.part in VARIABLES and not scope_of(statement).parent and statement.keys:
            # It may only hand its functions on, to code that has not run yet.
            return not distance
        is_inert = unit.part in (Part.TYPE, Part.IMPORT)
        return not (is_inert or self._statements.was_cut_short(statement))

    def _keep_file(self, path: str, distance: float) -> None:
        tree = self.survey.tree
        if path not in tree.layout:
            return
        is_unread = path not in self.outlines and not self.files.execution.was_opened(path)
        if is_unread and code_language(tree, path):
            self._start(self._read(path))
        if outline := self.outlines.get(path):
            self._distances.keep(outline.root, distance)
        else:
            self.named_files.add(path)

    def _keep_registered(self) -> bool:
        for unit in self._contents.registries.due(self.distance, self._wanted_words):
            self._distances.keep(unit, tuning.FARTHEST)
            self._contents.must_load.append(unit.outline.path)
        return not self._distances.is_settled

    def _wanted_words(self) -> set[str]:
        words = self._uses.words_that_ran() | self.survey.clues.failure
        return {word for word in words if len(word) > 2}

    def _keep_an_importer(self) -> bool:
        """A file that acts as it is loaded must still be loaded, though no name leads to it."""
        while self._contents.must_load and self._distances.is_settled:
            importers = self._importers.get(self._contents.must_load.pop(), [])
            importers = [it for it in importers if self.program.statement_ran(it)]
            if importers and not any(it in self.distance for it in importers):
                unit = min(importers, key=lambda it: it.outline.root not in self.distance)
                self._distances.keep(next((it for it in unit.children if it.keys), unit), 0)
                self._contents.must_load.append(unit.outline.path)
        return not self._distances.is_settled
