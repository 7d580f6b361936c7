"""The edits of a slice: first those of the code, and then those of the data that it reads."""

import dataclasses
import posixpath
import re
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator

from carve.languages.language import TEXT, Part
from carve.search import kinds, tuning
from carve.search.assessment import Assessment
from carve.search.edit import Edit
from carve.search.kinds import EditKind
from carve.search.listing import Lister
from carve.search.passes.files import drop_id, product_edits
from carve.search.reading.names import KEYWORD, MEMBER, QUOTED, stem_of
from carve.search.reading.outline import Body, Unit
from carve.search.settings import Level
from carve.search.slice import wording
from carve.search.slice.contents import STUB
from carve.search.slice.files import CodeFiles, code_language
from carve.search.slice.program import scope_of
from carve.search.slice.reach import Slice, deletion_id
from carve.search.survey import Stage, Survey
from carve.tree.snapshot import Kind, Role, parent_of
from carve.tree.tree import Tree

# Read by a build tool or a test runner, so it holds nothing that a check compares.
_CONFIGURATION = re.compile(
    r"""(?x) (?:GNU)?[mM]akefile.* | .*\.(?:mk|cmake|gradle|kts|csproj|lock) | CMakeLists\.txt
    | (?:pyproject|Cargo|rust-toolchain|config|pytest)\.toml | (?:setup\.cfg|tox\.ini|pytest\.ini)
    | (?:package|package-lock|composer|[tj]sconfig.*)\.json | pom\.xml | go\.(?:mod|sum) | Gemfile
    | \.\w+(?:rc|ignore).* | \.rspec | meson\.build | (?:README|LICENSE).*"""
)


class ProductLister(Lister):
    """Only the build products, which hide from a trace the sources that they were made of."""

    def first_edits(self, survey: Survey) -> list[Edit]:
        return []

    def list_edits(self, survey: Survey, is_hurried: bool) -> Generator[None]:
        if survey.stage is Stage.PRODUCTS:
            survey.edits += filter(survey.allows, product_edits(Assessment(survey)))
        yield from ()


class CodeLister(ProductLister):
    """Lists what lies outside the slice, for as long as one trace describes the tree."""

    def __init__(self) -> None:
        super().__init__()
        self.slice: Slice | None = None  # That of the last listing.
        self._checks_types = False
        # Edits whose rejection shows that types are checked, or that stubs do not compile.
        self._types: set[int] = set()
        self._stubs: set[int] = set()

    def follow(self, files: CodeFiles) -> None:
        """Go by this trace from now on."""
        self._files, self._edits = files, list[Edit]()
        self._listed_for: tuple[int, set[int]] | None = None

    def list_edits(self, survey: Survey, is_hurried: bool) -> Generator[None]:
        rejected = survey.memory.rejected
        if survey.stage is Stage.PRODUCTS:
            return
        if self._listed_for != (survey.tree.key, set(rejected)):
            self._listed_for = (survey.tree.key, set(rejected))
            self._checks_types |= not self._types.isdisjoint(rejected)
            stubs = len(self._stubs & rejected.keys()) < tuning.MAX_REJECTED_STUBS
            cut = Slice(survey, self._files, self._checks_types, stubs)
            yield from cut.mark()
            self._types.update(map(deletion_id, cut.erased))
            self._stubs.update(arm.units[0].id + STUB for arm in cut.stubs)
            self.slice, self._edits = cut, list(filter(survey.allows, _Edits(cut).all()))
        survey.edits += (edit for edit in self._edits if edit.id not in rejected)


class _Edits:
    def __init__(self, cut: Slice) -> None:
        self.slice, self.survey, self.kept = cut, cut.survey, cut.distance
        self.level = cut.survey.settings.level
        self.edits: dict[Unit, Edit] = {}

    def all(self) -> Iterator[Edit]:
        cut = self.slice
        for outline in cut.outlines.values():
            if outline.root not in self.kept:
                self._add(outline.root, self._kind_of_file(outline.path))
            elif self.level.reaches(Level.BLOCKS):
                guessed = kinds.GUESSED_COMMENT if outline.language is TEXT else kinds.COMMENT
                yield from (_deletion(unit, guessed) for unit in outline.comments)
                self._add_dead(outline.root)
        for arm in cut.stubs if self.level.reaches(Level.BLOCKS) else ():
            self.edits |= dict.fromkeys(arm.units, _stub(arm))
        self._link()
        yield from dict.fromkeys(self.edits.values())
        yield from self._other_tests()
        yield from self._paths()

    def _add(self, unit: Unit, kind: EditKind) -> None:
        if self.level is not Level.BLOCKS or unit.lines > 1 or not unit.parent:
            self.edits[unit] = _deletion(unit, kind)

    def _add_dead(self, root: Unit) -> None:
        for unit in root.outline.units:
            is_dead = unit.parent in self.kept and unit not in self.kept
            if is_dead and not unit.is_filler and unit.body not in self.slice.stubs:
                self._add(unit, self._kind_of(unit))

    def _kind_of(self, unit: Unit) -> EditKind:
        program = self.slice.program
        if unit.part is Part.COMMENT:
            return kinds.COMMENT
        if unit in self.slice.roles.tests:
            return kinds.OTHER_TEST
        if wording.is_function(unit) and (called := program.was_called(unit)) is not None:
            return kinds.RAN_FOR_OTHERS if called else kinds.UNUSED_FUNCTION
        if program.ran(unit) is False:
            return kinds.NEVER_RAN
        return kinds.NOT_DEPENDED_ON.of(unit.part)

    def _kind_of_file(self, path: str) -> EditKind:
        is_built = self.slice.outlines[path].language.is_compiled
        return kinds.BUILT_FILE if is_built else kinds.NOT_DEPENDED_ON.of("file")

    def _edit_over(self, unit: Unit) -> Edit | None:
        holder: Unit | None = unit
        while holder and holder not in self.edits:
            holder = holder.parent
        return self.edits[holder] if holder else None

    def _link(self) -> None:
        """Any cut may be rejected. What it would then keep must not have gone before it."""
        cut, program = self.slice, self.slice.program
        for top, edit in self.edits.items():
            needed: set[Unit] = set()
            is_inert = top.body in cut.stubs and not program.is_compiled(top)
            pending = [] if is_inert else [top]
            if wording.only_declares(top) and top.names:
                needed.update(program.callables[top.names[0]])
            for unit in pending:
                is_idle = unit.is_scope and program.was_called(unit) is False
                runs = program.is_compiled(unit) or not is_idle
                pending += (it for it in unit.children if runs or not wording.is_statement(it))
                for key in unit.uses:
                    definers = program.definers.get(key, ()) if key[0] != KEYWORD else ()
                    is_weak = key[0] in (MEMBER, QUOTED) and len(definers) > tuning.MAX_NAMESAKES
                    needed.update(() if is_weak else definers)
                needed.update(program.own_methods(unit))
                if unit.part is Part.IMPORT:
                    paths = cut.files.imported_by(unit)
                    needed.update(cut.outlines[p].root for p in paths if p in cut.outlines)
            for other in {self._edit_over(unit) for unit in needed} - {None, edit}:
                assert other
                other.needs.append(edit)
        for unit, ties in cut.ties.items():
            if unit not in self.kept and (tied := self._edit_over(unit)):
                tied.needs += filter(None, {self._edit_over(other) for other in ties} - {tied})
        for edit in self.edits.values():
            edit.needs = sorted(set(edit.needs), key=lambda it: it.id)

    def _other_tests(self) -> Iterator[Edit]:
        """Where the failure does not say which test it is, only runs can tell."""
        roles, clues = self.slice.roles, self.survey.clues
        tests = list(roles.failing) if len(roles.failing) > 1 else []
        files = [outline.root for outline in roles.test_files if outline.root in self.kept]
        if len(roles.failing) == 1:
            files = [root for root in files if not any(map(root.holds, roles.failing))]
        for units in (files, tests if self.level.reaches(Level.BLOCKS) else []):
            for unit in units:
                is_named = not clues.output.isdisjoint(unit.names) or clues.shows(
                    unit.outline.path, *unit.span[:2]
                )
                yield _deletion(
                    unit, kinds.TEST_IN_THE_OUTPUT if is_named else kinds.ANY_TEST.among(len(units))
                )

    def _paths(self) -> Iterator[Edit]:
        """The files that the run never opened, a folder at a time where that is all it holds."""
        cut, tree, rejected = self.slice, self.survey.tree, self.survey.memory.rejected
        entries = tree.snapshot.entries
        spared = {*cut.files.opened, *cut.outlines, *cut.named_files}
        held, lines = {""}, defaultdict[str, int](int)
        for path in reversed(tree.layout):
            lines[path] += tree.lines(path)
            lines[parent_of(path)] += lines[path]
            is_fixed = entries[path].role is not Role.CUT or drop_id(path) in rejected
            if is_fixed or path in held or (path in spared) or entries[path].kind is Kind.LINK:
                held.update((path, parent_of(path)))
        for path in tree.layout:
            if entries[path].kind is Kind.LINK and path not in cut.named_files:
                kind = kinds.ANY_PATH.of("file")
            elif path not in held and parent_of(path) in held:
                kind = kinds.NOT_OPENED.of(
                    (entries[path].kind is Kind.DIRECTORY and "directory") or "file"
                )
            else:
                continue
            yield Edit(drop_id(path), kind, path, None, lines[path] + 1, names=(stem_of(path),))


def _deletion(unit: Unit, kind: EditKind) -> Edit:
    spans = (unit.span,) if unit.parent else None
    names = unit.names
    if unit.part in (Part.IMPORT, Part.BRANCH, Part.TYPE):
        names += tuple(name for child in unit.children for name in child.names)
    return Edit(
        deletion_id(unit),
        kind,
        unit.outline.path,
        spans,
        unit.lines + 0.1,
        bodies=(unit.body,) if unit.body else (),
        names=names,
        must_be_used=unit.outline.must_be_used,
    )


def _stub(arm: Body) -> Edit:
    outline, start, end = arm.units[0].outline, arm.members[0].text[0], arm.members[-1].text[1]
    # Most of it is a plain deletion, which tells the mends that the names in it have gone.
    spans = ((start, end - 1, b""), (end - 1, end, outline.language.trap))
    lines = sum(unit.lines for unit in arm.units) - 1
    edit = Edit(arm.units[0].id + STUB, kinds.STUB, outline.path, spans, lines)
    edit.must_be_used = outline.must_be_used
    return edit


class DataLister(Lister):
    """The usual cuts, in the files that are not code. Each must leave the same lines running."""

    def __init__(self, cut: Slice, tree: Tree) -> None:
        super().__init__()
        data = {path for path in cut.files.opened if path in tree.layout} - cut.outlines.keys()
        self._named = cut.named_files
        # A check holds the answer for this very input, and a smaller one has another.
        compared = filter(self._may_be_compared, data) if _compares(cut, tree, data) else ()
        # An input and its expected output mostly share a name, and go together or not at all.
        self._whole: dict[tuple[str, str], list[str]] = defaultdict(list)
        for path in sorted(compared):
            self._whole[parent_of(path), stem_of(path)].append(path)
        self._cuttable = data.difference(*self._whole.values())
        # Programs that never run are some tool's input, and worth a run for each line.
        self._inputs = {path for path in self._cuttable if code_language(tree, path)}

    @property
    def has_files(self) -> bool:
        return bool(self._cuttable or self._whole)

    def first_edits(self, survey: Survey) -> list[Edit]:
        return []

    def list_edits(self, survey: Survey, is_hurried: bool) -> Generator[None]:
        if survey.stage is Stage.PRODUCTS:
            return
        settings = dataclasses.replace(survey.settings, sweeps=bool(self._inputs))
        usual = dataclasses.replace(survey, settings=settings, edits=[])
        yield from super().list_edits(usual, is_hurried)
        tree = survey.tree
        folders = {
            path for path in tree.layout if tree.snapshot.entries[path].kind is Kind.DIRECTORY
        }
        empty = folders - set(map(parent_of, tree.layout))
        for edit in usual.edits:
            is_likely = not edit.is_required and survey.odds.risk(edit.kind) <= tuning.LONG_SHOT
            is_allowed = edit.path in empty or all(map(self._allows, (edit, *edit.along)))
            if is_allowed and (is_likely or edit.path in self._inputs):
                survey.edits.append(edit)
        survey.edits += filter(survey.allows, self._drops(tree))

    def _may_be_compared(self, path: str) -> bool:
        return not _CONFIGURATION.fullmatch(posixpath.basename(path)) or (
            path in self._named and "akefile" not in path
        )

    def _allows(self, edit: Edit) -> bool:
        """Without a file that the code names, a line may fail just as it did for another reason."""
        return edit.path in self._cuttable and (bool(edit.spans) or edit.path not in self._named)

    def _drops(self, tree: Tree) -> Iterator[Edit]:
        for paths in self._whole.values():
            if self._named.isdisjoint(paths) and paths[0] in tree.layout:
                first, *rest = (
                    Edit(drop_id(path), kinds.OTHER_DATA, path, None, tree.lines(path) + 1)
                    for path in paths
                )
                first.along = tuple(rest)
                yield first


def _compares(cut: Slice, tree: Tree, data: Iterable[str]) -> bool:
    """Whether the command, its build or a test compares a result with the one that it expects."""
    scripts = [cut.survey.clues.command_text]
    scripts += (
        tree.read(p).decode("latin-1") for p in data if re.search(r"akefile|package\.json", p)
    )
    if any(re.search(r"\b(?:diff|cmp)\b", script) for script in scripts):
        return True
    return any(
        wording.is_check(unit) and wording.EQUALITY.search(unit.text)
        for unit in cut.distance
        if unit.parent and wording.is_statement(unit)
        if scope_of(unit) in cut.roles.drivers or wording.is_test_file(unit.outline.path)
    )
